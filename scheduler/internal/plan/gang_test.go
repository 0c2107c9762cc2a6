package plan

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
)

const gangPatience = 5 * time.Minute

func gangOf(name string, g domain.Gang) option {
	return func(s *Service) { s.Gang = Gang{ID: name, Path: name, Gang: g} }
}

// asGang makes a service a gang of its own.
func asGang(g domain.Gang) option { return func(s *Service) { gangOf(s.ID, g)(s) } }

// inRacks has a host for each name, in the rack that its first letter names.
func inRacks(t tester, hosts ...string) *world {
	w := newWorld(t, hosts...)
	for _, m := range w.machines {
		m.label("rack", m.name[:1])
	}
	w.pass(0)
	return w
}

// tallyOf counts the stored assignments of some services that have an order.
func (w *world) tallyOf(order domain.Order, ids ...string) (n int) {
	for _, m := range w.machines {
		for _, a := range m.work.Assignments {
			if a.Order == order && slices.Contains(ids, a.Service) {
				n++
			}
		}
	}
	return n
}

func TestAGangIsPlacedWholeOrNotAtAll(t *testing.T) {
	w := newWorld(t, "a", "b")
	w.apply("job", count(3), memory(5*gib), asGang(domain.Gang{}))
	w.expect("")
	assert.Equal(t, "its gang job needs places for 3 members at once, and has found 2; for job/2, no host fits: "+
		"2 of 2 short of memory (it needs 5G; the most free is 3G, on a)", w.why("job", 0))
	assert.Contains(t, w.rehearse(func() {}).Why(appID, "job").Remedies, "let the gang start with the 2 that fit: set Gang.Min of job to 2")

	w.apply("web", count(2), memory(8*gib))
	w.expect("a: web/0; b: web/1")
	w.apply("web", stopped)
	w.join("c", 4, 8*gib)
	w.pass(0)
	w.expect("a: job/0; b: job/1; c: job/2")
	assert.Equal(t, &domain.Backlog{}, w.backlog)
}

func TestTheServiceAboveAGangSaysHowItStands(t *testing.T) {
	w := newWorld(t, "a")
	w.edit("job", count(0), func(s *Service) { s.Runtime = "" })
	member := gangOf("job", domain.Gang{PreferTopology: "rack"})
	w.edit("loader", count(2), member, colocatedIn("shard"))
	w.apply("worker", count(2), memory(2*gib), member, colocatedIn("shard"), apartIn("workers"))
	why := w.rehearse(func() {}).Why(appID, "job")
	assert.Contains(t, why.Rules, w.why("worker", 0))
	assert.Contains(t, why.Remedies, "for one more, worker/1: let it share a host: take it out of the Apart group workers")

	w.join("b", 4, 8*gib)
	w.pass(0)
	p := w.rehearse(func() {})
	assert.Subset(t, p.Why(appID, "job").Rules, []string{
		"its gang would rather be in one rack, but its hosts lack that label", "4 of its members run, and its minimum is 4",
	})
	for _, h := range p.Why(appID, "loader").Hosts {
		assert.True(t, h.Fits, "one more would begin a set of its own")
	}
}

func TestBeyondItsMinimumAGangGrowsSingly(t *testing.T) {
	w := newWorld(t, "a", "b", "c")
	w.apply("job", count(5), memory(5*gib), asGang(domain.Gang{Min: 2}))
	w.expect("a: job/0; b: job/1; c: job/2")
	assert.Regexp(t, "^no host fits", w.why("job", 3))
}

func TestAGangOfSeveralServicesIsPackedWhereItsStrategyWouldFail(t *testing.T) {
	w := newWorld(t, "a", "b")
	w.edit("big", count(2), memory(4*gib), gangOf("job", domain.Gang{}))
	w.edit("mid", count(2), memory(3*gib), gangOf("job", domain.Gang{}))
	w.apply("small", memory(2*gib), gangOf("job", domain.Gang{}))
	w.expect("a: big/0 big/1; b: mid/0 mid/1 small/0")
}

func TestNoMemberStartsUntilTheMinimumIsReady(t *testing.T) {
	w := newWorld(t, "a", "b")
	w.host("b").slow = true
	w.apply("job", count(2), asGang(domain.Gang{}))
	w.expect("a: job/0(hold); b: job/1(hold)")
	assert.Equal(t, "its gang job starts once 2 members are ready, and 1 are; for job/1, host b has yet to fetch its image", w.why("job", 0))
	w.host("b").slow = false
	w.pass(0)
	w.expect("a: job/0; b: job/1")
}

