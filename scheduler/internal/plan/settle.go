package plan

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"serviced/domain"
)

const (
	// refusalMemory is how long a service avoids a host that refused it.
	refusalMemory = time.Minute
	// engineGrace is how long a host may be without its runtime before its instances are replaced.
	engineGrace = time.Minute
)

type refusal struct {
	until  time.Time
	reason string
}

// settle brings the runs that a service has into line: it stops, revokes, reinstates and releases them.
func (p *Planner) settle(s *service) {
	if p.frozen[s.App] {
		return
	}
	s.park()
	s.findHomes()
	for index, runs := range s.slots {
		for _, r := range slices.Backward(runs) { // a run may be released on the way
			p.settleRun(r)
		}
		if runs = s.slots[index]; len(runs) > 1 || (len(runs) == 1 && runs[0].Order == domain.OrderRevoked) {
			p.settleRivals(slices.Clone(runs))
		}
	}
	s.markCarriers()
	for index := range s.slots {
		if hold := s.hold(index); hold != nil && p.misplaced(hold) {
			p.release(hold)
		}
	}
	s.bouncing = s.mustBounce()
	for index := range s.slots {
		p.settleSuccession(s, index)
	}
	s.findHomes()
	maps.DeleteFunc(s.refusals, func(_ *host, refused refusal) bool { return p.reached(s, refused.until) })
}

func (p *Planner) settleRun(r *run) {
	r.superseded = false
	if r.unwritten && !p.evicting.has(r) {
		r.withdrawn, r.unwritten = p.now, false
	}
	if r.state == domain.InstanceRefused {
		p.noteRefusal(r)
	}
	switch {
	case r.state == domain.InstanceRefused, r.expelled():
		p.order(r, domain.OrderStop)
	case r.unwanted():
		// One that runs may have to outlast its dependants, which is for advance to say.
		if r.Order != domain.OrderRun || !r.host.Alive {
			p.order(r, domain.OrderStop)
		}
	case r.Order == domain.OrderRun && r.OnDisconnect != domain.DisconnectWait && !r.service.EveryHost && (p.lost(r) || p.stranded(r)):
		p.order(r, domain.OrderRevoked)
	}
	if r.Order == domain.OrderStop && !p.witness(r) && p.over(r) {
		p.mourn(r)
		p.release(r)
	}
}

func (p *Planner) noteRefusal(r *run) {
	s := r.service
	if s.refusals == nil {
		s.refusals = map[*host]refusal{}
	}
	r.refusal = r.host.Instances[r.Key()].Message
	refused := refusal{until: p.now.Add(refusalMemory), reason: r.refusal}
	if old := s.refusals[r.host]; old.until.Equal(refused.until) {
		refused.reason = max(refused.reason, old.reason) // slots are settled in no order
	}
	s.refusals[r.host] = refused
}

// settleRivals leaves a slot one keeper, at most one predecessor that serves until the keeper is healthy, and at most one hold.
// A host that returns keeps its instance, unless a successor has started or, for an exclusive one, may have.
func (p *Planner) settleRivals(runs []*run) {
	slices.SortFunc(runs, betterFirst)
	var keeper, predecessor, hold *run
	contested := isContested(runs)
	for _, r := range runs {
		switch {
		case r.Order == domain.OrderStop, r.unwanted():
		case r.Order == domain.OrderHold && hold == nil:
			hold = r
		case r.Order == domain.OrderRun && keeper == nil:
			keeper = r
		case r.Order == domain.OrderRun && predecessor == nil && !contested && !r.Once && r.outdated() && !keeper.outdated() && r.serving() &&
			(!keeper.healthy() || p.awaitsAddress(r, keeper)):
			predecessor, r.superseded = r, true
		case r.Order != domain.OrderRevoked:
			p.order(r, domain.OrderStop)
		case !r.reachable():
			if keeper != nil && (keeper.started() || r.Exclusive) {
				p.release(r)
			}
		case contested, keeper != nil && (keeper.started() || predecessor != nil):
			p.order(r, domain.OrderStop)
		default:
			if keeper != nil {
				p.order(keeper, domain.OrderStop)
			}
			p.order(r, domain.OrderRun)
			keeper = r
		}
	}
}

