package scheduler

import (
	"maps"
	"slices"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/template"
	"serviced/scheduler/internal/plan"
)

// Misfits warns of what of one application, whose root comes first, no host could ever run, and names the hosts that come nearest.
func Misfits(store *dao.Store, services []domain.Service) (warnings []string) {
	tree, wants := template.NewTree(services), map[string][]plan.Service{}
	for i := range services {
		s := &services[i]
		want := plan.Describe(services[0].ID, "", tree, s, domain.Control{})
		if want.Job { // its tasks can take turns
			want.Instances = min(want.Instances, max(want.Gang.Min, 1))
		}
		wants[s.PoolID] = append(wants[s.PoolID], want)
	}
	for _, poolID := range slices.Sorted(maps.Keys(wants)) {
		hosts := func(yield func(plan.Host) bool) {
			store.HostsIn(poolID)(func(host *dao.Host) bool { return yield(describeHost(host)) })
		}
		if pool := store.Pool(poolID); pool != nil {
			warnings = append(warnings, plan.Misfits(pool.Pool, hosts, wants[poolID])...)
		}
	}
	return warnings
}
