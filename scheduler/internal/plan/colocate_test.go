package plan

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
)

func colocatedIn(group string) option { return func(s *Service) { s.Colocate = group } }
func apartIn(group string) option     { return func(s *Service) { s.Apart = group } }

func TestColocatedInstancesShareHostsByNumber(t *testing.T) {
	w := newWorld(t, "a", "b", "c")
	w.edit("app", count(3), memory(4*gib), colocatedIn("pod"))
	w.apply("cache", count(2), memory(2*gib), colocatedIn("pod"))
	w.expect("a: app/0 cache/0; b: app/1 cache/1; c: app/2")
}

func TestAColocateGroupIsPlacedWholeOrNotAtAll(t *testing.T) {
	w := newWorld(t, "a", "b")
	w.edit("app", memory(5*gib), colocatedIn("pod"))
	w.apply("cache", memory(4*gib), colocatedIn("pod"))
	w.expect("")
	assert.Contains(t, w.why("cache", 0), "unable to take cache too (together they need 9G and 0 cores")
	w.join("c", 4, 16*gib)
	w.pass(0)
	w.expect("c: app/0 cache/0")
}

func TestAColocateGroupMovesWhole(t *testing.T) {
	for name, cause := range map[string]func(*world){
		"in a drain":          func(w *world) { w.host("a").drain() },
		"from a lost host":    func(w *world) { w.host("a").powerOff() },
		"when a member grows": func(w *world) { w.edit("cache", memory(5*gib), updated("v2")) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "a")
			w.edit("app", memory(4*gib), colocatedIn("pod"))
			w.apply("cache", memory(2*gib), colocatedIn("pod"))
			w.join("b", 4, 5*gib)
			w.join("c", 4, 16*gib)
			cause(w)
			w.pass(time.Minute)
			w.expect("c: app/0 cache/0")
		})
	}
}

func TestAnEditBringsAColocateGroupTogether(t *testing.T) {
	w := newWorld(t, "a", "b")
	w.apply("app")
	w.apply("cache")
	w.expect("a: app/0; b: cache/0")
	w.edit("app", colocatedIn("pod"))
	w.apply("cache", colocatedIn("pod"))
	w.expect("a: app/0 cache/0")
}

func TestAnApartGroupNeverSharesAHost(t *testing.T) {
	w := newWorld(t, "a", "b", "c")
	w.edit("primary", apartIn("db"))
	w.apply("replica", count(3), apartIn("db"))
	w.expect("a: primary/0; b: replica/0; c: replica/1")
	assert.Equal(t, "no host fits: 3 of 3 taken by its Apart group db (a has primary)", w.why("replica", 2))

	w.watch = func() {
		for _, m := range w.machines {
			require.LessOrEqual(t, len(m.copies), 1, "host %s", m.name)
		}
	}
	w.apply("replica", updated("v2"), order(domain.StartFirst))
	w.host("a").slow = true
	w.apply("primary", stopped)
	w.expect("a: primary/0(stop) replica/2(hold); b: replica/0; c: replica/1")
	w.host("a").slow = false
	w.pass(0)
	w.expect("a: replica/2; b: replica/0; c: replica/1")
}

func TestAnEditPartsAnApartGroup(t *testing.T) {
	w := newWorld(t, "a")
	w.apply("primary")
	w.apply("replica")
	w.edit("primary", apartIn("db"))
	w.apply("replica", apartIn("db"))
	assert.Contains(t, w.why("replica", 0), "it runs on, as its replacement has no place: no host fits: 1 of 1 taken by its Apart group db")
	w.join("b", 4, 8*gib)
	w.pass(0)
	w.expect("a: primary/0; b: replica/0")
}
