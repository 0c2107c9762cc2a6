package plan

import (
	"cmp"
	"slices"
	"time"

	"serviced/domain"
)

// An eviction is decided whole before anything is stopped: victims are only counted as leaving while the newcomer's holds are tried.
// The holds are then stored together with the orders to stop, so the room is nobody else's, and a new leader finds nothing to repeat.

// eviction is one service's search for room.
type eviction struct {
	*trial
	service *service
	// below is the priority that victims must be under, and spared holds the services that the newcomer cannot start without.
	below  int
	spared set[string]
	// several is set if more than one instance needs room, so that a large victim goes further than a small one.
	several bool
	// within holds the hosts that bids are sought from, if not all.
	within []*host

	victims []*victim
	toll    toll
	// bids holds what it would take on each host to make room for an ask like shape.
	bids  map[*host]bid
	shape askShape
	// sighted is set once anything of lower priority was seen on a host that might do, and guarded names one that had to be left.
	sighted bool
	guarded *service
}

// preempt evicts what it takes to give places to a service's instances that have none.
func (p *Planner) preempt(s *service) {
	if !p.pool.Preemption || len(p.queue.ranked) == 0 || !s.lacksPlace() {
		return
	}
	newcomers := []*service{s}
	if g := s.gang; g != nil && !g.whole { // the first speaks for all
		if newcomers = slices.DeleteFunc(slices.Clone(g.members), func(m *service) bool { return !m.lacksPlace() }); newcomers[0] != s {
			return
		}
	}
	excuse := p.evictFor(s)
	for _, waiting := range newcomers {
		if waiting.unplaced != "" {
			waiting.unplaced += excuse
		}
	}
}

// evictFor returns the end of the reason for which a service waits on, if there is more to say.
func (p *Planner) evictFor(s *service) (excuse string) {
	fellows := s.fellows()
	if !p.mayEvict(fellows) {
		return ""
	}
	var truceEnd time.Time
	for _, fellow := range fellows {
		truceEnd = latest(truceEnd, p.truceEnd(fellow))
	}
	if !p.reached(s, truceEnd) {
		return "; it evicts nothing until " + truceEnd.UTC().Format("15:04 UTC") + " or its restart, as it failed to start on a host"
	}
	e := p.weighEviction(s, s.Priority)
	if len(e.victims) == 0 { // whatever fits without any is for the usual placing to decide
		e.abandon()
		return e.excuse()
	}
	e.carryOut()
	return ""
}

// weighEviction makes what holds it can at the cost of those below a priority, and counts the victims as leaving. It stops nothing.
func (p *Planner) weighEviction(s *service, below int) *eviction {
	e := &eviction{trial: p.try(), service: s, below: below, spared: set[string]{}, toll: newToll()}
	for _, fellow := range s.fellows() {
		e.spare(fellow)
	}
	switch {
	case s.EveryHost:
		e.seatEverywhere()
	case s.gang != nil && !s.gang.whole:
		e.seatGang(s.gang)
	default:
		e.seatVacancies()
	}
	e.seatSuccessors()
	e.victims = e.neededFor(e.holds, e.victims)
	e.narrowGangs()
	return e
}

// spare protects a service and all that it depends on.
func (e *eviction) spare(s *service) {
	if e.spared.has(s.ID) {
		return
	}
	e.spared.add(s.ID)
	for _, id := range s.DependsOn {
		if needed := e.planner.services[id]; needed != nil {
			e.spare(needed)
		}
	}
}

// seatVacancies finds victims for one instance after another, and then sees whether all those instances could do with fewer.
func (e *eviction) seatVacancies() {
	s := e.service
	vacant := slices.DeleteFunc(s.indexes(), func(index int) bool { return !s.vacant(index) })
	e.several = len(vacant) > 1
	var seated []int
	victims, ok := e.draft(func(e *eviction) bool {
		seated = e.seatEach(vacant)
		return len(seated) > 0
	})
	if !ok {
		return
	}
	seat := func(t *trial) bool {
		var m *market
		return !slices.ContainsFunc(seated, func(index int) bool { return t.seatMember(s, index, &m) == 0 })
	}
	if o := e.rehearse(seat, victims); o == nil || !e.commit(seat, o) {
		e.seatEach(vacant)
	}
}

func (e *eviction) seatEach(vacant []int) (seated []int) {
	s := e.service
	var failed askShape
	for _, index := range vacant {
		a := s.draft(index)
		switch want := e.planner.askFor(s, &a, nil); {
		case want.shape() == failed:
		case e.seatOne(want, a):
			seated = append(seated, index)
		case want.hostID == "" && !s.usesVolumes():
			failed = want.shape()
		}
	}
	return seated
}

func (e *eviction) seatOne(want ask, a domain.Assignment) bool {
	s := e.service
	if s.colocated() {
		g := s.band.groupOf(a.Index)
		return (len(g.runs()) == 0 && e.seatFreshGroup(g, want)) || e.seatColocated(g, func(t *trial) bool { return t.seat(s, a.Index) })
	}
	if want.mates != nil { // nothing would keep the room that was made for those
		return false
	}
	h := e.clear(want)
	if h != nil {
		e.assign(s, a, h)
	}
	return h != nil
}

