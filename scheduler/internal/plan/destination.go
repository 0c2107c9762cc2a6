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

// asksOfUsers is what the instances that use some volumes need. It frees the room that they have now.
func (p *Planner) asksOfUsers(services []Service, names []string) (asks []ask) {
	for _, want := range services {
		s := p.service(want.ID, want.App)
		s.Service = want
		p.enrol(s)
		for index := range want.Instances {
			if !slices.ContainsFunc(want.volumeNames(index), func(name string) bool { return slices.Contains(names, name) }) {
				continue
			}
			for _, r := range s.slots[index] {
				r.setLeaving(true)
			}
			a := s.readdress(domain.Assignment{Index: index, Shape: s.shape(index), Ports: s.Ports, Cards: s.GPU.Terms()})
			user := ask{service: s, request: s.Request, runtime: s.Runtime, ports: a.Ports, gpu: s.askCards(&a)}
			if s.binds(&a) {
				user.hostID, user.group = s.tie().hostID, s.band.groupOf(index)
			}
			asks = append(asks, user)
		}
	}
	return asks
}
