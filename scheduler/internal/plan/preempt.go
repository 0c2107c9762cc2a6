package plan

import (
	"slices"
	"time"

	"serviced/domain"
)

// An eviction is decided whole before anything is stopped: victims are only counted as leaving while the newcomer's holds are tried.
// The holds are then stored together with the orders to stop, so the room is nobody else's, and a new leader finds nothing to repeat.

// refusalTruce is how long a service evicts nobody once a host has refused it. Otherwise it would empty one host after another.
const refusalTruce = 10 * time.Minute

// eviction is one service's search for room.
type eviction struct {
	*trial
	service *service
	// below is the priority that victims must be under, and spared holds the services that the newcomer cannot start without.
	below  int
	spared set[string]
	// several is set if more than one instance needs room, so that a large victim goes further than a small one.
	several bool

	victims []*victim
	toll    toll
	// bids holds what it would take on each host to make room for an ask like shape.
	bids  map[*host]bid
	shape ask
	// sighted is set once anything of lower priority was seen on a host that might do, and guarded names one that had to be left.
	sighted bool
	guarded *service
}

// preempt evicts what it takes to give places to a service's instances that have none.
func (p *Planner) preempt(s *service) {
	if !p.pool.Preemption || len(p.queue.ranked) == 0 || !s.lacksPlace() || !s.mayEvict() || !p.truceOver(s) {
		return
	}
	e := p.weighEviction(s, s.Priority)
	if len(e.holds) > 0 {
		e.carryOut()
	} else if s.unplaced != "" {
		s.unplaced += e.excuse()
	}
}

// mayEvict reports whether a service would start if it had the room, and has a claim to any.
func (s *service) mayEvict() bool {
	return s.Count > 0 && s.Halted == "" && !s.Control.Paused && !s.BestEffort
}

func (p *Planner) truceOver(s *service) bool {
	if len(s.refusals) > 0 && !s.truce.After(p.now) {
		s.truce = p.now.Add(refusalTruce)
	}
	if p.reached(s, s.truce) {
		return true
	}
	if s.unplaced != "" {
		s.unplaced += "; it evicts nothing for ten minutes, as a host has refused it"
	}
	return false
}

// weighEviction makes what holds it can at the cost of those below a priority, and counts the victims as leaving. It stops nothing.
func (p *Planner) weighEviction(s *service, below int) *eviction {
	e := &eviction{trial: p.try(), service: s, below: below, spared: set[string]{}, toll: newToll()}
	e.spare(s)
	if s.EveryHost {
		e.seatEverywhere()
	} else {
		e.seatVacancies()
	}
	e.seatSuccessors()
	e.reprieve()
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

func (e *eviction) seatVacancies() {
	s := e.service
	vacant := slices.DeleteFunc(s.indexes(), func(index int) bool { return !s.vacant(index) })
	e.several = len(vacant) > 1
	for _, index := range vacant {
		a := s.draft(index)
		want := e.planner.askFor(s, &a, nil)
		if h := e.clear(want); h != nil {
			e.assign(s, a, h)
		} else if want.hostID == "" {
			return // the rest are like it
		}
	}
}

// seatSuccessors makes room for the instances that must move or grow. A rebalance's wish is not worth an eviction.
func (e *eviction) seatSuccessors() {
	s := e.service
	for _, index := range s.indexes() {
		keeper := s.keeper(index)
		if s.stuck[index].reason == "" || keeper == nil || s.hold(index) != nil || !keeper.due() || !keeper.host.up() || !keeper.reachable() {
			continue
		}
		a := s.draft(index)
		e.attempt(func(t *trial) bool {
			t.vacate(keeper)
			want := e.planner.askAfter(keeper, &a)
			if s.EveryHost {
				want.hostID = keeper.host.ID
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

// reprieve puts back every victim that the holds can do without, the dearest first. One that was
// needed for the first instance may not be once a larger one has gone for the second.
func (e *eviction) reprieve() {
	holds := map[*host][]*run{}
	for _, hold := range e.holds {
		holds[hold.host] = append(holds[hold.host], hold)
	}
	slices.SortStableFunc(e.victims, cheaperFirst)
	e.victims = e.toll.needed(e.victims, func(v *victim) bool {
		return !slices.ContainsFunc(v.runs, func(r *run) bool { return slices.ContainsFunc(holds[r.host], e.planner.squeezed) })
	})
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