func TestAGangThatIsNotReadyInTimeTriesOtherHosts(t *testing.T) {
	w := newWorld(t, "a", "b", "c")
	w.host("b").slow = true
	w.apply("job", count(2), memory(5*gib), asGang(domain.Gang{TimeoutSeconds: 60}))
	w.pass(40 * time.Second)
	w.elect() // the new leader goes on counting
	w.expectAfter(20*time.Second, "a: job/0(hold); b: job/1(hold)", "a: job/0; c: job/1")
}

func TestAGangReplacesALostMemberOrElseStops(t *testing.T) {
	w := newWorld(t, "a", "b", "c")
	w.apply("job", count(2), memory(5*gib), asGang(domain.Gang{}))
	w.host("b").powerOff()
	w.pass(time.Minute)
	w.expect("a: job/0; c: job/1")

	w.host("c").powerOff()
	w.host("c").declareGone()
	w.pass(time.Minute)
	assert.Equal(t, 1, w.tallyOf(domain.OrderRun, "job"))
	assert.Contains(t, w.why("job", 1), "its other members are stopped once it has had fewer than 2 for 5m0s")
	w.pass(gangPatience)
	assert.Zero(t, w.tallyOf(domain.OrderRun, "job"))
	assert.Contains(t, w.backlog.Gangs[0].Setback, "stopped its other members")

	w.host("b").comeBack()
	w.pass(time.Minute)
	assert.Equal(t, 2, w.tallyOf(domain.OrderRun, "job"))
}

func TestAGangThatCannotGrowRunsOn(t *testing.T) {
	w := newWorld(t, "a", "b", "c")
	w.apply("job", count(2), memory(5*gib), asGang(domain.Gang{}))
	w.apply("job", count(4))
	w.pass(time.Hour)
	w.expect("a: job/0; b: job/1")
	w.join("d", 4, 8*gib)
	w.pass(0)
	w.expect("a: job/0; b: job/1; c: job/2; d: job/3")
}

func TestAGangIsUpdatedAnInstanceAtATime(t *testing.T) {
	w := newWorld(t, "a", "b", "c")
	w.apply("job", count(3), memory(5*gib), asGang(domain.Gang{}))
	w.watch = func() { require.GreaterOrEqual(t, w.healthy("job"), 2) }
	w.apply("job", updated("v2"))
	w.expect("a: job/0; b: job/1; c: job/2")
	for _, m := range w.machines {
		assert.Equal(t, "v2", m.work.Assignments[0].Revision)
	}
}

func TestAGangKeepsToOneRack(t *testing.T) {
	w := inRacks(t, "a1", "a2", "b1", "b2", "b3")
	w.apply("job", count(4), memory(5*gib), asGang(domain.Gang{Topology: "rack"}))
	w.expect("")
	assert.Contains(t, w.why("job", 0), "its gang job needs places for 4 members at once in one rack, and has found 3 in b")
	w.apply("job", count(3))
	w.expect("b1: job/0; b2: job/1; b3: job/2")
}

func TestAGangWithoutItsLabelSaysSo(t *testing.T) {
	w := newWorld(t, "a")
	w.apply("job", asGang(domain.Gang{Topology: "rack"}))
	assert.Contains(t, w.why("job", 0), "no host has that label")
}

func TestAPreferredRackGivesWay(t *testing.T) {
	w := inRacks(t, "a1", "a2", "b1", "b2", "b3")
	w.apply("job", count(3), memory(5*gib), asGang(domain.Gang{PreferTopology: "rack"}))
	w.expect("b1: job/0; b2: job/1; b3: job/2")
	w.apply("job", count(0))
	w.apply("job", count(4))
	w.expect("a1: job/3; b1: job/0; b2: job/1; b3: job/2")
}

func TestADrainMovesAGangToAnotherRackOnlyIfItMust(t *testing.T) {
	w := inRacks(t, "a1", "a2", "a3", "b1", "b2")
	w.apply("job", count(2), memory(5*gib), asGang(domain.Gang{Topology: "rack"}))
	w.host("a1").drain()
	w.pass(0)
	w.expect("a2: job/1; a3: job/0")
	w.host("a2").drain()
	w.pass(0)
	w.expect("b1: job/0; b2: job/1")
}

