package plan

import (
	"cmp"
	"fmt"

	"serviced/domain"
	"serviced/domain/api"
)

// nearestMiss makes again the attempt at a gang's minimum that came nearest, and visits it as it stands at its end.
// It reports false if there was nothing to try.
func (p *Planner) nearestMiss(g *gang, visit func(at scope, short shortfall)) bool {
	c := g.census()
	need, most := g.min-c.placed(), -1
	var again func(func(scope, shortfall)) shortfall
	p.search(g, need, func(at scope, way packing) shortfall {
		attempt := func(visit func(scope, shortfall)) shortfall {
			t := p.try()
			defer t.undo()
			t.enter(g, at, g.min)
			short := t.pack(g, way, need)
			if g.at.hosts = nil; visit != nil && short.service != nil {
				if short.service.colocated() { // a group is explained by its largest
					short.service = short.service.band.groupOf(short.index).wanted()[0]
				}
				visit(at, short)
			}
			return short
		}
		short := attempt(nil)
		if short.placed >= most && short.service != nil && (short.placed > most || g.PreferTopology != "") { // the widest scope comes last
			most, again = short.placed, attempt
		}
		return short
	})
	if again != nil {
		again(visit)
	}
	return again != nil
}

// explainGang says why a gang's minimum has no places.
func (p *Planner) explainGang(g *gang) string {
	c := g.muster()
	text := fmt.Sprintf("its gang %s needs places for %d members at once", g.Path, g.min)
	if g.Topology != "" {
		text += " in one " + g.Topology
	}
	found := p.nearestMiss(g, func(at scope, short shortfall) {
		text += fmt.Sprintf(", and has found %d", c.placed()+short.placed)
		if at.required != "" {
			text += " in " + at.required
		}
		text += fmt.Sprintf("; for %s, %s", domain.Slot(short.service.Path, short.index), p.explainMember(short.service, short.index))
	})
	if !found && len(p.hosts) == 0 {
		text += ", and " + p.explain(ask{service: g.members[0]})
	} else if !found {
		text += ", and no host has that label; set it with `serviced host label`"
	}
	if c.placed() < c.floor {
		text += fmt.Sprintf("; its other members are stopped once it has had fewer than %d for %s", c.floor, g.Timeout())
	}
	if g.earmarks != nil {
		text += "; new instances of no higher priority are held back from the room that it needs"
	}
	return text
}

func (p *Planner) explainMember(s *service, index int) string {
	if s.colocated() {
		return p.explainGroup(s.band.groupOf(index))
	}
	a := s.draft(index)
	return p.explain(p.askFor(s, &a, nil))
}

// gangRemedies are for a service whose gang lacks places. They are nil for any other.
func (p *Planner) gangRemedies(s *service) (remedies []string) {
	g := s.gang
	if g == nil || g.whole {
		return nil
	}
	c := g.census()
	found := p.nearestMiss(g, func(_ scope, short shortfall) {
		if placed := c.placed() + short.placed; placed > 0 {
			remedies = append(remedies, fmt.Sprintf("let the gang start with the %d that fit: set Gang.Min of %s to %d", placed, g.Path, placed))
		}
		a := short.service.draft(short.index)
		for _, remedy := range p.remedies(p.askFor(short.service, &a, nil)) {
			remedies = append(remedies, fmt.Sprintf("for one more, %s: %s", domain.Slot(short.service.Path, short.index), remedy))
		}
	})
	if g.Topology == "" {
		return remedies
	}
	if !found {
		remedies = append(remedies, fmt.Sprintf("label the hosts: `serviced host label HOST %s=VALUE`", g.Topology))
	}
	return append(remedies, fmt.Sprintf("let the gang spread out: change Gang.Topology of %s to PreferTopology", g.Path))
}

// groupRemedy lifts one of the rules that considerGroups finds broken.
func (p *Planner) groupRemedy(want ask, rule rules, h *host) string {
	switch s := want.service; rule {
	case ruleApart:
		return fmt.Sprintf("let it share a host: take it out of the Apart group %s", s.Apart)
	case ruleEarmarked:
		g := p.earmarker(&want, h)
		noun := "service"
		if g.members[0].Job {
			noun = "job"
		}
		return fmt.Sprintf("let it overtake gang %s: give it a Priority above %d, or stop that with `serviced %s stop %s`", g.Path, g.members[0].Priority, noun, g.ID)
	default:
		return fmt.Sprintf("bring host %s, which has the room, within reach: `serviced host label %s %s=%s`", h.Name, h.ID, s.gang.Topology, cmp.Or(s.gang.at.required, "VALUE"))
	}
}

// rules are the lines of `service why` for a gang. The planner knows no more than the settings of one that is stopped.
func (g *gang) rules() []string {
	size := "all its members"
	if g.Min > 0 {
		size = fmt.Sprintf("%d of its members", g.Min)
	}
	rules := []string{fmt.Sprintf("it is in gang %s: %s are placed at once or none is, and they have %s to get ready", g.Path, size, g.Timeout())}
	unknown := "which is yet to be chosen"
	if c := g.census(); c.placed() > 0 {
		unknown = "but its hosts lack that label"
	}
	for _, t := range [][3]string{{"must", g.Topology, g.at.required}, {"would rather", g.PreferTopology, g.at.preferred}} {
		if verb, label, value := t[0], t[1], t[2]; value != "" {
			rules = append(rules, fmt.Sprintf("its gang %s be in one %s, which is %s", verb, label, value))
		} else if label != "" {
			rules = append(rules, fmt.Sprintf("its gang %s be in one %s, %s", verb, label, unknown))
		}
	}
	if g.Setback != "" {
		rules = append(rules, fmt.Sprintf("at %s its gang %s", g.SetbackAt.Format("15:04:05 UTC"), g.Setback))
	}
	return rules
}

// whyHead adds how its gang stands to the explanation of a service that only groups others.
func (p *Planner) whyHead(why *api.Why) {
	g := p.gangs.byID[why.ServiceID]
	if g == nil {
		return
	}
	c := g.census()
	standing := cmp.Or(g.shut.reason, fmt.Sprintf("%d of its members run, and its minimum is %d", c.running, g.min))
	if !g.whole {
		standing = g.unplaced
	}
	why.Rules = append(append(why.Rules, g.rules()...), standing)
	why.Remedies = p.gangRemedies(g.members[0])
}

// groupRules are the lines of `service why` for a service's gang and groups.
func (s *service) groupRules() (rules []string) {
	if s.Gang.ID != "" {
		rules = cmp.Or(s.gang, &gang{Gang: s.Gang}).rules()
	}
	if s.colocated() {
		rules = append(rules, fmt.Sprintf("each instance shares a host with those of the same number in its Colocate group %s", s.Colocate))
	}
	if s.Apart != "" {
		rules = append(rules, fmt.Sprintf("no two instances of its Apart group %s share a host", s.Apart))
	}
	return rules
}

// whyGrouped says what keeps the instances of a service in a gang or a Colocate group on their hosts.
func (s *service) whyGrouped() string {
	if s.colocated() {
		return fmt.Sprintf("it was placed with the rest of its Colocate group %s, which no rebalance moves", s.Colocate)
	}
	return fmt.Sprintf("it was placed with its gang %s, which no rebalance moves", s.gang.Path)
}
