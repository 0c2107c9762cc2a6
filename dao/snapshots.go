package dao

import (
	"maps"
	"slices"
	"time"

	"serviced/coordinator"
	"serviced/domain"
	"serviced/internal/retention"
)

// MaxSnapshots keeps an application's catalog within one request.
const MaxSnapshots = 1000

// Catalog is an application's snapshots. Unlike most records, the one that a Store returns may be changed.
type Catalog struct {
	// Snapshots are oldest first.
	Snapshots []domain.Snapshot `json:",omitempty"`
	// Indexes are those that count in each store, by its name: see vault.Access.
	Indexes map[string][]string `json:",omitempty"`
	// Discarded has, by store, the snapshots that were removed or never finished, until their space is reclaimed.
	Discarded map[string][]string `json:",omitempty"`
	// Scheduled is the last tick of the application's schedule that was acted on.
	Scheduled time.Time `json:",omitzero"`
	// Retention is kept up by the leader while there are snapshots.
	Retention retention.Record `json:",omitzero"`

	node
}

// Catalog is never nil.
func (s *Store) Catalog(appID string) *Catalog {
	return one(s.cache, func(id string) *Catalog {
		stored, ok := s.cache.catalogs[id]
		c := &Catalog{Indexes: map[string][]string{}, Discarded: map[string][]string{}, node: node{child(snapshotsDir, id), stored.version, ok}}
		if ok {
			c.Snapshots, c.Scheduled, c.Retention = slices.Clone(stored.record.Snapshots), stored.record.Scheduled, stored.record.Retention
			maps.Copy(c.Indexes, stored.record.Indexes)
			maps.Copy(c.Discarded, stored.record.Discarded)
		}
		return c
	}, appID)
}

// Snapshot is the entry with that ID, or nil. The lists within it are shared, and must be replaced rather than changed.
func (c *Catalog) Snapshot(id string) *domain.Snapshot {
	if i := slices.IndexFunc(c.Snapshots, func(s domain.Snapshot) bool { return s.ID == id }); i >= 0 {
		return &c.Snapshots[i]
	}
	return nil
}

// Discard removes a snapshot, and leaves its space to be reclaimed.
func (c *Catalog) Discard(store, id string) {
	c.Snapshots = slices.DeleteFunc(c.Snapshots, func(s domain.Snapshot) bool { return s.ID == id })
	c.Discarded[store] = append(slices.Clip(c.Discarded[store]), id)
}

// PutCatalog stores a catalog, provided that the one it was read from is unchanged.
func (tx *Tx) PutCatalog(c *Catalog) { tx.put(c.node, c) }

// NeedCatalog makes the change depend on a stored catalog being as it was read.
func (tx *Tx) NeedCatalog(c *Catalog) { tx.need(c.node) }

// NeedSnapshotStore makes the change depend on a store still being there.
func (tx *Tx) NeedSnapshotStore(name string) error {
	if tx.store.SnapshotStore(name) == nil {
		return domain.Errorf(domain.NotFound, "snapshot store %q not found", name)
	}
	tx.add(coordinator.Check(child(storesDir, name), coordinator.AnyVersion))
	return nil
}
