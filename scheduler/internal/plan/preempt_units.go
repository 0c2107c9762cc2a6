package plan

import (
	"maps"
	"slices"
)

// What is placed together is placed by the code that does so without eviction. The search here only chooses whom to count as leaving
// while that runs: first the victims of a draft, in which each member takes the lowest bid, and if that fails, all that may be evicted.

// maxThinned bounds the victims for each of whom it is tried whether the newcomer could be placed in another way.
const maxThinned = 32

// seating places a newcomer whole, or reports false. Its trial is then of no further use.
type seating func(*trial) bool

// ouster is a way to place a newcomer: with those offered counted as leaving it finds places, for which only those needed must go.
type ouster struct{ offered, needed []*victim }

// draft returns the victims that a step takes, if it succeeds, and leaves all as it was.
func (e *eviction) draft(step func(*eviction) bool) (victims []*victim, ok bool) {
	inner := *e
	inner.trial, inner.victims, inner.bids = e.planner.try(), nil, nil
	ok = step(&inner)
	victims, e.sighted, e.guarded = inner.victims, inner.sighted, inner.guarded
	inner.abandon()
	return victims, ok
}

// rehearse is nil if a newcomer does not fit with some victims gone. It leaves all as it was.
func (e *eviction) rehearse(seat seating, offered []*victim) *ouster {
	t, taken := e.planner.try(), e.toll.takeAll(offered)
	defer t.undo()
	if !seat(t) {
		e.toll.giveBack(taken...)
		return nil
	}
	needed := e.neededFor(t.holds, taken)
	e.toll.giveBack(needed...)
	return &ouster{offered: taken, needed: needed}
}

// thin spares each victim, the dearest first, without which the newcomer fits in some other way.
func (e *eviction) thin(seat seating, best *ouster) *ouster {
	if len(best.needed) > maxThinned {
		return best
	}
	for _, v := range slices.Backward(best.needed) {
		if i := slices.Index(best.needed, v); i >= 0 {
			if fewer := e.rehearse(seat, slices.Delete(slices.Clone(best.needed), i, i+1)); fewer != nil {
				best = fewer
			}
		}
	}
	return best
}

// commit does what was rehearsed.
func (e *eviction) commit(seat seating, o *ouster) bool {
	before, taken := len(e.holds), e.toll.takeAll(e.thin(seat, o).offered)
	if e.bids = nil; !e.attempt(seat) {
		e.toll.giveBack(taken...)
		return false
	}
	e.victims = append(e.victims, e.neededFor(e.holds[before:], taken)...)
	return true
}

// seatUnit places a newcomer of several instances. Each time that it finds a way, it looks for one with victims of lower priority.
func (e *eviction) seatUnit(seat seating, drafts []func(*eviction) bool) bool {
	var best *ouster
	below := e.below
	for {
		next := e.cheapest(seat, drafts)
		if next == nil {
			break
		}
		if best = next; len(best.needed) == 0 {
			break
		}
		e.below = costOf(best.needed).highest
	}
	e.below = below
	return best != nil && e.commit(seat, best)
}

func (e *eviction) cheapest(seat seating, drafts []func(*eviction) bool) *ouster {
	var offers [][]*victim
	for _, step := range drafts {
		if victims, ok := e.draft(step); ok {
			offers = append(offers, victims)
		}
	}
	slices.SortStableFunc(offers, func(a, b []*victim) int { return costOf(a).compare(costOf(b), false) })
	for _, offered := range offers {
		if o := e.rehearse(seat, offered); o != nil {
			return o
		}
	}
	if all := e.candidates(e.planner.hostsByName()...); len(all) > 0 {
		return e.rehearse(seat, all)
	}
	return nil
}

// seatGang places what a gang lacks of its minimum. It makes drafts for each value of its Topology.
func (e *eviction) seatGang(g *gang) {
	byValue := map[string][]*host{}
	for _, h := range e.planner.hostsByName() {
		value := h.labels[g.Topology]
		byValue[value] = append(byValue[value], h)
	}
	orders := [][]*service{g.members}
	if len(g.members) > 1 { // where not all are needed, the small ones cost less
		orders = append(orders, slices.Clone(g.members))
		slices.Reverse(orders[1])
	}
	c := g.census()
	need := g.min - c.placed()
	e.several = need > 1
	var drafts []func(*eviction) bool
	for _, value := range slices.Sorted(maps.Keys(byValue)) {
		for _, members := range orders {
			drafts = append(drafts, func(e *eviction) bool {
				e.within = byValue[value]
				return e.draftMembers(members, need)
			})
		}
	}
	e.seatUnit(func(t *trial) bool { return t.seat(e.service, 0) }, drafts)
}

func (e *eviction) draftMembers(members []*service, need int) bool {
	for _, s := range members {
		for n := 0; n < s.Count && len(e.holds) < need; n++ {
			index := s.nth(n)
			if !s.vacant(index) {
				continue
			}
			a := s.draft(index)
			want := e.planner.askFor(s, &a, nil)
			seated := false
			if s.colocated() {
				seated = e.seatFreshGroup(s.band.groupOf(index), want)
			} else if h := e.clear(want); h != nil {
				e.assign(s, a, h)
				seated = true
			}
			if !seated && want.hostID == "" {
				break // the rest are like it
			}
		}
	}
	return len(e.holds) >= need
}

// seatFreshGroup is the quick way for a Colocate group that has no host: bids for one of it allow for the others.
func (e *eviction) seatFreshGroup(g group, want ask) bool {
	before := len(e.victims)
	h := e.clear(want)
	if h != nil && e.attempt(func(t *trial) bool { return t.gather(g, g.vacancies(), h) }) {
		return true
	}
	e.toll.giveBack(e.victims[before:]...)
	e.victims = e.victims[:before]
	return false
}

// seatColocated makes room for a Colocate group on the host where that costs least.
func (e *eviction) seatColocated(g group, seat seating) bool {
	return e.seatUnit(seat, []func(*eviction) bool{func(e *eviction) (cleared bool) {
		e.planner.asIfUnplaced(g, func(want ask) { cleared = e.clear(want) != nil })
		return cleared
	}})
}
