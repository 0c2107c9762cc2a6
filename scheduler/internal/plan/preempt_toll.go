package plan

import "slices"

// toll is the victims that are counted as leaving, and what more their services can bear.
type toll struct {
	// out counts for each slot the victims that it is part of, and vacated holds its runs that were to stay.
	out     map[place]int
	vacated map[place][]*run
	margins map[*service]*margin
	surplus map[*gang]*margin
}

// margin is how many instances a service has above its MinAvailable, or a gang above its minimum. Of a gang, all that run are available.
type margin struct{ placed, available int }

func newToll() toll {
	return toll{out: map[place]int{}, vacated: map[place][]*run{}, margins: map[*service]*margin{}, surplus: map[*gang]*margin{}}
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
				r.service.usage.count(r, 1) // nobody is evicted for the sake of a quota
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
				r.service.usage.count(r, -1)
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
	if g := at.service.gang; g != nil {
		if t.surplus[g] == nil {
			c := g.census()
			t.surplus[g] = &margin{placed: c.placed() - g.min, available: c.running - c.floor}
		}
		m := t.surplus[g]
		if m.placed += sign; at.running() {
			m.available += sign
		}
	}
}

// lawful reports whether the minimums hold with a victim gone. One that is not available takes nothing from those that are.
func (t *toll) lawful(v *victim) bool {
	return !slices.ContainsFunc(v.slots, func(at place) bool {
		g := at.service.gang
		return t.margins[at.service].broken(at.available()) || (g != v.gang && t.surplus[g].broken(at.running()))
	})
}

func (m *margin) broken(byOneAvailable bool) bool {
	return m != nil && (m.placed < 0 || (m.available < 0 && byOneAvailable))
}

func (at place) running() bool { return at.service.keeper(at.index) != nil }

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
