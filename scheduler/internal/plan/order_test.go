package plan

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
)

// layered has db on host a and web, which starts after it, on host b. Both were just deployed.
func layered(t *testing.T, db, web option) (w *world, a, b *machine) {
	w = newWorld(t, "a", "b")
	w.edit("db", db)
	w.edit("web", web)
	return w, w.host("a"), w.host("b")
}

func eachOrder(t *testing.T, test func(t *testing.T, w *world, a, b *machine)) {
	for name, options := range map[string][2]option{
		"DependsOn": {level(0), dependsOn("db")}, "StartLevel": {level(1), level(2)}, "StartLevel 0": {level(7), level(0)},
	} {
		t.Run(name, func(t *testing.T) {
			w, a, b := layered(t, options[0], options[1])
			w.pass(0)
			w.expect("a: db/0; b: web/0")
			test(t, w, a, b)
		})
	}
}

func TestAColdStartWaitsForItsDependencyToBeHealthy(t *testing.T) {
	w, a, _ := layered(t, level(0), dependsOn("db"))
	a.warming = true
	w.pass(24 * time.Hour)
	w.expect("a: db/0; b: web/0(hold)")
	assert.Equal(t, []domain.Wait{{Reason: "it depends on db, which is not healthy yet", Routine: true, Subjects: []string{"web"}}}, w.backlog.Waits)

	w.apply("db", stopped)
	assert.Equal(t, []domain.Wait{{Reason: "it depends on db, which is stopped", Subjects: []string{"web"}}}, w.backlog.Waits)

	a.warming = false
	w.apply("db", count(1))
	w.expect("a: db/0; b: web/0")
}

func TestAServiceThatRunsGrowsWithoutItsDependency(t *testing.T) {
	w, _, _ := layered(t, level(0), dependsOn("db"))
	w.pass(0)
	w.apply("db", stopped)
	w.apply("web", count(2))
	w.expect("a: web/1; b: web/0")
}

func TestAStartLevelWaitsTenMinutesForTheOneBefore(t *testing.T) {
	for _, later := range []uint{2, 0} {
		w, a, _ := layered(t, level(1), level(later))
		a.slow = true
		w.pass(0)
		assert.Equal(t, "db has the earlier StartLevel 1, and has yet to start", w.reason("web"))
		w.expectAfter(orderPatience, "a: db/0; b: web/0(hold)", "a: db/0; b: web/0")
	}

	w, a, _ := layered(t, level(1), level(2))
	a.warming = true
	w.pass(0)
	w.expect("a: db/0; b: web/0")
}

func TestUpdatesFollowTheOrder(t *testing.T) {
	eachOrder(t, func(t *testing.T, w *world, a, _ *machine) {
		a.warming = true
		w.edit("db", updated("v2"))
		w.apply("web", updated("v2"))
		w.expectRevisions("db", "v1+v2")
		w.expectRevisions("web", "v1")
		assert.Contains(t, w.why("web", 0), "db")
		w.warm(false)
		w.expectRevisions("web", "v2")
	})
}

func TestAnUpdateWaitsForAnUnhealthyDependency(t *testing.T) {
	w, _, _ := layered(t, order(domain.StopFirst), dependsOn("db"))
	w.pass(0)
	w.edit("db", updated(sick))
	w.apply("web", updated("v2"))
	w.pass(time.Hour)
	w.expectRevisions("web", "v1")
	assert.Equal(t, "it depends on db, which is not healthy yet", w.why("web", 0))
}

func TestAServiceGoesFirstWhereItsDependencyNeedsItsRoom(t *testing.T) {
	w := newWorld(t, "a")
	w.edit("db", memory(2*gib))
	w.apply("web", memory(6*gib), dependsOn("db"))
	w.edit("db", memory(6*gib), updated("v2"))
	w.apply("web", memory(2*gib), updated("v2"))
	w.expectRevisions("db", "v2")
	w.expectRevisions("web", "v2")
}

func TestStopsRunInReverse(t *testing.T) {
	eachOrder(t, func(t *testing.T, w *world, _, b *machine) {
		b.slow = true
		w.edit("db", stopped)
		w.apply("web", stopped)
		assert.Equal(t, "web must stop first", w.why("db", 0))
		w.expectAfter(orderPatience, "a: db/0; b: web/0(stop)", "b: web/0(stop)")
	})
	eachOrder(t, func(_ *testing.T, w *world, _, _ *machine) {
		w.edit("db", stopped)
		w.edit("web", stopped)
		w.plan()
		w.expect("a: db/0; b: web/0(stop)")
		w.pass(0)
		w.expect("")
	})
}

func TestAStopHasItsOwnPatience(t *testing.T) {
	w, a, b := layered(t, level(1), level(2))
	w.edit("last", level(3), memory(0))
	w.pass(0)
	a.warming = true
	w.edit("db", updated("v2"))
	w.apply("web", updated(missing))
	w.pass(time.Hour)

	a.slow, b.slow = true, true
	w.edit("last", stopped)
	w.apply("web", stopped)
	assert.Equal(t, "last must stop first", w.why("web", 0))
}

