package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"serviced/domain"
	"serviced/scheduler/strategy"
)

// rules is a set of the reasons that keep an instance off a host.
type rules uint32

const (
	ruleVolumes rules = 1 << iota
	ruleTied
	ruleLeaving
	ruleSilent
	ruleConstraints
	ruleClass
	ruleTaints
	ruleNoCards
	ruleQuota
	ruleTopology
	ruleCordoned
	ruleAddress
	ruleUnfit
	ruleRuntime
	ruleRefused
	ruleFull
	ruleDisk
	ruleApart
	rulePorts
	ruleCards
	ruleMemory
	ruleCores
	ruleUnmeasured
	rulePressed
	ruleBusyMemory
	ruleBusyCores
	ruleStrategy
	ruleMates
	ruleEarmarked

	// ruleNotMeant holds those under which a service on every host is not missed on one.
	ruleNotMeant = ruleTied | ruleLeaving | ruleSilent | ruleCordoned | ruleConstraints | ruleClass | ruleTaints | ruleNoCards
)

// maxVolumeBytes bounds the names of volumes in one host's work, which must fit in one coordinator request.
const maxVolumeBytes = 100_000

// first is the one rule that a host is counted under.
func (r rules) first() rules { return r & -r }

func (r rules) when(broken bool) rules {
	if broken {
		return r
	}
	return 0
}

func (p *Planner) strategyName(s *service) string { return cmp.Or(s.Strategy, p.pool.Strategy) }

// consider is the one place that admits a host, so that decisions and their explanations cannot differ.
// It takes the host as it will be once all changes are done.
func (p *Planner) consider(want ask, h *host) (o offer, broken rules) {
	s := want.service
	_, refused := s.refusals[h]
	taken, siblings := want.taken(h)
	candidate := strategy.Candidate{
		Load:   strategy.Load{Capacity: h.Capacity, Committed: taken.Plus(want.request), Instances: h.staying, Siblings: siblings},
		Labels: h.labels, Request: want.request, Cards: h.deck.planned,
	}
	o = offer{host: h, name: h.rank, overcommitted: candidate.Overcommitted(), crowded: p.shortages(h, h.occupied, want.request) != 0}
	if want.ports != "" {
		o.crowded = o.crowded || h.rival(want.ports, anyRun) != nil
		broken = rulePorts.when(h.rival(want.ports, staying) != nil)
	}
	if want.hostID != "" || want.group.band != nil || want.mates != nil {
		broken |= ruleTied.when(want.hostID != "" && want.hostID != h.ID) | ruleUnfit.when(p.unfitFor(want.group, h) != "") | ruleMates.when(!p.takesMates(want, h))
	}
	if s.gang != nil || s.Apart != "" || want.newcomer {
		broken |= p.considerGroups(new(want), &o) // a copy, or every ask would be allocated
	}
	// An instance goes to its volume whatever is to become of the host, as the volume may never get away.
	cordoned, leaving := h.Draining || (h.Cordoned && (want.home == nil || want.home.host != h)), h.leaving()
	if b := &want.berth; b.hostID != "" || b.fresh || b.obstacle.reason != "" {
		broken |= ruleVolumes.when(b.obstacle.reason != "") | ruleDisk.when(b.fresh && p.diskTrouble(h) != "")
		if b.entered && b.own && b.hostID == h.ID && !s.EveryHost {
			cordoned, leaving = false, leaving && !h.tarries()
		} else if b.entered && b.hostID == h.ID {
			cordoned = h.Draining
		}
	}
	if want.bestEffort() {
		broken |= want.considerIdle(h, &candidate)
		o.overcommitted = false
	}
	var ranked bool
	if want.gpu == nil {
		o.rank, ranked = p.rank(s, &candidate, nil)
	} else {
		among, lacking := want.offerCards(&o, &candidate)
		o.rank, ranked = p.rank(s, &candidate, among)
		o.cards, broken = candidate.Choice, broken|lacking
	}
	return o, broken | ruleAddress.when(want.addressless) |
		ruleQuota.when(want.overQuota != withinQuota) |
		ruleLeaving.when(leaving) |
		ruleSilent.when(!h.up()) |
		ruleConstraints.when(!s.allows(h)) |
		ruleClass.when(h.outclassedBy(s)) |
		ruleTaints.when(len(h.Taints) > 0 && want.repelledBy(h)) |
		ruleCordoned.when(cordoned) |
		ruleRuntime.when(!want.dataOnly && !h.offers(want.runtime)) |
		ruleRefused.when(refused) |
		ruleFull.when(want.tenants(h) >= domain.MaxHostInstances || len(h.runs) >= 2*domain.MaxHostInstances || (want.volumeBytes > 0 && h.volumeBytes+want.volumeBytes > maxVolumeBytes)) |
		p.shortages(h, taken, want.request) |
		ruleStrategy.when(!ranked)
}

