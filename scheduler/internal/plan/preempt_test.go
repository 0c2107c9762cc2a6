package plan

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
)

func priority(n int) option     { return func(s *Service) { s.Priority = n } }
func minAvailable(n int) option { return func(s *Service) { s.MinAvailable = n } }

func allowEviction(pool *domain.Pool) { pool.Preemption = true }

// preempting is a world whose pool allows eviction.
func preempting(t tester, hosts ...string) *world {
	w := newWorld(t, hosts...)
	w.setPool(allowEviction)
	return w
}

// putOn runs a service on a host, and leaves it free to go elsewhere.
func (w *world) putOn(host, id string, options ...option) {
	w.t.Helper()
	w.apply(id, append(options, only(domain.Constraint("host="+host)))...)
	w.apply(id, only())
}

func (w *world) whyOf(id string) api.Why { return w.rehearse(func() {}).Why(appID, id) }

func TestNobodyIsEvictedUntilThePoolAllowsIt(t *testing.T) {
	w := newWorld(t, "a")
	w.apply("batch", count(4), memory(2*gib))
	w.apply("web", memory(3*gib), priority(10))
	w.expect("a: batch/0 batch/1 batch/2 batch/3")
	assert.Contains(t, w.whyOf("web").Remedies, "let it evict those of lower priority, such as batch: `serviced pool set default --preemption`")

	w.setPool(allowEviction)
	w.pass(0)
	w.expect("a: batch/0 batch/1 web/0")
	assert.Contains(t, w.host("a").work.Evicted, domain.Eviction{App: appID, Service: "batch", Index: 3, Serial: 4, For: "web"})
	assert.Contains(t, w.why("batch", 3), "it was evicted for web, which has a higher priority; no host fits")

	w.apply("web", stopped)
	w.expect("a: batch/0 batch/1 batch/2 batch/3")
	assert.Empty(t, w.backlog.Waits)
}

func TestEqualPriorityEvictsNobody(t *testing.T) {
	w := preempting(t, "a")
	w.apply("db", memory(6*gib), priority(5))
	w.apply("web", memory(3*gib), priority(5))
	w.expect("a: db/0")
	assert.Contains(t, w.whyOf("web").Remedies, "let it evict db: raise its Priority above 5")
}

func TestVictimsAreTheLowestAndThenTheFewest(t *testing.T) {
	w := preempting(t, "a", "b", "c")
	w.putOn("a", "dear", memory(8*gib), priority(2))
	w.putOn("b", "small", count(8), priority(1))
	w.putOn("c", "large", count(2), memory(4*gib), priority(1))
	w.edit("web", memory(4*gib), priority(9))
	assert.Equal(t, []string{"large/1"}, w.evictedByNextPlan("web"))
	w.pass(0)
	w.edit("web", count(3))
	assert.Equal(t, []string{"large/0", "small/4", "small/5", "small/6", "small/7"}, w.evictedByNextPlan("web"))
}

// evictedByNextPlan lists the slots that are told to stop for any of some services.
func (w *world) evictedByNextPlan(ids ...string) (slots []string) {
	w.plan()
	for _, a := range w.assigned() {
		if slices.Contains(ids, a.EvictedFor) {
			slots = append(slots, domain.Slot(a.Service, a.Index))
		}
	}
	slices.Sort(slots)
	return slots
}

func TestAVictimIsSparedIfAnotherLeavesRoomForAll(t *testing.T) {
	w := preempting(t, "a", "b")
	w.putOn("a", "dear", memory(4*gib), priority(9))
	w.putOn("a", "small", memory(4*gib), priority(1))
	w.putOn("b", "large", memory(8*gib), priority(2))
	w.apply("web", count(2), memory(4*gib), priority(5))
	w.expect("a: dear/0 small/0; b: web/0 web/1")
}

func TestAVictimGoesElsewhereIfItCan(t *testing.T) {
	w := preempting(t, "a", "b")
	w.apply("batch", count(2), memory(3*gib))
	w.apply("web", memory(7*gib), priority(1))
	w.expect("a: web/0; b: batch/0 batch/1")
	assert.Empty(t, w.backlog.Waits)
}

