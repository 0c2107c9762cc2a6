package template

import "serviced/domain"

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
	instances := 0
	for i := range t.services {
		if s := &t.services[i]; s.Runtime() != "" && !s.EveryHost {
			instances += min(s.MostInstances(), domain.MaxInstances)
		}
	}
	if instances > domain.MaxAppInstances {
		r.fault(t.placeOf(t.rootOf(&t.services[0])), "would have %d instances in all, and the most is %d", instances, domain.MaxAppInstances)
	}
	return instances <= domain.MaxAppInstances
}
