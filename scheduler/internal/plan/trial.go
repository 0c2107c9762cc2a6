package plan

import (
	"slices"

	"serviced/domain"
)

// trial tries placements together. They are real, so each is considered with those before it in place, until undo takes
// them all back without a trace. A trial that is not undone needs no ending. Trials nest, if the inner one is undone first.
type trial struct {
	planner *Planner
	// holds are those that it has made.
	holds  []*run
	undoes []func()
}

func (p *Planner) try() *trial { return &trial{planner: p} }

// vacate counts a run as leaving. It does not stop it.
func (t *trial) vacate(r *run) {
	if !r.leaving {
		r.setLeaving(true)
		t.undoes = append(t.undoes, func() { r.setLeaving(false) })
	}
}

// assign makes a hold, on a host that has admitted it.
func (t *trial) assign(s *service, a domain.Assignment, h *host) {
	p := t.planner
	serial, changed, moreRoom := h.lastSerial, p.changed.has(h), p.moreRoom
	former, wasFormer := s.former[a.Index]
	parked := s.parked[a.Index]
	p.assign(s, a, h)
	hold := h.runs[len(h.runs)-1]
	t.holds = append(t.holds, hold)
	t.undoes = append(t.undoes, func() {
		hold.detach()
		h.lastSerial, p.moreRoom = serial, moreRoom
		if !changed {
			delete(p.changed, h)
		}
		if wasFormer {
			s.former[a.Index] = former
		}
		if parked != nil {
			s.parked[a.Index] = parked
		}
	})
}

// withdraw drops a hold.
func (t *trial) withdraw(hold *run) {
	p, h, s := t.planner, hold.host, hold.service
	runs, slot, changed, moreRoom := slices.Clone(h.runs), slices.Clone(s.slots[hold.Index]), p.changed.has(h), p.moreRoom
	p.release(hold)
	t.undoes = append(t.undoes, func() {
		hold.attach()
		h.runs, s.slots[hold.Index], p.moreRoom = runs, slot, moreRoom
		if !changed {
			delete(p.changed, h)
		}
	})
}

// seat gives a host to a vacant slot and to all that must be placed with it: its Colocate group, and what its gang lacks
// of its minimum. If they do not all fit, it places none.
func (t *trial) seat(s *service, index int) bool {
	if g := s.gang; g != nil && !g.whole {
		return t.fill(g, g.min)
	}
	return t.seatMember(s, index, new(*market)) > 0
}

// attempt keeps what a step does only if it succeeds.
func (t *trial) attempt(step func(*trial) bool) bool {
	inner := t.planner.try()
	if !step(inner) {
		inner.undo()
		return false
	}
	t.holds, t.undoes = append(t.holds, inner.holds...), append(t.undoes, inner.undoes...)
	return true
}

func (t *trial) undo() {
	for _, undo := range slices.Backward(t.undoes) {
		undo()
	}
	t.holds, t.undoes = nil, nil
}