// seatSuccessors makes room for the instances that must move or grow. A rebalance's wish is not worth an eviction.
func (e *eviction) seatSuccessors() {
	s := e.service
	for _, index := range s.indexes() {
		keeper := s.keeper(index)
		if s.stuck[index].reason == "" || keeper == nil || s.hold(index) != nil || !keeper.due() || !keeper.host.up() || !keeper.reachable() {
			continue
		}
		if s.colocated() {
			g := s.band.groupOf(index)
			e.seatColocated(g, func(t *trial) bool { return t.moveGroup(g) })
			continue
		}
		a := s.draft(index)
		e.attempt(func(t *trial) bool {
			t.vacate(keeper)
			want := e.planner.askAfter(keeper, &a)
			if s.EveryHost {
				want.hostID = cmp.Or(want.hostID, keeper.host.ID)
			}
			if want.mates != nil || (s.EveryHost && want.hostID != keeper.host.ID) {
				return false
			}
			delete(e.bids, keeper.host) // it is seen without the keeper now
			defer delete(e.bids, keeper.host)
			h := e.clear(want)
			if h != nil {
				t.assign(s, a, h)
			}
			return h != nil
		})
	}
}

// seatEverywhere makes room on each host that lacks an instance.
func (e *eviction) seatEverywhere() {
	p, s := e.planner, e.service
	p.eachHostWithout(s, func(h *host, a domain.Assignment) {
		want := p.askFor(s, &a, nil)
		if b := e.bidOf(want, h); b.possible && e.accept(want, b) {
			e.assign(s, a, h)
			e.house(s, h, a.Index)
		}
	})
}

// house gives a host its index of a service on every host.
func (t *trial) house(s *service, h *host, index int) {
	if _, housed := s.homes[h]; !housed {
		s.homes[h] = index
		t.undoes = append(t.undoes, func() { delete(s.homes, h) })
	}
}

// neededFor puts back every victim that some holds can do without, the dearest first, and returns the rest. One that was
// needed for the first instance may not be once a larger one has gone for the second.
func (e *eviction) neededFor(holds []*run, taken []*victim) []*victim {
	byHost := map[*host][]*run{}
	for _, hold := range holds {
		byHost[hold.host] = append(byHost[hold.host], hold)
	}
	return e.toll.needed(slices.SortedStableFunc(slices.Values(taken), cheaperFirst), func(v *victim) bool {
		return !slices.ContainsFunc(v.runs, func(r *run) bool { return slices.ContainsFunc(byHost[r.host], e.planner.squeezed) })
	})
}

// narrowGangs takes only some of a gang in place of all, where that will do. All may have been
// taken because its surplus was spent on an earlier instance, which has since done without.
func (e *eviction) narrowGangs() {
	var victims []*victim
	for _, v := range e.victims {
		victims = append(victims, e.narrow(v)...)
	}
	e.victims = slices.SortedStableFunc(slices.Values(victims), cheaperFirst)
}

func (e *eviction) narrow(whole *victim) []*victim {
	if whole.gang == nil {
		return []*victim{whole}
	}
	inTheWay := func(v *victim) bool {
		hosts := set[*host]{}
		for _, at := range v.slots { // its runs lack those that were counted as leaving when it was found
			for _, r := range at.service.slots[at.index] {
				hosts.add(r.host)
			}
		}
		return slices.ContainsFunc(e.holds, func(hold *run) bool { return hosts.has(hold.host) && e.planner.squeezed(hold) })
	}
	e.toll.giveBack(whole)
	var parts []*victim
	for _, at := range slices.Backward(whole.slots) {
		if part := newVictim(at.withGroup(), nil); inTheWay(part) && e.toll.take(part) {
			parts = append(parts, part)
		}
	}
	if !inTheWay(whole) {
		return e.neededFor(e.holds, parts)
	}
	e.toll.giveBack(parts...)
	e.toll.mark(whole)
	return []*victim{whole}
}

// squeezed reports whether a hold's host would no longer take it, as it was placed.
func (p *Planner) squeezed(hold *run) bool {
	if p.hopeless(hold) {
		return true
	}
	hold.setLeaving(true)
	defer hold.setLeaving(false)
	_, broken := p.consider(p.askFor(hold.service, &hold.Assignment, hold.service.keeper(hold.Index)), hold.host)
	return broken&^ruleBeyondEviction != 0
}

// abandon leaves all as it was.
func (e *eviction) abandon() {
	e.undo()
	e.toll.giveBack(e.victims...)
	e.victims = nil
}

// carryOut stops the victims, and has them seek other places in this same plan.
func (e *eviction) carryOut() {
	p := e.planner
	e.toll.giveBack(e.victims...) // their orders take over
	if g := e.service.gang; g != nil && g.whole {
		p.setEarmarks(g, nil)
	}
	for _, v := range e.victims {
		for _, at := range v.slots {
			at.service.noteEvicted(at.index, e.service.Path)
			p.dirty.add(at.service)
			for _, r := range slices.Clone(at.service.slots[at.index]) {
				if r.Order == domain.OrderRun {
					r.EvictedFor = e.service.ID
				}
				p.order(r, domain.OrderStop)
				p.evicting.add(r)
			}
		}
	}
	p.moreRoom = true
}
