package simhost

import (
	"maps"
	"slices"

	"serviced/domain"
)

// finish reports whether an assignment that runs is a task, which ends at once and with success.
func (h *Host) finish(a domain.Assignment) bool {
	if !a.Once || a.Order != domain.OrderRun {
		return false
	}
	h.outcomes[a.Key()] = &domain.Outcome{}
	return true
}

func finished(outcome *domain.Outcome) domain.InstanceReport {
	return domain.InstanceReport{State: domain.InstanceFinished, Message: outcome.Failure, Outcome: outcome}
}

// forgetOutcomes drops those whose assignments have left the work.
func (h *Host) forgetOutcomes(work *domain.Work) {
	maps.DeleteFunc(h.outcomes, func(key string, _ *domain.Outcome) bool {
		return !slices.ContainsFunc(work.Assignments, func(a domain.Assignment) bool { return a.Key() == key })
	})
}
