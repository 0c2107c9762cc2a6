package simhost

import (
	"maps"
	"slices"

	"serviced/domain"
)

// WithOutcomes has decide say how each task ends, which by default is at once and with success. While it returns
// nil the task runs on, and it is asked again at each change of the work and at each Recheck. Obey calls it.
func WithOutcomes(decide func(domain.Assignment) *domain.Outcome) Option {
	return func(h *Host) { h.decide = decide }
}

func succeed(domain.Assignment) *domain.Outcome { return &domain.Outcome{} }

// Recheck has Obey ask again about the tasks that still run.
func (h *Host) Recheck() { h.watch.changed.Wake() }

// finish reports whether an assignment that runs is a task that ends now.
func (h *Host) finish(a domain.Assignment) bool {
	if !a.Once || a.Order != domain.OrderRun {
		return false
	}
	outcome := h.decide(a)
	if outcome != nil {
		h.outcomes[a.Key()] = outcome
	}
	return outcome != nil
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
