package facade

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
)

// storeCheckPatience keeps a store that hangs from holding up the other answers.
const storeCheckPatience = 3 * time.Second

// Parts checks what the masters themselves provide or rely on. It answers without the coordinator too.
func (c Cluster) Parts(ctx context.Context) ([]api.Part, error) {
	stale := staleness(ctx, c.store)
	var history, stores []api.Part
	var asking sync.WaitGroup
	asking.Go(func() { history = c.historyParts(ctx) })
	asking.Go(func() { stores = c.storeParts(ctx) })
	asking.Wait()
	return slices.Concat(c.masterParts(stale), []api.Part{c.coordinatorPart(stale)}, c.schedulerParts(stale), history, stores), nil
}

// check passes unless there is a trouble.
func check(name, trouble string) api.PartCheck {
	if trouble != "" {
		return api.PartCheck{Name: name, Status: domain.CheckFailed, Reason: trouble}
	}
	return api.PartCheck{Name: name, Status: domain.CheckPassed}
}

// unknowable is a check of what only the coordinator could say.
func unknowable(name string) api.PartCheck {
	return api.PartCheck{Name: name, Status: domain.CheckUnknown, Reason: "the coordinator does not answer"}
}

func (c Cluster) masterParts(stale string) (parts []api.Part) {
	self := c.store.Self()
	masters := c.store.Masters()
	if !slices.ContainsFunc(masters, func(m *dao.Master) bool { return m.ID == self.ID }) { // it has never read the state
		masters = append(masters, &self)
	}
	for _, master := range masters {
		part := api.Part{Service: api.PartMaster, Name: master.Name, ID: master.ID}
		switch {
		case master.ID != self.ID && stale != "":
			part.Checks = []api.PartCheck{unknowable("running")}
		case master.ID != self.ID && !master.Up:
			part.Checks = []api.PartCheck{check("running", fmt.Sprintf("it is down; start it, or forget it with `serviced master remove %s`", master.ID))}
		default:
			part.Checks = []api.PartCheck{check("running", ""), check("disk", c.store.DiskTrouble(master.ID))}
		}
		parts = append(parts, part)
	}
	return parts
}

func (c Cluster) coordinatorPart(stale string) api.Part {
	unreadable := ""
	if paths := slices.Sorted(maps.Keys(c.store.Faults())); len(paths) > 0 {
		unreadable = fmt.Sprintf("%d of its records cannot be read, such as %s; see `serviced status`", len(paths), paths[0])
	}
	return api.Part{Service: api.PartCoordinator, Name: c.store.Coordinator(), Checks: []api.PartCheck{check("answering", stale), check("readable", unreadable)}}
}

func (c Cluster) schedulerParts(stale string) (parts []api.Part) {
	for _, pool := range c.store.Pools() {
		led := check("leader", "")
		if stale != "" {
			led = unknowable(led.Name)
		} else if pool.Leader == "" {
			led = check(led.Name, "the pool has none; an election takes a few seconds")
		}
		parts = append(parts, api.Part{Service: api.PartScheduler, Name: pool.ID, ID: pool.Leader, Checks: []api.PartCheck{led}})
	}
	return parts
}

func (c Cluster) historyParts(ctx context.Context) (parts []api.Part) {
	stores, err := c.history.Stores(ctx)
	if err != nil { // none is kept
		return nil
	}
	masters := append(c.store.Masters(), new(c.store.Self()))
	for _, store := range stores {
		part := api.Part{Service: api.PartHistory, Name: store.Master, Checks: []api.PartCheck{check("storing", store.Problem)}}
		if i := slices.IndexFunc(masters, func(m *dao.Master) bool { return m.Name == store.Master }); i >= 0 {
			part.ID = masters[i].ID
		}
		parts = append(parts, part)
	}
	return parts
}

// storeParts leaves out the stores that nothing needs.
func (c Cluster) storeParts(ctx context.Context) []api.Part {
	ctx, cancel := context.WithTimeout(ctx, storeCheckPatience)
	defer cancel()
	counts, current := countSnapshots(c.store), c.store.CurrentStore()
	stores := slices.DeleteFunc(c.store.SnapshotStores(), func(store *domain.SnapshotStore) bool { return counts[store.Name] == 0 && store != current })
	parts := make([]api.Part, len(stores))
	var asking sync.WaitGroup
	for i, store := range stores {
		asking.Go(func() {
			trouble := ""
			if _, err := c.store.OpenShelf(ctx, store.Name, "healthcheck"); err != nil { // any application's would do, and nothing is written
				trouble = err.Error()
			}
			parts[i] = api.Part{Service: api.PartSnapshotStore, Name: store.Name, ID: store.MasterID, Checks: []api.PartCheck{check("reachable", trouble)}}
		})
	}
	asking.Wait()
	return parts
}