func (p *Planner) admits(want ask, h *host) bool {
	_, broken := p.consider(want, h)
	return broken == 0
}

// shortages says which of the pool's bounds a request would break, on top of what is taken.
func (p *Planner) shortages(h *host, taken, request domain.Resources) rules {
	free := p.free(h, taken)
	return ruleMemory.when(request.Memory > free.Memory) | ruleCores.when(p.pool.CPURatio > 0 && request.Millicores > free.Millicores)
}

func (p *Planner) free(h *host, taken domain.Resources) domain.Resources {
	return domain.Resources{
		Memory:     max(0, domain.Bytes(float64(h.Capacity.Memory)*p.pool.MemoryRatio)-taken.Memory),
		Millicores: max(0, int64(float64(h.Capacity.Millicores)*p.pool.CPURatio)-taken.Millicores),
	}
}

func (p *Planner) freeFor(want ask, h *host) domain.Resources {
	taken, _ := want.taken(h)
	return p.free(h, taken)
}

// explain says which rule excluded how many hosts.
func (p *Planner) explain(want ask) string {
	if s := want.service; want.addressless {
		return AddressWait(&p.pool, s.ID, s.Control.Address)
	}
	if want.berth.obstacle.reason != "" {
		return want.berth.obstacle.reason
	}
	if want.overQuota != withinQuota {
		return p.explainExcess(want.overQuota)
	}
	if want.berth.hostID != "" {
		return p.explainBerth(want)
	}
	if len(p.hosts) == 0 {
		return fmt.Sprintf("pool %s has no hosts; add one with `serviced host token`", p.pool.ID)
	}
	if name := p.strategyName(want.service); !p.knowsStrategy(name) {
		return fmt.Sprintf("the pool's leader knows no strategy %q; change the service's HostPolicy or the pool's strategy", name)
	}
	if want.hostID != "" {
		return p.explainTie(want)
	}
	var tally tally
	for _, h := range p.hostsByName() {
		_, broken := p.consider(want, h)
		tally.add(p, want, h, broken)
	}
	return "no host fits: " + tally.describe(p, want)
}

// tally counts hosts by the first rule that they break, and keeps for each rule the host that comes nearest.
type tally struct {
	counts  map[rules]int
	nearest map[rules]*host
}

func (t *tally) add(p *Planner, want ask, h *host, broken rules) {
	if t.counts == nil {
		t.counts, t.nearest = map[rules]int{}, map[rules]*host{}
	}
	rule := broken.first()
	t.counts[rule]++
	best := cmp.Or(t.nearest[rule], h)
	has, had := p.freeFor(want, h), p.freeFor(want, best)
	if (rule == ruleMemory && has.Memory > had.Memory) || (rule == ruleCores && has.Millicores > had.Millicores) || want.nearerInCards(rule, h, best) {
		best = h
	}
	if (rule == ruleClass && h.CPUClass > best.CPUClass) || idler(rule, h, best) {
		best = h
	}
	t.nearest[rule] = best
}

