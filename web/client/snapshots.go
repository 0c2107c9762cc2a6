package client

import (
	"context"
	"net/http"

	"serviced/domain/api"
)

// Snapshots lists every snapshot, by application and then oldest first.
func (c *Client) Snapshots(ctx context.Context) ([]api.Snapshot, error) {
	return get[[]api.Snapshot](ctx, c, "snapshots")
}

// AddSnapshot queues a snapshot of the application that has a service, and gives the operation's ID.
func (c *Client) AddSnapshot(ctx context.Context, serviceID string, snapshot api.NewSnapshot) (api.Result, error) {
	return c.change(ctx, http.MethodPost, snapshot, "apps", serviceID, "snapshots")
}

// RemoveSnapshot removes a snapshot that no operation needs.
func (c *Client) RemoveSnapshot(ctx context.Context, id string) (api.Result, error) {
	return c.change(ctx, http.MethodDelete, nil, "snapshots", id)
}

// TagSnapshot names a snapshot, which keeps it from expiring.
func (c *Client) TagSnapshot(ctx context.Context, id, tag string) (api.Result, error) {
	return c.change(ctx, http.MethodPost, api.Tag{Tag: tag}, "snapshots", id, "tag")
}

// UntagSnapshot takes a tag off a snapshot.
func (c *Client) UntagSnapshot(ctx context.Context, id, tag string) (api.Result, error) {
	return c.change(ctx, http.MethodPost, api.Tag{Tag: tag}, "snapshots", id, "untag")
}

// VerifySnapshot queues a reading of every byte of a snapshot, and gives the operation's ID.
func (c *Client) VerifySnapshot(ctx context.Context, id string) (api.Result, error) {
	return c.change(ctx, http.MethodPost, nil, "snapshots", id, "verify")
}

// VerifySnapshots is VerifySnapshot for all of an application's.
func (c *Client) VerifySnapshots(ctx context.Context, appID string) (api.Result, error) {
	return c.change(ctx, http.MethodPost, nil, "apps", appID, "snapshots", "verify")
}

// Rollback queues the return of an application to a snapshot, and gives the operation's ID.
func (c *Client) Rollback(ctx context.Context, id string, rollback api.Rollback) (api.Result, error) {
	return c.change(ctx, http.MethodPost, rollback, "snapshots", id, "rollback")
}
