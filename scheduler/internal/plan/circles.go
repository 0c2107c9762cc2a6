package plan

import (
	"slices"

	"serviced/domain"
	"serviced/scheduler/strategy"
)

// breakCircles drops the holds that would wait for room for good, so that they are reserved again in an order that works.
// That happens when a move that others counted on was dropped, and came back counting on them.
func (p *Planner) breakCircles() {
	var pending []*run
	started := set[*run]{}
	for _, h := range p.hostsByName() {
		for _, r := range h.runs {
			if r.Order != domain.OrderHold {
				continue
			}
			worst := strategy.Load{Capacity: h.Capacity, Committed: h.occupied, Instances: len(h.runs) - 1, Siblings: len(h.runs) - 1}
			if r.heir || p.frozen[r.App] || (!p.tight(h) && !r.cardsTight() && p.accepts(r.service, worst) && r.rivalNow(nil) == nil) {
				started.add(r)
			} else {
				pending = append(pending, r)
			}
		}
	}
	for before := -1; before != len(pending); {
		before = len(pending)
		pending = slices.DeleteFunc(pending, func(hold *run) bool {
			if p.fitsAfter(hold, started) {
				started.add(hold)
			}
			return started.has(hold)
		})
	}
	for _, hold := range pending {
		p.giveUp(hold)
		p.backlogStale = true
	}
}

// fitsAfter is hasRoom at a time when some holds have started, and all has gone that then can.
func (p *Planner) fitsAfter(hold *run, started set[*run]) bool {
	h := hold.host
	candidate := strategy.Load{Capacity: h.Capacity}
	var there []*run
	for _, r := range h.runs {
		stays := !r.leaving
		if successor := r.service.hold(r.Index); r == successor {
			stays = started.has(r)
		} else if successor != nil && r == r.service.keeper(r.Index) && !r.service.bouncing {
			stays = stays || (!started.has(successor) && (successor != hold || r.mustOverlap(&hold.Assignment)))
		}
		if stays && (clashes(hold.Ports, r.Ports) || hold.service.shuns(r)) {
			return false
		}
		if stays && hold.Cards.IDs != "" {
			there = append(there, r)
		}
		if stays {
			candidate.Committed, candidate.Instances = candidate.Committed.Plus(r.Resources), candidate.Instances+1
			if r.service == hold.service {
				candidate.Siblings++
			}
		}
	}
	taken := candidate.Committed.Plus(hold.claimed(started))
	candidate.Committed = candidate.Committed.Plus(hold.Resources)
	return p.shortages(h, taken, hold.Resources) == 0 && p.accepts(hold.service, candidate) &&
		hold.cardsBearAfter(func(r *run) bool { return slices.Contains(there, r) }, started)
}
