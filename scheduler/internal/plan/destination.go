package plan

import (
	"errors"
	"fmt"
	"slices"

	"serviced/domain"
)

// HostFor chooses a host for some volumes of an application: one that could take all the instances that use them, as if those ran
// nowhere. lacks says what else rules a host out, if anything. It is for a planner that has been loaded, and spoils it.
func (p *Planner) HostFor(services []Service, names []string, lacks func(hostID string) string) (hostID string, err error) {
	if len(p.hosts) == 0 {
		return "", fmt.Errorf("pool %s has no hosts; add one with `serviced host token`", p.pool.ID)
	}
	want := p.askOfUsers(services, names)
	if h := p.considerateHost(want, usersIn(services), names, lacks); h != nil {
		return h.ID, nil
	}
	ranked, excluded := p.ranking(want)
	var lacking []string
	for _, o := range ranked {
		why := lacks(o.host.ID)
		if why == "" {
			return o.host.ID, nil
		}
		lacking = append(lacking, o.host.Name+" "+why)
	}
	var tally tally
	for _, h := range p.hostsByName() {
		if broken := excluded[h]; broken != 0 {
			tally.add(p, want, h, broken)
		}
	}
	return "", errors.New("no host fits: " + joinReasons(tally.describe(p, want), lacking))
}

// considerateHost is the best host for an ask once the users of the application's other volumes are counted where those are, whether
// or not they run. In a restore none does, and all would get the same host. It is nil if there is none, which is no reason to leave data unrestored.
func (p *Planner) considerateHost(want ask, users []user, names []string, lacks func(hostID string) string) *host {
	t, racks := p.try(), map[string]string{} // the value of each gang's Topology
	defer t.undo()
	for _, u := range users {
		h := p.homeOf(u)
		if h == nil || u.EveryHost || u.usesAny(names) {
			continue
		}
		racks[u.Gang.ID] = h.labels[u.Gang.Topology]
		s, a := p.services[u.ID], p.services[u.ID].sketch(u.index)
		if !slices.ContainsFunc(s.slots[u.index], func(r *run) bool { return r.host == h && !r.leaving }) && p.admits(s.askOfUser(&a), h) {
			t.assign(s, a, h)
		}
	}
	gangs := set[Gang]{}
	for _, u := range users {
		if u.Gang.Topology != "" && u.usesAny(names) {
			gangs.add(u.Gang)
		}
	}
	ranked, _ := p.ranking(want)
	for g := range gangs {
		at := scope{required: racks[g.ID]}
		ranked = slices.DeleteFunc(ranked, func(o offer) bool { return !at.has(&gang{Gang: g}, o.host) })
	}
	if i := slices.IndexFunc(ranked, func(o offer) bool { return lacks(o.host.ID) == "" }); i >= 0 {
		return ranked[i].host
	}
	return nil
}

// homeOf is the live host that has one of a user's volumes, or nil.
func (p *Planner) homeOf(u user) *host {
	for _, name := range u.names {
		if h := p.hosts[u.Data.Volumes[name].HostID]; h != nil && h.up() {
			return h
		}
	}
	return nil
}

// CheckHost says why HostFor would rule a host out, if it would.
func (p *Planner) CheckHost(services []Service, names []string, hostID string) error {
	h, want := p.hosts[hostID], p.askOfUsers(services, names)
	if h == nil {
		return fmt.Errorf("it is not in pool %s", p.pool.ID)
	}
	if _, excluded := p.ranking(want); excluded[h] != 0 {
		return errors.New("it is " + p.describeOne(want, excluded[h].first(), h))
	}
	return nil
}

// askOfUsers is one ask for all the instances that use some volumes, and for a new copy of those.
func (p *Planner) askOfUsers(services []Service, names []string) ask {
	asks := p.asksOfUsers(services, names)
	want := ask{service: &service{}, dataOnly: true}
	if len(asks) > 0 {
		want, asks = asks[0], asks[1:]
	}
	want.mates, want.berth.fresh = &asks, true
	return want
}

func joinReasons(text string, more []string) string {
	const most = 3
	for _, reason := range more[:min(len(more), most)] {
		if text != "" {
			text += "; "
		}
		text += reason
	}
	if len(more) > most {
		text += fmt.Sprintf("; and %d more", len(more)-most)
	}
	return text
}

// asksOfUsers is what the instances that some volumes pin need. It frees the room that they have now.
func (p *Planner) asksOfUsers(services []Service, names []string) (asks []ask) {
	for _, want := range services {
		s := p.service(want.ID, want.App)
		s.Service = want
		p.enrol(s)
	}
	for _, u := range usersIn(services) {
		if !u.usesAny(names) {
			continue
		}
		s := p.services[u.ID]
		for _, r := range s.slots[u.index] {
			r.setLeaving(true)
		}
		asks = append(asks, s.askOfUser(new(s.sketch(u.index))))
	}
	return asks
}

// sketch is a draft with the service's stored settings, and no volumes to tie it to where they are now.
func (s *service) sketch(index int) domain.Assignment {
	return s.readdress(domain.Assignment{
		App: s.App, Service: s.ID, Index: index, Shape: s.shape(index), Runtime: s.Runtime, Resources: s.Request, Ports: s.Ports, Cards: s.GPU.Terms(),
	})
}

func (s *service) askOfUser(a *domain.Assignment) ask {
	want := ask{service: s, request: a.Resources, runtime: a.Runtime, ports: a.Ports, gpu: s.askCards(a)}
	if s.binds(a) {
		want.hostID, want.group = s.tie().hostID, s.band.groupOf(a.Index)
	}
	return want
}
