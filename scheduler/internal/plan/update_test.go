package plan

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
)

// expectRevisions compares the revisions that a service's slots are told to run, as in "v2 v1+v2 -".
func (w *world) expectRevisions(id, want string) {
	w.t.Helper()
	var slots []string
	for index := range w.services[id].Count {
		var revisions []string
		for _, a := range w.filled()[domain.Slot(id, index)] {
			revisions = append(revisions, a.Revision)
		}
		slices.Sort(revisions)
		slots = append(slots, cmp.Or(strings.Join(revisions, "+"), "-"))
	}
	require.Equal(w.t, want, strings.Join(slots, " "))
}

// warm sets whether new instances wait for a verdict on their health, and lets all else happen.
func (w *world) warm(warming bool) {
	for _, m := range w.machines {
		m.warming = warming
	}
	w.pass(0)
}

// pardon lets what runs now become healthy, and nothing that starts later.
func (w *world) pardon() {
	for _, m := range w.machines {
		for _, c := range m.copies {
			c.health = domain.Healthy
		}
	}
	w.pass(0)
}

func (w *world) isRoutine(reason string) bool {
	return w.backlog.Waits[slices.IndexFunc(w.backlog.Waits, func(wait domain.Wait) bool { return wait.Reason == reason })].Routine
}

func process(w *world) option {
	for _, m := range w.machines {
		m.processes = true
	}
	w.pass(0)
	return func(s *Service) { s.Runtime = domain.RuntimeProcess }
}

type shapesByIndex []string

func (s shapesByIndex) Shape(_ string, index int) string { return s[index] }

func TestAnUpdateReplacesOnlyWhatIsOutOfShape(t *testing.T) {
	w := three(t)
	before := w.placements()
	w.apply("s", updated("v1"))
	assert.Equal(t, before, w.placements())

	s := w.services["s"]
	old := s.Shapes.Shape("s", 0)
	s.Revision, s.Shapes, s.Control = "v2", shapesByIndex{old, "other", old}, s.Control.Updating(0)
	w.services["s"] = s
	w.tellApp()
	w.pass(0)
	w.expectRevisions("s", "v1 v2 v1")
}

func TestUpdateOrders(t *testing.T) {
	none := func(*world) option { return func(*Service) {} }
	given := func(o option) func(*world) option { return func(*world) option { return o } }
	for name, c := range map[string]struct {
		service func(*world) option
		order   domain.UpdateOrder
		want    string
	}{
		"default":                {none, "", "v1+v2 v1"},
		"default, no room":       {given(memory(5 * gib)), "", "v2 v1"},
		"default, kept apart":    {given(policy(domain.StrategyRequireSeparate)), "", "v2 v1"},
		"default, exclusive":     {given(mode(domain.DisconnectWait)), "", "v2 v1"},
		"default, process":       {process, "", "v2 v1"},
		"stop-first":             {none, domain.StopFirst, "v2 v1"},
		"start-first, process":   {process, domain.StartFirst, "v1+v2 v1"},
		"start-first, exclusive": {given(mode(domain.DisconnectFence)), domain.StartFirst, "v2 v1"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "a", "b")
			w.apply("s", count(2), c.service(w), order(c.order))
			w.warm(true)
			w.apply("s", updated("v2"))
			w.expectRevisions("s", c.want)
			assert.Equal(t, "its turn comes once instance 0 is healthy", w.why("s", 1))
			w.warm(false)
			w.expectRevisions("s", "v2 v2")
			w.expect("a: s/0; b: s/1")
			assert.Empty(t, w.backlog.Waits)
		})
	}
}

func TestStartFirstWithoutRoomWaitsOrMoves(t *testing.T) {
	w := newWorld(t, "a")
	w.apply("s", memory(5*gib), order(domain.StartFirst))
	w.apply("s", updated("v2"))
	w.expectRevisions("s", "v1")
	assert.Contains(t, w.why("s", 0), "short of memory (it needs 5G; the most free is 3G, on a)")
	w.join("b", 4, 8*gib)
	w.pass(0)
	w.expect("b: s/0")
}

func TestNewInstancesLeaveAStartFirstUpdateItsRoom(t *testing.T) {
	w := newWorld(t, "a")
	w.apply("s", count(2), memory(2*gib), order(domain.StartFirst))
	w.watch = func() { require.GreaterOrEqual(t, w.healthy("s"), 2) }
	w.apply("s", count(4), updated("v2"))
	w.expectRevisions("s", "v2 v2 v2 v2")
}

func TestAnUpdateThatShrinksMakesRoomForItsNewInstances(t *testing.T) {
	w := newWorld(t, "a")
	w.apply("s", count(2), memory(4*gib))
	w.watch = func() { require.GreaterOrEqual(t, w.healthy("s"), 1) }
	w.apply("s", count(4), memory(2*gib), updated("v2"))
	w.expectRevisions("s", "v2 v2 v2 v2")
}

func TestAnUpdateGoesInBatches(t *testing.T) {
	w := newWorld(t, "a", "b")
	w.apply("s", count(5), batches(2), order(domain.StopFirst))
	w.warm(true)
	w.apply("s", updated("v2"))
	for _, want := range []string{"v2 v2 v1 v1 v1", "v2 v2 v2 v2 v1", "v2 v2 v2 v2 v2"} {
		w.pass(time.Hour)
		w.expectRevisions("s", want)
		w.pardon()
	}
}

