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
	// gang is that which it is all of, if any.
	gang *gang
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
	if len(v.runs) != 1 || len(other.runs) != 1 || v.gang != other.gang {
		return false
	}
	a, b := v.runs[0], other.runs[0]
	return v.cost == other.cost && a.service == b.service && a.Cards == b.Cards && a.Ports == b.Ports &&
		v.slots[0].available() == other.slots[0].available()
}

// available reports whether a slot is healthy, and is not about to stop or pause.
func (at place) available() bool {
	return slices.ContainsFunc(at.service.slots[at.index], func(r *run) bool {
		return r.Order == domain.OrderRun && r.healthy() && !r.Paused && !r.unwanted()
	})
}

// candidates lists the victims that would free something on some hosts, the cheapest first.
func (e *eviction) candidates(hosts ...*host) (found []*victim) {
	groups, gangs := set[place]{}, set[*gang]{}
	offer := func(slots []place, whole *gang) {
		if len(slots) > 0 && !slices.ContainsFunc(slots, e.immune) {
			found = append(found, newVictim(slots, whole))
		}
	}
	for _, h := range hosts {
		for _, r := range h.runs {
			at := place{r.service, r.Index}
			if r.leaving || e.immune(at) {
				continue
			}
			if slots := at.withGroup(); !groups.has(slots[0]) {
				groups.add(slots[0])
				offer(slots, nil)
			}
			if g := r.service.gang; g != nil && !gangs.has(g) {
				gangs.add(g)
				offer(slotsOf(g), g)
			}
		}
	}
	e.sighted = e.sighted || len(found) > 0
	slices.SortStableFunc(found, cheaperFirst)
	return found
}

// withGroup lists a slot and the others of its Colocate group that have places, in a stable order.
func (at place) withGroup() (slots []place) {
	s := at.service
	if !s.colocated() || s.band == nil {
		return []place{at}
	}
	for _, member := range s.band.members {
		if member == s || !member.vacant(at.index) {
			slots = append(slots, place{member, at.index})
		}
	}
	return slots
}

// slotsOf lists the slots of a gang that have places, and those that are colocated with them.
func slotsOf(g *gang) (slots []place) {
	listed := set[place]{}
	for _, s := range g.members {
		for index := range s.wanted() {
			if s.vacant(index) {
				continue
			}
			for _, at := range (place{s, index}).withGroup() {
				if !listed.has(at) {
					listed.add(at)
					slots = append(slots, at)
				}
			}
		}
	}
	return slots
}

// immune reports whether the newcomer must leave a slot alone, whatever else it takes.
func (e *eviction) immune(at place) bool {
	s := at.service
	// The return of such an instance would restart all the others.
	restartsAll := s.Together == domain.RestartAllOnInstanceChanged || (s.Together != "" && at.index == 0)
	return s.Priority >= e.below || s.EveryHost || e.spared.has(s.ID) || e.planner.frozen[s.App] || (restartsAll && s.MinAvailable > 0)
}

func newVictim(slots []place, whole *gang) *victim {
	v := &victim{slots: slots, gang: whole}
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
