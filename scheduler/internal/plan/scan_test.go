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
	// hosts and placed, which has each service's hosts by index, are kept apart from the planner's.
	hosts  map[string]Host
	loads  map[string]*strategy.Load
	placed map[string][]string
}

func (sc *scanner) fill(s Service) {
	policy := strategy.Builtin()[s.Strategy]
	if policy.Learn != nil {
		policy.Rank = policy.Learn(nil)
	}
	for len(sc.placed[s.ID]) < s.Count {
		var best string
		var bestKey []float64
		for _, name := range slices.Sorted(maps.Keys(sc.hosts)) {
			h, c := sc.hosts[name], strategy.Candidate{Load: *sc.loads[name], Request: s.Request}
			c.Committed = c.Committed.Plus(s.Request)
			for _, other := range sc.placed[s.ID] {
				if other == name {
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
			fits := float64(c.Committed.Memory) <= float64(c.Capacity.Memory)*sc.pool.MemoryRatio &&
				float64(c.Committed.Millicores) <= float64(c.Capacity.Millicores)*cmp.Or(sc.pool.CPURatio, 1e9)
			if allowed && fits && (best == "" || slices.Compare(key, bestKey) < 0) {
				best, bestKey = name, key
			}
		}
		if best == "" {
			return
		}
		load := sc.loads[best]
		load.Committed, load.Instances = load.Committed.Plus(s.Request), load.Instances+1
		sc.placed[s.ID] = append(sc.placed[s.ID], best)
	}
}

func (sc *scanner) bySlot() map[string]string {
	names := map[string]string{}
	for id, hosts := range sc.placed {
		for index, name := range hosts {
			names[domain.Slot(id, index)] = name
		}
	}
	return names
}

// anyTerm changes one thing that decides where a service may go. Services that differ in nothing else share what hosts have answered.
func anyTerm(t *rapid.T) option {
	return pick(t, "term", func(*Service) {}, policy(anyStrategy(t)), memory(pick(t, "memory", 0, gib/2, gib, 3*gib)), cores(pick[int64](t, "cores", 0, 1, 2)),
		only(), only("host!=a"), only("host!=b"), tolerating(), tolerating("spot"), func(s *Service) { s.CPUClass = 1 - s.CPUClass })
}

func TestPlacementEqualsAPlainScan(t *testing.T) {
	for range 5 {
		rapid.Check(t, func(t *rapid.T) {
			w := newWorld(t)
			w.pool.MemoryRatio, w.pool.CPURatio = pick(t, "memory ratio", 1, 0.75, 2), pick(t, "CPU ratio", 0, 1, 1.5)
			p := New(w.pool, strategy.Builtin(), 0, w.now)
			sc := &scanner{pool: w.pool, hosts: map[string]Host{}, loads: map[string]*strategy.Load{}, placed: map[string][]string{}}
			for _, name := range rapid.SliceOfNDistinct(rapid.StringMatching("[a-l]"), 1, 12, rapid.ID).Draw(t, "hosts") {
				h := Host{ID: name, Name: name, Runtimes: []domain.Runtime{domain.RuntimeDocker}, Taints: pick(t, "taints", nil, nil, []domain.Taint{"spot"})}
				h.Alive, h.CPUClass = true, pick(t, "class", 1, 1, 0)
				h.Capacity = domain.Resources{Millicores: pick[int64](t, "cores", 2000, 4000, 16000), Memory: pick(t, "memory", 4*gib, 8*gib, 32*gib)}
				sc.hosts[name], sc.loads[name] = h, &strategy.Load{Capacity: h.Capacity}
				p.AddHost(h, &domain.Work{}, w.now)
			}
			terms, got := []option{policy(anyStrategy(t))}, map[string]string{}
			for range rapid.IntRange(1, 3).Draw(t, "plans") {
				for range rapid.IntRange(1, 5).Draw(t, "changes") {
					id := fmt.Sprint("s", rapid.IntRange(0, 7).Draw(t, "service"))
					if _, known := w.services[id]; !known {
						terms = append(terms, anyTerm(t))
						w.edit(id, terms...)
					}
					w.edit(id, count(w.services[id].Count+rapid.IntRange(0, 8).Draw(t, "more")))
				}
				h := sc.hosts[pick(t, "host", slices.Sorted(maps.Keys(sc.hosts))...)]
				h.Taints = pick(t, "taints", nil, []domain.Taint{"spot"})
				sc.hosts[h.ID] = h
				p.SetHost(h, w.now)
				p.SetApp(appID, w.wanted())
				for _, s := range slices.SortedFunc(maps.Values(p.services), largestFirst) {
					sc.fill(s.Service)
				}
				for name, work := range p.Plan(w.now).Work {
					for _, a := range work.Assignments {
						got[domain.Slot(a.Service, a.Index)] = name
					}
				}
				require.Equal(t, sc.bySlot(), got)
			}
		})
	}
}
