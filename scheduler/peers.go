package scheduler

import (
	"slices"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/scheduler/internal/plan"
)

// waitsAcrossPools reports whether an application, with what it has in one pool, has an order to keep and services in another.
func waitsAcrossPools(app *dao.App, here []plan.Service, poolID string) bool {
	return slices.ContainsFunc(app.Services, func(s *domain.Service) bool { return s.PoolID != poolID }) &&
		(slices.ContainsFunc(app.Services, func(s *domain.Service) bool { return s.StartLevel != 0 || len(s.DependsOn) > 0 }) ||
			slices.ContainsFunc(here, func(s plan.Service) bool { return len(s.DependsOn) > 0 }))
}

// updatePeers tells the planner how far the services in other pools have come. Every master caches
// all pools, so each leader keeps the order for its own services, and none gives orders to another.
func (v *poolView) updatePeers(now time.Time) {
	if len(v.spanning) == 0 {
		return
	}
	elsewhere := plan.New(domain.Pool{}, nil, 0, now)
	for _, host := range v.store.Hosts() {
		work, _, _ := host.Work.Read() // what cannot be read counts as not started
		if host.PoolID != v.pool.ID && slices.ContainsFunc(work.Assignments, func(a domain.Assignment) bool { return v.spanning[a.App] != nil }) {
			elsewhere.AddHost(describeHost(host), work, now)
		}
	}
	for id, app := range v.spanning {
		var services []plan.Service
		for _, s := range app.Services {
			if s.PoolID != v.pool.ID {
				services = append(services, describeService(app, s))
			}
		}
		elsewhere.SetApp(id, services)
		v.planner.SetPeers(id, elsewhere.Peers(id))
	}
}