func TestAGangThatHasWaitedItsTimeoutHoldsNewWorkBack(t *testing.T) {
	w := newWorld(t, "a", "b")
	w.apply("old", count(2), memory(4*gib))
	w.apply("job", count(2), memory(7*gib), asGang(domain.Gang{}))
	w.apply("early", memory(2*gib))
	w.pass(gangPatience)
	w.elect()
	w.apply("late", memory(2*gib))
	w.apply("tiny", memory(0))
	w.expect("a: early/0 old/0; b: old/1 tiny/0")
	assert.Equal(t, "no host fits: 2 of 2 kept for gang job, which has waited for room for over 5m0s", w.why("late", 0))

	w.apply("urgent", memory(2*gib), priority(1))
	assert.Equal(t, 1, w.tallyOf(domain.OrderRun, "urgent"))
	for _, id := range []string{"urgent", "early", "old"} {
		w.apply(id, stopped)
	}
	w.expect("a: job/0; b: job/1 tiny/0")
}

func TestAGangThatCouldNeverFitHoldsNothingBack(t *testing.T) {
	w := newWorld(t, "a", "b")
	w.apply("job", count(3), memory(7*gib), asGang(domain.Gang{}))
	w.pass(time.Hour)
	w.apply("web", count(2), memory(4*gib))
	w.expect("a: web/0; b: web/1")
}

func TestTwoGangsDoNotShareOutWhatOneNeeds(t *testing.T) {
	w := newWorld(t, "a", "b", "c", "d")
	w.edit("one", count(3), memory(5*gib), asGang(domain.Gang{}))
	w.apply("two", count(3), memory(5*gib), asGang(domain.Gang{}))
	w.expect("a: one/0; b: one/1; c: one/2")
	w.pass(time.Hour)
	w.apply("one", stopped)
	assert.Equal(t, 3, w.tallyOf(domain.OrderRun, "two"))
}

func TestALeaderMayDieAfterAnyPartOfAGangIsWritten(t *testing.T) {
	halfPlaced := func() *world {
		w := newWorld(t, "a", "b")
		w.edit("job", count(2), memory(5*gib), asGang(domain.Gang{}))
		w.plan("b")
		w.expect("a: job/0(hold)")
		return w
	}
	t.Run("the next places the rest", func(*testing.T) {
		w := halfPlaced()
		w.elect()
		w.pass(0)
		w.expect("a: job/0; b: job/1")
	})
	t.Run("or gives up the part", func(*testing.T) {
		w := halfPlaced()
		w.host("b").drain()
		w.elect()
		w.pass(0)
		w.expect("")
	})
	t.Run("or starts the rest", func(*testing.T) {
		w := halfPlaced()
		w.plan()
		w.host("a").act()
		w.host("b").act()
		w.hear(w.machines...)
		w.plan("a")
		w.expect("a: job/0(hold); b: job/1")
		w.elect()
		w.plan()
		w.expect("a: job/0; b: job/1")
	})
}

func TestAGangWaitsForCardsAndIsNotStarvedOfThem(t *testing.T) {
	w := newWorld(t, "a", "b")
	for _, m := range w.machines {
		m.plugIn(cardT4(0), cardT4(0))
	}
	w.apply("old", cardPart(0.25))
	w.apply("job", count(2), onCards(domain.GPURequest{Count: 2}), asGang(domain.Gang{}))
	w.expectCards("old/0=a:c0")
	assert.Contains(t, w.why("job", 0), "needs places for 2 members at once, and has found 1")
	w.pass(gangPatience)
	w.apply("late", cardPart(0.25))
	assert.Contains(t, w.why("late", 0), "kept for gang job")
	w.apply("old", stopped)
	w.expectCards("job/0=b:c0,c1 job/1=a:c0,c1")
}

func TestAGangEvictsForCardsOnlyIfAllOfItThenFits(t *testing.T) {
	w := newWorld(t, "a", "b")
	w.setPool(func(pool *domain.Pool) { pool.Preemption = true })
	for _, m := range w.machines {
		m.plugIn(cardT4(0))
	}
	card := onCards(domain.GPURequest{Count: 1})
	w.apply("low", count(2), card, asGang(domain.Gang{}))
	w.apply("high", count(3), card, asGang(domain.Gang{}), priority(1))
	w.expectCards("low/0=a:c0 low/1=b:c0")
	w.apply("high", count(1))
	w.expectCards("high/0=a:c0")
	w.apply("high", stopped)
	assert.Equal(t, 2, w.tallyOf(domain.OrderRun, "low"))
}
