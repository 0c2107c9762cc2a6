package template

import "serviced/domain"

// docs/limits.md states these.
const (
	maxEntries      = 10_000
	maxApplications = 500
	// maxWaits bounds the pairs of a service and one that it waits for, of which one DependsOn between two groups makes many.
	maxWaits = 1_000_000
)

func (r *report) admitEntries(at *place, count int) bool {
	if count > maxEntries {
		r.fault(at, "has %d entries, and may have %d", count, maxEntries)
	}
	return count <= maxEntries
}

// admitServices counts services before room is made for them.
func (r *report) admitServices(at *place, count int) bool {
	if r.read.overflows() {
		return false
	}
	if r.read.services += count; r.read.services > domain.MaxServices {
		r.fault(at, "makes more than %d services, which is the most that a template may have", domain.MaxServices)
		return false
	}
	return true
}

// checkSize refuses more services or instances than a leader should be asked to plan for one application.
func (t *Tree) checkSize(r *report) bool {
	if len(t.services) > domain.MaxServices {
		r.fault(t.placeOf(t.rootOf(&t.services[0])), "would have %d services, and the most is %d", len(t.services), domain.MaxServices)
		return false
	}
	instances, waits := 0, 0
	for i := range t.services {
		s := &t.services[i]
		if s.Runtime() == "" {
			continue
		}
		if !s.EveryHost {
			instances += min(s.MostInstances(), domain.MaxInstances)
		}
		for l := range t.graph().linksOf(s) {
			waits += len(l.target.members)
		}
	}
	switch {
	case instances > domain.MaxAppInstances:
		r.fault(t.placeOf(t.rootOf(&t.services[0])), "would have %d instances in all, and the most is %d", instances, domain.MaxAppInstances)
	case waits > maxWaits:
		r.fault(t.placeOf(t.rootOf(&t.services[0])), "would have %d pairs in which one service waits for another, and the most is %d: order large groups by StartLevel", waits, maxWaits)
	default:
		return true
	}
	return false
}