func (t *tally) describe(p *Planner, want ask) string {
	var parts []string
	for _, rule := range slices.Sorted(maps.Keys(t.counts)) {
		parts = append(parts, fmt.Sprintf("%d of %d %s", t.counts[rule], len(p.hosts), p.describe(want, rule, t.nearest[rule])))
	}
	return strings.Join(parts, "; ")
}

func inCores(millicores int64) float64 { return float64(millicores) / 1000 }

func joinConstraints(constraints []domain.Constraint) string { return join(constraints, " and ") }

func (p *Planner) describe(want ask, rule rules, example *host) string {
	s, free := want.service, p.freeFor(want, example)
	switch rule {
	case ruleVolumes:
		return "of no use, as " + want.berth.obstacle.reason
	case ruleQuota:
		return "of no use, as " + p.explainExcess(want.overQuota)
	case ruleDisk:
		return fmt.Sprintf("without a disk for new volumes (%s: %s)", example.Name, p.diskTrouble(example))
	case ruleTied:
		return "ruled out, as " + p.describeTie(want)
	case ruleAddress:
		return "of no use until the service has an address"
	case ruleUnfit:
		return fmt.Sprintf("unable to hold virtual IP %s (%s: %s)", want.group.name, example.Name, p.unfitFor(want.group, example))
	case rulePorts:
		return fmt.Sprintf("short of a port (%s)", describeClash(want.ports, example.rival(want.ports, staying)))
	case ruleTopology:
		return s.gang.describeOutside(want)
	case ruleApart:
		return fmt.Sprintf("taken by its Apart group %s (%s has %s)", s.Apart, example.Name, p.occupant(s, example).Path)
	case ruleEarmarked:
		return p.describeEarmark(want, example)
	case ruleMates:
		if s.colocated() {
			return p.describeMates(want, example)
		}
		if want.berth.fresh || want.group.band == nil {
			return "unable to take all the instances that share its volumes"
		}
		return fmt.Sprintf("unable to take %s too, with which it shares virtual IP %s", matesOf(s), want.group.name)
	case ruleLeaving:
		return "shut down, declared gone or being removed"
	case ruleSilent:
		return "silent or restarting"
	case ruleConstraints:
		return "not labelled to meet " + joinConstraints(s.Constraints)
	case ruleClass, ruleTaints:
		return s.describeStanding(rule, example)
	case ruleUnmeasured, rulePressed, ruleBusyMemory, ruleBusyCores:
		return want.describeBusy(rule)
	case ruleCordoned:
		return "cordoned or draining"
	case ruleRuntime:
		if want.runtime == domain.RuntimeProcess {
			return "not allowed to run processes (give the service an ImageID, or start agents with --allow-processes)"
		}
		return "without a working Docker engine"
	case ruleRefused:
		return fmt.Sprintf("refusing it (%s: %s)", example.Name, s.refusals[example].reason)
	case ruleFull:
		if example.volumeBytes+want.volumeBytes > maxVolumeBytes {
			return "at the limit of the volumes that one host may be given"
		}
		return fmt.Sprintf("at the limit of %d instances", domain.MaxHostInstances)
	case ruleNoCards, ruleCards:
		return want.describeCards(rule, example)
	case ruleMemory:
		return fmt.Sprintf("short of memory (it needs %s; the most free is %s, on %s)", want.request.Memory, free.Memory, example.Name)
	case ruleCores:
		return fmt.Sprintf("short of cores under the pool's CPU ratio (it needs %g; the most free is %g, on %s)",
			inCores(want.request.Millicores), inCores(free.Millicores), example.Name)
	default:
		name := p.strategyName(s)
		if name == domain.StrategyRequireSeparate {
			return "running an instance of it already (" + name + ")"
		}
		return "refused by the strategy " + name
	}
}
