package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"serviced/domain"
)

// A group is instances that must be on one host. Nothing of it is stored: its host is where the runs and holds are that
// can stay, and those elsewhere are astray, and move as in a drain. With no host, the first placement chooses for all.

// tie is what binds a service's instances to a host.
type tie struct {
	// name is shared by the services that are kept together, and is empty if there is no such thing.
	name string
	// perIndex makes a group of each index, in place of one of all instances.
	perIndex bool
	// hostID is the only host that will do, if set.
	hostID string
}

// band is the services whose ties have one name.
type band struct {
	tie
	members []*service // in order of largestFirst
	// supposed, during a trial, stands for the host of the group that is being tried.
	supposed **host
}

// group is one of a band's. The zero value is none.
type group struct {
	*band
	index int // 0 unless the tie is per index
}

func (c *band) groupOf(index int) group {
	if c == nil || !c.perIndex {
		return group{band: c}
	}
	return group{c, index}
}

// runs lists all that fill the group's slots, in a stable order.
func (g group) runs() (runs []*run) {
	for _, s := range g.members {
		if g.perIndex {
			runs = append(runs, s.slots[g.index]...)
			continue
		}
		for _, index := range slices.Sorted(maps.Keys(s.slots)) {
			runs = append(runs, s.slots[index]...)
		}
	}
	return slices.DeleteFunc(runs, func(r *run) bool { return !r.service.binds(&r.Assignment) })
}

// enrol puts a service in the band that its tie calls for.
func (p *Planner) enrol(s *service) {
	s.addressless = s.Control.Address.HostID == "" && p.addresses[s.Control.Address.IP] == nil
	want := s.tie()
	if s.band != nil && s.band.name != want.name {
		p.dismiss(s)
	}
	if want.name == "" || s.band != nil {
		return
	}
	if p.bands[want.name] == nil {
		p.bands[want.name] = &band{tie: want}
	}
	s.band = p.bands[want.name]
	s.band.members = append(s.band.members, s)
}

func (p *Planner) dismiss(s *service) {
	c := s.band
	if c == nil {
		return
	}
	s.band, c.members = nil, slices.DeleteFunc(c.members, func(other *service) bool { return other == s })
	if len(c.members) == 0 {
		delete(p.bands, c.name)
	}
	for _, runs := range s.slots {
		for _, r := range runs {
			r.astray, r.escorts = false, false
		}
	}
	p.stir(c)
}

// stir has a band looked at in the next plan, which is to come at once.
func (p *Planner) stir(c *band) {
	p.addressesStale = true
	for _, s := range c.members {
		p.alarm(s, p.now)
	}
}

// addBands has the whole band of each service that changed looked at, and marks its runs before they are settled.
func (p *Planner) addBands(settled set[*service]) {
	var changed []*band
	for s := range p.dirty {
		if !settled.has(s) && (s.band != nil || s.Colocate != "" || s.Control.Address.IP != "" || !s.addressless) {
			changed = append(changed, s.band)
			p.enrol(s)
			changed = append(changed, s.band)
		}
	}
	for _, c := range changed {
		if c == nil || p.gathered.has(c) {
			continue
		}
		p.gathered.add(c)
		slices.SortFunc(c.members, largestFirst)
		for _, s := range c.members {
			p.dirty.add(s)
		}
		p.markAstray(c)
		p.addressesStale = true
	}
}

// closeBands asks for another plan wherever this one has changed a group's host.
func (p *Planner) closeBands() {
	for c := range p.gathered {
		if p.markAstray(c) {
			p.stir(c)
		}
	}
	clear(p.gathered)
}

func (p *Planner) markAstray(c *band) (changed bool) {
	hosts, laggards := map[group]*host{}, map[group][]*run{}
	for _, s := range c.members {
		for index, runs := range s.slots {
			g := c.groupOf(index)
			if _, known := hosts[g]; !known {
				hosts[g] = p.hostOf(g, nil)
				laggards[g] = slices.DeleteFunc(g.runs(), func(r *run) bool { return !r.lags(hosts[g]) })
			}
			for _, r := range runs {
				astray := s.binds(&r.Assignment) && (p.unfitFor(g, r.host) != "" || (hosts[g] != nil && hosts[g] != r.host))
				escorts := slices.ContainsFunc(laggards[g], func(other *run) bool { return other.host == r.host && other != r })
				changed = changed || astray != r.astray || escorts != r.escorts
				r.astray, r.escorts = astray, escorts
			}
		}
	}
	return changed
}

// lags reports whether a run has yet to follow its group to a host, for a reason that no other run's stop could end.
// One whose successor is ready and does not start may be waiting for just that, through its order or for room.
func (r *run) lags(to *host) bool {
	s := r.service
	if to == nil || r.host == to || r.Order != domain.OrderRun || !r.serving() || r.unwanted() || r.relievedOn(to) {
		return false
	}
	hold := s.hold(r.Index)
	return hold == nil || hold.state != domain.InstanceReady || s.Control.Paused
}