func TestNobodyIsEvictedInVain(t *testing.T) {
	for name, test := range map[string]struct {
		newcomer func(*world)
		why      string
	}{
		"too large":             {func(w *world) { w.edit("web", memory(7*gib)) }, "evicting those of lower priority would not make the room"},
		"paused":                {func(w *world) { w.edit("web", paused(true)) }, "no host fits"},
		"over quota":            {func(w *world) { w.setPool(func(p *domain.Pool) { p.AppQuota.Instances = 3 }) }, "quota of 3 instances"},
		"in need of the victim": {func(w *world) { w.edit("web", dependsOn("batch")) }, "no host fits"},
		"in need of one that is stopped": {func(w *world) {
			w.edit("cache", stopped)
			w.edit("web", dependsOn("cache"))
		}, "no host fits"},
		"a gang that is too large": {func(w *world) { w.edit("web", count(3), asGang(domain.Gang{})) }, "would not make the room"},
		"a group that is too large": {func(w *world) {
			w.edit("web", colocatedIn("pod"))
			w.edit("cache", memory(4*gib), priority(5), colocatedIn("pod"))
		}, "would not make the room"},
	} {
		t.Run(name, func(t *testing.T) {
			w := preempting(t, "a")
			w.edit("db", memory(2*gib), priority(9))
			w.apply("batch", count(2), memory(3*gib))
			w.edit("web", memory(3*gib), priority(5))
			test.newcomer(w)
			w.pass(time.Hour)
			w.expect("a: batch/0 batch/1 db/0")
			assert.Contains(t, w.why("web", 0), test.why)
		})
	}
}

func TestEvictionKeepsMinAvailable(t *testing.T) {
	w := preempting(t, "a")
	w.host("a").warming = true
	w.apply("batch", count(4), memory(2*gib), minAvailable(3))
	w.host("a").warming = false
	w.pass(0)
	w.apply("web", count(2), memory(2*gib), priority(1))
	w.expect("a: batch/0 batch/1 batch/2 web/0")
	assert.Contains(t, w.why("web", 1), "with batch keeping its MinAvailable of 3")
}

func TestOnlyTheHealthyCountAsAvailable(t *testing.T) {
	w := preempting(t, "a", "b")
	w.host("b").warming = true
	w.apply("batch", count(2), memory(8*gib), minAvailable(1))
	w.apply("web", only("host=a"), priority(1))
	w.expect("a: batch/0; b: batch/1")
	w.host("b").warming = false
	w.pass(0)
	w.expect("a: web/0; b: batch/1")
}

func TestTheFreedRoomIsTheNewcomersAcrossAFailover(t *testing.T) {
	w := preempting(t, "a")
	w.apply("batch", count(2), memory(4*gib))
	w.host("a").slow = true
	w.apply("web", memory(4*gib), priority(1))
	w.apply("rival", memory(4*gib), priority(1))
	w.expect("a: batch/0(stop) batch/1(stop) rival/0(hold) web/0(hold)")

	w.backlog = nil // the leader died before it stored that
	w.elect()
	w.apply("late", memory(5*gib), priority(1))
	w.host("a").slow = false
	w.pass(0)
	w.expect("a: rival/0 web/0")
	w.elect()
	w.pass(time.Minute)
	assert.Contains(t, w.why("batch", 1), "it was evicted for web")
	assert.Contains(t, w.whyOf("batch").Instances[0].Reason, "it was evicted for rival")
}

func TestADryRunShowsEvictions(t *testing.T) {
	w := preempting(t, "a")
	w.apply("batch", count(2), memory(4*gib))
	steps := w.rehearse(func() { w.edit("web", priority(7)) }).Steps()
	require.Len(t, steps, 3)
	assert.Equal(t, api.Step{Action: api.ActionEvict, ServiceID: "batch", Path: "batch", Index: 1, From: "a", Reason: "for web, whose priority 7 is above its 0"}, steps[0])
	assert.Equal(t, api.ActionWait, steps[1].Action)
	assert.Equal(t, api.Step{Action: api.ActionStart, ServiceID: "web", Path: "web", To: "a"}, steps[2])
}

