package plan

import (
	"fmt"

	"serviced/domain"
	"serviced/domain/api"
)

// describeBusy words the rules of best effort. It gives no measured figure, or the stored backlog would change with each.
func (a *ask) describeBusy(rule rules) string {
	switch rule {
	case ruleUnmeasured:
		return "not measured lately, which best effort needs"
	case rulePressed:
		return "under memory pressure in the last few minutes"
	case ruleBusyMemory:
		return fmt.Sprintf("short of idle memory (it needs %s)", a.estimate.Memory)
	default:
		return fmt.Sprintf("short of idle cores (it needs %g)", inCores(a.estimate.Millicores))
	}
}

func (h *host) describeIdle() string {
	if h.measure == nil {
		return "it has not been measured lately"
	}
	return fmt.Sprintf("%s of memory and %g cores are idle", h.idleMemory(), inCores(h.idleMillicores()))
}

func (s *service) requestRule() string {
	if !s.BestEffort {
		return fmt.Sprintf("each instance requests %s of memory and %g cores", s.Request.Memory, inCores(s.Request.Millicores))
	}
	return fmt.Sprintf("it is best-effort: each instance commits nothing, needs %s of memory and %g cores that are measured to be idle, "+
		"and is evicted when its host's memory is, or is about to be, over %d%% used", s.Estimate.Memory, inCores(s.Estimate.Millicores), pressureMark)
}

// idleRemedies names what would let a best-effort instance onto a host that only one rule keeps it from.
func (a *ask) idleRemedies(rule rules, h *host) []string {
	switch id := a.service.ID; {
	case rule == ruleUnmeasured:
		return []string{fmt.Sprintf("see that the agent of host %s reaches every master, to which it sends its measurements", h.Name)}
	case rule == rulePressed:
		return []string{fmt.Sprintf("wait until host %s has stayed under %d%% of its memory for a few minutes", h.Name, pressureMark)}
	case rule == ruleBusyMemory && h.idleMemory() >= leastEstimate:
		return []string{fmt.Sprintf("request no more than is idle on host %s: `serviced service tune %s --ramCommitment %dM`", h.Name, id, int64(h.idleMemory()>>20))}
	case rule == ruleBusyCores:
		return []string{fmt.Sprintf("request no more than is idle on host %s: `serviced service tune %s --cpuCommitment %g`", h.Name, id, inCores(h.idleMillicores()))}
	default:
		return []string{"stop other work, or drop BestEffort to have its requests guaranteed"}
	}
}

// idler reports whether a host comes nearer than another to what a best-effort instance lacks.
func idler(rule rules, h, other *host) bool {
	return (rule == ruleBusyMemory && h.idleMemory() > other.idleMemory()) || (rule == ruleBusyCores && h.idleMillicores() > other.idleMillicores())
}

// shedSteps lists the best-effort runs that this plan evicts.
func (s *service) shedSteps() (steps []api.Step) {
	for index, runs := range s.slots {
		for _, r := range runs {
			if r.Shed != "" && r.found != nil && *r.found != domain.OrderStop {
				steps = append(steps, api.Step{Action: api.ActionEvict, ServiceID: s.ID, Path: s.Path, Index: index, From: r.host.Name, Reason: r.Shed.Reason()})
			}
		}
	}
	return steps
}
