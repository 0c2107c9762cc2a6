package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"serviced/domain"
)

// advance opens the gates of a service that can be opened, and says why the others stay shut.
func (p *Planner) advance(s *service, o *ordering) {
	s.gated, s.dropped = nil, nil
	p.pause(s, o)
	if s.bouncing {
		p.bounce(s, o)
		p.stopAll(s, o, (*run).suspended) // those wait for no successor
	} else {
		p.stopAll(s, o, (*run).unwanted)
		p.startHolds(s, o)
		p.roll(s, o)
	}
	s.noteSheltered()
	s.forgetRefilled()
	if s.shifting != s.mustShift() {
		p.alarm(s, p.now) // its holds may have to be drafted again
	}
	if len(s.gated) == 0 {
		s.gatedSince = time.Time{}
	}
}

// stopAll stops the runs that pass a test, once those of the services that stop earlier have.
func (p *Planner) stopAll(s *service, o *ordering, test func(*run) bool) {
	var gate *wait
	for index, runs := range s.slots {
		for _, r := range runs {
			if r.Order != domain.OrderRun || !test(r) {
				continue
			}
			if gate == nil {
				gate = new(p.stopGate(s, o))
			}
			switch {
			case gate.reason != "":
				s.gate(index, *gate)
			case r.lingers():
				s.gate(index, wait{reason: "it stops once the host's other instances have left", routine: true})
			default:
				p.order(r, domain.OrderStop)
			}
		}
	}
}

// lingers reports whether a run of a service on every host is kept for the instances that have yet to leave its host.
func (r *run) lingers() bool {
	s := r.service
	return s.EveryHost && s.Count > 0 && r.host.Draining && !r.suspended() && s.hold(r.Index) == nil &&
		slices.ContainsFunc(r.host.runs, func(other *run) bool { return !other.service.EveryHost })
}

var whilePaused = wait{reason: "the service is paused"}

// startHolds starts the holds whose slots nothing serves. Only a service that is starting cold waits for others.
func (p *Planner) startHolds(s *service, o *ordering) {
	var holds []*run
	cold := true
	for _, index := range s.indexes() {
		if keeper := s.keeper(index); keeper != nil {
			cold = cold && !keeper.started()
		} else if hold := s.hold(index); hold != nil {
			holds = append(holds, hold)
			// Its predecessor passed the gate when it was told to stop.
			cold = cold && !slices.ContainsFunc(s.slots[index], func(r *run) bool { return r.Order == domain.OrderStop && !r.unwanted() && r.reachable() })
		}
	}
	var gate wait
	switch {
	case len(holds) == 0:
	case s.Control.Paused:
		gate = whilePaused
	case cold:
		gate = p.startGate(s, o, false)
	}
	for _, hold := range holds {
		if why := cmp.Or(p.blocker(hold), gate); why.reason != "" {
			s.gate(hold.Index, why)
		} else if p.findRoom(hold, nil) && hold.joins() && p.enter(hold) {
			p.order(hold, domain.OrderRun)
		}
	}
}

// blocker says what must be gone from a slot before its hold starts.
func (p *Planner) blocker(hold *run) wait {
	runs := hold.service.slots[hold.Index]
	if len(runs) > 1 {
		runs = slices.SortedFunc(slices.Values(runs), betterFirst)
	}
	for _, r := range runs {
		h, exclusive := r.host, r.Exclusive || hold.Exclusive
		awaited := exclusive || r.Once || !h.leaving()
		switch {
		case r == hold:
		case r.OnDisconnect == domain.DisconnectFence && (r.Order == domain.OrderRevoked || (r.Order == domain.OrderStop && !h.Alive)):
			if !p.leaseLapsed(r) {
				return wait{reason: fmt.Sprintf("the copy on host %s, which is out of reach, is fenced: its lease of %s must lapse before another starts", h.Name, r.Lease())}
			}
		case r.Order == domain.OrderRevoked:
		case h.Alive && !r.reachable() && awaited:
			return wait{reason: fmt.Sprintf("the copy on host %s must stop first, but that host's %s runtime does not answer; see `serviced status`", h.Name, r.Runtime)}
		case h.Alive && awaited:
			return wait{reason: fmt.Sprintf("the copy on host %s must stop first", h.Name), routine: true}
		case exclusive:
			return wait{reason: fmt.Sprintf("the copy on host %s must stop first, but that host is silent; if it is off, run `serviced host declare-gone %s`", h.Name, h.ID)}
		case r.Once:
			return wait{reason: fmt.Sprintf("the copy on host %s must stop first, or that host, which is silent, must count as lost", h.Name), routine: true}
		}
	}
	if !hold.host.up() || !hold.reachable() {
		return wait{reason: fmt.Sprintf("host %s, where its place is reserved, is out of reach", hold.host.Name)}
	}
	return wait{}
}