// anchors reports whether a run holds its group to its host.
func (p *Planner) anchors(g group, r *run) bool {
	h := r.host
	if (r.Order != domain.OrderRun && r.Order != domain.OrderHold) || r.unwanted() || r.barred() || r.expelled() || p.unfitFor(g, h) != "" || p.forsaken(r) {
		return false
	}
	return !r.renewing() || !slices.ContainsFunc(r.service.slots[r.Index], func(other *run) bool {
		return other.host != h && (other.Order == domain.OrderRun || other.Order == domain.OrderHold)
	})
}

// hostOf is a group's host, or nil: above all, that of its volumes. A group that is split, as after a lost host's return, keeps that of its data, or else the hinted one.
// A run that is all of its group and is to be renewed, if given, leaves its successor free to choose.
func (p *Planner) hostOf(g group, succeeded *run) *host {
	if g.perIndex {
		return p.colocatedHost(g)
	}
	if h := p.volumeHost(g); h != nil {
		return h
	}
	anchors := slices.DeleteFunc(g.runs(), func(r *run) bool { return !p.anchors(g, r) })
	if len(anchors) == 0 || (len(anchors) == 1 && anchors[0] == succeeded && succeeded.renewing()) {
		return nil
	}
	hint := p.hintFor(g)
	return slices.MinFunc(anchors, func(a, b *run) int {
		return cmp.Or(first(a.service.HasData, b.service.HasData), first(a.host == hint, b.host == hint), first(!a.renewing(), !b.renewing()),
			first(a.Order == domain.OrderRun, b.Order == domain.OrderRun), cmp.Compare(a.host.ID, b.host.ID))
	}).host
}

// bind narrows an ask for a slot to its tie's host, or to hosts that could take its whole group.
func (p *Planner) bind(want *ask, index int) {
	s := want.service
	want.hostID, want.group = s.tie().hostID, s.band.groupOf(index)
	g := want.group
	if g.band == nil || want.hostID != "" {
		return
	}
	if h := p.hostOf(g, want.home); h != nil {
		want.hostID = h.ID
		return
	}
	want.hint = p.hintFor(g)
	if mates := g.asksBeside(s, index); len(mates) > 0 {
		want.mates = &mates
		// A group that runs moves whole or not at all. Of one that does not, a part is better than nothing.
		runs := slices.ContainsFunc(g.runs(), func(r *run) bool { return r.Order == domain.OrderRun && r.host.Alive && !r.unwanted() })
		if !runs && !g.perIndex && p.newMarket(*want).best() == nil {
			want.mates = nil
		}
	}
}

// asksBeside is what a group needs for all its slots but one.
func (g group) asksBeside(own *service, ownIndex int) (asks []ask) {
	for _, s := range g.members {
		for index := range s.wanted() {
			// Of instances that have the same ports, only one can ever be there.
			surplus := !g.perIndex && s.Ports != "" && (index > s.nth(0) || s == own)
			if s.band.groupOf(index) != g || surplus || (s == own && index == ownIndex) {
				continue
			}
			if a := s.draft(index); s.binds(&a) {
				asks = append(asks, ask{service: s, request: a.Resources, runtime: a.Runtime, ports: a.Ports, gpu: s.askCards(&a), group: g})
			}
		}
	}
	return asks
}

// takesMates reports whether a host could take the rest of an ask's group as well.
func (p *Planner) takesMates(want ask, h *host) bool {
	if want.mates == nil || (want.home != nil && want.home.host == h) {
		return true
	}
	total := want.request
	for _, mate := range *want.mates {
		if total = total.Plus(mate.request); !p.admits(mate, h) {
			return false
		}
	}
	return p.shortages(h, h.planned, total) == 0 && h.takesCardsOf(*want.mates)
}

// sideBySide puts each band's members next to the first of them, so that no other service takes the room that was found for all.
func (p *Planner) sideBySide(services []*service) []*service {
	if len(p.gathered) == 0 {
		return services
	}
	ordered, seen := make([]*service, 0, len(services)), set[*band]{}
	for _, s := range services {
		if c := s.band; c == nil {
			ordered = append(ordered, s)
		} else if !seen.has(c) {
			seen.add(c)
			ordered = append(ordered, slices.DeleteFunc(slices.Clone(c.members), func(member *service) bool { return !p.dirty.has(member) })...)
		}
	}
	return ordered
}

// matesOf names the other services of a service's band.
func matesOf(s *service) string {
	var paths []string
	for i := 0; s.band != nil && i < len(s.band.members); i++ {
		if other := s.band.members[i]; other != s {
			paths = append(paths, cmp.Or(other.Path, other.ID))
		}
	}
	slices.Sort(paths)
	return cmp.Or(strings.Join(paths, ", "), "its other instances")
}
