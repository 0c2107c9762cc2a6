package plan

import (
	"fmt"
	"slices"
	"strings"

	"serviced/domain"
	"serviced/scheduler/cards"
	"serviced/scheduler/strategy"
)

// rank asks a service's strategy about a candidate. If that needs cards, its Choice must be the fullest with room,
// or 0 if they do not fit, and is changed to the one that the strategy would rather have: of those given, or else of all.
func (p *Planner) rank(s *service, c *strategy.Candidate, among []cards.Choice) (best strategy.Rank, admitted bool) {
	name := p.strategyName(s)
	policy, known := p.strategies[name]
	if !known {
		return best, false
	}
	admitted = policy.Admits == nil || policy.Admits(c.Load)
	if c.GPU != nil && c.Choice == 0 {
		return best, admitted
	}
	rank := policy.Rank
	if rank == nil {
		rank = p.learnt(name, policy.Learn)
	}
	best = rank(*c)
	if c.GPU != nil && policy.PicksCards {
		best = pickCards(c, among, rank, best)
	}
	return best, admitted
}

func pickCards(c *strategy.Candidate, among []cards.Choice, rank strategy.Ranker, best strategy.Rank) strategy.Rank {
	var room [8]cards.Choice
	if among == nil {
		among = cards.AppendChoices(room[:0], c.Cards, *c.GPU)
	}
	other := *c
	for _, other.Choice = range among {
		if other.Choice == c.Choice {
			continue
		}
		if r := rank(other); slices.Compare(r[:], best[:]) < 0 {
			best, c.Choice = r, other.Choice
		}
	}
	return best
}

// accepts reports whether a service's strategy lets an instance start under a load.
func (p *Planner) accepts(s *service, load strategy.Load) bool {
	admits := p.strategies[p.strategyName(s)].Admits
	return admits == nil || admits(load)
}

func (p *Planner) knowsStrategy(name string) bool {
	_, known := p.strategies[name]
	return known
}

// strategyRemedies is for a service whose strategy this master lacks.
func (p *Planner) strategyRemedies(s *service) []string {
	if s.Strategy != "" {
		return []string{fmt.Sprintf("change HostPolicy from %s to %s", s.Strategy, domain.StrategyBalance)}
	}
	return []string{fmt.Sprintf("change the pool's strategy: `serviced pool set %s --strategy %s`", p.pool.ID, domain.StrategyBalance)}
}

// strategyRules says what a strategy prefers, unless it goes by the loads that an explanation shows anyway.
func (p *Planner) strategyRules(s *service) []string {
	name := p.strategyName(s)
	policy := p.strategies[name]
	if s.EveryHost || policy.Summary == "" || (policy.Learn == nil && !strings.HasPrefix(name, domain.CustomStrategyPrefix)) {
		return nil
	}
	return []string{name + " prefers: " + policy.Summary}
}