// bounce restarts all instances together: it stops them once every successor is ready, and starts those once all have stopped.
func (p *Planner) bounce(s *service, o *ordering) {
	var holds, keepers []*run
	var gate wait
	for _, index := range slices.Sorted(maps.Keys(s.slots)) {
		hold := s.hold(index)
		if hold != nil && p.hopeless(hold) {
			p.giveUp(hold)
			gate = whileSeeking
		} else if hold != nil {
			holds = append(holds, hold)
			gate = cmp.Or(gate, p.unreadyToBounce(s.keeper(index), hold))
		}
		for _, r := range s.slots[index] {
			if r.Order == domain.OrderRun && (r.leaving || r.unwanted()) {
				keepers = append(keepers, r)
			}
		}
	}
	switch {
	case gate == whileSeeking:
	case s.Control.Paused:
		gate = whilePaused
	case len(keepers) == 0:
		gate = cmp.Or(p.bounceBlocker(s, holds), s.gangGate(), p.startGate(s, o, false))
	case len(holds) == 0, slices.ContainsFunc(keepers, func(r *run) bool { return s.Control.Replaces(&r.Assignment) }):
		gate = cmp.Or(gate, p.stopGate(s, o))
	case gate.reason == "":
		if gate = p.startGate(s, o, true); gate.reason != "" && len(p.inTheWay(s, keepers)) > 0 {
			gate = wait{}
		}
	}
	if gate.reason == "" && len(keepers) > 0 {
		for _, keeper := range keepers {
			p.order(keeper, domain.OrderStop)
		}
		gate = allStopFirst(s)
	} else {
		for _, keeper := range keepers {
			s.gate(keeper.Index, gate)
		}
	}
	if gate.reason == "" {
		gate = p.enterAll(holds)
	}
	for _, hold := range holds {
		if gate.reason != "" {
			s.gate(hold.Index, gate)
		} else {
			p.order(hold, domain.OrderRun)
		}
	}
}

// unreadyToBounce says what would keep a slot, and with it all others, from starting again soon.
func (p *Planner) unreadyToBounce(keeper, hold *run) wait {
	switch {
	case keeper == nil:
		if why := p.blocker(hold); !why.routine {
			return why
		}
		return wait{}
	case !keeper.host.up() || !keeper.reachable():
		return outOfReach(keeper)
	default:
		return unready(hold)
	}
}

func allStopFirst(s *service) wait {
	return wait{reason: fmt.Sprintf("all its instances must stop first (%s)", s.Together), routine: true}
}

// bounceBlocker says why the holds cannot all start now. One that was left behind would restart the rest again.
func (p *Planner) bounceBlocker(s *service, holds []*run) wait {
	for _, runs := range s.slots {
		if slices.ContainsFunc(runs, func(r *run) bool { return r.Order == domain.OrderStop && r.reachable() }) {
			return allStopFirst(s)
		}
	}
	taken := map[*host]domain.Resources{}
	for _, hold := range holds {
		h := hold.host
		if why := p.blocker(hold); why.reason != "" {
			return why
		}
		if !p.hasRoom(hold, nil) || !hold.hasCardsAmong(holds) || p.shortages(h, h.running.Plus(taken[h]), hold.Resources) != 0 {
			return p.forRoom(hold, nil)
		}
		taken[h] = taken[h].Plus(hold.Resources)
	}
	return wait{}
}

// pause passes a pause on to the instances, in the order of stopping, and takes it back in the order of starting.
func (p *Planner) pause(s *service, o *ordering) {
	var gate *wait
	for index, runs := range s.slots {
		for _, r := range runs {
			if r.Order != domain.OrderRun || r.Paused == s.Control.Paused || (r.unwanted() && !r.lingers()) {
				continue
			}
			if gate == nil && s.Control.Paused {
				gate = new(p.laterGate(s, o, "pause", func(peer *Peer) bool { return peer.Pausing }))
			} else if gate == nil {
				gate = new(p.resumeGate(s, o))
			}
			if gate.reason != "" {
				s.gate(index, *gate)
				continue
			}
			r.Paused = s.Control.Paused
			p.changed.add(r.host)
		}
	}
}
