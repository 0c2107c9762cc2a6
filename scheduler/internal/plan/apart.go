package plan

import (
	"fmt"
	"slices"

	"serviced/domain"
)

// An Apart group is like a port that all its instances have: reserving counts the runs that stay, and starting counts all that may still run.

// addApart has a whole group looked at if one of it is, as an edit may have put any of its instances in the wrong.
func (p *Planner) addApart(s *service, seen set[[2]string]) {
	a, key := p.apps[s.App], [2]string{s.App, s.Apart}
	if a == nil || seen.has(key) {
		return
	}
	seen.add(key)
	for _, id := range a.apart[s.Apart] {
		if other := p.services[id]; other != nil {
			p.dirty.add(other)
			other.markOutranked()
		}
	}
}

// markOutranked comes before settling, which changes orders, and takes services in no order.
func (s *service) markOutranked() {
	for _, runs := range s.slots {
		for _, r := range runs {
			r.outranked = r.Order != domain.OrderStop && s.shunned(r.host, r.yieldsTo) != nil
		}
	}
}

// noteApart lists a service under its group.
func (a *app) noteApart(s *Service) {
	if s.Apart == "" {
		return
	}
	if a.apart == nil {
		a.apart = map[string][]string{}
	}
	a.apart[s.Apart] = append(a.apart[s.Apart], s.ID)
	slices.Sort(a.apart[s.Apart])
}

// occupant is a service of the same group with an instance that stays on a host, or nil.
func (p *Planner) occupant(s *service, h *host) *service {
	if a := p.apps[s.App]; a != nil {
		for _, id := range a.apart[s.Apart] {
			if other := p.services[id]; other != nil && other.staying[h] > 0 {
				return other
			}
		}
	}
	return nil
}

// shuns reports whether an instance of a service must not share a host with a run.
func (s *service) shuns(r *run) bool {
	return s.Apart != "" && r.service.Apart == s.Apart && r.App == s.App
}

// shunned is the oldest run on a host that passes a test, and that a service must keep away from.
func (s *service) shunned(h *host, counts func(*run) bool) *run {
	for i := 0; s.Apart != "" && i < len(h.runs); i++ {
		if r := h.runs[i]; s.shuns(r) && counts(r) {
			return r
		}
	}
	return nil
}

// excludes reports whether a run and its successor cannot be on one host at once.
func (r *run) excludes(successor *domain.Assignment) bool {
	return r.service.Apart != "" || clashes(r.Ports, successor.Ports)
}

// trespasses reports whether a run must leave its host to another of its group.
func (r *run) trespasses() bool { return r.outranked && r.service.Apart != "" }

// yieldsTo reports whether another has the better right to a run's host: by its volume, or else by its age. Holds vie only with holds.
func (r *run) yieldsTo(other *run) bool {
	alike := other.Order != domain.OrderStop && (other.Order == domain.OrderHold) == (r.Order == domain.OrderHold)
	if !alike || (other.service == r.service && other.Index == r.Index) || other.unwanted() {
		return false
	}
	if mine, its := r.footing().pinned, other.footing().pinned; mine != its {
		return its
	}
	return other.Serial < r.Serial
}

// describeRival says why a hold cannot start beside a run.
func (r *run) describeRival(rival *run) string {
	if !r.service.shuns(rival) {
		return describeClash(r.Ports, rival)
	}
	return fmt.Sprintf("%s, of its Apart group %s, is on %s", domain.Slot(rival.service.Path, rival.Index), r.service.Apart, rival.host.Name)
}