// isContested reports whether a slot has an exclusive run, and another that may have started.
func isContested(runs []*run) bool {
	begun, exclusive := 0, false
	for _, r := range runs {
		if r.Order != domain.OrderHold {
			begun, exclusive = begun+1, exclusive || r.Exclusive
		}
	}
	return exclusive && begun > 1
}

func betterFirst(a, b *run) int {
	return cmp.Or(first(a.Order == domain.OrderRun, b.Order == domain.OrderRun), first(!a.outdated(), !b.outdated()),
		first(a.healthy(), b.healthy()), first(a.started(), b.started()), first(a.reachable(), b.reachable()),
		cmp.Compare(a.host.ID, b.host.ID), cmp.Compare(a.Serial, b.Serial))
}

// misplaced reports whether a hold is no longer what, or where, its slot would be given.
func (p *Planner) misplaced(hold *run) bool {
	s, h := hold.service, hold.host
	switch inPlace := hold.inPlaceOf() != nil; {
	case hold.due(), p.lost(hold), p.stranded(hold), p.unmoored(hold), hold.intrudes():
		return true
	case hold.destination() != "" && !hold.behind(): // one in an old shape has its predecessor's generation, whenever it was made
		return true
	case !inPlace && (!h.up() || !hold.reachable()):
		return true
	case !inPlace && (h.Cordoned || h.repels(s)) && !hold.sheltered() && s.keeper(hold.Index) != nil: // with no keeper, it may be one whose predecessor here has just gone
		return true
	default:
		return hold.Shape != s.draft(hold.Index).Shape
	}
}

// settleSuccession drops a hold that nothing calls for any more, and marks the runs that are on their way out.
func (p *Planner) settleSuccession(s *service, index int) {
	keeper, hold := s.keeper(index), s.hold(index)
	if keeper != nil && hold != nil && !keeper.outdated() && !s.bouncing {
		p.release(hold)
		hold = nil
	}
	for _, r := range s.slots[index] {
		leaving := r != hold && (r != keeper || hold != nil)
		p.moreRoom = p.moreRoom || leaving != r.leaving
		r.setLeaving(leaving)
	}
}

// lost reports whether the leader has given up on a run's host, or on its runtime there.
func (p *Planner) lost(r *run) bool {
	h := r.host
	if !h.Alive || h.offers(r.Runtime) {
		return h.lost
	}
	return p.reached(r.service, h.runtimesSince.Add(max(engineGrace, p.pool.Patience())))
}

// over reports whether a run that was told to stop need be waited for no longer.
func (p *Planner) over(r *run) bool {
	exclusive := r.Exclusive || r.service.Exclusive || r.Once
	if exclusive && r.unwritten {
		// Were its successor written and this order not, a host that came back would start it again.
		p.alarm(r.service, p.now)
		return false
	}
	h := r.host
	switch {
	case r.state == domain.InstanceStopped && h.Leaving != domain.LeavingShutdown:
		return true
	case r.state == domain.InstanceStopped, r.state == domain.InstanceRefused, r.OnDisconnect == domain.DisconnectWait && h.Gone:
		if exclusive {
			// That is no answer to the order: the agent may have come back, and started it, before the order was stored.
			p.guards.reports.add(h.ID)
		}
		return true
	case r.OnDisconnect == domain.DisconnectFence:
		return p.leaseLapsed(r)
	default:
		return r.OnDisconnect != domain.DisconnectWait && p.lost(r)
	}
}

func (p *Planner) leaseLapsed(r *run) bool {
	if r.unwritten {
		p.alarm(r.service, p.now)
		return false
	}
	return p.reached(r.service, r.withdrawn.Add(r.LeaseWithMargin()))
}
