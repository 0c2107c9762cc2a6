package plan

import (
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
)

func TestStrategies(t *testing.T) {
	// Each places three instances of 2G beside one of 3G on b.
	for name, want := range map[string]string{
		domain.StrategyBalance:         "a: web/0 web/2; b: db/0; c: web/1",
		domain.StrategyLeastCommitted:  "a: web/0 web/2; b: db/0; c: web/1",
		domain.StrategyPack:            "a: web/2; b: db/0 web/0 web/1",
		domain.StrategyNone:            "a: web/0 web/1 web/2; b: db/0",
		domain.StrategyPreferSeparate:  "a: web/0; b: db/0 web/2; c: web/1",
		domain.StrategyRequireSeparate: "a: web/0; b: db/0 web/2; c: web/1",
	} {
		for _, asDefault := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				w := newWorld(t, "b")
				w.apply("db", memory(3*gib))
				w.join("c", 4, 8*gib)
				w.join("a", 4, 8*gib)
				own, pools := name, domain.StrategyPack
				if asDefault {
					own, pools = "", name
				}
				w.setPool(func(pool *domain.Pool) { pool.Strategy = pools })
				w.apply("web", count(3), memory(2*gib), policy(own))
				w.expect(want)
			})
		}
	}
}

func TestBalanceGoesByFractionsOfCoresAndMemory(t *testing.T) {
	w := newWorld(t)
	w.join("narrow", 1, 16*gib)
	w.join("wide", 16, 4*gib)
	w.apply("cache", memory(2*gib))
	w.apply("solver", memory(gib), cores(1))
	w.expect("narrow: cache/0; wide: solver/0")
}

func TestTiesGoByInstancesAndThenByName(t *testing.T) {
	w := newWorld(t, "c", "b", "a")
	w.apply("free", count(4), memory(0))
	w.expect("a: free/0 free/3; b: free/1; c: free/2")

	w = newWorld(t, "b")
	w.apply("free", memory(0))
	w.join("a", 4, 8*gib)
	w.apply("packed", policy(domain.StrategyPack))
	w.expect("b: free/0 packed/0")
}

func TestWhatRequestsNothingGoesByCounts(t *testing.T) {
	for name, want := range map[string]string{
		domain.StrategyBalance:         "a: free/1 free/4 hog/0; b: free/2 small/0 small/1; c: free/0 free/3",
		domain.StrategyPreferSeparate:  "a: free/1 free/4 hog/0; b: free/2 small/0 small/1; c: free/0 free/3",
		domain.StrategyRequireSeparate: "a: free/1 hog/0; b: free/2 small/0 small/1; c: free/0",
		domain.StrategyPack:            "a: hog/0; b: free/0 free/1 free/2 free/3 free/4 small/0 small/1",
		domain.StrategyNone:            "a: hog/0; b: free/0 free/1 free/2 free/3 free/4 small/0 small/1",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "a", "b", "c")
			w.apply("hog", cores(5), only("host=a"))
			w.apply("small", count(2), memory(gib/64), only("host=b"))
			w.apply("free", count(5), memory(0), policy(name))
			w.expect(want)
			moves, _ := w.rebalance()
			assert.Empty(t, moves)
		})
	}
}

func TestSeparationWithTooFewHosts(t *testing.T) {
	w := newWorld(t, "a", "b")
	w.apply("may", count(3), policy(domain.StrategyPreferSeparate))
	w.apply("must", count(3), policy(domain.StrategyRequireSeparate))
	w.expect("a: may/0 may/2 must/1; b: may/1 must/0")
	assert.Equal(t, "no host fits: 2 of 2 running an instance of it already (REQUIRE_SEPARATE)", w.reason("must"))

	w.join("c", 4, 8*gib)
	w.pass(0)
	w.expect("a: may/0 may/2 must/1; b: may/1 must/0; c: must/2")
	assert.Empty(t, w.backlog.Waits)
}

func TestCoresAreOvercommittedLastAndEvenly(t *testing.T) {
	for _, name := range []string{domain.StrategyPack, domain.StrategyNone} {
		w := newWorld(t, "a", "b")
		w.apply("web", count(6), cores(2), policy(name))
		w.expect("a: web/0 web/1 web/4; b: web/2 web/3 web/5")
	}
}

