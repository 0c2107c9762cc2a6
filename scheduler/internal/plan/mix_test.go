package plan

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"serviced/domain"
	"serviced/scheduler/strategy"
)

// defragWorld has hosts with some cards each, named a, b and so on.
func defragWorld(t tester, cards ...int) *world {
	w := newWorld(t)
	w.setPool(func(pool *domain.Pool) { pool.Strategy = domain.StrategyDefrag })
	for i, n := range cards {
		name := string(rune('a' + i))
		w.join(name, 4, 8*gib)
		list := make([]domain.Card, n)
		for j := range list {
			list[j] = cardT4(0)
		}
		w.host(name).plugIn(list...)
	}
	w.pass(0)
	return w
}

func TestDefragLeavesGapsThatThePoolsRequestsFill(t *testing.T) {
	for _, failover := range []bool{false, true} {
		for common, card := range map[float64]string{0.5: "c1", 0.75: "c0"} {
			w := defragWorld(t, 2)
			w.apply("half", cardPart(0.5))
			w.apply("common", cardPart(common), count(20), only("absent")) // what waits counts too
			if failover {
				w.elect()
			}
			w.apply("small", cardPart(0.3))
			w.expectCards("half/0=a:c0 small/0=a:" + card)
		}
	}
}

func TestDefragKeepsTheCoresThatFreeCardsNeed(t *testing.T) {
	w := defragWorld(t, 2, 1)
	w.apply("train", cardPart(1), cores(2), only("host=b"))
	w.apply("web", cores(2))
	w.apply("more", cardPart(1), cores(2), count(2))
	w.expectCards("more/0=a:c0 more/1=a:c1 train/0=b:c0 web/0=b:")
}

func TestDefragPutsWhatNeedsNoCardsOnHostsWithNone(t *testing.T) {
	w := defragWorld(t, 1, 0, 0)
	w.apply("web", count(3))
	w.expect("b: web/0 web/1 web/2")
}

func TestTheMixFollowsFromTheDefinitionsAlone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := defragWorld(t, 2)
		w.apply("first", cardPart(0.1))
		for range rapid.IntRange(1, 8).Draw(t, "edits") {
			w.edit(pick(t, "service", "first", "s", "t"), count(pick(t, "count", 0, 1, 3)), cardPart(pick(t, "share", 0, 0.25, 1)), cores(pick[int64](t, "cores", 0, 1)))
		}
		kept := w.planner.mix.demands()
		w.elect()
		w.planner.learnt("", func(mix []strategy.Demand) strategy.Ranker {
			require.Equal(t, kept, mix)
			return nil
		})
	})
}

func TestAMixOfCountlessKindsKeepsItsShape(t *testing.T) {
	a := &app{wants: map[string]Service{}}
	for i := range 1000 {
		a.wants[fmt.Sprint("gpu", i)] = Service{Count: 1, Runtime: domain.RuntimeDocker, GPU: domain.GPURequest{Share: float64(i+1) / 1000}}
		a.wants[fmt.Sprint("web", i)] = Service{Count: 500, Runtime: domain.RuntimeDocker, Request: domain.Resources{Millicores: int64(i)}}
	}
	var m mix
	m.count(a, 1)
	demands := m.demands()
	assert.Len(t, demands, strategy.MaxDemands)
	var instances, milli int
	for _, d := range demands {
		instances, milli = instances+d.Instances, milli+d.Instances*d.GPU.Count*int(d.GPU.Each.Milli)
	}
	assert.Equal(t, 501_000, instances)
	assert.InEpsilon(t, 500_500, milli, 0.01)
}

func TestNoMixIsKeptUnlessAStrategyLearns(t *testing.T) {
	w := newWorld(t, "a")
	w.apply("web", count(2))
	assert.Nil(t, w.planner.mix)
}

func TestALeaderThatLacksThePoolsStrategyStopsNothing(t *testing.T) {
	w := newWorld(t, "a")
	w.apply("web")
	w.pool.Strategy = "x-missing"
	w.elect()
	w.apply("web", count(2))
	w.apply("db", policy(domain.StrategyPack))
	w.expect("a: db/0 web/0")
	assert.Contains(t, w.why("web", 1), `knows no strategy "x-missing"`)
}
