package plan

import (
	"cmp"
	"fmt"
	"slices"
)

// scope is the values of a gang's two labels. Nothing of it is stored: it is where most members can stay.
type scope struct {
	required, preferred string
	// hosts, during a trial, are all that its members may have.
	hosts []*host
}

// has reports whether a host meets a gang's required topology.
func (at *scope) has(g *gang, h *host) bool {
	value := h.labels[g.Topology]
	return g.Topology == "" || (value != "" && (at.required == "" || at.required == value))
}

// judge says whether a gang's topology rules a host out, or only would rather have another.
// A gang that can stay nowhere moves whole, so until a trial has chosen where, no host takes a successor.
func (g *gang) judge(want *ask, h *host) (broken rules, remote bool) {
	adrift := g.Topology != "" && g.at.required == "" && want.home != nil
	return ruleTopology.when(adrift || !g.at.has(g, h)), g.at.preferred != "" && h.labels[g.PreferTopology] != g.at.preferred
}

// considerGroups is the part of consider for gangs, their earmarks and Apart groups.
func (p *Planner) considerGroups(want *ask, o *offer) (broken rules) {
	s, h := want.service, o.host
	if s.gang != nil {
		broken, o.remote = s.gang.judge(want, h)
		if s.gang.prefer != nil {
			o.lean = s.gang.prefer(want, h)
		}
	}
	if s.Apart != "" {
		o.crowded = o.crowded || s.shunned(h, anyRun) != nil
		broken |= ruleApart.when(p.occupant(s, h) != nil)
	}
	return broken | ruleEarmarked.when(want.newcomer && p.earmarker(want, h) != nil)
}

// hostsFor lists the hosts that are worth considering for a service, by name.
func (p *Planner) hostsFor(s *service) []*host {
	if s.gang != nil && s.gang.at.hosts != nil {
		return s.gang.at.hosts
	}
	return p.hostsByName()
}

func (p *Planner) whereIs(g *gang) (at scope) {
	vote := func(label string) string {
		if label == "" {
			return ""
		}
		votes := ballot{}
		for _, s := range g.members {
			for _, runs := range s.slots {
				votes.add(p, runs, func(h *host) string {
					if !at.has(g, h) {
						return ""
					}
					return h.labels[label]
				})
			}
		}
		return votes.winner()
	}
	at.required = vote(g.Topology)
	at.preferred = vote(g.PreferTopology)
	return at
}

// locate finds a gang's scope, and marks the runs outside it, which move as in a drain.
func (p *Planner) locate(g *gang) (changed bool) {
	var runs []*run
	var was []bool
	for _, s := range g.members {
		for _, slot := range s.slots {
			for _, r := range slot {
				if g.Topology != "" || r.outlying {
					runs, was, r.outlying = append(runs, r), append(was, r.outlying), false
				}
			}
		}
	}
	g.at = p.whereIs(g)
	for i, r := range runs {
		r.outlying = !g.at.has(g, r.host)
		changed = changed || r.outlying != was[i]
	}
	return changed
}

// relocate is locate for runs that have been settled, and must be again if their marks change.
func (p *Planner) relocate(g *gang) {
	if p.locate(g) {
		for _, s := range g.members {
			p.alarm(s, p.now)
		}
	}
}

// eachScope tries the scopes within one, until an attempt places as many as are needed: first each value of the preferred label
// alone, and then all of them, starting from the one that took most. Values go by their best hosts for a service.
func (p *Planner) eachScope(g *gang, within scope, lead *service, need int, attempt func(scope) (placed int)) bool {
	if g.Topology == "" && g.PreferTopology == "" {
		return attempt(within) >= need
	}
	hosts := p.hostsByMerit(g, within, lead)
	nearest, most := map[string]string{}, map[string]int{}
	if g.PreferTopology != "" && within.preferred == "" {
		for _, at := range divide(hosts, g.Topology, g.PreferTopology) {
			placed := attempt(at)
			if placed >= need {
				return true
			}
			if placed > most[at.required] {
				nearest[at.required], most[at.required] = at.preferred, placed
			}
		}
	}
	for _, at := range divide(hosts, g.Topology, "") {
		if at.preferred = cmp.Or(within.preferred, nearest[at.required]); attempt(at) >= need {
			return true
		}
	}
	return false
}

// hostsByMerit lists all the hosts within a scope: those that could take a service's next instance by their rank, and then the others.
func (p *Planner) hostsByMerit(g *gang, within scope, lead *service) []*host {
	defer func(old scope) { g.at = old }(g.at)
	g.at = within
	var hosts []*host
	listed := set[*host]{}
	want := p.askAnew(lead)
	want.hostID, want.mates = "", nil
	for _, o := range p.offersFor(want) {
		hosts = append(hosts, o.host)
		listed.add(o.host)
	}
	for _, h := range p.hostsByName() {
		if !listed.has(h) && within.has(g, h) {
			hosts = append(hosts, h)
		}
	}
	return hosts
}

// divide groups hosts by the values of two labels, either of which may be empty, in the order of each group's first.
func divide(hosts []*host, required, preferred string) (scopes []scope) {
	positions := map[[2]string]int{}
	for _, h := range hosts {
		key := [2]string{h.labels[required], h.labels[preferred]}
		if preferred != "" && key[1] == "" {
			continue
		}
		if _, known := positions[key]; !known {
			positions[key], scopes = len(scopes), append(scopes, scope{required: key[0], preferred: key[1]})
		}
		at := &scopes[positions[key]]
		at.hosts = append(at.hosts, h)
	}
	for _, at := range scopes {
		slices.SortFunc(at.hosts, func(a, b *host) int { return a.rank - b.rank })
	}
	return scopes
}

func (g *gang) describeOutside(want ask) string {
	switch {
	case g.at.required != "":
		return fmt.Sprintf("outside %s %s, where its gang is placed", g.Topology, g.at.required)
	case want.home != nil:
		return fmt.Sprintf("of no use until one %s has the room for its whole gang", g.Topology)
	default:
		return fmt.Sprintf("without the label %s, which is its gang's Topology", g.Topology)
	}
}
