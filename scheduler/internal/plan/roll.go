package plan

import (
	"time"

	"serviced/domain"
	"serviced/scheduler/strategy"
)

// rollPatience is how long a rolling restart waits for one instance to start before it goes on to the next.
const rollPatience = 10 * time.Minute

// roll restarts the next instance that a rolling restart has not reached, once the one before has started.
func (p *Planner) roll(s *service) {
	if s.Control.Restart == 0 {
		return
	}
	rank, err := p.strategyOf(s)
	if err != nil {
		return
	}
	var next *run
	var busyUntil time.Time
	vacancy := false
	for index := range s.Count {
		r := s.active(index)
		switch {
		case r == nil:
			vacancy = true
			for _, leaving := range s.slots[index] {
				if leaving.host.Alive {
					busyUntil = p.now.Add(rollPatience)
				}
			}
		case !r.host.up():
		case !s.Control.Restarts(&r.Assignment):
			if !r.started() {
				busyUntil = latest(busyUntil, r.placed.Add(rollPatience))
			}
		case !r.started():
			// It serves nobody, so it need not wait its turn.
			if p.restart(r, rank) {
				busyUntil = p.now.Add(rollPatience)
			}
		case next == nil:
			next = r
		}
	}
	// A slot that was vacated and can be filled is about to start. One that cannot must not stall the restart.
	if next != nil && p.reached(s, busyUntil) && (!vacancy || len(p.offers(s, rank)) == 0) {
		p.restart(next, rank)
	}
}

// restart replaces a run on its host, or has it placed afresh if it no longer fits there.
// If it would fit nowhere, it is left running.
func (p *Planner) restart(r *run, rank strategy.Strategy) bool {
	s, h := r.service, r.host
	runs := h.runs
	h.runs = append([]*run(nil), runs...)
	p.detach(r)
	_, excluded := p.consider(s, h, rank)
	// The new assignment answers for the old container until that is gone, so both must end alike on a silent host.
	if excluded == admitted && r.OnDisconnect == s.OnDisconnect && r.FenceSeconds == s.FenceSeconds && r.Runtime == s.Runtime {
		p.assign(s, r.Index, h)
		p.moreRoom = p.moreRoom || r.Resources != s.Request
		return true
	}
	reason := ""
	if len(p.offers(s, rank)) == 0 {
		reason = p.explain(s, rank)
	}
	p.attach(r)
	h.runs = runs // back in order of Serial
	if reason != "" {
		s.block(r.Index, "its restart waits, as "+reason)
		return false
	}
	p.order(r, domain.OrderStop)
	return true
}
