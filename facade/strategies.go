package facade

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/domain/template"
)

// Strategies lists those that this master knows, by name.
func (p Pools) Strategies(context.Context) ([]api.Strategy, error) {
	list := make([]api.Strategy, 0, len(p.strategies))
	for _, name := range p.strategies.Names() {
		list = append(list, api.Strategy{Name: name, Summary: p.strategies[name].Summary})
	}
	return list, nil
}

// checkHostPolicies refuses a strategy that this master lacks. One that a service has already stops no other change.
func (s state) checkHostPolicies(p *proposal) error {
	for i := range p.services {
		service := &p.services[i]
		if _, known := s.strategies[service.HostPolicy]; known || service.HostPolicy == "" {
			continue
		}
		if p.old != nil {
			if was := p.old.Tree.Service(service.ID); was != nil && was.HostPolicy == service.HostPolicy {
				continue
			}
		}
		if _, err := s.strategies.Spelling(service.HostPolicy); err != nil {
			return fmt.Errorf("%s: HostPolicy: %w", template.NewTree(p.services).Path(service.ID), err)
		}
	}
	return nil
}

// addStrategies reports the masters that lack a strategy which a pool or its services use, as any master may come to lead it.
func (p *problems) addStrategies(s *survey) {
	used := customStrategiesByPool(s)
	for _, pool := range s.poolList {
		for _, name := range slices.Sorted(maps.Keys(used[pool.ID])) {
			for _, master := range s.masters {
				if !master.Up || slices.Contains(master.Strategies, name) {
					continue
				}
				const remedy = "run a build that has it there, or choose another strategy"
				if master.ID == pool.Leader {
					p.fail(aboutPool(pool.ID), "its leader %s lacks the strategy %s, and places nothing that uses it; %s", master.Name, name, remedy)
				} else {
					p.warn(aboutPool(pool.ID), "master %s lacks the strategy %s, and as its leader would place nothing that uses it; %s", master.Name, name, remedy)
				}
			}
		}
	}
}

func customStrategiesByPool(s *survey) map[string]map[string]bool {
	used := map[string]map[string]bool{}
	note := func(poolID, name string) {
		if !strings.HasPrefix(name, domain.CustomStrategyPrefix) {
			return
		}
		if used[poolID] == nil {
			used[poolID] = map[string]bool{}
		}
		used[poolID][name] = true
	}
	for _, pool := range s.poolList {
		note(pool.ID, pool.Strategy)
	}
	for _, app := range s.apps {
		for _, service := range app.Services {
			note(service.PoolID, service.HostPolicy)
		}
	}
	return used
}
