package plan

import (
	"fmt"
	"maps"
	"math"
	"math/bits"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"serviced/domain"
)

// tribunal judges an eviction by trying every set of victims, with none of the planner's code. A set is a mask of tenants.
type tribunal struct {
	*world
	tenants []placed
	// Each of the newcomer's instances or groups needs that much, and a gang may need one rack.
	size    domain.Bytes
	milli   int64
	oneRack bool
}

// settleTenants fills a pool with services that all run whole.
func settleTenants(t *rapid.T) *world {
	w := newWorld(t)
	for i := range rapid.IntRange(1, 3).Draw(t, "hosts") {
		w.join(fmt.Sprint("h", i), 4, pick(t, "memory", 4*gib, 6*gib, 8*gib))
		w.machines[i].label("rack", fmt.Sprint("r", i%2))
		w.machines[i].plugIn(cardT4(0), cardT4(0))
	}
	for i := range rapid.IntRange(2, 7).Draw(t, "services") {
		ids, n := []string{fmt.Sprint("s", i)}, rapid.IntRange(1, 3).Draw(t, "count")
		shared := []option{count(n), priority(rapid.IntRange(0, 3).Draw(t, "priority")), policy(pick(t, "strategy", domain.StrategyPack, domain.StrategyBalance))}
		kind := pick(t, "kind", "plain", "plain", "guarded", "gang", "group", "gang of groups")
		if kind == "guarded" {
			shared = append(shared, minAvailable(rapid.IntRange(1, n).Draw(t, "MinAvailable")))
		}
		if kind == "gang" || kind == "gang of groups" {
			shared = append(shared, gangOf(ids[0], domain.Gang{Min: rapid.IntRange(1, n).Draw(t, "Min")}))
		}
		if kind == "group" || kind == "gang of groups" {
			shared, ids = append(shared, colocatedIn(ids[0])), append(ids, ids[0]+"b")
		}
		for _, id := range ids {
			w.edit(id, append(shared, memory(pick(t, "request", gib, 2*gib, 3*gib)), cardPart(pick(t, "share", 0, 0, 0.25, 0.5, 1)))...)
		}
		if w.pass(0); len(w.backlog.Waits) > 0 || len(w.assigned()) > 10 {
			for _, id := range ids {
				w.edit(id, stopped)
			}
			w.pass(0)
		}
	}
	return w
}

// places is how many of the newcomer's instances fit once a set is gone.
func (j *tribunal) places(gone uint) (most int) {
	byRack := map[string]int{}
	for _, m := range j.machines {
		free, cards := m.stored.Capacity.Memory, map[domain.CardIDs]int64{"c0": domain.WholeCard, "c1": domain.WholeCard}
		for i, a := range j.tenants {
			if a.host == m.name && gone&(1<<i) == 0 {
				free -= a.Memory
				cards[a.Cards.IDs] -= a.Cards.Milli
			}
		}
		n, rack := int(free/j.size), ""
		if j.milli > 0 {
			n = min(n, int(cards["c0"]/j.milli+cards["c1"]/j.milli))
		}
		if j.oneRack {
			rack = m.stored.Labels["rack"]
		}
		byRack[rack] += n
		most = max(most, byRack[rack])
	}
	return most
}

// lawful reports whether a set leaves each minimum, and no part of a gang or group.
func (j *tribunal) lawful(gone uint) bool {
	for i, a := range j.tenants {
		if gone&(1<<i) == 0 {
			continue
		}
		s, siblings, members := j.services[a.Service], 0, 0
		for k, b := range j.tenants {
			switch other := j.services[b.Service]; {
			case gone&(1<<k) != 0:
			case s.Colocate != "" && other.Colocate == s.Colocate && a.Index == b.Index:
				return false
			case other.ID == s.ID:
				siblings, members = siblings+1, members+1
			case s.Gang.ID != "" && other.Gang.ID == s.Gang.ID:
				members++
			}
		}
		if siblings < s.MinAvailable || (members > 0 && members < s.Gang.Min) {
			return false
		}
	}
	return true
}

// highest is -1 for the empty set.
func (j *tribunal) highest(gone uint) int {
	highest := -1
	for i, a := range j.tenants {
		if gone&(1<<i) != 0 {
			highest = max(highest, j.services[a.Service].Priority)
		}
	}
	return highest
}

