package plan

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
)

// onA has one instance on host a, and an empty host b.
func onA(t *testing.T, options ...option) (w *world, a, b *machine) {
	w = newWorld(t, "a", "b")
	w.apply("s", options...)
	w.expect("a: s/0")
	return w, w.host("a"), w.host("b")
}

func TestGraceOfASilentHost(t *testing.T) {
	for name, c := range map[string]struct {
		grace time.Duration
		given func(*world)
	}{
		"by default":         {gather, func(*world) {}},
		"connection timeout": {time.Hour, func(w *world) { w.setPool(func(pool *domain.Pool) { pool.ConnectionTimeout = 3_600_000 }) }},
		"announced restart":  {time.Minute, func(w *world) { w.host("a").leave(domain.LeavingRestart) }},
		"election":           {2 * timeout, (*world).elect},
		"reconnect":          {2 * timeout, func(w *world) { w.planner.Reconnected(w.now) }},
		"found silent":       {2 * timeout, func(w *world) { w.host("a").cut(); w.elect() }},
	} {
		t.Run(name, func(t *testing.T) {
			w, a, _ := onA(t)
			c.given(w)
			a.cut()
			w.expectAfter(c.grace, "a: s/0", "b: s/0")
		})
	}
}

func TestAReturningHostsReportMayComeBeforeItsSession(t *testing.T) {
	w, a, _ := onA(t)
	a.leave(domain.LeavingRestart)
	a.cut()
	w.pass(30 * time.Second)
	back := w.planner.hosts[a.stored.ID].Host
	back.Leaving = ""
	w.planner.SetHost(back, w.now)
	assert.Empty(t, w.planner.Plan(w.now).Lost)
}

func TestAQuickRestartsReportMayComeWithItsSilence(t *testing.T) {
	w, a, _ := onA(t)
	a.leave(domain.LeavingRestart)
	w.pass(0)
	back := w.planner.hosts[a.stored.ID].Host
	back.Alive, back.Leaving = false, ""
	w.planner.SetHost(back, w.now)
	assert.Empty(t, w.planner.Plan(w.now.Add(30*time.Second)).Lost)
}

func TestABlipMovesNothing(t *testing.T) {
	w, a, _ := onA(t)
	before := a.work
	for range 3 {
		a.cut()
		w.pass(gather - instant)
		a.comeBack()
		w.pass(0)
	}
	w.pass(time.Hour)
	assert.Same(t, before, a.work)
}

func TestALossThatWasNotWrittenGetsTheGraceOfAReconnect(t *testing.T) {
	w, a, _ := onA(t)
	a.cut()
	w.pass(0)
	w.now = w.now.Add(gather)
	w.plan("a", "b")
	assert.Equal(t, []string{"a"}, w.last.Lost)
	w.planner.Reconnected(w.now)
	w.expectAfter(2*timeout, "a: s/0", "b: s/0")
}

func TestAHostThatReturnsBeforeItsSuccessorStartsKeepsItsInstance(t *testing.T) {
	w, a, b := onA(t)
	before := a.work.Assignments
	b.slow = true
	a.cut()
	w.pass(time.Hour)
	w.expect("a: s/0(revoked); b: s/0")

	a.comeBack()
	w.pass(0)
	w.expect("a: s/0")
	assert.Equal(t, before, a.work.Assignments)
}

func TestTheSurplusStopsWhenItsHostReturns(t *testing.T) {
	w, a, _ := onA(t)
	a.cut()
	w.pass(gather)
	require.Len(t, a.copies, 1)
	a.comeBack()
	w.pass(0)
	w.expect("b: s/0")
	assert.Empty(t, a.copies)
}

func TestFenceWaitsOutTheLease(t *testing.T) {
	w, a, _ := onA(t, mode(domain.DisconnectFence))
	a.cut()
	w.expectAfter(gather, "a: s/0", "a: s/0(revoked); b: s/0(hold)")
	assert.Equal(t, "the copy on host a, which is out of reach, is fenced: its lease of 30s must lapse before another starts", w.why("s", 0))
	w.expectAfter(fenceWait, "a: s/0(revoked); b: s/0(hold)", "b: s/0")
}

func TestTheLeaseCountsFromWhenTheRevocationWasSurelyStored(t *testing.T) {
	revoked := func(t *testing.T, unwritten ...string) *world {
		t.Helper()
		w, a, _ := onA(t, mode(domain.DisconnectFence))
		a.cut()
		w.pass(0)
		w.now = w.now.Add(gather)
		w.plan(unwritten...)
		w.now = w.now.Add(time.Minute)
		return w
	}
	t.Run("slow write", func(t *testing.T) { revoked(t).expectAfter(fenceWait, "a: s/0(revoked); b: s/0(hold)", "b: s/0") })
	t.Run("failed write", func(t *testing.T) { revoked(t, "a").expectAfter(fenceWait, "a: s/0(revoked); b: s/0(hold)", "b: s/0") })
	t.Run("new leader", func(t *testing.T) {
		w := revoked(t)
		w.elect()
		w.expectAfter(fenceWait, "a: s/0(revoked); b: s/0(hold)", "b: s/0")
	})
	t.Run("later failure", func(t *testing.T) {
		w := revoked(t)
		w.pass(10 * time.Second)
		w.planner.SetWork("a", w.host("a").work, w.now)
		w.expectAfter(fenceWait-10*time.Second, "a: s/0(revoked); b: s/0(hold)", "b: s/0")
	})
}

