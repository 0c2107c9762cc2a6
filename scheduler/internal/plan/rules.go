package plan

import (
	"cmp"
	"fmt"
	"strings"

	"serviced/domain"
	"serviced/scheduler/strategy"
)

// rule is the first reason that keeps an instance off a host.
type rule int

const (
	admitted rule = iota
	ruleLeaving
	ruleSilent
	ruleRuntime
	ruleRefused
	ruleFull
	ruleMemory
	ruleCores
	ruleStrategy
	ruleCount
)

// consider is the one place that admits a host, so that decisions and their explanations cannot differ.
func (p *Planner) consider(s *service, h *host, rank strategy.Strategy) (offer, rule) {
	_, refused := s.refusals[h]
	switch {
	case h.draining():
		return offer{}, ruleLeaving
	case !h.up():
		return offer{}, ruleSilent
	case !h.offers(s.Runtime):
		return offer{}, ruleRuntime
	case refused:
		return offer{}, ruleRefused
	case len(h.runs) >= domain.MaxHostInstances:
		return offer{}, ruleFull
	case int64(s.Request.Memory) > p.free(h, ruleMemory):
		return offer{}, ruleMemory
	case p.pool.CPURatio > 0 && s.Request.Millicores > p.free(h, ruleCores):
		return offer{}, ruleCores
	}
	candidate := strategy.Candidate{Capacity: h.Capacity, Committed: h.committed.Plus(s.Request), Instances: len(h.runs), Siblings: s.perHost[h]}
	ranked, ok := rank(candidate)
	if !ok {
		return offer{}, ruleStrategy
	}
	return offer{host: h, overcommitted: candidate.Overcommitted(), rank: ranked}, admitted
}

func (p *Planner) memoryBound(h *host) domain.Bytes {
	return domain.Bytes(float64(h.Capacity.Memory) * p.pool.MemoryRatio)
}

func (p *Planner) coreBound(h *host) int64 {
	return int64(float64(h.Capacity.Millicores) * p.pool.CPURatio)
}

// explain says which rule excluded how many hosts.
func (p *Planner) explain(s *service, rank strategy.Strategy) string {
	if len(p.hosts) == 0 {
		return fmt.Sprintf("pool %s has no hosts; add one with `serviced host token`", p.pool.ID)
	}
	var counts [ruleCount]int
	var examples [ruleCount]*host
	for _, h := range p.hostsByName() {
		_, excluded := p.consider(s, h, rank)
		counts[excluded]++
		if best := examples[excluded]; best == nil || p.free(h, excluded) > p.free(best, excluded) {
			examples[excluded] = h
		}
	}
	var parts []string
	for excluded, count := range counts {
		if count > 0 {
			parts = append(parts, fmt.Sprintf("%d of %d %s", count, len(p.hosts), p.describe(s, rule(excluded), examples[excluded])))
		}
	}
	return "no host fits: " + strings.Join(parts, "; ")
}

// free is how much a host has left of what a rule is about.
func (p *Planner) free(h *host, about rule) int64 {
	switch about {
	case ruleMemory:
		return max(0, int64(p.memoryBound(h)-h.committed.Memory))
	case ruleCores:
		return max(0, p.coreBound(h)-h.committed.Millicores)
	default:
		return 0
	}
}

func (p *Planner) describe(s *service, excluded rule, example *host) string {
	switch excluded {
	case ruleLeaving:
		return "shut down, declared gone or being removed"
	case ruleSilent:
		return "silent or restarting"
	case ruleRuntime:
		if s.Runtime == domain.RuntimeProcess {
			return "not allowed to run processes (give the service an ImageID, or start agents with --allow-processes)"
		}
		return "without a working Docker engine"
	case ruleRefused:
		return fmt.Sprintf("refusing it (%s: %s)", example.Name, s.refusals[example].reason)
	case ruleFull:
		return fmt.Sprintf("at the limit of %d instances", domain.MaxHostInstances)
	case ruleMemory:
		return fmt.Sprintf("short of memory (it needs %s; the most free is %s, on %s)", s.Request.Memory, domain.Bytes(p.free(example, excluded)), example.Name)
	case ruleCores:
		return fmt.Sprintf("short of cores under the pool's CPU ratio (it needs %g; the most free is %g, on %s)",
			float64(s.Request.Millicores)/1000, float64(p.free(example, excluded))/1000, example.Name)
	default:
		name := cmp.Or(s.Strategy, p.pool.Strategy)
		if name == domain.StrategyRequireSeparate {
			return "running an instance of it already (" + name + ")"
		}
		return "refused by the strategy " + name
	}
}
