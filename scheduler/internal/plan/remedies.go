package plan

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"serviced/domain"
)

// firstStuck is an instance that must be replaced, and whose replacement has no place.
func (s *service) firstStuck() *run {
	for _, index := range slices.Sorted(maps.Keys(s.stuck)) {
		if keeper := s.keeper(index); keeper != nil && (keeper.due() || s.bouncing) {
			return keeper
		}
	}
	return nil
}

func (s *service) firstVacancyIsStuck() bool {
	for index := range s.wanted() {
		if s.vacant(index) {
			return s.stuck[index].reason != ""
		}
	}
	return false
}

// remedies looks for hosts that only one rule keeps out, and names the least that would lift it.
func (p *Planner) remedies(want ask) []string {
	s := want.service
	if !p.knowsStrategy(p.strategyName(s)) {
		return p.strategyRemedies(s)
	}
	if want.addressless {
		return []string{fmt.Sprintf("give it an address: `serviced service assign-ip %s`", s.ID)}
	}
	if want.overQuota != withinQuota {
		return p.quotaRemedies(want.overQuota)
	}
	remedies := p.evictionRemedies(s)
	alone, edited := want, want
	alone.overlaps = false
	edited.request, edited.runtime, edited.ports = s.Request, s.Runtime, s.Ports
	edited.estimate = s.Estimate
	edited.gpu = s.askCards(&domain.Assignment{Cards: s.GPU.Terms()})
	if want.overlaps && p.admits(alone, want.home.host) {
		remedies = append(remedies, fmt.Sprintf("stop each instance before its replacement starts: set Update.Order to %s", domain.StopFirst))
	}
	if want.ignoresEdits() && p.newMarket(edited).best() != nil {
		remedies = append(remedies, fmt.Sprintf("let it take the stored edit, with which it fits: `serviced service restart %s`", s.ID))
	}
	var near tally
	for _, h := range p.hostsByName() {
		if _, broken := p.consider(want, h); broken != 0 && broken == broken.first() && want.concerns(h, broken) {
			near.add(p, want, h, broken)
		}
	}
	for _, rule := range []rules{ruleCordoned, ruleSilent, ruleUnfit, ruleRuntime, ruleRefused, ruleDisk, rulePorts, ruleCards, ruleNoCards, ruleMemory, ruleCores, ruleUnmeasured, rulePressed, ruleBusyMemory, ruleBusyCores, ruleConstraints, ruleTaints, ruleClass, ruleApart, ruleTopology, ruleEarmarked, ruleStrategy, ruleMates} {
		if h := near.nearest[rule]; h != nil {
			remedies = append(remedies, p.remedy(want, rule, h)...)
		}
	}
	if want.berth.hostID != "" || want.berth.obstacle.reason != "" {
		return append(remedies, "take its volumes to another host with `serviced volume move`, or if theirs is lost, with `serviced volume restore`")
	}
	if s.colocated() {
		return append(remedies, s.colocateRemedies()...)
	}
	if want.hostID != "" || (want.mates != nil && want.group.band != nil) {
		return append(remedies, fmt.Sprintf("give it another address: `serviced service assign-ip %s IP`", s.ID))
	}
	if !s.EveryHost || len(s.homes) == 0 {
		remedies = append(remedies, p.newHost(want))
	}
	return remedies
}

// ignoresEdits reports whether an ask is for a successor that keeps its predecessor's requests.
func (a ask) ignoresEdits() bool {
	return a.home != nil && (a.home.onlyMoves() || a.service.spares(&a.home.Assignment))
}

// concerns reports whether a change to a host could help. A service on every host is helped only where it is missing or stuck.
func (a ask) concerns(h *host, broken rules) bool {
	switch s := a.service; {
	case !s.EveryHost:
		return true
	case a.home != nil:
		return a.home.host == h
	default:
		return s.staying[h] == 0 && (len(s.homes) == 0 || broken&ruleNotMeant == 0)
	}
}

func (p *Planner) newHost(want ask) string {
	text, joint := "add a host to pool "+p.pool.ID, "with"
	if want.request.Memory > 0 {
		text += fmt.Sprintf(" with at least %s of memory", roundUp(float64(want.request.Memory)/p.pool.MemoryRatio))
		joint = "and"
	}
	if want.request.Millicores > 0 && p.pool.CPURatio > 0 {
		text += fmt.Sprintf(" %s %g cores", joint, math.Ceil(inCores(want.request.Millicores)/p.pool.CPURatio))
	}
	if want.gpu != nil {
		text += ", that has " + want.gpu.String()
	}
	if want.service.CPUClass > 0 {
		text += fmt.Sprintf(", of CPU class %d or higher", want.service.CPUClass)
	}
	if len(want.service.Constraints) > 0 {
		text += ", labelled to meet " + joinConstraints(want.service.Constraints)
	}
	if want.group.band != nil {
		text += ", that can hold virtual IP " + want.group.name
	}
	return text
}