func TestCPURatioIsAHardBound(t *testing.T) {
	w := newWorld(t, "a")
	w.setPool(func(pool *domain.Pool) { pool.CPURatio = 1.25 })
	w.apply("web", count(3), cores(2))
	w.expect("a: web/0 web/1")
	assert.Equal(t, "no host fits: 1 of 1 short of cores under the pool's CPU ratio (it needs 2; the most free is 1, on a)", w.reason("web"))
}

func TestMemoryIsBoundByThePoolsRatio(t *testing.T) {
	w := newWorld(t, "a")
	w.apply("web", count(4), memory(4*gib))
	w.expect("a: web/0 web/1")

	w.setPool(func(pool *domain.Pool) { pool.MemoryRatio = 1.5 })
	w.pass(0)
	w.expect("a: web/0 web/1 web/2")

	// A lower bound evicts nothing, and keeps out only what asks for memory.
	w.setPool(func(pool *domain.Pool) { pool.MemoryRatio = 0.5 })
	w.apply("free", memory(0))
	w.expect("a: free/0 web/0 web/1 web/2")
	assert.Contains(t, w.reason("web"), "the most free is 0, on a")
}

func TestAHugeRequestDoesNotWrapRound(t *testing.T) {
	w := newWorld(t, "a")
	w.apply("web")
	w.apply("huge", memory(math.MaxInt64))
	w.expect("a: web/0")
}

func TestLargeInstancesArePlacedFirst(t *testing.T) {
	w := newWorld(t, "a", "b")
	w.edit("ant", count(2))
	w.apply("whale", memory(8*gib))
	w.expect("a: whale/0; b: ant/0 ant/1")
}

func TestAHostTakesALimitedNumberOfInstances(t *testing.T) {
	w := newWorld(t, "a")
	w.edit("web", count(domain.MaxHostInstances+1), memory(0))
	w.plan()
	assert.Len(t, w.host("a").work.Assignments, domain.MaxHostInstances)
	assert.Equal(t, "no host fits: 1 of 1 at the limit of 1000 instances", w.reason("web"))
}

func TestTheReasonCountsHostsByRule(t *testing.T) {
	w := newWorld(t, "down", "silent", "restarting", "broken", "refusing")
	w.join("small", 4, gib)
	w.join("medium", 4, 3*gib/2)
	w.host("down").leave(domain.LeavingShutdown)
	w.host("restarting").leave(domain.LeavingRestart)
	w.host("silent").cut()
	w.host("broken").noEngine = true
	w.host("refusing").refusing = true
	w.apply("web", memory(2*gib))
	assert.Equal(t, []domain.Wait{{
		Subjects: []string{"web"},
		Reason: "no host fits: 1 of 7 shut down, declared gone or being removed; 2 of 7 silent or restarting; 1 of 7 without a working Docker engine; " +
			"1 of 7 refusing it (refusing: not here); 2 of 7 short of memory (it needs 2G; the most free is 1.5G, on medium)",
	}}, w.backlog.Waits)
}

func TestOtherReasons(t *testing.T) {
	w := newWorld(t)
	w.edit("db")
	w.apply("web")
	assert.Equal(t, []domain.Wait{{Reason: "pool default has no hosts; add one with `serviced host token`", Subjects: []string{"db", "web"}}}, w.backlog.Waits)

	w.join("a", 4, 8*gib)
	w.edit("db", func(s *Service) { s.Runtime = domain.RuntimeProcess })
	w.apply("web", policy("newfangled"))
	assert.Contains(t, w.reason("db"), "1 of 1 not allowed to run processes")
	assert.Contains(t, w.reason("web"), `knows no strategy "newfangled"`)
}

func TestScalingAddsTheLowestAndRemovesTheHighest(t *testing.T) {
	w := newWorld(t, "a", "b")
	w.apply("web", count(4), memory(4*gib))
	w.apply("web", count(3))
	w.expect("a: web/0 web/2; b: web/1")

	w.host("a").leave(domain.LeavingShutdown)
	w.apply("web", count(5))
	w.expect("b: web/0 web/1")
}

func TestAStoppingInstanceHoldsItsRoom(t *testing.T) {
	w := newWorld(t, "a")
	w.apply("old", memory(8*gib))
	w.host("a").slow = true
	w.edit("old", count(0))
	w.apply("new")
	w.pass(rollPatience)
	w.expect("a: new/0(hold) old/0(stop)")
	assert.Equal(t, "other instances must leave host a first, to make room", w.reason("new"))

	w.host("a").slow = false
	w.pass(0)
	w.expect("a: new/0")
}

