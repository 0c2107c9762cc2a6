package plan

import (
	"cmp"
	"slices"

	"serviced/domain"
)

// ruleBeyondEviction holds the rules that would keep an instance off a host even if that were empty.
const ruleBeyondEviction = ruleNotMeant | ruleVolumes | ruleAddress | ruleUnfit | ruleRuntime | ruleRefused | ruleDisk | ruleQuota | ruleTopology

// maxSetsTried bounds the search for fewer victims on one host. What is found by then has none that is needless.
const maxSetsTried = 256

// bid is the cheapest way to make room on one host.
type bid struct {
	possible bool
	offer    offer
	victims  []*victim
	cost     cost
}

// clear makes room for an ask on the host where that costs least, if it can. Bids are kept from one
// instance to the next, and are checked when they are accepted, so each costs a search of one host.
func (e *eviction) clear(want ask) *host {
	if want.overQuota != withinQuota {
		return nil
	}
	hosts := e.planner.hostsByName()
	if h := e.planner.hosts[want.hostID]; h != nil {
		hosts = []*host{h}
	} else if e.within != nil {
		hosts = e.within
	}
	if shape := want.shape(); e.bids == nil || shape != e.shape {
		e.bids, e.shape = map[*host]bid{}, shape
	}
	for fresh := (set[*host]{}); ; {
		best := e.lowestBid(want, hosts, fresh)
		h := best.offer.host
		if !best.possible {
			return nil
		}
		delete(e.bids, h)
		if e.accept(want, best) {
			return h
		}
		if fresh.has(h) {
			e.bids[h] = bid{}
		}
	}
}

// askShape is what an ask has in common with those of the service's other instances.
type askShape struct {
	ask
	cards domain.CardGrant
	// others counts those that a host must take with it.
	others int
}

func (a ask) shape() askShape {
	shape := askShape{ask: ask{service: a.service, request: a.request, runtime: a.runtime, ports: a.ports, hostID: a.hostID, berth: a.berth, overlaps: a.overlaps}}
	if a.gpu != nil {
		shape.cards = a.gpu.terms
	}
	if a.mates != nil {
		shape.others = len(*a.mates)
	}
	return shape
}

// lowestBid works out the bids that are missing, and notes those as fresh.
func (e *eviction) lowestBid(want ask, hosts []*host, fresh set[*host]) (best bid) {
	byMerit := want.service.byMerit()
	for _, h := range hosts {
		b, known := e.bids[h]
		if !known {
			b = e.bidOf(want, h)
			e.bids[h] = b
			fresh.add(h)
		}
		if !b.possible {
			continue
		}
		if order := b.cost.compare(best.cost, e.several); !best.possible || order < 0 || (order == 0 && byMerit(b.offer, best.offer) < 0) {
			best = b
		}
	}
	return best
}

// accept takes a bid's victims, if they may still be taken and that still makes the room.
func (e *eviction) accept(want ask, b bid) bool {
	taken := e.toll.takeAll(b.victims)
	if len(taken) < len(b.victims) || !e.planner.admits(want, b.offer.host) {
		e.toll.giveBack(taken...)
		return false
	}
	e.victims = append(e.victims, taken...)
	for _, v := range taken {
		for _, r := range v.runs {
			delete(e.bids, r.host)
		}
	}
	return true
}

// bidOf finds the lowest priority up to which victims must be taken on a host, and then the fewest of them.
func (e *eviction) bidOf(want ask, h *host) bid {
	p := e.planner
	o, broken := p.consider(want, h)
	if broken == 0 || broken&ruleBeyondEviction != 0 {
		return bid{possible: broken == 0, offer: o}
	}
	candidates := e.candidates(h)
	var taken []*victim
	for n := 0; n < len(candidates); {
		from := n
		for n < len(candidates) && candidates[n].cost.highest == candidates[from].cost.highest {
			n++
		}
		taken = append(taken, e.toll.takeAll(candidates[from:n])...)
		if !p.admits(want, h) {
			continue
		}
		taken = e.toll.needed(taken, func(*victim) bool { return p.admits(want, h) })
		o, _ = p.consider(want, h)
		search := setSearch{eviction: e, want: want, best: bid{possible: true, offer: o, victims: taken, cost: costOf(taken)}, tries: maxSetsTried}
		e.toll.giveBack(taken...)
		search.extend(candidates[:n], nil)
		return search.best
	}
	e.toll.giveBack(taken...)
	e.guarded = cmp.Or(e.guarded, guardedAmong(candidates, taken))
	return bid{}
}

// guardedAmong is a service whose minimum kept one of the candidates from being taken.
func guardedAmong(candidates, taken []*victim) *service {
	for _, v := range candidates {
		i := slices.IndexFunc(v.slots, func(at place) bool { return at.service.MinAvailable > 0 })
		if i >= 0 && !slices.Contains(taken, v) {
			return v.slots[i].service
		}
	}
	return nil
}

// setSearch looks for a cheaper set of victims than the one that putting back has left.
type setSearch struct {
	*eviction
	want  ask
	best  bid
	tries int
}

func (s *setSearch) extend(candidates, taken []*victim) {
	for i, v := range candidates {
		if s.tries == 0 {
			return
		}
		if i > 0 && v.like(candidates[i-1]) {
			continue
		}
		with := append(taken, v) //nolint:gocritic // it is a stack
		cost := costOf(with)
		if cost.instances > s.best.cost.instances || !s.toll.take(v) {
			continue
		}
		s.tries--
		switch o, broken := s.planner.consider(s.want, s.best.offer.host); {
		case broken == 0 && cost.compare(s.best.cost, s.several) < 0:
			s.best = bid{possible: true, offer: o, victims: slices.Clone(with), cost: cost}
		case broken != 0 && cost.instances < s.best.cost.instances:
			s.extend(candidates[i+1:], with)
		}
		s.toll.giveBack(v)
	}
}
