package plan

import (
	"cmp"
	"fmt"
	"slices"

	"serviced/domain"
)

// reserveChanges begins a service's turn, and gives hosts to its successors.
func (p *Planner) reserveChanges(s *service) {
	p.backlogStale = p.backlogStale || s.waits()
	s.unplaced, s.stuck = "", nil
	if s.Count > 0 && s.Halted != "" {
		s.unplaced = "its application is halted: " + s.Halted
		return
	}
	if s.Count > 0 {
		p.reserveSuccessors(s)
	}
}

// reserveFirst gives hosts to a service's instances that have no choice of host.
func (p *Planner) reserveFirst(s *service) {
	if s.Count > 0 && s.Halted != "" {
		return
	}
	if s.usesVolumes() && !s.EveryHost && !s.inUnit() {
		p.reservePinned(s)
	}
	if s.Count > 0 && s.EveryHost {
		p.reserveEverywhere(s)
	}
	p.reserveBounce(s)
}

// reserveRest gives hosts to a service's vacant slots.
func (p *Planner) reserveRest(s *service) {
	if !s.EveryHost && s.Halted == "" {
		p.reserveVacancies(s)
		p.reserveBounce(s)
	}
}

func (p *Planner) reserveBounce(s *service) {
	if !s.bouncing && s.mustBounce() {
		s.bouncing = true
		p.reserveSuccessors(s)
	}
}

// draft is the assignment that a slot gets next. One that an update may not reach yet, or that only moves, stays as its predecessor was.
func (s *service) draft(index int) domain.Assignment { return s.stamp(s.readdress(s.outline(index))) }

// outline is draft, but for the address and the stamp.
func (s *service) outline(index int) domain.Assignment {
	if s.withheld(index) {
		runs := slices.SortedFunc(slices.Values(s.slots[index]), betterFirst)
		if i := slices.IndexFunc(runs, func(r *run) bool { return s.spares(&r.Assignment) && !r.unwanted() }); i >= 0 {
			return runs[i].Assignment
		}
		if a, known := s.former[index]; known && s.spares(&a) {
			return a
		}
	}
	if r := s.carried(index); r != nil && r.Shape != s.shape(index) {
		a := r.Assignment
		if !s.spares(&a) {
			a.Generation = s.Control.Generation
		}
		return a
	}
	return domain.Assignment{
		App: s.App, Service: s.ID, Index: index, Revision: s.Revision, Shape: s.shape(index), Generation: s.Control.Generation,
		Runtime: s.Runtime, Resources: s.Request, OnDisconnect: s.OnDisconnect, FenceSeconds: s.FenceSeconds, Exclusive: s.Exclusive,
		Ports: s.Ports, Volumes: domain.JoinVolumes(s.volumeNames(index)), Cards: s.GPU.Terms(),
		BestEffort: s.BestEffort, Estimate: s.Estimate, Once: s.Once,
	}
}

func (p *Planner) assign(s *service, a domain.Assignment, h *host) {
	if a.Cards.Len() > 0 {
		a.Cards.IDs = p.grantCards(s, &a, h)
	}
	h.lastSerial++
	a.Serial, a.Order, a.Paused = h.lastSerial, domain.OrderHold, false
	a.GangMin = s.gangMin()
	a.EvictedFor, a.Shed = "", "" // it may be drafted from one that was evicted
	r := &run{Assignment: a, host: h, service: s, begun: p.now, carries: s.carried(a.Index) != nil}
	r.attach()
	delete(s.former, a.Index)
	delete(s.parked, a.Index)
	p.changed.add(h)
	p.moreRoom = p.moreRoom || len(h.runs) != h.staying // what leaves the host may now be in its way
	p.moreRoom = p.moreRoom || s.band != nil            // its group may have had no host
	p.moreRoom = p.moreRoom || r.footing().fresh        // nor its kin
}

// reservePinned gives their volumes' hosts to vacant slots, ahead of those that could go elsewhere.
func (p *Planner) reservePinned(s *service) {
	for index := range s.wanted() {
		if !s.vacant(index) {
			continue
		}
		if a := s.draft(index); a.Volumes != "" {
			if b := p.berthOf(s, a.Volumes); b.entered || b.obstacle.reason != "" {
				p.reserveBerth(s, &a, p.askFor(s, &a, nil))
			}
		}
	}
}

// reserveBerth gives a vacant slot the only host that its volumes allow, or says why not.
func (p *Planner) reserveBerth(s *service, a *domain.Assignment, want ask) {
	if h := p.hosts[want.hostID]; h != nil && p.admits(want, h) {
		p.assign(s, *a, h)
	} else {
		s.stick(a.Index, cmp.Or(want.berth.obstacle, wait{reason: p.explain(want)}))
	}
}

func (p *Planner) reserveVacancies(s *service) {
	if p.reserveUnits(s) {
		return
	}
	var market *market
	for index := range s.wanted() {
		if !s.vacant(index) || s.stuck[index].reason != "" {
			continue
		}
		a := s.draft(index)
		want := p.askFor(s, &a, nil)
		if want.berth.hostID != "" {
			p.reserveBerth(s, &a, want)
			continue
		}
		if want.hint != nil && p.admits(want, want.hint) {
			p.found(want, a, want.hint)
			market = nil
			continue
		}
		if move := s.Control.Moves[index]; move.Generation == s.Control.Generation && p.hosts[move.HostID] != nil && p.admits(want, p.hosts[move.HostID]) {
			p.assign(s, a, p.hosts[move.HostID])
			market = nil
			continue
		}
		if want.plain() {
			h := p.boardFor(want).best()
			if market = nil; h == nil {
				s.unplaced = p.explain(want)
				return
			}
			p.assign(s, a, h)
			continue
		}
		if market == nil || market.ask != want {
			market = p.newMarket(want)
		}
		h := market.best()
		if h == nil {
			s.unplaced = p.explain(market.ask)
			return
		}
		if p.found(want, a, h); want.mates != nil && want.berth.fresh {
			market = nil
		} else {
			market.took()
		}
	}
}

