package plan

import (
	"cmp"
	"slices"

	"serviced/domain"
)

// place is a slot of a service that the planner has.
type place struct {
	service *service
	index   int
}

// victim is instances that are evicted together or not at all.
type victim struct {
	slots []place
	runs  []*run // those of them that were to stay
	cost  cost
}

// cost is what an eviction takes.
type cost struct {
	highest   int // of the priorities
	instances int
	// started counts those that are more than reserved.
	started    int
	priorities int // their sum
	size       usage
}

func (c *cost) add(other cost) {
	if c.instances == 0 || other.highest > c.highest {
		c.highest = other.highest
	}
	c.instances, c.started, c.priorities = c.instances+other.instances, c.started+other.started, c.priorities+other.priorities
	c.size.add(other.size.Quota, 1)
}

func costOf(victims []*victim) (sum cost) {
	for _, v := range victims {
		sum.add(v.cost)
	}
	return sum
}

// compare puts first the lowest, then the fewest. Of those, the smallest do least harm, unless there is use for all the room.
func (c cost) compare(other cost, largest bool) int {
	bySize := cmp.Or(cmp.Compare(c.size.MilliGPUs, other.size.MilliGPUs), cmp.Compare(c.size.Memory, other.size.Memory), cmp.Compare(c.size.Millicores, other.size.Millicores))
	if largest {
		bySize = -bySize
	}
	return cmp.Or(first(c.instances == 0, other.instances == 0), cmp.Compare(c.highest, other.highest), cmp.Compare(c.instances, other.instances),
		cmp.Compare(c.priorities, other.priorities), cmp.Compare(c.started, other.started), bySize)
}

// cheaperFirst leaves a service its lowest indexes, which tend to hold what the others follow.
func cheaperFirst(a, b *victim) int {
	x, y := a.slots[0], b.slots[0]
	if order := a.cost.compare(b.cost, true); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(x.service.Path, y.service.Path), cmp.Compare(x.service.ID, y.service.ID), first(!x.available(), !y.available()), cmp.Compare(y.index, x.index))
}

// like reports whether taking one victim is as good as taking another.
func (v *victim) like(other *victim) bool {
	a, b := v.runs[0], other.runs[0]
	return len(v.slots) == 1 && v.cost == other.cost && a.service == b.service && a.Cards == b.Cards && a.Ports == b.Ports &&
		v.slots[0].available() == other.slots[0].available()
}

// available reports whether a slot is healthy, and is not about to stop or pause.
func (at place) available() bool {
	return slices.ContainsFunc(at.service.slots[at.index], func(r *run) bool {
		return r.Order == domain.OrderRun && r.healthy() && !r.Paused && !r.unwanted()
	})
}

// candidates lists the victims that would free something on a host, the cheapest first.
func (e *eviction) candidates(h *host) (found []*victim) {
	for _, r := range h.runs {
		if r.leaving || r.service.Priority >= e.below {
			continue
		}
		for _, slots := range e.planner.fates(r) {
			known := len(slots) > 1 && slices.ContainsFunc(found, func(v *victim) bool { return len(v.slots) == len(slots) && v.slots[0] == slots[0] })
			if !known && !slices.ContainsFunc(slots, e.immune) {
				found = append(found, newVictim(slots))
			}
		}
	}
	e.sighted = e.sighted || len(found) > 0
	slices.SortFunc(found, cheaperFirst)
	return found
}

// fates lists the sets of slots that a run can be evicted with, each in a stable order.
func (p *Planner) fates(r *run) [][]place {
	return [][]place{{{r.service, r.Index}}}
}

// immune reports whether the newcomer must leave a slot alone, whatever else it takes.
func (e *eviction) immune(at place) bool {
	s := at.service
	// The return of such an instance would restart all the others.
	restartsAll := s.Together == domain.RestartAllOnInstanceChanged || (s.Together != "" && at.index == 0)
	return s.Priority >= e.below || s.EveryHost || e.spared.has(s.ID) || e.planner.frozen[s.App] || (restartsAll && s.MinAvailable > 0)
}

func newVictim(slots []place) *victim {
	v := &victim{slots: slots}
	for _, at := range slots {
		one := cost{highest: at.service.Priority, priorities: at.service.Priority, instances: 1}
		for _, r := range at.service.slots[at.index] {
			if r.Order == domain.OrderRun {
				one.started = 1
			}
			if !r.leaving {
				v.runs = append(v.runs, r)
				one.size.count(r, 1)
			}
		}
		v.cost.add(one)
	}
	return v
}

// toll is the victims that are counted as leaving, and what more their services can bear.
type toll struct {
	// out counts for each slot the victims that it is part of, and vacated holds its runs that were to stay.
	out     map[place]int
	vacated map[place][]*run
	margins map[*service]*margin
}

// margin is how many instances a service has above its MinAvailable.
type margin struct{ placed, available int }

func newToll() toll {
	return toll{out: map[place]int{}, vacated: map[place][]*run{}, margins: map[*service]*margin{}}
}

func (t *toll) marginOf(s *service) *margin {
	if t.margins[s] == nil {
		m := &margin{placed: -s.MinAvailable, available: -s.MinAvailable}
		for index := range s.slots {
			if !s.vacant(index) {
				m.placed++
			}
			if (place{s, index}).available() {
				m.available++
			}
		}
		t.margins[s] = m
	}
	return t.margins[s]
}

// take counts a victim as leaving, unless that would break a minimum or free nothing.
func (t *toll) take(v *victim) bool {
	if !slices.ContainsFunc(v.slots, func(at place) bool { return t.out[at] == 0 }) {
		return false
	}
	t.mark(v)
	if !t.lawful(v) {
		t.giveBack(v)
		return false
	}
	return true
}

// takeAll returns those that it could take.
func (t *toll) takeAll(victims []*victim) (taken []*victim) {
	for _, v := range victims {
		if t.take(v) {
			taken = append(taken, v)
		}
	}
	return taken
}

func (t *toll) mark(v *victim) {
	for _, at := range v.slots {
		if t.out[at]++; t.out[at] > 1 {
			continue
		}
		t.count(at, -1)
		for _, r := range at.service.slots[at.index] {
			if !r.leaving {
				r.setLeaving(true)
				t.vacated[at] = append(t.vacated[at], r)
			}
		}
	}
}

func (t *toll) giveBack(victims ...*victim) {
	for _, v := range victims {
		for _, at := range v.slots {
			if t.out[at]--; t.out[at] > 0 {
				continue
			}
			t.count(at, 1)
			for _, r := range t.vacated[at] {
				r.setLeaving(false)
			}
			t.vacated[at] = t.vacated[at][:0]
		}
	}
}

func (t *toll) count(at place, sign int) {
	if at.service.MinAvailable > 0 {
		m := t.marginOf(at.service)
		if m.placed += sign; at.available() {
			m.available += sign
		}
	}
}

// lawful reports whether the minimums hold with a victim gone. One that is not available takes nothing from those that are.
func (t *toll) lawful(v *victim) bool {
	return !slices.ContainsFunc(v.slots, func(at place) bool {
		m := t.margins[at.service]
		return m != nil && (m.placed < 0 || (m.available < 0 && at.available()))
	})
}

// needed gives back, from the last to the first, each of the victims without which there is room still. It returns the rest.
func (t *toll) needed(taken []*victim, roomWith func(*victim) bool) (needed []*victim) {
	for _, v := range slices.Backward(taken) {
		if t.giveBack(v); !roomWith(v) {
			t.mark(v)
			needed = append(needed, v)
		}
	}
	slices.Reverse(needed)
	return needed
}