func TestAnImageThatCannotBePulledTakesNothingDown(t *testing.T) {
	w := three(t, order(domain.StopFirst))
	before := w.placements()
	w.apply("s", updated(missing))
	w.pass(time.Hour)
	w.expect("a: s/0 s/0(hold); b: s/1 s/1(hold); c: s/2 s/2(hold)")
	assert.Equal(t, "host b cannot fetch its image or its settings, and keeps trying", w.why("s", 1))
	assert.False(t, w.isRoutine(w.why("s", 1)))

	w.apply("s", updated("v1"))
	assert.Equal(t, before, w.placements())
}

func TestAnUnhealthySuccessorStallsTheUpdate(t *testing.T) {
	for how, want := range map[domain.UpdateOrder]string{domain.StartFirst: "sick+v1 v1 v1", domain.StopFirst: "sick v1 v1"} {
		w := three(t, order(how))
		w.apply("s", updated(sick))
		w.pass(24 * time.Hour)
		w.expectRevisions("s", want)

		// A second update mends what is broken before it touches what serves.
		w.warm(true)
		w.watch = func() { require.GreaterOrEqual(t, w.healthy("s"), 2) }
		w.apply("s", updated("v3"))
		w.expectRevisions("s", map[domain.UpdateOrder]string{domain.StartFirst: "v1+v3 v1 v1", domain.StopFirst: "v3 v1 v1"}[how])
		w.warm(false)
		w.expectRevisions("s", "v3 v3 v3")
	}
}

func TestCanariesWaitForTheirPromotion(t *testing.T) {
	w := three(t)
	steps := w.rehearse(func() { w.edit("s", updated("v2"), canary(2)) }).Steps()
	assert.Equal(t, []api.Step{
		{Action: api.ActionReplace, ServiceID: "s", Path: "s", Index: 0, From: "a", To: "a"},
		{Action: api.ActionReplace, ServiceID: "s", Path: "s", Index: 1, From: "b", To: "b"},
		{Action: api.ActionWait, ServiceID: "s", Path: "s", Index: 2, From: "c", Reason: "it is updated once the canaries are promoted"},
	}, steps)
	w.pass(time.Hour)
	w.expectRevisions("s", "v2 v2 v1")
	w.apply("s", canary(0))
	w.expectRevisions("s", "v2 v2 v2")
}

// halfUpdated has updated instance 0, and started the successor of instance 1.
func halfUpdated(t *testing.T) *world {
	w := three(t)
	w.warm(true)
	w.apply("s", updated("v2"))
	w.pardon()
	w.expectRevisions("s", "v2 v1+v2 v1")
	return w
}

func TestAHaltedUpdateGoesNoFurther(t *testing.T) {
	w := halfUpdated(t)
	w.apply("s", halted)
	w.warm(false)
	w.expect("a: s/0; b: s/1; c: s/2")
	w.expectRevisions("s", "v2 v1 v1")
}

func TestARevertTouchesOnlyWhatWasUpdated(t *testing.T) {
	w := halfUpdated(t)
	w.apply("s", updated("v1"))
	w.warm(false)
	w.expectRevisions("s", "v1 v1 v1")
	assert.Contains(t, w.placements(), "b s-1-1")
	assert.Contains(t, w.placements(), "c s-2-1")
}

func TestASecondUpdateSkipsTheFirst(t *testing.T) {
	w := halfUpdated(t)
	w.watch = func() {
		require.Equal(t, 3, w.healthy("s"))
		require.NotEqual(t, "v2", w.filled()["s/2"][0].Revision)
	}
	w.apply("s", updated("v3"))
	w.warm(false)
	w.expectRevisions("s", "v3 v3 v3")
}

func TestAnInstanceBeyondTheCanariesComesBackInItsOldShape(t *testing.T) {
	for name, lose := range map[string]func(*machine){
		"silent":        (*machine).powerOff,
		"declared gone": func(m *machine) { m.powerOff(); m.declareGone() },
		"shut down":     func(m *machine) { m.leave(domain.LeavingShutdown) },
		"drained":       (*machine).drain,
	} {
		t.Run(name, func(t *testing.T) {
			w := three(t)
			w.apply("s", updated("v2"), canary(1))
			lose(w.host("c"))
			w.pass(time.Minute)
			w.expect("a: s/0 s/2; b: s/1")
			w.expectRevisions("s", "v2 v1 v1")
			w.apply("s", canary(0))
			w.expectRevisions("s", "v2 v2 v2")
		})
	}
}

func TestAnUpdateOutlivesAChangeOfLeaderAtEveryStep(t *testing.T) {
	for how, least := range map[domain.UpdateOrder]int{domain.StartFirst: 3, domain.StopFirst: 2} {
		w := three(t, order(how))
		happened := w.record()
		w.edit("s", updated("v2"))
		for range 20 {
			w.hear(w.machines...)
			w.elect()
			w.plan()
			for _, m := range w.machines {
				m.act()
				require.GreaterOrEqual(t, w.healthy("s"), least)
			}
		}
		w.expectRevisions("s", "v2 v2 v2")
		assert.Len(t, happened(), 6, "each instance stops once and starts once")
	}
}

func TestAFirstPlacementTakesOnePlan(t *testing.T) {
	w := newWorld(t, "a", "b")
	w.edit("agent", everyHost(true))
	w.edit("db", mode(domain.DisconnectFence), together(domain.RestartAllOnInstanceChanged))
	w.edit("web", count(2))
	w.plan()
	w.expect("a: agent/0 db/0 web/1; b: agent/1 web/0")
	written := []*domain.Work{w.host("a").work, w.host("b").work}
	w.pass(time.Hour)
	assert.Same(t, written[0], w.host("a").work)
	assert.Same(t, written[1], w.host("b").work)
}
