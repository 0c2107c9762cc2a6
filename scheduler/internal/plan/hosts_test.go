package plan

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
)

func TestACordonKeepsOutOnlyWhatIsNew(t *testing.T) {
	w, a, _ := onA(t, order(domain.StopFirst))
	a.stored.Cordoned = true
	w.pass(0)
	w.apply("s", count(3))
	w.apply("s", updated("v2"))
	w.expect("a: s/0; b: s/1 s/2")
	w.expectRevisions("s", "v2 v2 v2")

	w.apply("big", memory(7*gib))
	assert.Contains(t, w.reason("big"), "1 of 2 cordoned or draining")
	a.uncordon()
	w.pass(0)
	w.expect("a: big/0 s/0; b: s/1 s/2")
}

func TestADrainStartsEachReplacementFirst(t *testing.T) {
	w := newWorld(t, "a")
	w.apply("s", count(2))
	w.join("b", 4, 8*gib)
	w.warm(true)
	w.host("a").drain()
	w.pass(0)
	w.expect("a: s/0 s/1; b: s/0 s/1(hold)")
	assert.Equal(t, "the old copy runs on until the new one, on host b, is healthy", w.why("s", 0))
	w.pass(time.Hour)
	assert.Equal(t, 2, w.healthy("s"))
	w.warm(false)
	w.expect("b: s/0 s/1")
}

func TestADrainStopsAnExclusiveInstanceFirst(t *testing.T) {
	w, a, b := onA(t, mode(domain.DisconnectWait))
	a.slow, b.slow = true, true
	a.drain()
	w.pass(0)
	w.expect("a: s/0; b: s/0(hold)")
	b.slow = false
	w.pass(0)
	w.expect("a: s/0(stop); b: s/0(hold)")
	a.slow = false
	w.pass(0)
	w.expect("b: s/0")
}

func TestADrainDoesNotStopTheLastInstanceIfItsSuccessorCouldNotStart(t *testing.T) {
	w, _, b := layered(t, level(0), func(s *Service) { s.DependsOn, s.Order = []string{"db"}, domain.StopFirst })
	w.pass(0)
	w.apply("db", stopped)
	b.drain()
	w.pass(time.Hour)
	w.expect("a: web/0(hold); b: web/0")
	assert.Equal(t, "it depends on db, which is stopped", w.why("web", 0))
}

func TestADrainWithoutRoomWaitsAndSaysWhy(t *testing.T) {
	w, a, _ := onA(t, memory(5*gib))
	w.apply("other", memory(5*gib))
	a.drain()
	w.pass(time.Hour)
	w.expect("a: s/0; b: other/0")
	assert.Equal(t, []domain.Wait{{
		Subjects: []string{"s/0"},
		Reason: "it runs on, as its replacement has no place: no host fits: 1 of 2 cordoned or draining; " +
			"1 of 2 short of memory (it needs 5G; the most free is 3G, on b)",
	}}, w.backlog.Waits)
	w.apply("other", stopped)
	w.expect("b: s/0")
}

func TestUncordonEndsADrain(t *testing.T) {
	w, a, b := onA(t)
	before := w.placements()
	b.warming = true
	a.drain()
	w.pass(0)
	a.uncordon()
	w.pass(0)
	assert.Equal(t, before, w.placements())
}

func TestInstancesOnEveryHostLeaveADrainedHostLast(t *testing.T) {
	w, a, b := onA(t)
	w.apply("agent", everyHost(true))
	b.warming = true
	a.drain()
	w.pass(time.Hour)
	w.expect("a: agent/0 s/0; b: agent/1 s/0")
	assert.Equal(t, "it stops once the host's other instances have left", w.why("agent", 0))
	w.warm(false)
	w.expect("b: agent/1 s/0")
	a.uncordon()
	w.pass(0)
	w.expect("a: agent/0; b: agent/1 s/0")
}

func TestRebalance(t *testing.T) {
	for name, c := range map[string]struct {
		web, db option
		want    string
	}{
		"evens the load":     {memory(gib), memory(gib), "a: db/0 db/1; b: web/0 web/1; c: web/2 web/3"},
		"goes by counts":     {memory(0), memory(0), "a: db/0 web/0; b: web/1 web/2; c: db/1 web/3"},
		"leaves data alone":  {count(1), mode("", domain.Volume{}), "a: db/0 db/1; b: web/0"},
		"follows strategies": {policy(domain.StrategyPack), policy(domain.StrategyPreferSeparate), "a: web/0 web/1 web/2 web/3; b: db/0; c: db/1"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "a")
			w.edit("db", count(2), mode(domain.DisconnectFence), c.db)
			w.apply("web", count(4), c.web)
			w.join("b", 4, 8*gib)
			w.join("c", 4, 8*gib)
			w.warm(true)
			w.watch = func() { require.Equal(t, w.services["web"].Count, w.healthy("web")) }
			for round := range 6 {
				moves, final := w.rebalance()
				assert.True(t, final)
				assert.Equal(t, round == 0, len(moves) > 0, "round %d: %v", round, moves)
				w.pardon()
			}
			w.expect(c.want)
		})
	}
}