// found is assign for an ask that may choose the host of new volumes.
func (p *Planner) found(want ask, a domain.Assignment, h *host) {
	p.assign(want.service, a, h)
	if want.mates != nil && want.berth.fresh {
		p.gatherKin(want.service, &a, h)
	}
}

func (p *Planner) reserveSuccessors(s *service) {
	if len(s.slots) == 0 {
		return
	}
	for _, index := range s.indexes() {
		keeper := s.keeper(index)
		if keeper == nil || !keeper.host.up() || !keeper.reachable() || (!keeper.outdated() && !s.bouncing) || s.hold(index) != nil {
			continue
		}
		if s.colocated() && p.regroup(keeper) {
			continue
		}
		a := s.draft(index)
		h, reason := p.successorHost(keeper, &a)
		switch {
		case h != nil:
			keeper.setLeaving(true)
			p.assign(s, a, h)
			p.moreRoom = true
		case reason != "":
			s.stick(index, wait{reason: "it runs on, as its replacement has no place: " + reason})
		}
	}
}

// askAfter is what a run's successor needs. The run must be counted as leaving.
func (p *Planner) askAfter(keeper *run, a *domain.Assignment) ask {
	want := p.askFor(keeper.service, a, keeper)
	want.overlaps = keeper.mustOverlap(a)
	return want
}

// successorHost is where a rebalance wants a run's successor, or else its own host, or else the best other one.
// It goes elsewhere by choice only to start first, or to be where its virtual IP is.
// If there is none it says why, unless the only wish was for a host that is no more.
func (p *Planner) successorHost(keeper *run, a *domain.Assignment) (h *host, reason string) {
	keeper.setLeaving(true)
	defer keeper.setLeaving(false)
	s, want := keeper.service, p.askAfter(keeper, a)
	if wished := p.hosts[keeper.destination()]; wished != nil {
		_, broken := p.consider(want, wished)
		if broken == 0 {
			return wished, ""
		}
		reason = fmt.Sprintf("a rebalance chose host %s, which is now %s; rebalance again", wished.Name, p.describeOne(want, broken.first(), wished))
	}
	if !keeper.due() && !s.bouncing {
		return nil, reason
	}
	if want.hint != nil && want.hint != keeper.host && p.admits(want, want.hint) {
		return want.hint, ""
	}
	if keeper.sidesteps(a) {
		// A host that has yet to be cleared would make it wait longer than its own does.
		if m := p.newMarket(want); m.best() != nil && !m.chosen.offers[0].crowded {
			return m.best(), ""
		}
	}
	_, broken := p.consider(want, keeper.host)
	if broken == 0 {
		return keeper.host, ""
	}
	if s.EveryHost && broken&(ruleAddress|ruleVolumes) == 0 {
		return nil, "its host is " + p.describe(want, broken.first(), keeper.host)
	}
	if h = p.newMarket(want).best(); h != nil {
		return h, ""
	}
	return nil, p.explain(want)
}

// eachHostWithout visits the hosts that have no instance of a service on every host, with a draft under the lowest index that is free.
func (p *Planner) eachHostWithout(s *service, visit func(*host, domain.Assignment)) {
	free := 0
	moored := p.mooredIndexes(s)
	for _, h := range p.hostsByName() {
		index, housed := s.homes[h]
		if housed && (s.keeper(index) != nil || s.hold(index) != nil) {
			continue
		}
		if !housed {
			for len(s.slots[free]) > 0 || moored.indexes.has(free) {
				free++
			}
			if index, housed = moored.homes[h.ID]; !housed {
				index = free
			}
		}
		visit(h, s.draft(index))
	}
}

// reserveEverywhere gives each host that has no instance one.
func (p *Planner) reserveEverywhere(s *service) {
	var tally tally
	var obstacle string
	p.eachHostWithout(s, func(h *host, a domain.Assignment) {
		want := p.askFor(s, &a, nil)
		switch _, broken := p.consider(want, h); {
		case broken == 0:
			p.assign(s, a, h)
			s.homes[h] = a.Index
		case broken&ruleNotMeant == 0 && broken&ruleVolumes != 0:
			obstacle = want.berth.obstacle.reason
		case broken&ruleNotMeant == ruleTied && want.berth.hostID != "":
			obstacle = "some hosts cannot run it: " + p.describeTie(want)
		case broken&ruleNotMeant == 0:
			tally.add(p, want, h, broken)
		}
	})
	want := p.askAnew(s)
	switch {
	case obstacle != "":
		s.unplaced = obstacle
	case want.addressless && len(tally.counts) > 0:
		s.unplaced = p.explain(want)
	case len(tally.counts) > 0:
		s.unplaced = "some hosts cannot run it: " + tally.describe(p, want)
	case len(s.homes) == 0:
		s.unplaced = cmp.Or(p.explain(want), "no host fits")
	}
}
