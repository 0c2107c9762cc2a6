package plan

import (
	"cmp"
	"fmt"
	"slices"

	"serviced/domain/api"
)

// Why explains a service. It is for a planner that has been loaded and has made one plan.
func (p *Planner) Why(appID, serviceID string) api.Why {
	s := p.service(serviceID, appID)
	p.enrol(s)
	want := p.askAnew(s)
	why := api.Why{ServiceID: s.ID, Path: s.Path, PoolID: p.pool.ID, Rules: p.rulesOf(s), Instances: []api.WhyInstance{}, Hosts: []api.WhyHost{}}
	if s.Runtime == "" {
		why.Rules = []string{"it has no image and no command, so it only groups other services"}
		p.whyHead(&why)
		return why
	}
	for _, index := range s.indexes() {
		why.Instances = append(why.Instances, p.whyInstance(s, index))
	}
	if s.EveryHost && s.unplaced != "" {
		why.Instances = append(why.Instances, api.WhyInstance{Index: len(s.slots), Reason: s.unplaced})
	}
	ranked, excluded := p.ranking(want)
	for _, o := range ranked {
		why.Hosts = append(why.Hosts, api.WhyHost{HostName: o.host.Name, Fits: true, Reason: describeLoad(o.host, want) + o.describeCards()})
	}
	for _, h := range p.hostsByName() {
		if broken := excluded[h]; broken != 0 {
			why.Hosts = append(why.Hosts, api.WhyHost{HostName: h.Name, Reason: p.describeOne(want, broken.first(), h)})
		}
	}
	if s.Halted != "" {
		return why
	}
	if why.Remedies = p.gangRemedies(s); why.Remedies != nil {
		return why
	}
	if s.unplaced != "" || (s.Count == 0 && len(ranked) == 0) || (want.berth.entered && s.firstVacancyIsStuck()) {
		why.Remedies = p.remedies(want)
	} else if keeper := s.firstStuck(); keeper != nil {
		a := s.draft(keeper.Index)
		keeper.setLeaving(true)
		why.Remedies = p.remedies(p.askAfter(keeper, &a))
		keeper.setLeaving(false)
	}
	return why
}

func (p *Planner) rulesOf(s *service) []string {
	rules := []string{s.requestRule()}
	switch {
	case s.EveryHost:
		rules = append(rules, "it runs on every host that can take it")
	case s.Strategy != "":
		rules = append(rules, "its HostPolicy is "+s.Strategy)
	default:
		rules = append(rules, "it has its pool's strategy, "+p.pool.Strategy)
	}
	rules = append(rules, p.strategyRules(s)...)
	if len(s.Constraints) > 0 {
		rules = append(rules, "hosts' labels must meet "+joinConstraints(s.Constraints))
	}
	rules = append(rules, s.standingRules()...)
	if s.Spread != "" && !s.EveryHost {
		rules = append(rules, "it is spread over the values of the label "+s.Spread)
	}
	rules = append(rules, s.cardRules()...)
	rules = append(rules, s.groupRules()...)
	rules = append(rules, p.priorityRules(s)...)
	if s.Ports != "" {
		rules = append(rules, "each instance takes these ports of its host: "+string(s.Ports))
	}
	switch address := s.Control.Address; {
	case !s.NeedsAddress:
	case s.addressless:
		rules = append(rules, AddressWait(&p.pool, s.ID, address))
	case address.HostID != "":
		rules = append(rules, p.describeTie(ask{service: s, hostID: address.HostID}))
	case !s.EveryHost:
		rules = append(rules, "it is on one host with all that use virtual IP "+address.IP)
	}
	if s.HasData && p.pool.Shared.Path == "" {
		rules = append(rules, "each instance runs on the host that has its volumes, with all others that use them")
	}
	if s.Halted != "" {
		rules = append(rules, "its application is halted: "+s.Halted)
	}
	switch {
	case s.Control.Emergency != "":
		rules = append(rules, fmt.Sprintf("it is stopped until `serviced service clear-emergency %s`: %s", s.ID, s.Control.Emergency))
	case s.idle():
		rules = append(rules, "no instance is called for now, so nothing is placed")
	case s.Count == 0:
		rules = append(rules, "it is stopped or has no instances, so nothing is placed")
	}
	return rules
}

// ranking orders the hosts that could take an instance, and says what keeps out the rest.
func (p *Planner) ranking(want ask) (ranked []offer, excluded map[*host]rules) {
	ranked, excluded = p.fitting(want)
	slices.SortStableFunc(ranked, want.service.byMerit())
	return ranked, excluded
}

