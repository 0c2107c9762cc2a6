// Package rollout begins, measures and judges the rollout of a revision. It does no I/O and reads no clock.
package rollout

import (
	"cmp"

	"serviced/dao"
	"serviced/domain"
)

// World is what is assigned and reported, at one time.
type World struct {
	// Runs are keyed by service ID, and Waits by subject.
	Runs  map[string][]Run
	Waits map[string]*domain.Wait
	Hosts []*dao.Host
}

// Run is an assignment with its host.
type Run struct {
	*domain.Assignment
	Host *dao.Host
}

// Observe gathers from the store's cache what concerns some applications.
func Observe(store *dao.Store, appIDs ...string) *World {
	w := &World{Runs: map[string][]Run{}, Waits: Waits(store.Pools()), Hosts: store.Hosts()}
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
		(service.EveryHost || r.Index < control.Count(service))
}

// allows reports whether a host meets a service's constraints.
func allows(service *domain.Service, host *dao.Host) bool {
	for _, constraint := range service.Constraints {
		labels := host.Labels
		if key, _, _ := constraint.Parse(); key == domain.HostLabel {
			labels = map[string]string{key: host.Report.Name}
		}
		if !constraint.Allows(labels) {
			return false
		}
	}
	return true
}