func TestWhatIsKeptOfRefusalsIsBounded(t *testing.T) {
	w := newWorld(t, "a")
	w.host("a").refusing = true
	w.edit("web", count(2*maxTraces), memory(0))
	w.plan()
	a := w.host("a")
	a.act()
	for key := range a.stored.Instances {
		a.stored.Instances[key] = domain.InstanceReport{State: domain.InstanceRefused, Message: strings.Repeat("no", 1000)}
	}
	w.hear(a)
	w.plan()
	require.Len(t, a.work.Evicted, maxTraces)
	assert.Len(t, a.work.Evicted[0].Refusal, domain.MaxMessageBytes)
	assert.NotContains(t, w.why("web", 0), "evicted")
}

func TestARefusingHostIsAvoidedForAMinute(t *testing.T) {
	for _, onDisconnect := range []domain.OnDisconnect{domain.DisconnectReplace, domain.DisconnectWait} {
		w := newWorld(t, "a", "b")
		w.host("a").refusing = true
		w.apply("web", count(2), memory(8*gib), mode(onDisconnect))
		w.expect("b: web/1")
		refusal := domain.Eviction{App: appID, Service: "web", Serial: 1, Refusal: "not here"}
		assert.Contains(t, w.host("a").work.Evicted, refusal, "it outlasts its assignment, for the sake of its event")
		w.host("a").refusing = false
		w.expectAfter(refusalMemory, "b: web/1", "a: web/0; b: web/1")
	}
}

func TestAnUnreadableApplicationIsLeftAlone(t *testing.T) {
	w := newWorld(t, "a", "b")
	w.apply("web", count(2))
	w.frozen = true
	w.elect()
	w.edit("web", count(1))
	w.pass(massLossHold)
	w.expect("a: web/0; b: web/1")

	w.frozen = false
	w.apply("web")
	w.expect("a: web/0")
}

func TestAChangeTouchesOnlyWhatItConcerns(t *testing.T) {
	w := newWorld(t, "a", "b")
	w.edit("db")
	w.apply("web")
	w.edit("db", func(s *Service) { s.Revision = "2" })
	w.edit("web", count(2), func(s *Service) { s.Revision = "2" })
	assert.Len(t, w.planner.dirty, 1)
	w.plan()
	assert.Len(t, w.last.Work, 1)
	assert.Nil(t, w.last.Backlog)
	assert.Equal(t, "2", w.filled()["web/1"][0].Revision)

	w.host("a").act()
	w.hear(w.host("a"))
	assert.Empty(t, w.planner.dirty, "a routine report needs no look at its service")
}

func TestDescribe(t *testing.T) {
	data := []domain.Volume{{}}
	for name, c := range map[string]struct {
		settings domain.Settings
		want     Service
	}{
		"plain":          {domain.Settings{}, Service{OnDisconnect: domain.DisconnectReplace}},
		"scratch volume": {domain.Settings{Volumes: []domain.Volume{{Type: "tmp"}}}, Service{OnDisconnect: domain.DisconnectReplace}},
		"volume":         {domain.Settings{Volumes: data}, Service{OnDisconnect: domain.DisconnectWait, Exclusive: true}},
		"replaceable":    {domain.Settings{Volumes: data, OnDisconnect: domain.DisconnectReplace}, Service{OnDisconnect: domain.DisconnectReplace, Exclusive: true}},
		"fence":          {domain.Settings{OnDisconnect: domain.DisconnectFence}, Service{OnDisconnect: domain.DisconnectFence, Exclusive: true, FenceSeconds: 30}},
		"short fence":    {domain.Settings{OnDisconnect: domain.DisconnectFence, FenceSeconds: 5}, Service{OnDisconnect: domain.DisconnectFence, Exclusive: true, FenceSeconds: 5}},
		"stray lease":    {domain.Settings{FenceSeconds: 5}, Service{OnDisconnect: domain.DisconnectReplace}},
	} {
		want, control := c.want, domain.Control{Run: true}
		want.ID, want.App, want.Revision, want.Count, want.Runtime, want.Control = "web", appID, "r1", 3, domain.RuntimeProcess, control
		got := describe(domain.Service{ID: "web", Startup: "serve", Instances: 3, Settings: c.settings}, control)
		want.Path, want.Shapes, want.Volumes, want.Instances, want.HasData = got.Path, got.Shapes, got.Volumes, 3, c.settings.HasData()
		assert.Equal(t, want, got, name)
	}
}
