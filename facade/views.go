package facade

import (
	"cmp"
	"context"
	"slices"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
)

// Views answers a page's question in one read. Each shows only the pools that the caller reaches.
type Views struct {
	state
	cluster Cluster
	changes *changeHub
}

// Overview gives the cluster at a glance. Without the coordinator it gives what is known, and says so.
func (v Views) Overview(ctx context.Context) (api.Overview, error) {
	status, survey := v.cluster.look(ctx)
	rights := CallerOf(ctx).Rights
	overview := api.Overview{
		Masters: status.Masters, Pools: status.Pools, Hosts: map[api.HostState]int{},
		Problems: v.cluster.problems(ctx, survey, status.Stale, byCause).merged().capped(),
	}
	for i := range status.Hosts {
		overview.Hosts[status.Hosts[i].State]++
	}
	for _, app := range survey.apps {
		if slices.ContainsFunc(app.Services, func(s *domain.Service) bool { return rights.Reaches(s.PoolID) }) {
			overview.Apps++
		}
	}
	for app, service := range survey.tenants(rights) {
		countInto(&overview.Instances, survey.instances(app, service))
	}
	return overview, nil
}

// Placements gives every host of a pool with its instances. An empty ID gives all pools'.
func (v Views) Placements(ctx context.Context, poolID string) (api.Placements, error) {
	if err := v.refresh(ctx); err != nil {
		return api.Placements{}, err
	}
	rights, survey := CallerOf(ctx).Rights, takeSurvey(v.store)
	if poolID != "" {
		if survey.poolByID[poolID] == nil || !rights.Reaches(poolID) {
			return api.Placements{}, noPool(poolID)
		}
		rights.Pools = []string{poolID}
	}
	return survey.placements(rights), nil
}

func (s *survey) placements(rights domain.Rights) api.Placements {
	placements := api.Placements{Services: []api.PlacedService{}, Hosts: []api.PlacedHost{}}
	onHost := map[*dao.Host][]api.PlacedInstance{}
	for app, service := range s.tenants(rights) {
		placed := false
		for _, i := range s.instances(app, service) {
			if i.takesRoom() {
				placed, onHost[i.host] = true, append(onHost[i.host], api.PlacedInstance{Service: len(placements.Services), Index: i.Index, Condition: i.Condition})
			}
		}
		if placed {
			placements.Services = append(placements.Services, api.PlacedService{ID: service.ID, AppID: app.ID, Path: app.Tree.Path(service.ID), Request: service.Request()})
		}
	}
	for _, host := range s.hosts {
		if rights.Reaches(host.PoolID) {
			placements.Hosts = append(placements.Hosts, api.PlacedHost{
				ID: host.ID, Name: host.Report.Name, PoolID: host.PoolID, State: hostState(host), Cordoned: host.Cordoned,
				Problems: hostProblems(host),
				Capacity: host.Capacity(host.Report), Instances: append([]api.PlacedInstance{}, onHost[host]...),
			})
		}
	}
	return placements
}

// takesRoom reports whether it counts towards a host's load, which a hold does not while its predecessor is there.
func (i *instance) takesRoom() bool {
	return i.host != nil && !i.follows
}

// HostInstances gives a host's instances, in the order of the list of services.
func (v Views) HostInstances(ctx context.Context, host string) ([]api.HostInstance, error) {
	if err := v.refresh(ctx); err != nil {
		return nil, err
	}
	rights, survey := CallerOf(ctx).Rights, takeSurvey(v.store)
	found, err := pick("host", host, within(ctx, survey.hosts, hostPool), hostIdentity)
	if err != nil {
		return nil, err
	}
	present := map[string]bool{}
	for _, a := range assignments(found) {
		present[a.Service] = true
	}
	list := []api.HostInstance{}
	for app, service := range survey.tenants(rights) {
		if !present[service.ID] {
			continue
		}
		for _, i := range survey.instances(app, service) {
			if i.host == found && i.takesRoom() {
				i.InSync = inSync(app, i.assignment)
				list = append(list, api.HostInstance{ServiceID: service.ID, Path: app.Tree.Path(service.ID), Request: i.assignment.Resources, Instance: i.Instance})
			}
		}
	}
	return list, nil
}

// Waiting says what has yet to start or move, and why. What waits for an operator comes first.
func (v Views) Waiting(ctx context.Context) ([]api.Waiting, error) {
	if err := v.refresh(ctx); err != nil {
		return nil, err
	}
	survey, list := takeSurvey(v.store), []api.Waiting{}
	for app, service := range survey.tenants(CallerOf(ctx).Rights) {
		rows := map[string]int{} // by reason
		for _, i := range survey.instances(app, service) {
			if i.Condition != api.ConditionWaiting && !i.stuck {
				continue
			}
			reason := cmp.Or(i.waitsFor, i.Message)
			if _, known := rows[reason]; !known {
				rows[reason] = len(list)
				list = append(list, api.Waiting{ServiceID: service.ID, Path: app.Tree.Path(service.ID), PoolID: service.PoolID, Reason: reason, Stuck: i.stuck})
			}
			list[rows[reason]].Count++
		}
	}
	return ahead(list, func(w *api.Waiting) bool { return w.Stuck }), nil
}

// ahead puts some items before the others, and otherwise keeps their order.
func ahead[T any](items []T, first func(*T) bool) []T {
	ordered := make([]T, 0, len(items))
	for _, wanted := range []bool{true, false} {
		for i := range items {
			if first(&items[i]) == wanted {
				ordered = append(ordered, items[i])
			}
		}
	}
	return ordered
}
