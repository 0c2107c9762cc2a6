package plan

import (
	"slices"
	"time"

	"serviced/domain"
)

// rollPatience is how long a rolling restart waits for one instance to start before it goes on to the next.
const rollPatience = 10 * time.Minute

// roll restarts the next instance that a rolling restart has not reached, once the one before has started.
func (p *Planner) roll(s *service) {
	s.rolling = false
	if s.Control.Restart == 0 {
		return
	}
	var next *run
	var lastBegun time.Time // of the instances that are on their way
	vacancy := false
	for index := range s.Count {
		r := s.active(index)
		if r == nil {
			vacancy = vacancy || p.blocker(s, index) == ""
			lastBegun = latest(lastBegun, p.vacated(s, index))
			continue
		}
		due := s.Control.Restarts(&r.Assignment)
		s.rolling = s.rolling || due
		switch {
		case !r.host.up() || !r.reachable():
		case !due:
			if !r.started() {
				lastBegun = latest(lastBegun, r.placed)
			}
		case !r.started():
			// It serves nobody, so it need not wait its turn.
			if p.restart(r) {
				lastBegun = p.now
			}
		case next == nil:
			next = r
		}
	}
	if next == nil || !p.reached(s, lastBegun.Add(rollPatience)) {
		return
	}
	// A vacant slot that can be filled is about to start. One that cannot must not stall the restart.
	if (vacancy && p.whyNowhere(s) == "") || p.restart(next) {
		p.alarm(s, p.now.Add(rollPatience))
	}
}

// vacated is when a live host was last told to give up a slot that it still holds, or zero.
func (p *Planner) vacated(s *service, index int) (at time.Time) {
	for _, r := range s.slots[index] {
		switch {
		case !r.host.Alive:
		case r.unwritten:
			return p.now
		default:
			at = latest(at, r.withdrawn)
		}
	}
	return at
}

func (p *Planner) admits(s *service, h *host) bool {
	rank, err := p.strategyOf(s)
	if err != nil {
		return false
	}
	_, excluded := p.consider(s, h, rank)
	return excluded == admitted
}

// whyNowhere says why no host can take another instance, and is empty if one can.
func (p *Planner) whyNowhere(s *service) string {
	rank, err := p.strategyOf(s)
	if err != nil {
		return err.Error()
	}
	if slices.ContainsFunc(p.hostsByName(), func(h *host) bool { return p.admits(s, h) }) {
		return ""
	}
	return p.explain(s, rank)
}

// restart replaces a run on its host, or has it placed afresh if it no longer fits there.
// If it would fit nowhere, it is left running.
func (p *Planner) restart(r *run) bool {
	s, h := r.service, r.host
	runs := h.runs
	h.runs = slices.Clone(runs)
	p.detach(r)
	// The new assignment answers for the old container until that is gone, so both must end alike on a silent host.
	if p.admits(s, h) && r.OnDisconnect == s.OnDisconnect && r.FenceSeconds == s.FenceSeconds && r.Runtime == s.Runtime {
		p.assign(s, r.Index, h)
		p.moreRoom = p.moreRoom || r.Resources != s.Request
		return true
	}
	reason := p.whyNowhere(s)
	p.attach(r)
	h.runs = runs // back in order of Serial
	if reason != "" {
		s.block(r.Index, "its restart waits, as "+reason)
		return false
	}
	p.order(r, domain.OrderStop)
	return true
}