// fitting is ranking in the order of the hosts' names.
func (p *Planner) fitting(want ask) (fit []offer, excluded map[*host]rules) {
	hosts := p.hostsByName()
	fit, excluded = make([]offer, 0, len(hosts)), map[*host]rules{}
	for _, h := range hosts {
		if o, broken := p.consider(want, h); broken == 0 {
			fit = append(fit, o)
		} else {
			excluded[h] = broken
		}
	}
	return fit, excluded
}

func (s *service) byMerit() func(a, b offer) int {
	counts := s.spreadCounts()
	return func(a, b offer) int {
		return cmp.Or(cmp.Compare(counts[a.host.labels[s.Spread]], counts[b.host.labels[s.Spread]]), compareMerits(&a, &b))
	}
}

func describeLoad(h *host, want ask) string {
	if want.bestEffort() {
		return h.describeIdle()
	}
	with := h.planned.Plus(want.request)
	text := fmt.Sprintf("%.0f%% of its memory and %.0f%% of its cores requested with it; %d instances, %d of this service",
		100*float64(with.Memory)/float64(max(h.Capacity.Memory, 1)), 100*float64(with.Millicores)/float64(max(h.Capacity.Millicores, 1)),
		h.staying, want.service.staying[h])
	if label := want.service.Spread; label != "" {
		text += fmt.Sprintf("; %s is %s", label, cmp.Or(h.labels[label], "not set"))
	}
	return text
}

func (p *Planner) describeOne(want ask, rule rules, h *host) string {
	switch free := p.freeFor(want, h); rule {
	case ruleMemory:
		return fmt.Sprintf("short of memory: %s is free", free.Memory)
	case ruleBusyMemory, ruleBusyCores:
		return want.describeBusy(rule) + ": " + h.describeIdle()
	case ruleCores:
		return fmt.Sprintf("short of cores: %g are free", inCores(free.Millicores))
	default:
		return p.describe(want, rule, h)
	}
}

// maxWhyChecks bounds the work of comparing each instance's host with all others.
const maxWhyChecks = 2_000_000

func (p *Planner) whyInstance(s *service, index int) api.WhyInstance {
	keeper, hold := s.keeper(index), s.hold(index)
	r := cmp.Or(keeper, hold)
	if r == nil {
		return api.WhyInstance{Index: index, Reason: cmp.Or(s.whyVacant(index), "it starts again once its host can take it")}
	}
	why := api.WhyInstance{Index: index, HostName: r.host.Name}
	switch gate := s.gated[index].reason; {
	case keeper == nil:
		why.Reason = "its place is reserved, and it waits: " + gate
	case hold != nil:
		why.Reason = fmt.Sprintf("its replacement has a place on %s, and waits: %s", hold.host.Name, gate)
	case !r.host.up():
		why.Reason = "its host is silent; `serviced service status` says what becomes of it"
	case s.stuck[index].reason != "" || r.behind() || r.due():
		why.Reason = s.whyKept(r)
	case s.EveryHost:
		why.Reason = "it runs on every host"
	case r.footing().pinned:
		why.Reason = p.describeTie(p.askFor(s, &r.Assignment, r))
	case r.Address != "" && s.band != nil:
		why.Reason = fmt.Sprintf("it is kept with virtual IP %s, and all else that uses it", r.Address)
	case r.Address != "":
		why.Reason = fmt.Sprintf("its address %s belongs to its host", r.Address)
	case s.gang != nil || s.colocated():
		why.Reason = s.whyGrouped()
	case r.BestEffort:
		why.Reason = "its host had the idle room when it was placed"
	case index*len(p.hosts) > maxWhyChecks:
		why.Reason = "its host ranked first when it was placed"
	default:
		why.Reason = p.whyThere(r)
	}
	why.Reason += r.describeCards()
	return why
}

// whyThere compares a run's host with the others, as if the run were placed now.
func (p *Planner) whyThere(r *run) string {
	r.count(-1)
	defer r.count(1)
	want := p.askFor(r.service, &r.Assignment, r)
	fit, excluded := p.fitting(want)
	own := slices.IndexFunc(fit, func(o offer) bool { return o.host == r.host })
	if own < 0 {
		return "its host had the room when it was placed, but is now " + p.describeOne(want, excluded[r.host].first(), r.host)
	}
	byMerit := r.service.byMerit()
	switch best := slices.MinFunc(fit, byMerit); {
	case len(fit) == 1:
		return "its host is the only one that fits"
	case byMerit(best, fit[own]) == 0:
		return fmt.Sprintf("none of the %d hosts that fit ranks higher under %s", len(fit), p.strategyName(r.service))
	default:
		return fmt.Sprintf("its host ranked first when it was placed; %s does now, and instances move only with `serviced pool rebalance`", best.host.Name)
	}
}
