package client

import (
	"context"
	"net/http"

	"serviced/domain/api"
)

// SnapshotStores lists the places where snapshots are kept.
func (c *Client) SnapshotStores(ctx context.Context) ([]api.SnapshotStore, error) {
	return get[[]api.SnapshotStore](ctx, c, "snapshot-stores")
}

// AddSnapshotStore tries a store, and makes it the current one.
func (c *Client) AddSnapshotStore(ctx context.Context, name string, store api.NewSnapshotStore) (api.Result, error) {
	return c.change(ctx, http.MethodPost, store, "snapshot-stores", name)
}

// UseSnapshotStore makes a store the one that new snapshots go to.
func (c *Client) UseSnapshotStore(ctx context.Context, name string) (api.Result, error) {
	return c.change(ctx, http.MethodPost, nil, "snapshot-stores", name, "use")
}

// SetSnapshotStoreKeys replaces the keys of a bucket.
func (c *Client) SetSnapshotStoreKeys(ctx context.Context, name string, keys api.StoreKeys) (api.Result, error) {
	return c.change(ctx, http.MethodPut, keys, "snapshot-stores", name, "keys")
}

// RemoveSnapshotStore forgets a store that has no snapshots.
func (c *Client) RemoveSnapshotStore(ctx context.Context, name string) (api.Result, error) {
	return c.change(ctx, http.MethodDelete, nil, "snapshot-stores", name)
}
