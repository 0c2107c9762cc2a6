package plan

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"serviced/domain"
)

func tolerating(all ...domain.Toleration) option { return func(s *Service) { s.Tolerations = all } }
func ofClass(class int) option                   { return func(s *Service) { s.CPUClass = class } }

func (m *machine) taint(taints ...domain.Taint) {
	m.stored.Taints = taints
	m.version++
}

func TestATaintKeepsOffWhatDoesNotTolerateIt(t *testing.T) {
	w := newWorld(t, "a")
	w.host("a").taint("team=db")
	w.pass(0)
	w.apply("web", tolerating("team=web"))
	w.apply("db", tolerating("team"))
	w.expect("a: db/0")
	require.Equal(t, "no host fits: 1 of 1 tainted (a has team=db, which it does not tolerate)", w.why("web", 0))
	require.Contains(t, w.rehearse(func() {}).Why(appID, "web").Remedies, "let all services onto host a: `serviced host taint a team-`")
	w.host("a").taint()
	w.pass(0)
	w.expect("a: db/0 web/0")
}

func TestWhatAHostHasOutstaysATaintUntilADrain(t *testing.T) {
	w := newWorld(t, "a", "b")
	w.apply("web")
	w.host("a").taint("spare")
	w.apply("web", updated("v2"))
	w.apply("web", count(2))
	w.expect("a: web/0; b: web/1")
	w.host("a").drain()
	w.pass(0)
	w.expect("b: web/0 web/1")
}

func TestAnInstanceLeavesAHostBelowItsClass(t *testing.T) {
	w := newWorld(t, "a", "b")
	w.host("a").stored.CPUClass, w.host("b").stored.CPUClass = 2, 3
	w.apply("web", ofClass(2))
	w.expect("a: web/0")
	w.apply("web", ofClass(3))
	w.expect("b: web/0")
	w.apply("fast", ofClass(4))
	require.Equal(t, "no host fits: 2 of 2 below CPU class 4 (b has class 3)", w.why("fast", 0))
}

func TestNothingArrivesOnAHostThatItsTaintsOrClassRuleOut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t, "a", "b", "c")
		anyHost := func() *machine { return w.host(pick(t, "host", "a", "b", "c")) }
		suits := func(m *machine, s Service) bool {
			return m.stored.CPUClass >= s.CPUClass && domain.Untolerated(m.stored.Taints, s.Tolerations) == ""
		}
		var had set[string]
		t.Repeat(map[string]func(*rapid.T){
			"taint": func(*rapid.T) {
				anyHost().taint(pick(t, "taints", nil, []domain.Taint{"k"}, []domain.Taint{"j", "k=v"})...)
			},
			"class": func(*rapid.T) { anyHost().stored.CPUClass = pick(t, "class", 0, 1, 2) },
			"edit": func(*rapid.T) {
				w.edit(pick(t, "service", "s0", "s1"), memory(0), count(pick(t, "count", 1, 3)), ofClass(pick(t, "class", 0, 1, 2)), everyHost(pick(t, "everywhere", false, false, true)),
					tolerating(pick[domain.Toleration](t, "toleration", "j", "k", "k=v", "*")), pick(t, "change", restarted, afresh, batches(2)))
			},
			"elect":     func(*rapid.T) { w.elect() },
			"rebalance": func(*rapid.T) { w.rebalance() },
			"": func(*rapid.T) {
				w.hear(w.machines...)
				w.pass(time.Second)
				has := set[string]{}
				for _, m := range w.machines {
					for _, a := range m.work.Assignments {
						place := fmt.Sprint(m.name, a.Service, a.Index)
						has.add(place)
						require.True(t, had.has(place) || suits(m, w.services[a.Service]), "%s arrived on %s", a.Key(), m.name)
					}
					for id, s := range w.services {
						require.False(t, !s.EveryHost && suits(m, s) && w.why(id, 0) != "", "%s waits although %s would do: %s", id, m.name, w.why(id, 0))
					}
				}
				had = has
			},
		})
	})
}
