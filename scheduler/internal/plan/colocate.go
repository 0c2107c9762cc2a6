package plan

import (
	"cmp"
	"slices"

	"serviced/domain"
)

// A Colocate group is a band's instances of one index. It is admitted whole or not at all, and when one of it
// cannot stay or join on its host, all of it moves to a host that has the room.

func (s *service) colocated() bool { return s.Colocate != "" && !s.EveryHost }

// inUnit reports whether a service's vacant slots can only be placed together with others.
func (s *service) inUnit() bool { return s.colocated() || (s.gang != nil && !s.gang.whole) }

// wanted lists the members that have an instance in a Colocate group.
func (g group) wanted() []*service {
	return slices.DeleteFunc(slices.Clone(g.members), func(s *service) bool { return !s.has(g.index) })
}

func (g group) vacancies() []*service {
	return slices.DeleteFunc(g.wanted(), func(s *service) bool { return !s.vacant(g.index) })
}

// supposing has a group's host taken to be the one given, or none, until the result is called.
func (g group) supposing(h *host) (end func()) {
	g.supposed = &h
	return func() { g.supposed = nil }
}

// colocatedHost is where a group's volumes are, or else where most of its members can stay. In a move that is
// the new host from the start, as all have their places there, and one could not stay on the old one.
func (p *Planner) colocatedHost(g group) *host {
	if g.supposed != nil {
		return *g.supposed
	}
	for _, s := range g.members {
		if !s.has(g.index) || !s.usesVolumes() {
			continue
		}
		if b := p.berthOf(s, s.outline(g.index).Volumes); b.entered && p.hosts[b.hostID] != nil {
			return p.hosts[b.hostID]
		}
	}
	votes := ballot{}
	for _, s := range g.members {
		votes.add(p, s.slots[g.index], func(h *host) string { return h.ID })
	}
	return p.hosts[votes.winner()]
}

// ballot counts, by host or by label's value, the slots that can stay there.
type ballot map[string]votes

type votes struct{ pinned, slots, running int }

func (b ballot) add(p *Planner, runs []*run, key func(*host) string) {
	counted := make([]string, 0, 3)
	for _, r := range runs {
		where := key(r.host)
		if where == "" || !p.anchors(group{}, r) || p.movingOn(r, runs) {
			continue
		}
		v := b[where]
		if !slices.Contains(counted, where) {
			counted, v.slots = append(counted, where), v.slots+1
		}
		if r.Order == domain.OrderRun {
			v.running++
		}
		if r.footing().pinned {
			v.pinned++
		}
		b[where] = v
	}
}

// movingOn reports whether a run has a successor on another host. That one votes for it, or a move would be called off as soon as it began.
func (p *Planner) movingOn(r *run, slot []*run) bool {
	return r.Order == domain.OrderRun && slices.ContainsFunc(slot, func(other *run) bool {
		follows := other.Order == domain.OrderHold || r.superseded || (r.unseated() && !other.leaving)
		return other.host != r.host && follows && p.anchors(group{}, other)
	})
}

func (b ballot) winner() (best string) {
	for key, v := range b {
		if w := b[best]; best == "" || cmp.Or(cmp.Compare(v.pinned, w.pinned), cmp.Compare(v.slots, w.slots), cmp.Compare(v.running, w.running), cmp.Compare(best, key)) > 0 {
			best = key
		}
	}
	return best
}

// seatGroup fills a group's vacancies on its host, or else moves the group to one that can take it all.
// It keeps a market for the service's next group.
func (t *trial) seatGroup(g group, m **market) bool {
	if t.seatLikeTheLast(g, m) {
		return true
	}
	*m = nil
	h := t.planner.hostOf(g, nil)
	return (h != nil && t.attempt(func(t *trial) bool { return t.gather(g, g.vacancies(), h) })) || t.moveGroup(g)
}

// freeSize is how many a group has that could go anywhere, or else 0. Those of one size are of the same services.
func (g group) freeSize() int {
	members := g.wanted()
	if len(g.runs()) > 0 || slices.ContainsFunc(members, (*service).usesVolumes) {
		return 0
	}
	return len(members)
}

// seatLikeTheLast spares a look at every host for each group. An ask for cards is bound to its group, so no market outlasts it.
func (t *trial) seatLikeTheLast(g group, m **market) bool {
	p, size, members := t.planner, g.freeSize(), g.wanted()
	if size == 0 || slices.ContainsFunc(members, func(s *service) bool { return s.GPU.Cards() > 0 }) {
		return false
	}
	if *m == nil || len((*m).ask.group.wanted()) != size {
		p.asIfUnplaced(g, func(want ask) { *m = p.newMarket(want) })
	}
	h := (*m).best()
	if h == nil || !t.attempt(func(t *trial) bool { return t.gather(g, members, h) }) {
		return false
	}
	(*m).took()
	return true
}