func TestAVictimKeepsItsVolumeAndComesBackToIt(t *testing.T) {
	w := preempting(t, "a", "b")
	w.putOn("a", "db", memory(4*gib), volumes("data"))
	before := w.data.Volumes["data"]
	w.apply("web", memory(6*gib), only("host=a"), priority(1))
	w.pass(time.Hour)
	w.expect("a: web/0")
	assert.Regexp(t, "it was evicted for web.*volume data", w.why("db", 0))
	w.apply("web", stopped)
	w.expect("a: db/0")
	assert.Equal(t, before, w.data.Volumes["data"])
}

func TestAVictimThatAnUpdateHasSparedComesBackAsNoVictim(t *testing.T) {
	w := preempting(t, "a")
	w.apply("batch", count(2), memory(3*gib))
	w.apply("batch", updated("v2"), canary(1))
	w.apply("web", memory(4*gib), priority(1))
	w.expect("a: batch/0 web/0")
	w.apply("web", stopped)
	w.expectRevisions("batch", "v2 v1")
	assert.Empty(t, w.evictedByNextPlan("web"))
}

func TestEvictionMakesRoomForWhatMustMoveOrGrow(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*world)
		want   string
	}{
		"a drain":     {func(w *world) { w.host("a").drain() }, "a: filler/0; b: batch/0 cache/0 web/0"},
		"a lost host": {func(w *world) { w.host("a").powerOff() }, "a: filler/0(revoked); b: batch/0 cache/0 web/0"},
		"an update":   {func(w *world) { w.edit("web", memory(6*gib), updated("v2")) }, "a: cache/0 web/0; b: batch/0 batch/1"},
	} {
		for _, group := range []string{"", "pod"} {
			t.Run(name+" "+group, func(t *testing.T) {
				w := preempting(t, "a")
				w.edit("web", memory(2*gib), priority(1), colocatedIn(group))
				w.apply("cache", memory(2*gib), priority(1), colocatedIn(group))
				w.apply("filler", memory(4*gib), priority(-1))
				w.join("b", 4, 8*gib)
				w.apply("batch", count(2), memory(4*gib))
				test.change(w)
				w.pass(time.Minute)
				w.expect(test.want)
			})
		}
	}
}

func TestAServiceOnEveryHostEvictsAndIsNeverEvicted(t *testing.T) {
	w := preempting(t, "a", "b")
	w.apply("batch", count(4), memory(4*gib))
	w.apply("logs", everyHost(true), priority(1))
	w.expect("a: batch/0 logs/0; b: batch/1 logs/1")
	w.apply("web", memory(8*gib), priority(9))
	w.expect("a: batch/0 logs/0; b: batch/1 logs/1")
}

func TestVictimsAreThoseOfOneCard(t *testing.T) {
	w := preempting(t, "a")
	w.host("a").plugIn(cardT4(0), cardT4(0))
	w.apply("serve", cardPart(0.6), priority(9))
	w.apply("notes", count(3), cardPart(0.4), policy(domain.StrategyPack))
	w.expectCards("notes/0=a:c0 notes/1=a:c1 notes/2=a:c1 serve/0=a:c0")
	w.apply("train", cardPart(1), priority(5))
	w.expectCards("notes/0=a:c0 serve/0=a:c0 train/0=a:c1")
}

func TestAGangEvictsInTheRackWhereThatCostsLeast(t *testing.T) {
	w := preempting(t, "a", "b", "c", "d")
	for name, rack := range map[string]string{"a": "r1", "b": "r1", "c": "r2", "d": "r2"} {
		w.host(name).label("rack", rack)
	}
	w.putOn("a", "one", memory(8*gib))
	w.putOn("b", "three", count(3), memory(2*gib))
	w.putOn("c", "two", count(2), memory(4*gib))
	w.edit("train", count(2), memory(8*gib), priority(1), asGang(domain.Gang{Topology: "rack"}))
	w.hear(w.machines...)
	assert.Equal(t, []string{"two/0", "two/1"}, w.evictedByNextPlan("train"))
	w.pass(0)
	w.expect("a: one/0; b: three/0 three/1 three/2; c: train/1; d: train/0")
}

