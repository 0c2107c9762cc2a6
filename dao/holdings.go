package dao

import (
	"cmp"
	"fmt"
	"slices"

	"serviced/coordinator"
	"serviced/domain"
)

// Holdings is an application as the owner of volumes and snapshots, which it stays after its removal.
type Holdings struct {
	ID string
	// Deployment and Name are its root's. The leader of PoolID does its operations.
	Deployment, Name, PoolID string
	Data                     domain.Data
	// App is nil once the application has been removed.
	App *App

	formerPools []string // where its services were, once it has been removed
	version     int32
}

// Pools lists, in order, those that have its services or its data. For a removed application, those that had its services count.
func (h *Holdings) Pools() []string {
	pools := slices.Clone(h.formerPools)
	if h.App != nil {
		for _, service := range h.App.Services {
			pools = append(pools, service.PoolID)
		}
	}
	for _, volume := range h.Data.Volumes {
		pools = append(pools, volume.PoolID)
	}
	for _, spare := range h.Data.Spares {
		pools = append(pools, spare.PoolID)
	}
	slices.Sort(pools)
	return slices.Compact(pools)
}

// Holdings are those of the application as it is.
func (a *App) Holdings() *Holdings {
	root := a.Root()
	return &Holdings{ID: a.ID, Deployment: root.DeploymentID, Name: root.Name, PoolID: root.PoolID, Data: a.Data, App: a, version: a.version}
}

// remainsRecord is what is left of a removed application.
type remainsRecord struct {
	Deployment, Name string
	Data             domain.Data
	Pools            []string `json:",omitempty"`
}

// DataFault says which of the records of an application's data cannot be read, if any. What the cache has of that one is not to be acted on.
func (s *Store) DataFault(appID string) error {
	s.cache.mu.RLock()
	defer s.cache.mu.RUnlock()
	for _, dir := range []string{appsDir, remainsDir, snapshotsDir, operationsDir} {
		if fault := s.cache.faults[child(dir, appID)]; fault != "" {
			return fmt.Errorf("cannot read %s: %s", child(dir, appID), fault)
		}
	}
	return nil
}

// Label names the application for people.
func (h *Holdings) Label() string { return h.Deployment + "/" + h.Name }

// Holdings are those of an application, removed or not, or nil.
func (s *Store) Holdings(appID string) *Holdings { return one(s.cache, s.cache.holdings, appID) }

// AllHoldings lists them by deployment and name.
func (s *Store) AllHoldings() []*Holdings {
	both := slices.Concat(all(s.cache, s.cache.apps, s.cache.holdings, compareHoldings), s.Remains())
	slices.SortFunc(both, compareHoldings)
	return slices.CompactFunc(both, func(a, b *Holdings) bool { return a.ID == b.ID })
}

// Remains lists the holdings of removed applications. One that is being taken over may have its App already.
func (s *Store) Remains() []*Holdings {
	return all(s.cache, s.cache.remains, s.cache.holdings, compareHoldings)
}

func compareHoldings(a, b *Holdings) int {
	return cmp.Or(cmp.Compare(a.Deployment, b.Deployment), cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID))
}

func (c *cache) holdings(id string) *Holdings {
	if app := c.apps[id]; app != nil {
		return app.Holdings()
	}
	stored, ok := c.remains[id]
	if !ok {
		return nil
	}
	remains := stored.record
	return &Holdings{
		ID: id, Deployment: remains.Deployment, Name: remains.Name, PoolID: domain.DefaultPool, Data: remains.Data,
		formerPools: remains.Pools, version: stored.version,
	}
}

func (h *Holdings) path() string {
	if h.App != nil {
		return child(appsDir, h.ID)
	}
	return child(remainsDir, h.ID)
}

// NeedHoldings makes the change depend on the application and its data being as they are.
func (tx *Tx) NeedHoldings(h *Holdings) { tx.add(coordinator.Check(h.path(), h.version)) }

// SetData replaces the record of an application's volumes. To change the application too, set App.Data and use PutApp.
func (tx *Tx) SetData(h *Holdings, data domain.Data) {
	if h.App == nil {
		tx.add(coordinator.Set(h.path(), encode(remainsRecord{Deployment: h.Deployment, Name: h.Name, Data: data, Pools: h.formerPools}), h.version))
		return
	}
	next := *h.App
	next.Data = data
	tx.PutApp(&next)
}

// Revive gives a new application the data that a removed one of its ID left. It must be put in the same change.
func (tx *Tx) Revive(remains *Holdings, app *App) {
	app.Data = remains.Data
	app.Data.TakenOver = app.Current().At
	tx.add(coordinator.Delete(remains.path(), remains.version))
}

// Forget removes the last records of a removed application.
func (tx *Tx) Forget(remains *Holdings, catalog *Catalog, agenda *Agenda) {
	tx.add(coordinator.Delete(remains.path(), remains.version))
	for _, n := range []node{catalog.node, agenda.node} {
		if n.stored {
			tx.add(coordinator.Delete(n.path, n.version))
		} else {
			tx.needAbsent(n)
		}
	}
}

// keepRemains outlives an application by whatever data, snapshots and operations it has.
func (tx *Tx) keepRemains(app *App) {
	catalog, agenda := tx.store.Catalog(app.ID), tx.store.Agenda(app.ID)
	if len(app.Data.Volumes)+len(app.Data.Spares) == 0 && !catalog.stored && !agenda.stored && tx.store.DataFault(app.ID) == nil {
		tx.needAbsent(agenda.node) // or an operation that is being queued would have no owner
		tx.needAbsent(catalog.node)
		return
	}
	data := app.Data
	data.Halted, data.Pulled = "", nil
	tx.create(remainsDir, app.ID, remainsRecord{Deployment: app.Root().DeploymentID, Name: app.Root().Name, Data: data, Pools: app.Holdings().Pools()})
}

// Stock is what a host last said it has on its disks.
func (s *Store) Stock(hostID string) *domain.Stock {
	return one(s.cache, func(id string) *domain.Stock { return cmp.Or(s.cache.stocks[id].record, &domain.Stock{}) }, hostID)
}
