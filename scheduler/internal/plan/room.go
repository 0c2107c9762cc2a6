package plan

import (
	"fmt"
	"slices"

	"serviced/domain"
	"serviced/scheduler/strategy"
)

// Reserving counts on room that is yet to be freed, and so only on changes that were reserved earlier. Holds that
// take room in the order of their serials therefore never wait for each other in a circle.

// inPlaceOf is the run that a hold follows on its own host, if any.
func (r *run) inPlaceOf() *run {
	for _, other := range r.service.slots[r.Index] {
		if other.host == r.host && other.Order != domain.OrderHold && (other.Order == domain.OrderRun || r.service.keeper(r.Index) == nil) {
			return other
		}
	}
	return nil
}

// mayOverlap reports whether a successor may run beside its predecessor.
func (r *run) mayOverlap(successor *domain.Assignment) bool {
	return !r.Exclusive && !r.Once && !successor.Exclusive && r.service.Order != domain.StopFirst
}

// overlaps is mayOverlap for a successor whose host is known.
func (r *run) overlaps(hold *run) bool {
	return r.mayOverlap(&hold.Assignment) && (r.host != hold.host || !r.excludes(&hold.Assignment))
}

// mustOverlap reports whether it has to, even on the same host.
func (r *run) mustOverlap(successor *domain.Assignment) bool {
	return r.service.Order == domain.StartFirst && r.service.Together == "" && r.mayOverlap(successor) && !r.excludes(successor)
}

// needs is what a hold adds to its host for good, and what more it takes until its predecessor has gone.
func (r *run) needs() (growth, spare domain.Resources) {
	old := r.inPlaceOf()
	if old == nil {
		return r.Resources, spare
	}
	growth = larger(r.Minus(old.Resources), domain.Resources{})
	if old.Order == domain.OrderRun && old.mustOverlap(&r.Assignment) {
		spare = r.Minus(growth)
	}
	return growth, spare
}

func larger(a, b domain.Resources) domain.Resources {
	return domain.Resources{Millicores: max(a.Millicores, b.Millicores), Memory: max(a.Memory, b.Memory)}
}

// claimed is the room that a hold must leave to the others on its host, but for those that count as started.
func (r *run) claimed(started set[*run]) domain.Resources {
	var sum, spare domain.Resources
	if r.heir {
		return sum
	}
	own, _ := r.needs()
	for _, other := range r.host.runs {
		if other.Order == domain.OrderHold && !started.has(other) && (other.heir || (other.Serial < r.Serial && own != domain.Resources{})) {
			growth, more := other.needs()
			sum, spare = sum.Plus(growth), larger(spare, more)
		}
	}
	return sum.Plus(spare)
}

// tight reports whether a host could not bear all its runs at once.
func (p *Planner) tight(h *host) bool { return p.shortages(h, domain.Resources{}, h.occupied) != 0 }

// hasRoom reports whether a hold's host can bear it now, but for one run that is about to go.
func (p *Planner) hasRoom(hold, without *run) bool {
	h, s := hold.host, hold.service
	if hold.rivalNow(without) != nil || !hold.hasCards(without) {
		return false
	}
	if len(h.runs) == h.staying { // nothing is leaving, so the strategy has seen the host as it is
		return p.shortages(h, h.running, hold.Resources) == 0
	}
	taken := h.running
	if without != nil && without.host == h {
		taken = taken.Minus(without.Resources)
	}
	if p.tight(h) && p.shortages(h, taken.Plus(hold.claimed(nil)), hold.Resources) != 0 {
		return false
	}
	candidate := strategy.Load{Capacity: h.Capacity, Committed: taken.Plus(hold.Resources)}
	for _, r := range h.runs {
		if r != without && r.Order != domain.OrderHold {
			candidate.Instances++
			if r.service == s {
				candidate.Siblings++
			}
		}
	}
	return p.accepts(s, candidate)
}

// hopeless reports whether a hold would lack the room even after all that it counted on had happened.
func (p *Planner) hopeless(hold *run) bool {
	h, s := hold.host, hold.service
	taken, siblings := h.planned.Minus(hold.Resources), s.staying[h]-1
	if old := hold.inPlaceOf(); old != nil && old.Order == domain.OrderRun && !old.unwanted() && old.mustOverlap(&hold.Assignment) {
		taken, siblings = taken.Plus(old.Resources), siblings+1
		for _, later := range h.runs {
			if later.Order == domain.OrderHold && later.Serial > hold.Serial {
				growth, _ := later.needs()
				taken = taken.Minus(growth)
			}
		}
	}
	return p.shortages(h, taken, hold.Resources) != 0 || h.rival(hold.Ports, func(r *run) bool { return r != hold && staying(r) }) != nil ||
		s.shunned(h, func(r *run) bool { return r != hold && staying(r) }) != nil ||
		hold.cardsHopeless() || !p.accepts(s, strategy.Load{Capacity: h.Capacity, Committed: taken.Plus(hold.Resources), Instances: h.staying - 1, Siblings: siblings})
}

// findRoom is hasRoom, but also says why a hold waits, or drops one whose host will never have the room.
func (p *Planner) findRoom(hold, without *run) bool {
	switch {
	case p.hasRoom(hold, without):
		return true
	case p.hopeless(hold):
		p.giveUp(hold)
	default:
		hold.service.gate(hold.Index, p.forRoom(hold, without))
	}
	return false
}

var whileSeeking = wait{reason: "a host has the room no longer, so another is sought", routine: true}

func (p *Planner) giveUp(hold *run) {
	hold.service.gate(hold.Index, whileSeeking)
	p.release(hold)
	p.alarm(hold.service, p.now)
}

func (p *Planner) forRoom(hold, without *run) wait {
	p.crowded = true
	if rival := hold.rivalNow(without); rival != nil {
		return wait{reason: hold.describeRival(rival) + ", and must stop first", routine: rival.reachable()}
	}
	if !hold.hasCards(without) {
		return wait{reason: fmt.Sprintf("other instances must leave card %s of host %s first, to make room", hold.Cards.IDs, hold.host.Name), routine: true}
	}
	return wait{reason: fmt.Sprintf("other instances must leave host %s first, to make room", hold.host.Name), routine: true}
}

// clearing reports whether a run is about to leave a host without any step of another service.
func (s *service) clearing(h *host) bool {
	return slices.ContainsFunc(h.runs, func(r *run) bool { return r.Order == domain.OrderStop || (r.superseded && r.service == s) })
}

// inTheWay lists the hosts where another service waits for room that this one's change would free. That may be
// the very service that this one waits for, so there it must go first.
func (p *Planner) inTheWay(s *service, due []*run) set[*host] {
	hosts, seen := set[*host]{}, set[*host]{}
	for _, keeper := range due {
		h, hold := keeper.host, s.hold(keeper.Index)
		frees := hold == nil || hold.host != h || larger(hold.Resources, keeper.Resources) != hold.Resources || keeper.mustOverlap(&hold.Assignment)
		if seen.has(h) || (keeper.Ports == "" && s.Apart == "" && !keeper.crowdsCards() && (!frees || !p.tight(h))) {
			continue
		}
		seen.add(h)
		if !s.clearing(h) && slices.ContainsFunc(h.runs, func(r *run) bool { return r.Order == domain.OrderHold && r.service != s && p.crowdedOut(r) }) {
			hosts.add(h)
		}
	}
	return hosts
}

func (p *Planner) crowdedOut(hold *run) bool {
	old := hold.inPlaceOf()
	if old != nil && old.mustOverlap(&hold.Assignment) {
		old = nil
	}
	return !p.hasRoom(hold, old)
}
