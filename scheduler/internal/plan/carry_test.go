package plan

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"serviced/domain"
)

// edited stores a revision that requests more, and rolls nothing out.
func edited(s *Service) { s.Revision, s.Request.Memory = "v2", 2*gib }

func TestAMoveTakesNoStoredEdit(t *testing.T) {
	for name, how := range map[string]option{
		"start-first": order(domain.StartFirst), "stop-first": order(domain.StopFirst), "fenced": mode(domain.DisconnectFence),
		"all together": together(domain.RestartAllOnInstanceChanged), "with instance 0": together(domain.RestartAllOnInstanceZeroDown),
	} {
		for cause, move := range map[string]func(*world){
			"drain":      func(w *world) { w.host("a").drain() },
			"constraint": func(w *world) { w.edit("s", only("host!=a")) },
		} {
			t.Run(name+"/"+cause, func(t *testing.T) {
				w, _, _ := onA(t, how)
				w.apply("s", count(2))
				w.apply("s", edited)
				move(w)
				w.pass(time.Hour)
				w.expect("b: s/0 s/1")
				w.expectRevisions("s", "v1 v1")
				for _, a := range w.placements() {
					assert.Equal(t, gib, a.Memory)
				}
				w.apply("s", restarted)
				w.expectRevisions("s", "v2 v2")
			})
		}
	}
}

func TestAMoveWhosePredecessorHasStopped(t *testing.T) {
	for name, c := range map[string]struct {
		then func(*world)
		want string
	}{
		"goes on":          {func(*world) {}, "v1"},
		"has a new leader": {(*world).elect, "v1"},
		"loses its place":  {func(w *world) { w.elect(); w.host("b").drain() }, "v1"},
		"is restarted":     {func(w *world) { w.edit("s", restarted) }, "v2"},
		"is updated":       {func(w *world) { w.edit("s", updated("v3")) }, "v3"},
	} {
		t.Run(name, func(t *testing.T) {
			w, a, _ := onA(t, order(domain.StopFirst))
			w.join("c", 4, 8*gib)
			w.apply("s", edited)
			a.slow = true
			a.drain()
			w.pass(0)
			w.apply("s", paused(true))
			a.slow = false
			w.pass(0)
			w.expect("b: s/0(hold)")
			c.then(w)
			w.pass(time.Minute)
			w.apply("s", paused(false))
			w.expectRevisions("s", c.want)
		})
	}
}

func TestScalingDuringAMoveRestartsAllOnTheCurrentRevision(t *testing.T) {
	w, a, _ := onA(t, together(domain.RestartAllOnInstanceChanged))
	a.drain()
	w.apply("s", edited, count(2))
	w.expectRevisions("s", "v2 v2")
}

func TestAnInstanceThatHasYetToStartTakesAnEdit(t *testing.T) {
	w := newWorld(t, "a")
	w.apply("s", paused(true))
	w.elect()
	w.pass(time.Minute)
	w.expect("a: s/0(hold)")
	w.apply("s", edited, paused(false))
	w.expectRevisions("s", "v2")
}

func TestInstancesAddedDuringACanaryStartOnTheNewRevision(t *testing.T) {
	w, _, _ := onA(t)
	w.apply("s", count(2))
	w.apply("s", updated("v2"), canary(1))
	w.apply("s", count(3))
	w.expectRevisions("s", "v2 v1 v2")
}