func TestDeclareGoneDoesNotShortenALease(t *testing.T) {
	w, a, _ := onA(t, mode(domain.DisconnectFence))
	a.cut()
	a.declareGone()
	w.expectAfter(fenceWait, "a: s/0(stop); b: s/0(hold)", "b: s/0")
}

func TestAFencedInstanceIsReinstatedAndThenNeedsAWholeLeaseAgain(t *testing.T) {
	w, a, _ := onA(t, mode(domain.DisconnectFence))
	a.cut()
	w.pass(20 * time.Second)
	a.comeBack()
	w.pass(0)
	w.expect("a: s/0")
	a.cut()
	w.expectAfter(gather+fenceWait, "a: s/0(revoked); b: s/0(hold)", "b: s/0")
}

func TestAnOldCopyIsNotReinstatedBesideAFencedSuccessor(t *testing.T) {
	w, a, b := onA(t)
	w.apply("s", mode(domain.DisconnectFence))
	b.hung = true
	a.powerOff()
	w.pass(gather)
	a.comeBack()
	w.pass(0)
	w.expect("b: s/0")
}

func TestWaitModeWaitsForTheHostOrTheOperator(t *testing.T) {
	w, a, _ := onA(t, mode(domain.DisconnectWait))
	a.powerOff()
	w.pass(24 * time.Hour)
	w.expect("a: s/0")

	w.apply("s", replacing(0))
	w.pass(24 * time.Hour)
	w.expect("a: s/0(stop); b: s/0(hold)")
	assert.Equal(t, "the copy on host a must stop first, but that host is silent; if it is off, run `serviced host declare-gone a`", w.why("s", 0))

	a.declareGone()
	w.pass(0)
	w.expect("b: s/0")
}

func TestAnExclusiveInstanceIsReplacedOnALostHostIfItSaysSo(t *testing.T) {
	w, a, _ := onA(t, mode(domain.DisconnectReplace, domain.Volume{}))
	a.cut()
	w.expectAfter(gather, "a: s/0", "b: s/0")
}

func TestANewLeaderGivesAStoppingInstanceItsHostsGrace(t *testing.T) {
	w, a, _ := onA(t, mode(domain.DisconnectReplace, domain.Volume{}))
	a.leave(domain.LeavingRestart)
	a.cut()
	w.apply("s", replacing(0))
	w.elect()
	w.expectAfter(time.Minute, "a: s/0(stop); b: s/0(hold)", "b: s/0")
}

// In each case host a has stopped the instance unasked, and would start it again under its old order.
func TestAnExclusiveSuccessorWaitsUntilTheStopIsStored(t *testing.T) {
	for name, stop := range map[string]func(*machine){
		"shut down":     func(m *machine) { m.leave(domain.LeavingShutdown) },
		"declared gone": func(m *machine) { m.powerOff(); m.declareGone() },
		"refused":       func(m *machine) { m.refusing = true; m.act() },
	} {
		resume := func(m *machine) {
			m.refusing = false
			m.comeBack()
			m.act()
		}
		t.Run(name+", and the plan is written in part", func(t *testing.T) {
			w, a, _ := onA(t, mode(domain.DisconnectWait))
			stop(a)
			w.hear(a)
			w.plan("a")
			w.expect("a: s/0; b: s/0(hold)")
			resume(a)
			w.pass(0)
			w.expect("a: s/0")
		})
		t.Run(name+", and back before the leader hears", func(t *testing.T) {
			w, a, _ := onA(t, mode(domain.DisconnectWait))
			stop(a)
			w.hear(a)
			resume(a)
			w.plan()
			w.plan()
			assert.Equal(t, []string{"a"}, w.last.Reports)
			assert.Equal(t, []string{appID}, w.last.Apps)
			w.expect("a: s/0(stop); b: s/0(hold)")
		})
	}
}

func massLoss(t *testing.T) *world {
	w := newWorld(t, "a", "b", "c")
	w.apply("s", count(3))
	w.host("a").cut()
	w.pass(timeout / 3)
	w.host("b").cut()
	w.pass(0)
	return w
}