// roundUp writes an amount of memory so that it reads back as no less.
func roundUp(bytes float64) string {
	const mebibyte = 1 << 20
	mebibytes := int64(math.Ceil(bytes / mebibyte))
	if mebibytes%256 == 0 {
		return domain.Bytes(mebibytes * mebibyte).String()
	}
	return fmt.Sprintf("%dM", mebibytes)
}

// ratioFor is the lowest ratio of two decimals under which a capacity bears what is needed.
func ratioFor(needed, capacity int64) float64 {
	percent := math.Ceil(100 * float64(needed) / float64(max(capacity, 1)))
	if float64(capacity)*(percent/100) < float64(needed) { // rounding
		percent++
	}
	return percent / 100
}

// retune says how to change a request. A job's stands in its file, and a load test has none.
func (s *service) retune(aim, key, flag, value, then string) []string {
	switch {
	case s.Once:
		return []string{fmt.Sprintf("%s: set %s to %s in the job's file, and run it again after `serviced job stop %s`", aim, key, value, s.ID)}
	case s.Job:
		return nil
	default:
		return []string{fmt.Sprintf("%s: `serviced service tune %s %s %s`%s", aim, s.ID, flag, value, then)}
	}
}

func (p *Planner) remedy(want ask, rule rules, h *host) (remedies []string) {
	taken, _ := want.taken(h)
	s, free, with := want.service, p.free(h, taken), taken.Plus(want.request)
	add := func(format string, args ...any) { remedies = append(remedies, fmt.Sprintf(format, args...)) }
	var restart string
	if want.ignoresEdits() {
		restart = fmt.Sprintf(", then `serviced service restart %s`, as a move takes no edit", s.ID)
	}
	switch rule {
	case ruleCordoned:
		add("let host %s take it: `serviced host uncordon %s`", h.Name, h.ID)
	case ruleMemory:
		if mebibytes := int64(free.Memory >> 20); mebibytes > 0 {
			remedies = s.retune("request less memory", "RAMCommitment", "--ramCommitment", fmt.Sprint(mebibytes, "M"), restart)
		}
		if excess := with.Memory - p.free(h, domain.Resources{}).Memory; excess <= h.planned.Memory {
			add("free %s of requested memory on host %s", roundUp(float64(excess)), h.Name)
		}
		add("overcommit memory: `serviced pool set %s --memory-ratio %g`", p.pool.ID, ratioFor(int64(with.Memory), int64(h.Capacity.Memory)))
	case ruleCores:
		if free.Millicores > 0 {
			remedies = s.retune("request fewer cores", "CPUCommitment", "--cpuCommitment", fmt.Sprint(inCores(free.Millicores)), restart)
		}
		add("overcommit cores: `serviced pool set %s --cpu-ratio %g`", p.pool.ID, ratioFor(with.Millicores, h.Capacity.Millicores))
	case ruleConstraints:
		unmet := slices.DeleteFunc(slices.Clone(s.Constraints), func(c domain.Constraint) bool { return c.Allows(h.labels) })
		add("label host %s to meet %s with `serviced host label`, or drop that constraint", h.Name, joinConstraints(unmet))
	case ruleCards, ruleNoCards:
		return want.cardRemedies(h)
	case ruleUnmeasured, rulePressed, ruleBusyMemory, ruleBusyCores:
		if s.Job && (rule == ruleBusyMemory || rule == ruleBusyCores) {
			return []string{fmt.Sprintf("stop other work, or run the job again without BestEffort or with requests that fit host %s, where %s", h.Name, h.describeIdle())}
		}
		return want.idleRemedies(rule, h)
	case ruleClass, ruleTaints:
		return s.standingRemedies(rule, h)
	case ruleApart, ruleTopology, ruleEarmarked:
		return []string{p.groupRemedy(want, rule, h)}
	case rulePorts:
		add("give it another port, or free this one: %s", describeClash(want.ports, h.rival(want.ports, staying)))
	case ruleStrategy:
		add("let instances share a host: change HostPolicy from %s to %s", p.strategyName(s), domain.StrategyPreferSeparate)
	default:
		add("see to host %s, which has the room but is %s", h.Name, p.describe(want, rule, h))
	}
	return remedies
}