// best is the lowest priority, and then the fewest victims, of the lawful sets within one that make so many places.
func (j *tribunal) best(within uint, places int) (highest, victims int) {
	highest = math.MaxInt
	for gone := range within + 1 {
		if gone&^within != 0 || j.places(gone) < places || !j.lawful(gone) {
			continue
		}
		if h, n := j.highest(gone), bits.OnesCount(gone); h < highest || (h == highest && n < victims) {
			highest, victims = h, n
		}
	}
	return highest, victims
}

func (j *tribunal) mask(test func(placed) bool) (mask uint) {
	for i, a := range j.tenants {
		if test(a) {
			mask |= 1 << i
		}
	}
	return mask
}

// evictedFor is the tenants that are told to stop for one of some services.
func (j *tribunal) evictedFor(ids ...string) uint {
	return j.mask(func(a placed) bool {
		return slices.ContainsFunc(j.assigned(), func(b placed) bool {
			return b.host == a.host && b.Serial == a.Serial && b.Order == domain.OrderStop && slices.Contains(ids, b.EvictedFor)
		})
	})
}

func TestEvictionEqualsATrialOfEverySetOfVictims(t *testing.T) {
	for range 2 {
		rapid.Check(t, judgeAnEviction)
	}
}

func judgeAnEviction(t *rapid.T) {
	w := settleTenants(t)
	w.setPool(allowEviction)
	j := &tribunal{world: w, tenants: w.assigned(), size: pick(t, "size", 2*gib, 3*gib, 4*gib), milli: pick[int64](t, "milli", 0, 0, 500, 1000)}
	rank, n, kind := rapid.IntRange(1, 4).Draw(t, "its priority"), pick(t, "its count", 1, 1, 2, 3), pick(t, "its kind", "plain", "group", "gang", "rack")
	w.edit("new", count(n), priority(rank), memory(j.size), cardPart(float64(j.milli)/domain.WholeCard))
	atOnce := 1
	switch j.oneRack = kind == "rack"; kind {
	case "group":
		w.edit("new", memory(j.size-gib), colocatedIn("new"))
		w.edit("mate", count(n), priority(rank), colocatedIn("new"))
	case "gang", "rack":
		atOnce = n
		w.edit("new", asGang(domain.Gang{Topology: map[string]string{"rack": "rack"}[kind]}))
	}
	w.plan()

	gone, lower := j.evictedFor("new", "mate"), j.mask(func(a placed) bool { return w.services[a.Service].Priority < rank })
	got := len(slices.DeleteFunc(w.assigned(), func(a placed) bool { return a.Service != "new" }))
	require.Zero(t, gone&^lower, "a victim's priority is not lower")
	require.True(t, j.lawful(gone), "a minimum, a gang or a group is broken")
	require.Zero(t, got%atOnce, "part of the gang is placed")
	require.GreaterOrEqual(t, j.places(gone), got, "the newcomer does not fit")
	for spared := range gone {
		require.False(t, spared&^gone == 0 && j.lawful(spared) && j.places(spared) >= got, "victims %b of %b are needless", gone&^spared, gone)
	}
	// To choose which instances use up a MinAvailable, over several hosts, is beyond what is promised.
	guarded := j.mask(func(a placed) bool { return w.services[a.Service].MinAvailable > 0 })&lower != 0
	if highest, victims := j.best(lower, n); highest != math.MaxInt && (n == 1 || !guarded) {
		require.Equal(t, n, got, "eviction could have made the room")
		require.Equal(t, highest, j.highest(gone), "lower victims would have done")
		require.True(t, n > 1 || victims == bits.OnesCount(gone), "%d victims would have done, not %b", victims, gone)
	}
	w.pass(0)
	// It may get more, once victims that are healthy elsewhere have freed a MinAvailable.
	require.GreaterOrEqual(t, w.healthy("new"), got, "the room went to another")
}

// auditor checks each eviction and each new place as it is stored.
type auditor struct {
	*world
	seen set[string]
}

