package plan

import (
	"slices"

	"serviced/domain"
)

// quotes spare a plan for many like services from ranking every host for each of them. A host's answer to
// a plain ask depends only on the terms, and on the host's runs. So it holds until either changes, within one plan.
type quotes struct {
	terms terms
	// round numbers the terms. It is 0 outside a plan, where hosts and the pool may change.
	round, rounds int
}

// terms are all that consider reads of a plain ask and its service.
type terms struct {
	ask         ask // without its service
	strategy    string
	class       int
	constraints []domain.Constraint
	tolerations []domain.Toleration
}

// quote is a host's answer in some round.
type quote struct {
	round  int
	offer  offer
	broken rules
}

func (q *quotes) open() {
	q.rounds++
	q.round = q.rounds
}

func (q *quotes) close() { q.round, q.terms = 0, terms{} }

// roundFor is the round whose quotes answer an ask, or 0 if none can.
func (q *quotes) roundFor(want ask) int {
	s := want.service
	plain := ask{request: want.request, runtime: want.runtime}
	if want.service = nil; q.round == 0 || want != plain || s.gang != nil || s.Apart != "" || len(s.refusals) > 0 {
		return 0
	}
	if t := &q.terms; t.ask != plain || t.strategy != s.Strategy || t.class != s.CPUClass ||
		!slices.Equal(t.constraints, s.Constraints) || !slices.Equal(t.tolerations, s.Tolerations) {
		q.open()
		q.terms = terms{ask: plain, strategy: s.Strategy, class: s.CPUClass, constraints: s.Constraints, tolerations: s.Tolerations}
	}
	return q.round
}

// quoted is consider, in a round from roundFor. Its result lasts until the next call.
func (p *Planner) quoted(want *ask, h *host, round int) *quote {
	if want.service.staying[h] > 0 {
		round = 0 // a strategy may mind its siblings
	}
	if round == 0 || h.quote.round != round {
		h.quote.round = round
		h.quote.offer, h.quote.broken = p.consider(*want, h)
	}
	return &h.quote
}
