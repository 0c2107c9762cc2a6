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

// roll lets successors take over from the instances that still run, a batch at a time.
func (p *Planner) roll(s *service, o *ordering) {
	var due []*run
	for _, index := range s.indexes() {
		if keeper := s.keeper(index); keeper != nil && keeper.leaving && s.hold(index) != nil {
			due = append(due, keeper)
		}
	}
	if len(due) == 0 {
		return
	}
	unsettled := p.unsettled(s, slices.ContainsFunc(due, (*run).dueUpdate))
	var renewal wait
	if slices.ContainsFunc(due, (*run).renewing) {
		renewal = p.startGate(s, o, true)
	}
	// Those that serve nobody go first, and need not wait their turn.
	slices.SortStableFunc(due, func(a, b *run) int { return first(!a.serving(), !b.serving()) })
	for _, keeper := range due {
		hold := s.hold(keeper.Index)
		var why wait
		switch {
		case s.Control.Paused || keeper.Paused:
			why = whilePaused
		case !keeper.host.up() || !keeper.reachable():
			why = wait{reason: fmt.Sprintf("host %s, which has the instance that it replaces, is out of reach", keeper.host.Name)}
		case keeper.renewing() && renewal.reason != "":
			why = renewal
		case keeper.serving() && len(unsettled) >= max(s.BatchSize, 1):
			why = wait{reason: fmt.Sprintf("its turn comes once instance %d is healthy", unsettled[0]), routine: true}
		default:
			why = unready(hold)
		}
		if why.reason != "" {
			s.gate(keeper.Index, why)
		} else if p.handOver(keeper, hold) {
			unsettled = append(unsettled, keeper.Index)
		}
	}
}

// unready keeps a predecessor running until its successor's host has all that it needs to start it.
func unready(hold *run) wait {
	if hold.state == domain.InstanceReady && hold.host.up() {
		return wait{}
	}
	return wait{reason: fmt.Sprintf("host %s has yet to fetch its image", hold.host.Name), routine: true}
}

// unsettled lists the slots that are on their way to being healthy, and so use up the batch.
func (p *Planner) unsettled(s *service, updating bool) []int {
	var indexes []int
	for _, index := range s.indexes() {
		keeper, hold := s.keeper(index), s.hold(index)
		var since time.Time
		switch {
		case keeper == nil && hold != nil:
			since = hold.begun
			for _, r := range s.slots[index] {
				since = latest(since, r.withdrawn)
			}
		case keeper != nil && !keeper.leaving && !keeper.healthy() && keeper.reachable() && !keeper.behind():
			since = keeper.begun
		default:
			continue
		}
		if updating || !p.reached(s, since.Add(rollPatience)) {
			indexes = append(indexes, index)
		}
	}
	return indexes
}

// handOver starts a successor beside its predecessor or, where the two cannot run at once, stops the predecessor.
func (p *Planner) handOver(keeper, hold *run) bool {
	s := keeper.service
	insists := s.Order == domain.StartFirst || keeper.host != hold.host
	// A process would fight its predecessor for ports, and a restart has always meant stop, then start.
	prefers := keeper.dueUpdate() && hold.Runtime == domain.RuntimeDocker
	overlaps := !keeper.Exclusive && !hold.Exclusive && s.Order != domain.StopFirst && keeper.serving() && (insists || prefers)
	switch {
	case overlaps && (insists || isClearing(hold.host) || p.hasRoom(hold, nil)):
		if !p.findRoom(hold, nil) {
			return false
		}
		p.order(hold, domain.OrderRun)
		keeper.superseded = true
	case p.findRoom(hold, keeper):
		p.order(keeper, domain.OrderStop)
		s.gate(hold.Index, cmp.Or(p.blocker(hold), wait{reason: "it is about to start", routine: true}))
	default:
		return false
	}
	return true
}