func (a *auditor) check() {
	var used usage
	grew := false
	slots := set[string]{}
	for _, r := range slices.Backward(a.assigned()) {
		key := fmt.Sprint(r.host, r.Serial)
		if slot := domain.Slot(r.Service, r.Index); (r.Order == domain.OrderRun || r.Order == domain.OrderHold) && !slots.has(slot) {
			slots.add(slot)
			used.Instances, used.Memory, grew = used.Instances+1, used.Memory+r.Memory, grew || !a.seen.has(key)
		}
		if a.seen.add(key); r.EvictedFor != "" && !a.seen.has(key+"evicted") {
			a.seen.add(key + "evicted")
			s := a.services[r.Service]
			require.Less(a.t, s.Priority, a.services[r.EvictedFor].Priority)
			require.GreaterOrEqual(a.t, a.healthy(s.ID), s.MinAvailable)
		}
	}
	if quota := a.pool.AppQuota; grew {
		require.True(a.t, quota.Instances == 0 || used.Instances <= quota.Instances, "%d instances", used.Instances)
		require.True(a.t, quota.Memory == 0 || used.Memory <= quota.Memory, "%s of memory", used.Memory)
	}
}

func TestNoArrivalsBreakAQuotaOrAMinimum(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := settleTenants(t)
		w.setPool(func(pool *domain.Pool) {
			pool.Preemption, pool.QueueOrder = true, pick(t, "order", domain.QueueLargest, domain.QueueOldest)
			pool.AppQuota.Instances, pool.AppQuota.Memory = pick(t, "most instances", 0, 4, 8), pick(t, "most memory", 0, 7*gib, 15*gib)
		})
		audit := &auditor{w, set[string]{}}
		for _, r := range w.assigned() {
			audit.seen.add(fmt.Sprint(r.host, r.Serial))
		}
		w.watch = audit.check
		for i := range 6 {
			id := fmt.Sprint("n", i)
			w.edit(id, count(rapid.IntRange(1, 3).Draw(t, "count")), priority(rapid.IntRange(0, 6).Draw(t, "priority")),
				memory(pick(t, "request", gib, 2*gib, 4*gib)), cardPart(pick(t, "share", 0, 0.5)), pick(t, "kind", minAvailable(0), asGang(domain.Gang{})))
			if rapid.Bool().Draw(t, "failover") {
				w.plan()
				w.elect()
			}
			w.pass(0)
			w.requireNothingMissed()
			w.apply(pick(t, "leaver", slices.Sorted(maps.Keys(w.services))...), stopped)
		}
	})
}

// The world itself fails a pool that never comes to rest, as one with a loop of evictions would.
func TestAnyHistoryWithEvictionsIsSafeAndConverges(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := &chaos{world: newWorld(t), t: t, networked: rapid.Bool().Draw(t, "networked"), storing: rapid.Bool().Draw(t, "storing")}
		c.twin = new(Planner)
		c.elect()
		c.setVirtualIPs(vip1, vip2)
		c.setPool(func(pool *domain.Pool) {
			pool.Preemption, pool.QueueOrder = true, pick(t, "order", domain.QueueLargest, domain.QueueOldest)
		})
		c.join()
		c.join()
		rerank := func(id string) {
			c.edit(id, priority(rapid.IntRange(-1, 2).Draw(t, "priority")), minAvailable(pick(t, "MinAvailable", 0, 0, 1)))
		}
		for _, id := range []string{"s0", "s1", "s2"} {
			c.deploy(id)
			c.edit(id, memory(pick(t, "request", 3*gib, 2*gib)))
			rerank(id)
			c.pass(time.Minute)
		}
		t.Repeat(map[string]func(*rapid.T){
			"rank":        func(t *rapid.T) { rerank(pick(t, "service", "s0", "s1", "s2")) },
			"host":        func(*rapid.T) { c.hostEvent() },
			"stumble":     func(*rapid.T) { c.stumble() },
			"service":     func(*rapid.T) { c.serviceEvent() },
			"update":      func(*rapid.T) { c.updateEvent() },
			"operator":    func(*rapid.T) { c.operatorEvent() },
			"leader":      func(*rapid.T) { c.leaderEvent() },
			"time passes": func(*rapid.T) { c.pass(c.duration()); c.requireExplicable() },
		})
		c.heal()
		c.pass(longestTruce)
		c.requireConverged()
	})
}

// assigned lists all that is stored, by host and then from the oldest.
func (w *world) assigned() (all []placed) {
	for _, m := range w.machines {
		for _, a := range m.work.Assignments {
			all = append(all, placed{a, m.name})
		}
	}
	return all
}
