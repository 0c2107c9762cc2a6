package plan

import (
	"cmp"
	"maps"
	"slices"

	"serviced/domain"
)

func (p *Planner) backlog() *domain.Backlog {
	subjects := map[wait][]string{}
	for s := range p.waiting {
		general := s.generalWait()
		if general.reason != "" {
			subjects[general] = append(subjects[general], s.ID)
		}
		for index, why := range s.stuck {
			subjects[why] = append(subjects[why], domain.Slot(s.ID, index))
		}
		for index, why := range s.gated {
			if _, stuck := s.stuck[index]; !stuck && (why != general || s.hold(index) == nil) {
				subjects[why] = append(subjects[why], domain.Slot(s.ID, index))
			}
		}
	}
	backlog := &domain.Backlog{Notes: append(p.holdNotes(), p.addressNotes...), Queue: p.queue.oldestFirst(), Gangs: p.gangWaits()}
	for _, why := range slices.SortedFunc(maps.Keys(subjects), compareWaits) {
		slices.Sort(subjects[why])
		backlog.Waits = append(backlog.Waits, domain.Wait{Reason: why.reason, Routine: why.routine, EvictedFor: why.evictedFor, Subjects: subjects[why]})
	}
	return backlog
}

// compareWaits puts routine waits last, where they are the first to be cut from a backlog that is too long.
func compareWaits(a, b wait) int {
	return cmp.Or(first(!a.routine, !b.routine), cmp.Compare(a.reason, b.reason))
}

// generalWait is the reason that stands for all of a service's slots that have none of their own.
func (s *service) generalWait() wait {
	if s.unplaced != "" {
		return wait{reason: s.unplaced, routine: s.Halted != ""}
	}
	counts := map[wait]int{}
	for index, why := range s.gated {
		if s.hold(index) != nil {
			counts[why]++
		}
	}
	if len(counts) == 0 {
		return wait{}
	}
	return slices.MinFunc(slices.Collect(maps.Keys(counts)), func(a, b wait) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), compareWaits(a, b)) })
}

// first orders what is true before what is not.
func first(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}
