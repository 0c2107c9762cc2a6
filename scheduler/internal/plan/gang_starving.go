package plan

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"serviced/domain"
)

// A gang that has waited its timeout earmarks the places that it would have in an empty pool, on the hosts that lack least.
// That takes no room: it only keeps new instances from the room that comes free there, until the gang has enough.

// earmark renews a gang's earmarks, once in a plan.
func (p *Planner) earmark(g *gang) {
	if g.earmarked {
		return
	}
	g.earmarked = true
	if g.whole || !p.overdue(g, g.UnplacedSince) {
		p.setEarmarks(g, nil)
		return
	}
	p.setEarmarks(g, p.placesInEmptyPool(g))
}

func (p *Planner) setEarmarks(g *gang, earmarks map[*host][]*run) {
	same := maps.EqualFunc(g.earmarks, earmarks, func(a, b []*run) bool {
		return slices.EqualFunc(a, b, func(x, y *run) bool { return x.service == y.service && x.Resources == y.Resources })
	})
	p.moreRoom = p.moreRoom || !same
	if g.earmarks = earmarks; earmarks == nil {
		delete(p.gangs.starving, g)
	} else {
		p.gangs.starving.add(g)
	}
}

// tenancy is what others have of a host, and would have to leave.
type tenancy struct {
	domain.Resources
	milliGPUs int64
}

// placesInEmptyPool is nil if even that would be too small. Instances that are on every host count as part of the host.
func (p *Planner) placesInEmptyPool(g *gang) (best map[*host][]*run) {
	t, others := p.try(), map[*host]tenancy{}
	defer t.undo()
	for _, h := range p.hosts {
		var u tenancy
		for _, r := range h.runs {
			if !r.leaving && !r.service.EveryHost && r.service.gang != g {
				u = tenancy{u.Plus(r.Resources), u.milliGPUs + r.Cards.MilliGPUs()}
				t.vacate(r)
			}
		}
		others[h] = u
	}
	g.prefer = func(want *ask, h *host) float64 { return p.lack(h, others[h], want.service, want.request) }
	defer func() { g.prefer = nil }()
	c, least := g.census(), math.Inf(1)
	need := g.min - c.placed()
	p.search(g, need, func(at scope, way packing) shortfall {
		t := p.try()
		defer t.undo()
		t.enter(g, at, g.min)
		short := t.pack(g, way, need)
		if short.placed < need {
			return short
		}
		places, lack := map[*host][]*run{}, 0.0
		for _, hold := range t.holds {
			places[hold.host] = append(places[hold.host], hold)
			lack += max(0, p.lack(hold.host, others[hold.host].minus(hold), hold.service, hold.Resources))
		}
		if lack < least {
			best, least = places, lack
		}
		return shortfall{} // another scope may lack less
	})
	return best
}

func (u tenancy) minus(r *run) tenancy { return tenancy{u.Minus(r.Resources), u.milliGPUs} }

// lack is how many times a request must be freed on a host before it fits there. It is negative if there is room to spare.
func (p *Planner) lack(h *host, others tenancy, s *service, request domain.Resources) float64 {
	lack := math.Inf(-1)
	total, limit := h.planned.Plus(others.Resources).Plus(request), p.free(h, domain.Resources{})
	if request.Memory > 0 {
		lack = float64(total.Memory-limit.Memory) / float64(request.Memory)
	}
	if request.Millicores > 0 && p.pool.CPURatio > 0 {
		lack = max(lack, float64(total.Millicores-limit.Millicores)/float64(request.Millicores))
	}
	if s.GPU.Cards() > 0 {
		lack = max(lack, float64(others.milliGPUs)/float64(cmp.Or(s.GPU.MilliGPUs(), domain.WholeCard)))
	}
	return lack
}

// isNewcomer reports whether a vacant slot is new work, rather than the replacement of an instance that was lost or must be where it is.
func (s *service) isNewcomer(want *ask, index int) bool {
	return want.home == nil && !want.berth.entered && !s.EveryHost && !s.BestEffort && !s.bereft.has(index) &&
		!slices.ContainsFunc(s.slots[index], func(r *run) bool { return r.Order != domain.OrderHold })
}

// mourn remembers that a slot which is still wanted had an instance, for as long as it is vacant.
func (p *Planner) mourn(r *run) {
	if s := r.service; len(p.gangs.starving) > 0 && r.Order != domain.OrderHold && s.has(r.Index) {
		if s.bereft == nil {
			s.bereft = set[int]{}
		}
		s.bereft.add(r.Index)
	}
}

func (s *service) forgetRefilled() {
	maps.DeleteFunc(s.bereft, func(index int, _ struct{}) bool { return !s.has(index) || !s.vacant(index) })
}

// outranks reports whether a starving gang goes before a service's new instances.
func (g *gang) outranks(s *service) bool {
	priority, other := g.members[0].Priority, s.gang
	if other == g || priority != s.Priority {
		return other != g && priority > s.Priority
	}
	return other == nil || other.whole || other.UnplacedSince.IsZero() || cmp.Or(g.UnplacedSince.Compare(other.UnplacedSince), cmp.Compare(g.Path, other.Path)) < 0
}

// earmarker is the gang that keeps a newcomer off a host, or nil.
func (p *Planner) earmarker(want *ask, h *host) (found *gang) {
	s := want.service
	for g := range p.gangs.starving {
		places := g.earmarks[h]
		if len(places) == 0 || !g.outranks(s) || (found != nil && found.Path < g.Path) {
			continue
		}
		taken := h.planned
		for _, place := range places {
			taken = taken.Plus(place.Resources)
			if clashes(want.ports, place.Ports) || s.shuns(place) || (s.GPU.Cards() > 0 && place.service.GPU.Cards() > 0) {
				found = g
			}
		}
		if p.shortages(h, taken, want.request) != 0 {
			found = g
		}
	}
	return found
}

func (p *Planner) describeEarmark(want ask, h *host) string {
	g := p.earmarker(&want, h)
	return fmt.Sprintf("kept for gang %s, which has waited for room for over %s", g.Path, g.Timeout())
}