func TestAMassLossIsHeldForFiveMinutes(t *testing.T) {
	w := massLoss(t)
	require.Len(t, w.backlog.Notes, 1)
	assert.Contains(t, w.backlog.Notes[0], "the instances of the 2 still silent are not moved until 00:06:02 UTC")
	w.expectAfter(5*time.Minute-timeout/3, "a: s/0; b: s/1; c: s/2", "b: s/1; c: s/0 s/2")
	w.expectAfter(timeout/3, "b: s/1; c: s/0 s/2", "c: s/0 s/1 s/2")
	assert.Empty(t, w.backlog.Notes)
}

func TestAMassLossEndsHostByHost(t *testing.T) {
	w := massLoss(t)
	w.host("a").declareGone()
	w.pass(time.Minute)
	w.expect("b: s/1; c: s/0 s/2")
	assert.Contains(t, w.backlog.Notes[0], "the 1 still silent")

	w.host("b").comeBack()
	w.pass(0)
	assert.Empty(t, w.backlog.Notes)
}

func TestANewLeaderHoldsAMassLossToo(t *testing.T) {
	w := massLoss(t)
	w.elect()
	w.expectAfter(5*time.Minute, "a: s/0; b: s/1; c: s/2", "c: s/0 s/1 s/2")
}

func TestWhatIsNoMassLoss(t *testing.T) {
	t.Run("half", func(t *testing.T) {
		w := newWorld(t, "a", "b", "c", "d")
		w.apply("s", count(2))
		w.host("a").cut()
		w.host("b").cut()
		w.expectAfter(gather, "a: s/0; b: s/1", "c: s/0; d: s/1")
	})
	t.Run("announced restarts", func(t *testing.T) {
		w := newWorld(t, "a", "b", "c")
		w.apply("s", count(2))
		for _, m := range w.machines[:2] {
			m.leave(domain.LeavingRestart)
			m.cut()
		}
		w.expectAfter(time.Minute, "a: s/0; b: s/1", "c: s/0 s/1")
	})
	t.Run("hosts that have long been waited for", func(t *testing.T) {
		w := newWorld(t, "a", "b", "c", "d", "e")
		w.apply("db", count(2), mode(domain.DisconnectWait))
		w.apply("web")
		for _, m := range w.machines[:2] {
			m.powerOff()
			w.pass(time.Hour)
		}
		w.host("c").powerOff()
		w.elect()
		w.expectAfter(2*timeout, "a: db/0; b: db/1; c: web/0", "a: db/0; b: db/1; d: web/0")
	})
}

func TestAHostThatShutsDownHandsOverAtOnce(t *testing.T) {
	w := newWorld(t, "a")
	w.edit("db", mode(domain.DisconnectWait))
	w.edit("lock", mode(domain.DisconnectFence))
	w.apply("web")
	w.join("b", 4, 8*gib)
	w.elect()
	a := w.host("a")
	a.slow = true
	a.leave(domain.LeavingShutdown)
	w.pass(0)
	w.expect("a: db/0(stop) lock/0(stop) web/0(stop); b: db/0(hold) lock/0(hold) web/0")
	assert.Equal(t, "the copy on host a must stop first", w.why("db", 0))

	a.slow = false
	w.pass(0)
	w.expect("b: db/0 lock/0 web/0")
}

func TestARemovedHostIsDrainedFirst(t *testing.T) {
	w, a, _ := onA(t)
	a.slow, a.stored.Removing = true, true
	w.pass(time.Hour)
	w.expect("a: s/0(stop); b: s/0")
	a.slow = false
	w.pass(0)
	assert.Equal(t, []*machine{a}, w.removed)
}

func TestAHostWithoutItsEngine(t *testing.T) {
	t.Run("loses its instances after a minute", func(t *testing.T) {
		w, a, _ := onA(t)
		a.noEngine = true
		w.expectAfter(time.Minute, "a: s/0", "b: s/0")
	})
	t.Run("follows a change of the connection timeout", func(t *testing.T) {
		w, a, _ := onA(t)
		w.setPool(func(pool *domain.Pool) { pool.ConnectionTimeout = 3_600_000 })
		a.noEngine = true
		w.pass(10 * time.Minute)
		w.expect("a: s/0")
		w.setPool(func(pool *domain.Pool) { pool.ConnectionTimeout = 0 })
		w.pass(0)
		w.expect("b: s/0")
	})
	t.Run("keeps those that wait", func(t *testing.T) {
		w, a, _ := onA(t, mode(domain.DisconnectWait))
		a.noEngine = true
		w.pass(time.Hour)
		w.expect("a: s/0")
		w.apply("s", replacing(0))
		assert.Contains(t, w.why("s", 0), "that host's docker runtime does not answer")
	})
}

func TestAStopOnAHostWithNoEngineNeedsNoReportToEnd(t *testing.T) {
	w := newWorld(t, "a")
	w.apply("logs", everyHost(true))
	w.host("a").noEngine = true
	w.pass(time.Hour)
	w.host("a").hung = true
	w.apply("logs", stopped)
	w.expect("")
}