// moveGroup gives each member a place on one host, unless it can stay there as it is.
func (t *trial) moveGroup(g group) bool {
	p := t.planner
	to := func(h *host) bool {
		movers := slices.DeleteFunc(g.wanted(), func(s *service) bool {
			r := cmp.Or(s.hold(g.index), s.keeper(g.index))
			return r != nil && r.host == h && !r.renewing() && !r.barred() && !r.unseated()
		})
		return t.attempt(func(t *trial) bool { return len(movers) > 0 && t.gather(g, movers, h) && p.hostOf(g, nil) == h }) ||
			t.attempt(func(t *trial) bool { return t.changeCard(g, movers, h) })
	}
	if h := p.hostOf(g, nil); h != nil && to(h) {
		return true
	}
	var offers []offer
	p.asIfUnplaced(g, func(want ask) { offers = p.offersFor(want) })
	return slices.ContainsFunc(offers, func(o offer) bool { return to(o.host) })
}

// asIfUnplaced visits what a group needs of a host, counting none of the room that it has now.
func (p *Planner) asIfUnplaced(g group, visit func(ask)) {
	t := p.try()
	defer t.undo()
	defer g.supposing(nil)()
	for _, r := range g.runs() {
		t.vacate(r)
	}
	s := g.wanted()[0]
	a := s.draft(g.index)
	visit(p.askFor(s, &a, nil))
}

// gather gives some of a group's members new places on a host.
func (t *trial) gather(g group, members []*service, h *host) bool {
	p := t.planner
	drafts := make([]domain.Assignment, len(members))
	for i, s := range members {
		var ok bool
		if drafts[i], ok = t.uproot(s, g.index, func(r *run) *bool { return &r.astray }); !ok {
			return false
		}
	}
	defer g.supposing(h)()
	for i, s := range members {
		if !p.admits(p.askAgain(s, &drafts[i]), h) {
			return false
		}
		t.assign(s, drafts[i], h)
	}
	return true
}

// uproot counts whatever a slot has as leaving, and drafts what is to follow it. Its keeper gets the mark that says why it moves.
// It fails if that is out of reach.
func (t *trial) uproot(s *service, index int, mark func(*run) *bool) (domain.Assignment, bool) {
	if keeper := s.keeper(index); keeper != nil {
		if !keeper.host.up() || !keeper.reachable() {
			return domain.Assignment{}, false
		}
		marked := mark(keeper)
		was := *marked
		*marked, t.undoes = true, append(t.undoes, func() { *marked = was })
		t.vacate(keeper)
	}
	a := s.draft(index)
	if hold := s.hold(index); hold != nil {
		t.withdraw(hold)
	}
	return a, true
}

// askAgain is what a slot needs that is vacant or was uprooted.
func (p *Planner) askAgain(s *service, a *domain.Assignment) ask {
	if keeper := s.keeper(a.Index); keeper != nil {
		return p.askAfter(keeper, a)
	}
	return p.askFor(s, a, nil)
}

// reserveGroups is reserveVacancies for a service that is colocated.
func (p *Planner) reserveGroups(s *service) {
	var m *market
	failed := 0 // the size of the last group that could have gone anywhere, and fitted nowhere
	for index := range s.wanted() {
		if !s.vacant(index) {
			continue
		}
		g := s.band.groupOf(index)
		size := g.freeSize()
		if (size > 0 && size == failed) || p.try().seatGroup(g, &m) {
			continue
		}
		p.abandon(g)
		if why := p.explainGroup(g); size > 0 && s.unplaced == "" {
			s.unplaced, failed = why, size
		} else {
			s.stick(index, wait{reason: why})
		}
	}
}

// abandon gives up the places of a group that cannot be completed, if none of it runs or is being replaced.
func (p *Planner) abandon(g group) {
	runs := g.runs()
	if slices.ContainsFunc(runs, func(r *run) bool { return r.heir || (r.Order == domain.OrderRun && !r.unwanted()) }) {
		return
	}
	for _, r := range runs {
		if r.Order == domain.OrderHold {
			p.release(r)
		}
	}
}

// regroup finds a successor for a keeper that is not to stay on its group's host. It reports false if that host will do.
func (p *Planner) regroup(keeper *run) bool {
	s := keeper.service
	g, a := s.band.groupOf(keeper.Index), s.draft(keeper.Index)
	if !keeper.due() && !s.bouncing {
		return true // a rebalance from before it was colocated
	}
	if p.hostOf(g, nil) == keeper.host {
		if h, _ := p.successorHost(keeper, &a); h != nil {
			return false
		}
	}
	if !p.try().moveGroup(g) {
		s.stick(keeper.Index, wait{reason: "it runs on, as its replacement has no place: " + p.explainGroup(g)})
	}
	return true
}
