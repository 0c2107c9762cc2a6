package plan

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
)

// expectRestarted compares the indexes that the last restart has reached.
func (w *world) expectRestarted(want ...int) {
	w.t.Helper()
	var got []int
	s := w.services["s"]
	for index := range s.wanted() {
		for _, a := range w.filled()[domain.Slot("s", index)] {
			if !s.Control.Restarts(&a) {
				got = append(got, index)
			}
		}
	}
	require.Equal(w.t, want, got)
}

func three(t *testing.T, options ...option) *world {
	w := newWorld(t, "a", "b", "c")
	w.apply("s", append(options, count(3))...)
	w.expect("a: s/0; b: s/1; c: s/2")
	return w
}

func TestRestartRollsInPlace(t *testing.T) {
	w := three(t, policy(domain.StrategyRequireSeparate), memory(8*gib))
	w.join("0-idle", 64, 64*gib)
	for _, m := range w.machines {
		m.warming = true
	}
	w.apply("s", restarted)
	w.expectRestarted(0)
	w.elect()
	w.pass(time.Minute)
	w.expectRestarted(0)

	w.host("a").warming = false
	w.pass(0)
	w.expectRestarted(0, 1)

	w.pass(rollPatience - instant)
	w.expectRestarted(0, 1)
	w.pass(instant)
	w.expectRestarted(0, 1, 2)
	w.expect("a: s/0; b: s/1; c: s/2")
}

func TestRestartGoesOnPastAHostThatNeverAnswers(t *testing.T) {
	w := three(t)
	w.host("a").hung = true
	w.apply("s", restarted)
	w.expectRestarted(1, 2)
	w.expect("a: s/0 s/0(hold); b: s/1; c: s/2")
}

func TestRestartTakesWhatIsNotRunningFirst(t *testing.T) {
	w := three(t)
	w.host("c").slow = true
	clear(w.host("c").copies)
	w.apply("s", restarted)
	w.expectRestarted()
	w.host("c").slow, w.host("c").warming = false, true
	w.pass(0)
	w.expectRestarted(2)
}

func TestRestartComesBackForAHostThatWasAway(t *testing.T) {
	w := three(t, mode(domain.DisconnectWait))
	w.host("a").cut()
	w.host("b").noEngine = true
	w.apply("s", restarted)
	w.expectRestarted(2)
	w.expect("a: s/0; b: s/1; c: s/2")
	w.heal()
	w.expectRestarted(0, 1, 2)
}

func TestRestartIsNotStalledByAVacantSlot(t *testing.T) {
	t.Run("that fits nowhere", func(t *testing.T) {
		w := three(t, policy(domain.StrategyRequireSeparate))
		w.apply("s", count(4), restarted)
		w.expectRestarted(0, 1, 2)
	})
	t.Run("that waits for a silent host", func(t *testing.T) {
		w := three(t, mode(domain.DisconnectWait))
		w.host("a").cut()
		w.apply("s", replacing(0), restarted)
		w.expectRestarted(1, 2)
	})
	t.Run("whose last copy never stops", func(t *testing.T) {
		w := three(t)
		w.host("a").slow = true
		w.apply("s", replacing(0), restarted)
		w.expectRestarted()
		w.pass(rollPatience)
		w.expectRestarted(1, 2)
	})
}

func TestRestartMovesWhatNoLongerFits(t *testing.T) {
	w := newWorld(t, "a")
	w.apply("s")
	w.join("big", 4, 16*gib)
	w.apply("s", memory(12*gib))
	w.expect("a: s/0")
	w.apply("s", restarted)
	w.expect("big: s/0")
}

func TestARestartThatFitsNowhereLeavesTheInstanceRunning(t *testing.T) {
	for want, change := range map[string]option{
		"no host fits: 1 of 1 short of memory (it needs 9G; the most free is 8G, on a)":                   memory(9 * gib),
		`the pool's leader knows no strategy "x"; change the service's HostPolicy or the pool's strategy`: policy("x"),
	} {
		w := newWorld(t, "a")
		w.apply("s")
		before := w.host("a").work
		w.apply("s", change, restarted)
		w.pass(time.Hour)
		assert.Same(t, before, w.host("a").work)
		assert.Equal(t, "it runs on, as its replacement has no place: "+want, w.why("s", 0))

		w.apply("s", memory(2*gib), policy(""))
		w.expectRestarted(0)
		assert.Empty(t, w.backlog.Waits)
	}
}

func TestARestartThatFreesRoomWakesWhatWaits(t *testing.T) {
	w := newWorld(t, "a")
	w.apply("s", memory(8*gib))
	w.apply("other", memory(4*gib))
	w.apply("s", memory(gib), restarted)
	w.expect("a: other/0 s/0")
}

func TestARestartIntoAnotherModeStopsFirst(t *testing.T) {
	w, a, _ := onA(t)
	w.edit("s", mode(domain.DisconnectFence), restarted, order(domain.StartFirst))
	w.plan()
	a.act()
	a.slow = true
	w.pass(0)
	w.expect("a: s/0(hold) s/0(stop)")
	a.slow = false
	w.pass(0)
	assert.Equal(t, domain.DisconnectFence, w.filled()["s/0"][0].OnDisconnect)
}

func TestAnOldRefusalDoesNotHoldUpARestart(t *testing.T) {
	w := newWorld(t, "a", "b")
	a := w.host("a")
	w.apply("s")
	// It refuses one instance while it runs another.
	a.hung = true
	w.apply("s", count(2), policy(domain.StrategyPack))
	a.stored.Instances = map[string]domain.InstanceReport{"s-0-1": {State: domain.InstanceStarted}, "s-1-2": {State: domain.InstanceRefused}}
	a.version++
	w.pass(0)
	a.hung = false
	w.pass(refusalMemory)
	w.apply("s", restarted)
	w.expectRestarted(0, 1)
	w.expect("a: s/0; b: s/1")
}

func TestOneInstanceOrAllArePlacedAfresh(t *testing.T) {
	w := newWorld(t, "a")
	w.apply("s", count(3))
	w.join("b", 4, 8*gib)
	w.join("c", 4, 8*gib)
	w.host("a").slow = true
	w.apply("s", replacing(1))
	w.expect("a: s/0 s/1(stop) s/2; b: s/1(hold)")
	w.host("a").slow = false
	w.pass(0)
	w.expect("a: s/0 s/2; b: s/1")

	w.apply("s", afresh)
	w.expect("a: s/0; b: s/1; c: s/2")
}
