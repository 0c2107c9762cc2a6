// Package rollout begins, measures and judges the rollout of a revision. It does no I/O and reads no clock.
package rollout

import (
	"cmp"
	"slices"

	"serviced/dao"
	"serviced/domain"
	"serviced/scheduler/internal/plan"
)

// World is what is assigned and reported, at one time.
type World struct {
	// Runs are keyed by service ID, and Waits by subject.
	Runs  map[string][]Run
	Waits map[string]*domain.Wait
	Hosts []*dao.Host
	pools []*dao.Pool
}

// Run is an assignment with its host.
type Run struct {
	*domain.Assignment
	Host *dao.Host
}

// Observe gathers from the store's cache what concerns some applications.
func Observe(store *dao.Store, appIDs ...string) *World {
	pools := store.Pools()
	w := &World{Runs: map[string][]Run{}, Waits: Waits(pools), Hosts: store.Hosts(), pools: pools}
	wanted := map[string]bool{}
	for _, id := range appIDs {
		wanted[id] = true
	}
	for _, host := range w.Hosts {
		work, _, _ := host.Work.Read() // what cannot be read counts as not running
		for i := range work.Assignments {
			if a := &work.Assignments[i]; wanted[a.App] {
				w.Runs[a.Service] = append(w.Runs[a.Service], Run{Assignment: a, Host: host})
			}
		}
	}
	return w
}

// Waits indexes the pools' backlogs by subject.
func Waits(pools []*dao.Pool) map[string]*domain.Wait {
	waits := map[string]*domain.Wait{}
	for _, pool := range pools {
		for i := range pool.Backlog.Waits {
			for _, subject := range pool.Backlog.Waits[i].Subjects {
				waits[subject] = &pool.Backlog.Waits[i]
			}
		}
	}
	return waits
}

func (w *World) wait(serviceID string, index int) *domain.Wait {
	return cmp.Or(w.Waits[domain.Slot(serviceID, index)], w.Waits[serviceID])
}

func (r *Run) report() domain.InstanceReport { return r.Host.Report.Instances[r.Key()] }

func (r *Run) healthy() bool {
	report := r.report()
	return r.Host.Alive && r.Order == domain.OrderRun && report.State == domain.InstanceStarted && report.Health == domain.Healthy
}

// stays reports whether a run is meant to go on serving its slot, until it is replaced.
func (r *Run) stays(service *domain.Service, control domain.Control) bool {
	return (r.Order == domain.OrderRun || r.Order == domain.OrderRevoked) && !control.Replaces(r.Assignment) &&
		(service.EveryHost || control.Has(service, r.Index))
}

// addressWait says why a service cannot run as its revision says until an operator gives it an address, if so.
// One that depends on such a service waits just the same.
func (w *World) addressWait(app *dao.App, service *domain.Service, seen map[string]bool) string {
	control := app.Controls[service.ID]
	if seen[service.ID] || !control.Wants(service) {
		return ""
	}
	seen[service.ID] = true
	if service.NeedsAddress() {
		pool := &domain.Pool{ID: service.PoolID}
		if i := slices.IndexFunc(w.pools, func(p *dao.Pool) bool { return p.ID == service.PoolID }); i >= 0 {
			pool = &w.pools[i].Pool
		}
		if reason := plan.AddressWait(pool, service.ID, control.Address); reason != "" {
			return reason
		}
	}
	for _, id := range app.Tree.Dependencies(service.ID) {
		if needed := app.Tree.Service(id); needed != nil && w.addressWait(app, needed, seen) != "" && !w.settled(app, needed) {
			return "it depends on " + app.Tree.Path(id) + ", which waits for an address"
		}
	}
	return ""
}

// settled reports whether a service holds up none that depend on it: it has a healthy instance, and none that lacks an update.
func (w *World) settled(app *dao.App, service *domain.Service) bool {
	return countBehind(app, service, w) == 0 && slices.ContainsFunc(w.Runs[service.ID], func(r Run) bool { return r.healthy() })
}