func TestAGangLosesItsSurplusOrElseAll(t *testing.T) {
	w := preempting(t, "a", "b", "c")
	w.apply("train", count(3), memory(8*gib), asGang(domain.Gang{Min: 2}))
	w.apply("web", memory(8*gib), priority(1))
	require.Len(t, w.filled(), 3)
	require.Equal(t, 2, w.healthy("train"))
	w.apply("web", count(2))
	assert.Equal(t, []int{0, 2}, []int{w.healthy("train"), w.healthy("web")})
	assert.Regexp(t, "it was evicted for web.*its gang train needs places for 2", w.why("train", 1))
}

func TestAGangIsNotEvictedWholeForASurplusThatWasNotSpentAfterAll(t *testing.T) {
	w := newWorld(t)
	for i, size := range []domain.Bytes{4, 4, 6} {
		w.join(string(rune('a'+i)), 4, size*gib)
		w.machines[i].plugIn(cardT4(0), cardT4(0))
	}
	pods := []option{count(2), gangOf("pod", domain.Gang{Min: 1}), colocatedIn("pod")}
	w.edit("pod", append(pods, cardPart(0.25))...)
	w.apply("side", pods...)
	w.apply("train", count(3), asGang(domain.Gang{}), cardPart(1), policy(domain.StrategyPack))
	w.apply("web", policy(domain.StrategyPack))
	w.expect("a: pod/1 side/1 train/0 web/0; b: train/2; c: pod/0 side/0 train/1")

	w.setPool(allowEviction)
	w.edit("new", count(3), memory(4*gib), priority(1))
	assert.Equal(t, []string{"pod/1", "side/1", "train/0", "train/1", "train/2", "web/0"}, w.evictedByNextPlan("new"))
}

func TestAColocateGroupEvictsAndIsEvictedWhole(t *testing.T) {
	w := preempting(t, "a")
	w.edit("app", count(2), memory(3*gib), colocatedIn("old"))
	w.apply("side", count(2), colocatedIn("old"))
	w.edit("web", priority(1), colocatedIn("new"))
	w.apply("cache", priority(1), colocatedIn("new"))
	w.expect("a: app/0 cache/0 side/0 web/0")
}

func TestOneThatHostsRefuseEvictsEverMoreSeldom(t *testing.T) {
	w := preempting(t, "a", "b")
	w.apply("batch", count(2), memory(8*gib))
	evictions := set[string]{}
	w.watch = func() {
		for _, a := range w.assigned() {
			if a.EvictedFor != "" {
				evictions.add(a.host + a.Key())
			}
		}
	}
	w.apply("train", memory(8*gib), priority(1), asGang(domain.Gang{}), updated(missing))
	w.pass(6 * time.Minute)
	assert.Equal(t, 2, w.healthy("batch"))
	assert.Contains(t, w.why("train", 0), "it evicts nothing until 00:16 UTC")
	w.pass(12 * time.Hour)
	assert.Len(t, evictions, 7)

	w.apply("train", updated("v2"))
	assert.Equal(t, 1, w.healthy("train"))
}

// BenchmarkEviction has newcomers clear 200 of 1,000 hosts that are full of 10,000 instances.
func BenchmarkEviction(b *testing.B) {
	for name, kind := range map[string]option{"instances": count(200), "gang": asGang(domain.Gang{}), "groups": colocatedIn("pod")} {
		b.Run(name, func(b *testing.B) {
			now, tenants, newcomer := time.Now(), benchServices(100, 100), benchServices(1, 200)
			for i := range tenants {
				tenants[i].Request.Memory, tenants[i].Priority = 25*gib, i%3
			}
			s := &newcomer[0]
			s.ID, s.App, s.Request.Memory, s.Priority = "new", "new", 200*gib, 9
			kind(s)
			for b.Loop() {
				p := emptyCluster(now)
				p.pool.Preemption = true
				p.SetApp(appID, tenants)
				p.Plan(now)
				p.SetApp("new", newcomer)
				p.Plan(now)
				require.Len(b, p.services["new"].slots, 200)
			}
		})
	}
}
