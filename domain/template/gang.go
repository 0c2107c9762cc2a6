package template

import (
	"slices"

	"serviced/domain"
)

// GangOf is the service that declares the gang which another is in: itself or an ancestor. It is nil if there is none.
// A job is in no gang but its own.
func (t *Tree) GangOf(id string) *domain.Service {
	for s := range t.lineage(t.byID[id]) {
		if s.Gang != nil {
			return s
		}
		if s.JobKind != "" {
			break
		}
	}
	return nil
}

// outerGang is the gang that a service would be in if it declared none.
func (t *Tree) outerGang(s *domain.Service) *domain.Service {
	if s.JobKind != "" {
		return nil
	}
	return t.GangOf(s.ParentServiceID)
}

// groups checks a service's own keys for its gang, Colocate and Apart.
func (v *validator) groups(at *place, s *domain.Settings) {
	for key, name := range sorted(map[string]string{"Colocate": s.Colocate, "Apart": s.Apart}) {
		if name == "" {
			continue
		}
		if err := domain.ValidateName("the group's name", name); err != nil {
			v.fault(at.field(key), "%v", err)
		}
		if s.EveryHost {
			v.fault(at.field(key), "cannot go with EveryHost, which leaves no choice of host")
		}
	}
	if s.Colocate != "" && s.NeedsAddress() {
		v.fault(at.field("Colocate"), "cannot go with an AddressConfig, as the address chooses the host: services that share a virtual IP share a host already")
	}
	g := s.Gang
	if g == nil {
		return
	}
	at = at.field("Gang")
	v.within(at.field("Min"), int64(g.Min), 0, domain.MaxGangMin)
	v.within(at.field("TimeoutSeconds"), int64(g.TimeoutSeconds), 0, day)
	for key, label := range sorted(map[string]string{"Topology": g.Topology, "PreferTopology": g.PreferTopology}) {
		if err := domain.ValidateLabel(label); label != "" && err != nil {
			v.fault(at.field(key), "%v", err)
		}
	}
	if g.Topology != "" && g.Topology == g.PreferTopology {
		v.warn(at.field("PreferTopology"), "does nothing, as Topology requires the same")
	}
}

// groupChecker checks the services of each gang and Colocate group against each other.
type groupChecker struct {
	*report
	tree    *Tree
	placeOf func(*domain.Service) *place
	// gangs holds the members by the service that declares the gang, and bands by application and name.
	gangs map[*domain.Service][]*domain.Service
	bands map[sibling][]*domain.Service
}

func (t *Tree) checkGroups(r *report, placeOf func(*domain.Service) *place) {
	c := &groupChecker{report: r, tree: t, placeOf: placeOf, gangs: map[*domain.Service][]*domain.Service{}, bands: map[sibling][]*domain.Service{}}
	for i := range t.services {
		s := &t.services[i]
		if outer := t.outerGang(s); s.Gang != nil && outer != nil {
			r.fault(placeOf(s).field("Gang"), "is inside the gang of %s, and gangs do not nest", quote(outer.Name))
		}
		if s.Runtime() == "" {
			continue
		}
		if head := t.GangOf(s.ID); head != nil {
			c.gangs[head] = append(c.gangs[head], s)
			c.member(head, s)
		}
		if s.Colocate != "" {
			key := sibling{t.rootOf(s).ID, s.Colocate}
			c.colocated(s, c.bands[key])
			c.bands[key] = append(c.bands[key], s)
		}
	}
	for i := range t.services {
		if s := &t.services[i]; s.Gang != nil && t.outerGang(s) == nil {
			c.gang(s)
		}
	}
}

func (c *groupChecker) member(head, s *domain.Service) {
	at, gang := c.placeOf(s), quote(head.Name)
	switch {
	case s.EveryHost:
		c.fault(at.field("EveryHost"), "cannot be in the gang of %s, which needs a number of instances", gang)
	case s.IsGroup():
		c.fault(at.field("Workers"), "cannot be in the gang of %s, as workers start and stop singly", gang)
	case s.BestEffort:
		c.fault(at.field("BestEffort"), "cannot be in the gang of %s, as best-effort instances are stopped singly", gang)
	case s.NeedsAddress() && head.Gang.Topology != "":
		c.fault(at.field("Endpoints"), "cannot have an AddressConfig in the gang of %s, as the address and the gang's Topology would both choose the host", gang)
	case s.Spread != "" && (s.Spread == head.Gang.Topology || s.Spread == head.Gang.PreferTopology):
		c.fault(at.field("Spread"), "spreads over %s, of which the gang of %s wants one value", quote(s.Spread), gang)
	}
	c.alike(s, c.gangs[head][0], "gang")
}

// alike makes sure that two services that are placed together wait in one queue, and have one place in it.
func (c *groupChecker) alike(s, other *domain.Service, unit string) {
	switch at := c.placeOf(s); {
	case s.PoolID != other.PoolID:
		c.fault(at.field("PoolID"), "is %s, but %s of the same %s is in pool %s", quote(s.PoolID), quote(other.Name), unit, quote(other.PoolID))
	case s.Priority != other.Priority:
		c.fault(at.field("Priority"), "is %d, but %s of the same %s has %d: give them all one", s.Priority, quote(other.Name), unit, other.Priority)
	}
}

func (c *groupChecker) colocated(s *domain.Service, earlier []*domain.Service) {
	if len(earlier) == 0 {
		return
	}
	at, first := c.placeOf(s), earlier[0]
	c.alike(s, first, "Colocate group")
	if c.tree.GangOf(s.ID) != c.tree.GangOf(first.ID) {
		c.fault(at.field("Colocate"), "joins it to %s across the edge of a gang: put both in the same gang, or neither in any", quote(first.Name))
	}
	for _, other := range earlier {
		if s.Apart != "" && s.Apart == other.Apart {
			c.fault(at.field("Apart"), "keeps it off the host of %s, which Colocate puts it on", quote(other.Name))
		}
		for _, port := range s.HostPorts("") {
			if slices.ContainsFunc(other.HostPorts(""), port.Clashes) {
				c.fault(at.field("Colocate"), "puts it on one host with %s, but both take its port %s", quote(other.Name), port)
			}
		}
	}
}

func (c *groupChecker) gang(head *domain.Service) {
	at, total := c.placeOf(head).field("Gang"), 0
	for _, s := range c.gangs[head] {
		total += s.Instances
	}
	if len(c.gangs[head]) == 0 {
		c.warn(at, "does nothing, as neither %s nor any service below it has an image or a command", quote(head.Name))
	} else if head.Gang.Min > total {
		c.warn(at.field("Min"), "is %d, but the gang has %d instances, so it starts with those", head.Gang.Min, total)
	}
}
