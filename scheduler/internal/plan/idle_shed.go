package plan

import (
	"cmp"
	"maps"
	"slices"

	"serviced/domain"
	measured "serviced/internal/usage"
)

// blindSpell is how long it takes to stop a run and to measure its host again.
const blindSpell = 3 * measured.Every

// shedAll relieves the hosts that have new measurements or new work. Those that it stops seek other places in the same plan.
func (p *Planner) shedAll() {
	b := &p.borrowing
	if len(b.services) == 0 {
		return
	}
	hosts := slices.SortedFunc(maps.Keys(p.changed), func(a, b *host) int { return cmp.Compare(a.ID, b.ID) })
	if b.fresh {
		hosts, b.fresh = p.hostsByName(), false
	}
	for _, h := range hosts {
		if h.up() && slices.ContainsFunc(h.runs, (*run).sheddable) {
			p.shed(h)
		}
	}
}

// sheddable holds for a run that is leaving too, until it has been told to stop.
func (r *run) sheddable() bool { return r.BestEffort && r.Order != domain.OrderStop }

// burden is the memory that a host will use once those that are stopping have gone.
func (h *host) burden() domain.Bytes {
	sum := h.measure.foreign().Memory
	for _, r := range h.runs {
		if _, known := r.used(); r.Order != domain.OrderStop {
			sum += r.expected().Memory
		} else if !known {
			sum -= r.asked().Memory
		}
	}
	return sum
}

// shed stops best-effort runs until a host is relieved. Without a measurement it stops none for memory.
func (p *Planner) shed(h *host) {
	for h.staying > domain.MaxHostInstances {
		if !p.shedOne(h, domain.ShedForRoom) {
			break
		}
	}
	m := h.measure
	if m == nil || m.At.Before(h.blindUntil) || h.burden() <= m.mark(pressureMark) {
		return
	}
	cause := domain.ShedForRoom
	if m.Host.Memory > m.mark(pressureMark) {
		cause = domain.ShedForPressure
	}
	for h.burden() > m.mark(reliefMark) {
		if !p.shedOne(h, cause) {
			break
		}
	}
}

// shedOne reports whether there was a run to stop.
func (p *Planner) shedOne(h *host, cause domain.ShedCause) bool {
	var victim *run
	for _, r := range h.runs {
		if r.sheddable() && !p.frozen[r.App] && (victim == nil || shedFirst(r, victim) < 0) {
			victim = r
		}
	}
	if victim == nil {
		return false
	}
	s := victim.service
	for _, r := range slices.Clone(s.slots[victim.Index]) {
		if r.host != h || !r.sheddable() {
			continue
		}
		if r.Order != domain.OrderHold {
			r.Shed = cause
			p.evicting.add(r)
			if r.weight() == 0 && r.started() {
				h.blindUntil = p.now.Add(blindSpell)
			}
		}
		p.order(r, domain.OrderStop)
	}
	s.bouncing = s.mustBounce()
	p.settleSuccession(s, victim.Index)
	p.dirty.add(s)
	p.moreRoom = true
	return true
}

// weight is the memory that a run was measured to use, if it was.
func (r *run) weight() domain.Bytes {
	if r.host.measure == nil {
		return 0
	}
	used, _ := r.used()
	return used.Memory
}

// shedFirst orders by what has yet to start, the lowest priority, the furthest over its estimate, the largest, and the newest.
func shedFirst(a, b *run) int {
	unstarted := func(r *run) bool { return r.Order == domain.OrderHold && r.inPlaceOf() == nil }
	x, y := a.weight(), b.weight()
	return cmp.Or(first(unstarted(a), unstarted(b)), cmp.Compare(a.service.Priority, b.service.Priority),
		cmp.Compare(max(0, y-b.Estimate.Memory), max(0, x-a.Estimate.Memory)), cmp.Compare(y, x), cmp.Compare(b.Serial, a.Serial))
}
