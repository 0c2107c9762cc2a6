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
	tree, wants, hosts := template.NewTree(services), map[string][]plan.Service{}, map[string][]plan.Host{}
	for i := range services {
		s := &services[i]
		wants[s.PoolID] = append(wants[s.PoolID], plan.Describe(services[0].ID, "", tree, s, domain.Control{}))
	}
	for _, host := range store.Hosts() {
		if wants[host.PoolID] != nil {
			hosts[host.PoolID] = append(hosts[host.PoolID], describeHost(host))
		}
	}
	for _, poolID := range slices.Sorted(maps.Keys(wants)) {
		if pool := store.Pool(poolID); pool != nil {
			warnings = append(warnings, plan.Misfits(pool.Pool, hosts[poolID], wants[poolID])...)
		}
	}
	return warnings
}
