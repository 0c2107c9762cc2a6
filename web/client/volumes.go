package client

import (
	"context"
	"net/http"
	"net/url"

	"serviced/domain/api"
)

// Volumes lists every volume and spare copy.
func (c *Client) Volumes(ctx context.Context) ([]api.Volume, error) {
	return get[[]api.Volume](ctx, c, "volumes")
}

// Storage lists the disks that hold volumes, and the snapshot stores.
func (c *Client) Storage(ctx context.Context) (api.Storage, error) {
	return get[api.Storage](ctx, c, "volumes", "status")
}

// RemoveVolume has a volume that nothing uses, or a spare copy, deleted.
func (c *Client) RemoveVolume(ctx context.Context, appID string, removal api.VolumeRemoval) (api.Result, error) {
	return c.change(ctx, http.MethodPost, removal, "apps", appID, "volumes", "remove")
}

// MoveVolume queues a volume's move to another host, and gives the operation's ID.
func (c *Client) MoveVolume(ctx context.Context, appID string, move api.VolumeMove) (api.Result, error) {
	return c.change(ctx, http.MethodPost, move, "apps", appID, "volumes", "move")
}

// RestoreVolume queues the return of one volume to a snapshot, and gives the operation's ID.
func (c *Client) RestoreVolume(ctx context.Context, appID string, restore api.VolumeRestore) (api.Result, error) {
	return c.change(ctx, http.MethodPost, restore, "apps", appID, "volumes", "restore")
}

// RemoveServiceWithVolumes is RemoveService that also has the volumes deleted that no other service uses.
func (c *Client) RemoveServiceWithVolumes(ctx context.Context, id string) (api.Result, error) {
	return call[api.Result](ctx, c, &request{method: http.MethodDelete, path: []string{"services", id}, query: url.Values{"volumes": {"true"}}})
}

// ForceRemoveHost is RemoveHost that gives up the volumes of a host that is away.
func (c *Client) ForceRemoveHost(ctx context.Context, host string) (api.Result, error) {
	return call[api.Result](ctx, c, &request{method: http.MethodDelete, path: []string{"hosts", host}, query: url.Values{"force": {"true"}}})
}

// AbandonHost shuts a host out at once, and gives up its volumes.
func (c *Client) AbandonHost(ctx context.Context, host string) (api.Result, error) {
	return call[api.Result](ctx, c, &request{method: http.MethodDelete, path: []string{"hosts", host}, query: url.Values{"now": {"true"}}})
}

// ClearEmergency lets a service and those below it run again after an emergency stop.
func (c *Client) ClearEmergency(ctx context.Context, id string, clearing api.EmergencyClearing) (api.Result, error) {
	return c.change(ctx, http.MethodPost, clearing, "services", id, "clear-emergency")
}
