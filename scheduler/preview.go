package scheduler

import (
	"slices"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/scheduler/internal/plan"
	"serviced/scheduler/strategy"
)

// Proposal holds records as they would be, in place of those with the same IDs or beside them.
type Proposal struct {
	Apps  []*dao.App
	Hosts []*dao.Host
}

// rehearse loads a planner as a leader does, and has it make one plan, which is written nowhere.
func rehearse(store *dao.Store, strategies strategy.Registry, poolID string, proposal Proposal) (*plan.Planner, error) {
	pool := store.Pool(poolID)
	if pool == nil {
		return nil, domain.Errorf(domain.NotFound, "pool %q not found", poolID)
	}
	// Only the leader knows how long a host has been silent, so none is given up on here that it has not given up on.
	const never = 24 * time.Hour
	now := time.Now()
	r := plan.New(pool.Pool, strategies, never, now)
	view, err := loadPool(store, pool.Pool, r, now)
	if err != nil {
		return nil, err
	}
	for _, app := range proposal.Apps {
		r.SetApp(app.ID, view.describeApp(app))
	}
	for _, host := range proposal.Hosts {
		if view.hosts[host.ID] != nil {
			facts := describeHost(host)
			facts.Stock = store.Stock(host.ID)
			r.SetHost(facts, now)
		}
	}
	view.plan(now)
	return r, nil
}

// Preview says what the leaders would do about a proposal, from the store's cache and by the planner that acts.
// What they are doing already to other applications and hosts is left out.
func Preview(store *dao.Store, strategies strategy.Registry, proposal Proposal) ([]api.Step, error) {
	pools, concerned, hostNames := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, proposed := range proposal.Apps {
		for _, app := range []*dao.App{proposed, store.App(proposed.ID)} {
			for i := 0; app != nil && i < len(app.Services); i++ {
				pools[app.Services[i].PoolID], concerned[app.Services[i].ID] = true, true
			}
		}
	}
	for _, host := range proposal.Hosts {
		pools[host.PoolID], hostNames[host.Report.Name] = true, true
	}
	steps := []api.Step{}
	for poolID := range pools {
		before, err := rehearse(store, strategies, poolID, Proposal{})
		if err != nil {
			return nil, err
		}
		after, err := rehearse(store, strategies, poolID, proposal)
		if err != nil {
			return nil, err
		}
		underWay := map[api.Step]bool{}
		for _, step := range before.Steps() {
			step.Reason = ""
			underWay[step] = true
		}
		for _, step := range after.Steps() {
			bare := step
			if bare.Reason = ""; concerned[step.ServiceID] || hostNames[step.From] || !underWay[bare] {
				steps = append(steps, step)
			}
		}
	}
	slices.SortFunc(steps, plan.CompareSteps)
	return steps, nil
}

// Rebalance says where a pool's instances should move, as hosts' IDs by service and index.
func Rebalance(store *dao.Store, strategies strategy.Registry, poolID string) (map[string]map[int]string, error) {
	r, err := rehearse(store, strategies, poolID, Proposal{})
	if err != nil {
		return nil, err
	}
	moves, _ := r.Rebalance()
	return moves, nil
}

// Why explains where a service's instances are, or why they wait.
func Why(store *dao.Store, strategies strategy.Registry, serviceID string) (api.Why, error) {
	app := store.Hosting(serviceID)
	if app == nil {
		return api.Why{}, domain.Errorf(domain.NotFound, "service %q not found", serviceID)
	}
	r, err := rehearse(store, strategies, app.Tree.Service(serviceID).PoolID, Proposal{})
	if err != nil {
		return api.Why{}, err
	}
	return r.Why(app.ID, serviceID), nil
}
