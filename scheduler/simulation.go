package scheduler

import (
	"strconv"
	"time"

	"serviced/domain"
	"serviced/scheduler/internal/plan"
	"serviced/scheduler/strategy"
)

// Simulation is a leader's planner over hosts that exist only in memory, for trying a strategy on a list of requests.
// It is not safe for concurrent use.
type Simulation struct {
	planner *plan.Planner
	now     time.Time // it stands still
	offered int
}

// NewSimulation begins one with no hosts.
func NewSimulation(pool domain.Pool, strategies strategy.Registry) *Simulation {
	now := time.Unix(0, 0)
	return &Simulation{planner: plan.New(pool, strategies, time.Second, now), now: now}
}

// AddHost adds an empty host under a name that none has yet.
func (s *Simulation) AddHost(name string, capacity domain.Resources, cards []domain.Card) {
	s.planner.AddHost(plan.Host{
		ID: name, Name: name, Runtimes: []domain.Runtime{domain.RuntimeDocker}, Cards: cards,
		Standing: plan.Standing{Alive: true, Capacity: capacity},
	}, &domain.Work{}, s.now)
}

// Offer deploys a service of one instance, and says where that goes. If nowhere, the service is removed again.
func (s *Simulation) Offer(request domain.Resources, gpu domain.GPURequest) (host string, cards domain.CardIDs, placed bool) {
	s.offered++
	id := strconv.Itoa(s.offered)
	s.planner.SetApp(id, []plan.Service{{
		ID: id, App: id, Instances: 1, Count: 1, Request: request, GPU: gpu,
		Runtime: domain.RuntimeDocker, OnDisconnect: domain.DisconnectReplace,
	}})
	for name, work := range s.planner.Plan(s.now).Work {
		for i := range work.Assignments {
			if a := &work.Assignments[i]; a.Service == id {
				return name, a.Cards.IDs, true
			}
		}
	}
	s.planner.SetApp(id, nil)
	return "", "", false
}
