package plan

import (
	"maps"
	"time"

	"serviced/domain"
	measured "serviced/internal/usage"
	"serviced/scheduler/strategy"
)

// A best-effort assignment has no Resources, so nothing that counts requests sees it. It is placed by its Estimate, against
// what its host was measured to use. The gap between the marks below keeps an instance from being placed and shed by turns.

// Percentages of a machine's memory.
const (
	// idleMark is as far as best-effort instances are placed.
	idleMark = 80
	// Above pressureMark they are shed, until the host is down to reliefMark.
	reliefMark, pressureMark = 85, 90
)

const (
	// warmUp is how long after its start an instance is expected to grow to its request.
	warmUp = time.Minute
	// leastEstimate keeps instances that request nothing from all fitting between two measurements.
	leastEstimate = domain.Bytes(64 << 20)
)

// Measure is what a host was last measured to use.
type Measure struct {
	measured.Reading
	// Machine is all that the machine has, as the measurement is of all that runs on it.
	Machine domain.Resources
}

func (m *Measure) mark(percent domain.Bytes) domain.Bytes { return m.Machine.Memory / 100 * percent }

// borrowing is the planner's part in best effort.
type borrowing struct {
	// services holds those that are best-effort, or have such runs.
	services set[*service]
	// due is when hosts are next measured, and fresh is set from then until they have been looked at.
	due   time.Time
	fresh bool
}

// lender is a host's part in it.
type lender struct {
	measure *Measure  // nil unless there is a recent one
	outlook *idleness // nil when it must be worked out again
	// borrowers counts the best-effort runs that are not leaving.
	borrowers int
	// blindUntil is the time of the first measurement that can show what shedding an unmeasured run has freed.
	blindUntil time.Time
}

// idleness is what a host is expected to use, with each run at the most that may be expected of it.
type idleness struct {
	machine domain.Resources
	// instances is the part of its memory that its runs have.
	instances domain.Bytes
}

func estimate(request domain.Resources) domain.Resources {
	return larger(request, domain.Resources{Memory: leastEstimate})
}

func (s *service) borrows() bool { return s.borrowed > 0 || (s.BestEffort && s.Count > 0) }

// countBorrowed is count for a best-effort run.
func (r *run) countBorrowed(sign int) {
	if r.service.borrowed += sign; !r.leaving {
		r.host.borrowers += sign
	}
}

// Measure is called before each plan. It reads hosts' measurements, which may be nil, only as often as
// they change, and only while the pool has best-effort services.
func (p *Planner) Measure(now time.Time, read func(hostID string) *Measure) {
	b := &p.borrowing
	for s := range p.dirty {
		if s.BestEffort || s.borrowed > 0 {
			b.services.add(s)
		}
	}
	if len(b.services) == 0 || now.Before(b.due) {
		return
	}
	b.due, b.fresh = now.Add(measured.Every), true
	for id, h := range p.hosts {
		if h.measure, h.outlook = read(id), nil; h.measure != nil && h.measure.Machine.Memory == 0 {
			h.measure = nil
		}
	}
	for s := range b.services {
		if p.waiting.has(s) {
			p.dirty.add(s)
		}
	}
}

// nextMeasure adds to a plan's recheck the time of the next measurements, if anything hangs on them.
func (p *Planner) nextMeasure(recheck time.Time) time.Time {
	b := &p.borrowing
	maps.DeleteFunc(b.services, func(s *service, _ struct{}) bool { return !s.borrows() })
	if len(b.services) == 0 {
		return recheck
	}
	return earliest(recheck, b.due)
}

func asResources(used domain.Usage) domain.Resources {
	return domain.Resources(used)
}

// foreign is what a machine uses for other things than instances. Those that could not be measured are among them.
func (m *Measure) foreign() domain.Resources {
	rest := asResources(m.Host)
	for _, instance := range m.Instances {
		rest = rest.Minus(asResources(instance.Usage))
	}
	return larger(rest, domain.Resources{})
}

// used is what a run was measured to use. Its host must have a measure.
func (r *run) used() (amount domain.Resources, known bool) {
	instance, known := r.host.measure.Instances[r.Key()]
	return asResources(instance.Usage), known
}

// asked is what a run was placed by.
func (r *run) asked() domain.Resources { return r.Plus(r.Estimate) }

// warming goes by the host's report, so that a new leader and a dry run see it as the last leader did.
func (r *run) warming() bool {
	return !r.started() && !r.serving() || r.host.measure.At.Before(r.host.Instances[r.Key()].StartedAt.Add(warmUp))
}

// expected is what a run will use soon, beyond what is foreign.
func (r *run) expected() domain.Resources {
	used, _ := r.used()
	switch {
	case r.Order == domain.OrderHold:
		if old := r.inPlaceOf(); old != nil && old.Order == domain.OrderRun {
			return larger(r.asked().Minus(old.expected()), domain.Resources{})
		}
		return r.asked()
	case r.Order != domain.OrderStop && r.warming():
		return larger(used, r.asked())
	default:
		return used
	}
}

// expectations is what a host has to bear before any newcomer. Best-effort runs keep their
// estimates however little they use, and those that are stopping count until they have gone.
func (h *host) expectations() *idleness {
	if h.outlook == nil {
		var sum domain.Resources
		for _, r := range h.runs {
			sum = sum.Plus(larger(r.expected(), r.Estimate))
		}
		h.outlook = &idleness{machine: sum.Plus(h.measure.foreign()), instances: sum.Memory}
	}
	return h.outlook
}

// idleMemory is what a host can lend: up to the mark, and within any limit that it was given.
func (h *host) idleMemory() domain.Bytes {
	expected := h.expectations()
	return max(0, min(h.measure.mark(idleMark)-expected.machine.Memory, h.Capacity.Memory-expected.instances))
}

func (h *host) idleMillicores() int64 {
	return max(0, h.measure.Machine.Millicores-h.expectations().machine.Millicores)
}

// considerIdle is consider's part for a best-effort ask. It has the strategy see the host's measured load.
func (a *ask) considerIdle(h *host, candidate *strategy.Candidate) rules {
	// A restart needs no more than the instance has, whatever is known of the host.
	if old := a.home; old != nil && old.host == h && !a.overlaps && larger(a.estimate, old.asked()) == old.asked() {
		return 0
	}
	if h.measure == nil {
		return ruleUnmeasured
	}
	candidate.Capacity, candidate.Committed, candidate.Request = h.measure.Machine, h.expectations().machine.Plus(a.estimate), a.estimate
	return rulePressed.when(h.measure.Peak > h.measure.mark(pressureMark)) |
		ruleBusyMemory.when(a.estimate.Memory > h.idleMemory()) |
		ruleBusyCores.when(a.estimate.Millicores > h.idleMillicores())
}

// tenants counts the runs that an ask must share a host's limit of instances with.
func (a *ask) tenants(h *host) int {
	if a.bestEffort() {
		return h.staying
	}
	return h.staying - h.borrowers
}

func (a *ask) bestEffort() bool { return a.estimate.Memory > 0 }