func TestAMoveThatNoLongerFitsSaysSoAndIsTakenBack(t *testing.T) {
	w := newWorld(t, "a")
	w.apply("s", count(2))
	w.join("b", 4, 8*gib)
	w.rebalance()
	w.host("b").stored.Cordoned = true
	w.pass(0)
	w.expect("a: s/0 s/1")
	assert.Contains(t, w.why("s", 1), "a rebalance chose host b, which is now cordoned or draining")
	w.rebalance()
	w.host("b").uncordon()
	w.pass(0)
	w.expect("a: s/0 s/1")
	assert.Empty(t, w.backlog.Waits)
}

// racked has hosts a, b and c in rack 1, d in rack 2, and e in none.
func racked(t *testing.T) *world {
	w := newWorld(t, "a", "b", "c", "d", "e")
	for i, m := range w.machines[:4] {
		m.label("rack", fmt.Sprint(1+i/3))
	}
	w.pass(0)
	return w
}

func TestConstraints(t *testing.T) {
	for constraint, want := range map[domain.Constraint]string{
		"rack=2": "d: s/0 s/1", "rack!=1": "d: s/0; e: s/1", "!rack": "e: s/0 s/1", "rack": "a: s/0; b: s/1", "host=c,e": "c: s/0; e: s/1", "rack=3": "",
	} {
		w := racked(t)
		w.apply("s", count(2), only(constraint))
		w.expect(want)
	}
}

func TestAnInstanceLeavesAHostThatNoLongerMeetsItsConstraints(t *testing.T) {
	w := racked(t)
	w.apply("s", only("rack=2"))
	w.watch = func() { require.Equal(t, 1, w.healthy("s")) }
	w.host("d").label("rack", "3")
	w.pass(0)
	w.expect("d: s/0")
	assert.Contains(t, w.why("s", 0), "5 of 5 not labelled to meet rack=2")
	w.host("e").label("rack", "2")
	w.pass(0)
	w.expect("e: s/0")
}

func TestSpread(t *testing.T) {
	w := racked(t)
	w.apply("s", count(4), spread("rack"), memory(3*gib), order(domain.StartFirst))
	w.expect("a: s/0; b: s/2; d: s/1 s/3")

	// A replacement stays in its rack, a full rack is passed over, and a host in none comes last.
	w.host("e").label("rack", "2")
	w.host("a").drain()
	w.pass(0)
	w.expect("b: s/2; c: s/0; d: s/1 s/3")
	w.host("e").stored.Labels = nil
	w.pass(0)
	w.apply("s", count(7))
	w.expect("b: s/2 s/4; c: s/0 s/5; d: s/1 s/3; e: s/6")
}

func TestEveryHostFollowsThePool(t *testing.T) {
	w := newWorld(t, "a", "b", "c")
	w.apply("s", everyHost(true), only("!spare"))
	w.expect("a: s/0; b: s/1; c: s/2")

	w.host("b").powerOff()
	w.join("d", 4, 8*gib)
	w.pass(time.Hour)
	w.expect("a: s/0; b: s/1; c: s/2; d: s/3")
	assert.Empty(t, w.backlog.Waits)

	w.host("b").declareGone()
	w.host("c").label("spare", "yes")
	w.pass(0)
	w.expect("a: s/0; d: s/3")

	w.join("tiny", 4, gib/2)
	w.host("b").comeBack()
	w.pass(0)
	w.expect("a: s/0; b: s/1; d: s/3")
	assert.Equal(t, "some hosts cannot run it: 1 of 5 short of memory (it needs 1G; the most free is 512M, on tiny)", w.reason("s"))
}

func TestEveryHostIsPlacedBeforeWhatHasAChoice(t *testing.T) {
	w := newWorld(t, "a")
	w.join("b", 4, 9*gib)
	w.edit("whale", memory(8*gib), policy(domain.StrategyPack))
	w.apply("agent", everyHost(true))
	w.expect("a: agent/0; b: agent/1 whale/0")
}

func TestSwitchingToEveryHostAndBack(t *testing.T) {
	w := newWorld(t, "a", "b")
	w.apply("s", count(3))
	w.join("c", 4, 8*gib)
	w.apply("s", everyHost(true))
	w.expect("a: s/0; b: s/1; c: s/3")
	w.apply("s", everyHost(false))
	w.expect("a: s/0; b: s/1; c: s/2")
	assert.Contains(t, w.placements(), "a s-0-1")
	assert.Contains(t, w.placements(), "b s-1-1")
}

func TestAMoveThatIsReservedAgainDoesNotWaitInACircle(t *testing.T) {
	w := newWorld(t, "a", "b")
	w.edit("x", memory(6*gib))
	w.apply("y", memory(6*gib))
	w.join("c", 4, 8*gib)
	w.host("c").slow = true
	w.apply("y", only("host!=b"))
	w.apply("x", only("host!=a"))
	w.expect("a: x/0; b: x/0(hold) y/0; c: y/0(hold)")

	// Host a is where x would leave room, but x needs y's.
	w.host("c").powerOff()
	w.pass(time.Hour)
	w.expect("a: x/0; b: y/0")
	assert.Contains(t, w.why("x", 0), "has no place")
	assert.Contains(t, w.why("y", 0), "has no place")
}