func TestARemovedServiceStopsAtOnce(t *testing.T) {
	eachOrder(t, func(_ *testing.T, w *world, _, b *machine) {
		b.slow = true
		delete(w.services, "db")
		w.apply("web", stopped)
		w.expect("b: web/0(stop)")
	})
}

func TestPausesRunInReverseAndResumeInOrder(t *testing.T) {
	eachOrder(t, func(t *testing.T, w *world, a, b *machine) {
		pauses := func() []bool { return []bool{w.filled()["db/0"][0].Paused, w.filled()["web/0"][0].Paused} }
		b.slow = true
		w.edit("db", paused(true))
		w.apply("web", paused(true))
		assert.Equal(t, []bool{false, true}, pauses())
		assert.Equal(t, "web must pause first", w.why("db", 0))
		b.slow = false
		w.pass(0)
		assert.Equal(t, []bool{true, true}, pauses())

		a.slow = true
		w.edit("db", paused(false))
		w.apply("web", paused(false))
		assert.Equal(t, []bool{false, true}, pauses())
		assert.Equal(t, "db must resume first", w.why("web", 0))
		a.slow = false
		w.pass(0)
		assert.Equal(t, []bool{false, false}, pauses())
		assert.Empty(t, w.backlog.Waits)
	})
}

func TestAPausedServiceStartsAndReplacesNothing(t *testing.T) {
	w := three(t, order(domain.StopFirst))
	w.apply("s", paused(true))
	w.apply("s", count(4), updated("v2"))
	w.pass(time.Hour)
	w.expectRevisions("s", "v1 v1 v1 -")
	assert.Equal(t, "the service is paused", w.reason("s"))

	// Instances that have yet to resume are not taken for broken, and so keep to the batch.
	w.watch = func() { require.GreaterOrEqual(t, w.healthy("s"), 2) }
	w.apply("s", paused(false))
	w.expectRevisions("s", "v2 v2 v2 v2")
}

func TestChangeOptions(t *testing.T) {
	const changed, zeroDown = domain.RestartAllOnInstanceChanged, domain.RestartAllOnInstanceZeroDown
	edit := func(change option) func(*world) { return func(w *world) { w.edit("s", change) } }
	lose := func(name string) func(*world) { return func(w *world) { w.host(name).powerOff() } }
	for name, c := range map[string]struct {
		option string
		event  func(*world)
		kept   int
	}{
		"more":                  {changed, edit(count(4)), 0},
		"fewer":                 {changed, edit(count(2)), 0},
		"one restarted":         {changed, edit(replacing(1)), 0},
		"one lost":              {changed, lose("b"), 0},
		"one drained":           {changed, func(w *world) { w.host("b").drain() }, 0},
		"updated":               {changed, edit(updated("v2")), 0},
		"zero down: first lost": {zeroDown, lose("a"), 0},
		"zero down: other lost": {zeroDown, lose("b"), 2},
		"zero down: more":       {zeroDown, edit(count(4)), 3},
	} {
		t.Run(name, func(t *testing.T) {
			w := three(t, together(c.option))
			before, started := w.placements(), set[string]{}
			census := func() (old, fresh int) {
				for _, m := range w.machines {
					for key := range m.copies {
						if _, was := before[m.name+" "+key]; was {
							old++
						} else {
							fresh++
							started.add(m.name + " " + key)
						}
					}
				}
				return old, fresh
			}
			w.watch = func() {
				old, fresh := census()
				require.False(t, c.kept == 0 && old > 0 && fresh > 0, "old and new instances run together")
			}
			c.event(w)
			w.pass(time.Hour)
			old, fresh := census()
			assert.Equal(t, []int{c.kept, w.services["s"].Count - c.kept}, []int{old, fresh})
			assert.Len(t, started, fresh, "none is restarted twice")
		})
	}
}

func TestARestartOfAllIsNotRepeatedForASlotThatFitsNowhere(t *testing.T) {
	w := newWorld(t, "a")
	w.apply("s", count(3), memory(3*gib), together(domain.RestartAllOnInstanceChanged))
	before := w.placements()
	w.join("tiny", 1, gib)
	w.pass(time.Hour)
	assert.Equal(t, before, w.placements())
}

func TestARestartOfAllDoesNotBeginWhileOneCouldNotFollow(t *testing.T) {
	w := three(t, together(domain.RestartAllOnInstanceChanged), mode(domain.DisconnectWait))
	w.host("a").powerOff()
	w.apply("s", replacing(0))
	w.pass(time.Hour)
	assert.Equal(t, 2, w.healthy("s"))
	assert.Contains(t, w.reason("s"), "declare-gone a")
}
