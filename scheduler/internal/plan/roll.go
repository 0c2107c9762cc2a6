package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"serviced/domain"
)

// rollPatience is how long a restart or a move waits for one instance to become healthy before it goes on.
// An update waits for good: it is for its deadline to end it.
const rollPatience = 10 * time.Minute

// batch is the slots that are on their way to being healthy.
type batch struct {
	planner  *Planner
	service  *service
	updating bool
	indexes  []int
}

func (b *batch) add(index int, since time.Time) {
	if b.updating || !b.planner.reached(b.service, since.Add(rollPatience)) {
		b.indexes = append(b.indexes, index)
	}
}

// full is never so for tasks, which serve nobody, and of which some are always starting.
func (b *batch) full() bool { return !b.service.Once && len(b.indexes) >= max(b.service.BatchSize, 1) }

// roll lets successors take over from the instances that still run, a batch at a time.
func (p *Planner) roll(s *service, o *ordering) {
	var due []*run
	started := 0
	for _, index := range s.indexes() {
		keeper := s.keeper(index)
		if keeper == nil {
			continue
		}
		if keeper.started() {
			started++
		}
		if s.hold(index) != nil {
			due = append(due, keeper)
		} else if slices.ContainsFunc(s.slots[index], func(r *run) bool { return r.superseded && r.Order == domain.OrderRun }) {
			s.gate(index, untilHealthy(keeper))
		}
	}
	if len(due) == 0 {
		return
	}
	batch := p.unsettled(s, slices.ContainsFunc(due, (*run).dueUpdate))
	order := p.orderGate(s, o, due, started)
	// Those that serve nobody go first, and need not wait their turn.
	slices.SortStableFunc(due, func(a, b *run) int {
		return cmp.Or(first(!a.serving(), !b.serving()), first(!a.healthy(), !b.healthy()))
	})
	for _, keeper := range due {
		hold := s.hold(keeper.Index)
		why := order(keeper)
		switch {
		case s.Control.Paused || keeper.Paused:
			why = whilePaused
		case !keeper.host.up() || !keeper.reachable():
			why = outOfReach(keeper)
		case why.reason != "":
		case keeper.serving() && batch.full():
			why = wait{reason: fmt.Sprintf("its turn comes once instance %d is healthy", batch.indexes[0]), routine: true}
		default:
			if why = unready(hold); why.reason != "" && !keeper.serving() {
				batch.add(keeper.Index, hold.begun)
			}
		}
		if why.reason != "" {
			s.gate(keeper.Index, why)
		} else if p.handOver(keeper, hold) {
			batch.add(keeper.Index, p.now)
		}
	}
}

// orderGate says which other service each of the instances that are due must wait for.
func (p *Planner) orderGate(s *service, o *ordering, due []*run, started int) func(keeper *run) wait {
	var renewal, cold wait
	// The last instance does not stop for a move while its successor could not start.
	leavesNone := func(r *run) bool { return started == 1 && r.started() && !r.overlaps(s.hold(r.Index)) }
	if slices.ContainsFunc(due, (*run).renewing) {
		renewal = p.startGate(s, o, true)
	}
	if slices.ContainsFunc(due, leavesNone) {
		cold = p.startGate(s, o, false)
	}
	var urgent set[*host]
	if renewal.reason != "" || cold.reason != "" {
		urgent = p.inTheWay(s, due)
	}
	return func(keeper *run) wait {
		switch {
		case urgent.has(keeper.host):
			return wait{}
		case keeper.renewing():
			return renewal
		case leavesNone(keeper):
			return cold
		default:
			return wait{}
		}
	}
}

func untilHealthy(successor *run) wait {
	if successor.Address != "" && successor.healthy() {
		return wait{reason: fmt.Sprintf("the old copy runs on until virtual IP %s has moved to host %s", successor.Address, successor.host.Name), routine: true}
	}
	return wait{reason: fmt.Sprintf("the old copy runs on until the new one, on host %s, is healthy", successor.host.Name), routine: true}
}

func outOfReach(keeper *run) wait {
	return wait{reason: fmt.Sprintf("host %s, which has the instance that it replaces, is out of reach", keeper.host.Name)}
}

// unready keeps a predecessor running until its successor's host has all that it needs to start it.
func unready(hold *run) wait {
	switch h := hold.host; {
	case hold.state == domain.InstanceReady && h.up() && hold.reachable():
		return wait{}
	case hold.state == domain.InstanceFailed:
		return wait{reason: fmt.Sprintf("host %s cannot fetch its image or its settings, and keeps trying", h.Name)}
	default:
		return wait{reason: fmt.Sprintf("host %s has yet to fetch its image", h.Name), routine: true}
	}
}

// unsettled finds the slots that use up the batch already.
func (p *Planner) unsettled(s *service, updating bool) *batch {
	b := &batch{planner: p, service: s, updating: updating}
	for _, index := range s.indexes() {
		switch keeper, hold := s.keeper(index), s.hold(index); {
		case keeper == nil && hold != nil:
			// One that waits for an operator, or for room that this very roll must free, would hold it up for good.
			if why := p.blocker(hold); why.routine || (why.reason == "" && s.clearing(hold.host)) {
				since := hold.begun
				for _, r := range s.slots[index] {
					since = latest(since, r.withdrawn)
				}
				b.add(index, since)
			}
		case keeper != nil && hold == nil && !keeper.healthy() && keeper.reachable() && !keeper.behind():
			b.add(index, keeper.begun)
		}
	}
	return b
}

// handOver starts a successor beside its predecessor or, where the two cannot run at once, stops the predecessor.
func (p *Planner) handOver(keeper, hold *run) bool {
	s := keeper.service
	insists := keeper.mustOverlap(&hold.Assignment) || keeper.host != hold.host
	// A process would fight its predecessor for ports, and a restart has always meant stop, then start.
	prefers := (keeper.dueUpdate() || keeper.unseated()) && keeper.Runtime == domain.RuntimeDocker && hold.Runtime == domain.RuntimeDocker
	switch {
	case keeper.overlaps(hold) && keeper.serving() && (insists || (prefers && (s.clearing(hold.host) || p.hasRoom(hold, nil)))):
		if !p.findRoom(hold, nil) {
			return false
		}
		p.order(hold, domain.OrderRun)
		keeper.superseded = true
		s.gate(hold.Index, untilHealthy(hold))
	case p.findRoom(hold, keeper):
		p.order(keeper, domain.OrderStop)
		hold.heir = true
		s.gate(hold.Index, cmp.Or(p.blocker(hold), wait{reason: "it is about to start", routine: true}))
	default:
		return false
	}
	return true
}
