package plan

import (
	"cmp"
	"slices"

	"serviced/domain"
)

// packing is one way to go through a gang's vacancies. Fitting members of different sizes is bin packing, so a few ways are tried.
type packing struct {
	order  []*service
	prefer leaning
}

// leaning scores a host for a member. The lowest is taken.
type leaning func(want *ask, h *host) float64

// shortfall is how far a packing got.
type shortfall struct {
	placed int
	// service and index are the first slot that found no host.
	service *service
	index   int
}

// fill gives a gang places for so many members in all, or none.
func (t *trial) fill(g *gang, target int) bool {
	c := g.census()
	need := target - c.placed()
	if need <= 0 {
		return true
	}
	p := t.planner
	return p.search(g, need, func(at scope, way packing) (short shortfall) {
		t.attempt(func(t *trial) bool {
			t.enter(g, at, target)
			short = t.pack(g, way, need)
			return short.placed >= need
		})
		if short.placed >= need {
			p.relocate(g)
			g.muster()
		}
		return short
	})
}

// enter has a gang's next members placed within a scope, and under a minimum.
func (t *trial) enter(g *gang, at scope, stamp int) {
	oldAt, oldStamp, whole := g.at, g.stamp, g.whole
	g.at, g.stamp = at, stamp
	t.undoes = append(t.undoes, func() { g.at, g.stamp, g.whole = oldAt, oldStamp, whole })
}

// search offers scopes and packings, the best first, until one places as many as are needed.
func (p *Planner) search(g *gang, need int, try func(scope, packing) shortfall) bool {
	lacking := slices.DeleteFunc(slices.Clone(g.members), func(s *service) bool { return !slices.ContainsFunc(s.indexes(), s.vacant) })
	if len(lacking) == 0 {
		return false
	}
	return p.eachScope(g, g.at, lacking[0], need, func(at scope) (most int) {
		short := try(at, packing{lacking, g.prefer})
		if most = short.placed; most >= need || len(lacking) == 1 || short.service == nil {
			return most
		}
		stubborn := append([]*service{short.service}, slices.DeleteFunc(slices.Clone(lacking), func(s *service) bool { return s == short.service })...)
		smallest := slices.Clone(lacking)
		slices.Reverse(smallest)
		for _, way := range []packing{{lacking, p.tighter}, {stubborn, p.tighter}, {smallest, p.tighter}} {
			if most = max(most, try(at, way).placed); most >= need {
				break
			}
		}
		return most
	})
}

// tighter prefers the host with less room to spare.
func (p *Planner) tighter(want *ask, h *host) float64 {
	free := p.freeFor(*want, h)
	return float64(free.Memory) + float64(free.Millicores) // so cores only break ties
}

// pack places vacant slots until it has as many as are needed, passing over those that do not fit.
func (t *trial) pack(g *gang, way packing, need int) (short shortfall) {
	defer func(old leaning) { g.prefer = old }(g.prefer)
	g.prefer = way.prefer
	for _, s := range way.order {
		var m *market
		failed := 0 // the size of the last Colocate group that could have gone anywhere, and fitted nowhere
		for n := 0; n < s.Count && short.placed < need; n++ {
			index := s.nth(n)
			if !s.vacant(index) || (failed > 0 && s.band.groupOf(index).freeSize() == failed) {
				continue
			}
			placed := t.seatMember(s, index, &m)
			if short.placed += placed; placed > 0 {
				continue
			}
			if short.service == nil {
				short.service, short.index = s, index
			}
			if s.colocated() {
				failed = s.band.groupOf(index).freeSize()
			} else if !s.usesVolumes() { // its other instances would fare no better
				break
			}
		}
	}
	return short
}

// seatMember places a vacant slot and its Colocate group, and says how many slots that filled. It keeps the market for the next.
func (t *trial) seatMember(s *service, index int, m **market) int {
	p := t.planner
	if s.colocated() {
		g := s.band.groupOf(index)
		if vacancies := len(g.vacancies()); t.seatGroup(g, m) {
			return vacancies
		}
		return 0
	}
	a := s.draft(index)
	want := p.askFor(s, &a, nil)
	if *m == nil || (*m).ask != want {
		*m = p.newMarket(want)
	}
	h := (*m).best()
	if h == nil {
		return 0
	}
	t.assign(s, a, h)
	(*m).took()
	return 1
}

// offersFor lists the hosts that can take an instance, the best first.
func (p *Planner) offersFor(want ask) (offers []offer) {
	s := want.service
	for _, h := range p.hostsFor(s) {
		if o, broken := p.consider(want, h); broken == 0 {
			offers = append(offers, o)
		}
	}
	counts := s.spreadCounts()
	slices.SortFunc(offers, func(a, b offer) int {
		if counts != nil {
			return cmp.Or(cmp.Compare(counts[a.host.labels[s.Spread]], counts[b.host.labels[s.Spread]]), compareOffers(&a, &b))
		}
		return compareOffers(&a, &b)
	})
	return offers
}

// moveGangs takes a whole gang to another value of its Topology, if a member must leave its host and has no place in this one.
func (p *Planner) moveGangs() {
	for _, g := range p.gatheredGangs() {
		if p.moreRoom || g.Topology == "" || !slices.ContainsFunc(g.members, func(s *service) bool { return s.firstStuck() != nil }) {
			continue
		}
		from := g.at.required
		c := g.census()
		p.eachScope(g, scope{}, g.members[0], c.placed(), func(at scope) int {
			if at.required == from || !p.try().attempt(func(t *trial) bool { return t.moveGang(g, at) }) {
				return 0
			}
			p.moreRoom = true
			return c.placed()
		})
	}
}

// moveGang gives a new place within a scope to each member that has one.
func (t *trial) moveGang(g *gang, at scope) bool {
	p := t.planner
	type mover struct {
		service *service
		draft   domain.Assignment
	}
	var movers []mover
	for _, s := range g.members {
		for index := range s.wanted() {
			if r := cmp.Or(s.hold(index), s.keeper(index)); r == nil || (at.has(g, r.host) && !r.renewing() && !r.host.Draining) {
				continue
			}
			a, ok := t.uproot(s, index, func(r *run) *bool { return &r.outlying })
			if !ok {
				return false
			}
			movers = append(movers, mover{s, a})
		}
	}
	t.enter(g, at, g.stamp)
	for _, m := range movers {
		s := m.service
		if s.hold(m.draft.Index) != nil { // it came with its Colocate group
			continue
		}
		if s.colocated() {
			if !t.moveGroup(s.band.groupOf(m.draft.Index)) {
				return false
			}
			continue
		}
		offers := p.offersFor(p.askAgain(s, &m.draft))
		if len(offers) == 0 {
			return false
		}
		t.assign(s, m.draft, offers[0].host)
	}
	return len(movers) > 0 && p.whereIs(g).required == at.required
}
