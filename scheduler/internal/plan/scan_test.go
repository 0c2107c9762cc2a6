package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"serviced/domain"
	"serviced/scheduler/strategy"
)

// scanner is placement done plainly: it looks at every host for every instance.
type scanner struct {
	pool domain.Pool
	// hosts and placed, which has each slot's host, are kept apart from the planner's.
	hosts  map[string]Host
	loads  map[string]*strategy.Load
	placed map[string]string
}

func (sc *scanner) fill(s Service) {
	policy := strategy.Builtin()[s.Strategy]
	if policy.Learn != nil {
		policy.Rank = policy.Learn(nil)
	}
	for index := range s.Count {
		if sc.placed[domain.Slot(s.ID, index)] != "" {
			continue
		}
		var best string
		var bestKey []float64
		for _, name := range slices.Sorted(maps.Keys(sc.hosts)) {
			h, c := sc.hosts[name], strategy.Candidate{Load: *sc.loads[name], Request: s.Request}
			c.Committed = c.Committed.Plus(s.Request)
			for other := range s.Count {
				if sc.placed[domain.Slot(s.ID, other)] == name {
					c.Siblings++
				}
			}
			rank := policy.Rank(c)
			key := append([]float64{0}, rank[:]...)
			if c.Overcommitted() {
				key[0] = 1
			}
			allowed := (policy.Admits == nil || policy.Admits(c.Load)) && Allows(s.Constraints, name, nil) &&
				h.CPUClass >= s.CPUClass && domain.Untolerated(h.Taints, s.Tolerations) == ""
			fits := (s.Request.Memory == 0 || float64(c.Committed.Memory) <= float64(c.Capacity.Memory)*sc.pool.MemoryRatio) &&
				(s.Request.Millicores == 0 || float64(c.Committed.Millicores) <= float64(c.Capacity.Millicores)*cmp.Or(sc.pool.CPURatio, 1e9))
			if allowed && fits && (best == "" || slices.Compare(key, bestKey) < 0) {
				best, bestKey = name, key
			}
		}
		if best == "" {
			return
		}
		load := sc.loads[best]
		load.Committed, load.Instances = load.Committed.Plus(s.Request), load.Instances+1
		sc.placed[domain.Slot(s.ID, index)] = best
	}
}

// anyTerm changes one thing that decides where a service may go. Services that differ in nothing else share what hosts have answered.
func anyTerm(t *rapid.T) option {
	return pick(t, "term", func(*Service) {}, policy(anyStrategy(t)), memory(pick(t, "memory", 0, gib/2, gib, 3*gib)), cores(pick[int64](t, "cores", 0, 1, 2)),
		only(), only("host!=a"), only("host!=b"), tolerating(), tolerating("spot"), func(s *Service) { s.CPUClass = 1 - s.CPUClass })
}

// scanned is a planner and a scanner that are told the same.
type scanned struct {
	scanner
	t       *rapid.T
	w       *world
	planner *Planner
	terms   []option
	work    map[string]*domain.Work // the planner's
}

func (s *scanned) join() {
	name := rapid.StringMatching("[a-l]").Draw(s.t, "host")
	if _, known := s.hosts[name]; known {
		return
	}
	h := Host{ID: name, Name: name, Runtimes: []domain.Runtime{domain.RuntimeDocker}, Taints: pick(s.t, "taints", nil, nil, []domain.Taint{"spot"})}
	h.Alive, h.CPUClass = true, pick(s.t, "class", 1, 1, 0)
	h.Capacity = domain.Resources{Millicores: pick[int64](s.t, "cores", 2000, 4000, 16000), Memory: pick(s.t, "memory", 4*gib, 8*gib, 32*gib)}
	s.hosts[name], s.loads[name] = h, &strategy.Load{Capacity: h.Capacity}
	s.planner.AddHost(h, &domain.Work{}, s.w.now)
}

func (s *scanned) setRatios() {
	s.pool.MemoryRatio, s.pool.CPURatio = pick(s.t, "memory ratio", 1, 0.75, 2), pick(s.t, "CPU ratio", 0, 1, 1.5)
	s.planner.SetPool(s.pool)
}

// disturb changes the pool between two plans.
func (s *scanned) disturb() {
	h := s.hosts[pick(s.t, "host", slices.Sorted(maps.Keys(s.hosts))...)]
	switch pick(s.t, "disturbance", "none", "taint", "join", "ratios", "remove") {
	case "taint":
		h.Taints = pick(s.t, "taints", nil, []domain.Taint{"spot"})
		s.hosts[h.ID] = h
		s.planner.SetHost(h, s.w.now)
	case "join":
		s.join()
	case "ratios":
		s.setRatios()
	case "remove":
		if len(s.hosts) == 1 {
			return
		}
		delete(s.hosts, h.ID)
		delete(s.work, h.ID)
		maps.DeleteFunc(s.placed, func(_, name string) bool { return name == h.ID })
		s.planner.RemoveHost(h.ID)
	}
}

// grow adds to a service, which may be new.
func (s *scanned) grow() {
	id := fmt.Sprint("s", rapid.IntRange(0, 7).Draw(s.t, "service"))
	if _, known := s.w.services[id]; !known {
		s.terms = append(s.terms, anyTerm(s.t))
		s.w.edit(id, s.terms...)
	}
	s.w.edit(id, count(s.w.services[id].Count+rapid.IntRange(0, 8).Draw(s.t, "more")))
}

func (s *scanned) requireSamePlaces() {
	s.planner.SetApp(appID, s.w.wanted())
	for _, service := range slices.SortedFunc(maps.Values(s.planner.services), largestFirst) {
		s.fill(service.Service)
	}
	maps.Copy(s.work, s.planner.Plan(s.w.now).Work)
	got := map[string]string{}
	for name, work := range s.work {
		for _, a := range work.Assignments {
			got[domain.Slot(a.Service, a.Index)] = name
		}
	}
	require.Equal(s.t, s.placed, got)
}

func TestPlacementEqualsAPlainScan(t *testing.T) {
	for range 10 {
		rapid.Check(t, func(t *rapid.T) {
			w := newWorld(t)
			s := &scanned{
				scanner: scanner{pool: w.pool, hosts: map[string]Host{}, loads: map[string]*strategy.Load{}, placed: map[string]string{}},
				t:       t, w: w, planner: New(w.pool, strategy.Builtin(), 0, w.now), terms: []option{policy(anyStrategy(t))}, work: map[string]*domain.Work{},
			}
			s.setRatios()
			for range rapid.IntRange(1, 12).Draw(t, "hosts") {
				s.join()
			}
			for range rapid.IntRange(1, 4).Draw(t, "plans") {
				for range rapid.IntRange(1, 4).Draw(t, "changes") {
					s.grow()
				}
				s.requireSamePlaces()
				s.disturb()
			}
		})
	}
}
