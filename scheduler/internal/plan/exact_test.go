package plan

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"serviced/domain"
	"serviced/domain/api"
)

var serviceIDs = []string{"s0", "s1", "s2"}

// calm is a pool at rest, with all hosts well. Some joined after the services were placed.
func calm(t *rapid.T, options ...option) *chaos {
	c := &chaos{world: newWorld(t), t: t, networked: rapid.Bool().Draw(t, "networked"), storing: rapid.IntRange(0, 2).Draw(t, "storing") == 2}
	c.setVirtualIPs(vip1, vip2)
	for range rapid.IntRange(1, 3).Draw(t, "hosts") {
		c.join()
	}
	for _, id := range serviceIDs[:rapid.IntRange(1, 3).Draw(t, "services")] {
		c.deploy(id)
		c.edit(id, options...)
	}
	c.pass(time.Hour)
	for range rapid.IntRange(0, 2).Draw(t, "more hosts") {
		c.join()
	}
	if rapid.IntRange(0, 3).Draw(t, "cordon") == 3 {
		c.anyHost().stored.Cordoned = true
	}
	c.pass(time.Hour)
	return c
}

// dawdle lets the pool come to rest with agents that act, and news that arrives, in any order and at any speed.
func (c *chaos) dawdle() {
	dice := rand.New(rand.NewPCG(rapid.Uint64().Draw(c.t, "dice"), 0))
	c.hear(c.machines...)
	c.plan()
	for _, m := range c.machines {
		speed := 0.1 + dice.Float64()
		m.pace = func() bool { return dice.Float64() < speed }
	}
	for range dice.IntN(200) {
		switch m, roll := c.machines[dice.IntN(len(c.machines))], dice.IntN(100); {
		case roll < 40:
			m.act()
			c.look()
		case roll < 70:
			c.hear(m)
			c.hearData()
		case roll < 98:
			c.plan()
		default:
			c.elect()
		}
	}
	for _, m := range c.machines {
		m.pace = nil
	}
	c.pass(time.Hour)
}

// anyChange is what an apply, a drain or a rebalance may do.
func (c *chaos) anyChange() {
	switch pick(c.t, "change", "apply", "drain", "rebalance", "apply again") {
	case "drain":
		c.anyHost().drain()
	case "rebalance":
		c.rebalance()
	default:
		for range rapid.IntRange(1, 4).Draw(c.t, "edits") {
			c.anyEdit(pick(c.t, "service", serviceIDs...))
		}
	}
}

func (c *chaos) anyEdit(id string) {
	switch pick(c.t, "edit", "image", "memory", "count", "rule", "canary", "redefine", "remove") {
	case "image":
		c.edit(id, func(s *Service) { s.Revision += "+" })
	case "memory":
		c.edit(id, memory(pick(c.t, "memory", 2*gib, gib, 3*gib, 5*gib)))
	case "count":
		c.edit(id, count(rapid.IntRange(1, 6).Draw(c.t, "count")))
	case "rule":
		c.edit(id, c.anyRule(id))
	case "canary":
		c.edit(id, updated(c.services[id].Revision+"+"), canary(1))
		return
	case "redefine":
		c.deploy(id)
	default:
		c.remove(id)
		return
	}
	c.edit(id, updated(c.services[id].Revision))
}

// placed is an assignment and its host.
type placed struct {
	domain.Assignment
	host string
}

func (w *world) placements() map[string]placed {
	all := map[string]placed{}
	for _, m := range w.machines {
		for _, a := range m.work.Assignments {
			all[m.name+" "+a.Key()] = placed{a, m.name}
		}
	}
	return all
}

// record returns a function that lists every start and stop since, however short-lived. A hold that is left counts as a start to come.
func (w *world) record() func() []string {
	before, ran := w.placements(), map[string]placed{}
	w.watch = func() {
		for key, a := range w.placements() {
			if a.Order != domain.OrderHold {
				ran[key] = a
			}
		}
	}
	w.look()
	return func() (events []string) {
		now, held := w.placements(), set[string]{}
		for key, a := range now {
			if a.Order == domain.OrderHold {
				ran[key] = a
				held.add(domain.Slot(a.Service, a.Index))
			}
		}
		for key, a := range ran {
			slot := domain.Slot(a.Service, a.Index)
			if old, was := before[key]; !was || old.Order == domain.OrderHold {
				events = append(events, fmt.Sprintf("start %s on %s", slot, a.host))
			}
			// One that is due to stop waits for the same as its successor, or for a host's other instances.
			due := a.Order == domain.OrderRun && (held.has(slot) || w.planner.services[a.Service].keeper(a.Index) == nil || w.planner.services[a.Service].keeper(a.Index).host.Name != a.host)
			if _, is := now[key]; !is || due {
				events = append(events, fmt.Sprintf("stop %s on %s", slot, a.host))
			}
		}
		slices.Sort(events)
		return events
	}
}

func eventsOf(steps []api.Step) (events []string) {
	for _, step := range steps {
		slot := domain.Slot(step.ServiceID, step.Index)
		if step.To != "" {
			events = append(events, fmt.Sprintf("start %s on %s", slot, step.To))
		}
		if step.From != "" && step.Action != api.ActionWait {
			events = append(events, fmt.Sprintf("stop %s on %s", slot, step.From))
		}
	}
	slices.Sort(events)
	return events
}

func TestWhatADryRunSaysIsWhatThenHappens(t *testing.T) {
	for range 5 {
		rapid.Check(t, func(t *rapid.T) {
			c := calm(t)
			for range rapid.IntRange(1, 3).Draw(t, "changes") {
				happened := c.record()
				steps := c.rehearse(c.anyChange).Steps()
				c.dawdle()
				require.Equal(t, eventsOf(steps), happened(), "%v", c.backlog)
				c.requireOnlyLackOfPlaces()
				c.requireAddressesAtRest()
				for _, step := range steps {
					require.Equal(t, step.Action == api.ActionWait, step.Reason != "", "%+v", step)
					if step.Action == api.ActionWait && step.From == "" && !c.services[step.ServiceID].EveryHost {
						require.Empty(t, c.filled()[domain.Slot(step.ServiceID, step.Index)])
					}
				}
			}
		})
	}
}

func TestDrainsAreExactAndTakeNoStoredEdit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := calm(t, everyHost(false))
		if len(c.backlog.Waits) > 0 {
			t.Skip("an instance that has yet to start rightly takes an edit")
		}
		for _, id := range slices.Sorted(maps.Keys(c.services)) {
			c.edit(id, edited)
		}
		c.pass(time.Hour)
		for range rapid.IntRange(1, 2).Draw(t, "drains") {
			happened := c.record()
			steps := c.rehearse(c.anyHost().drain).Steps()
			c.dawdle()
			require.Equal(t, eventsOf(steps), happened(), "%v", c.backlog)
			for key, a := range c.placements() {
				require.Equal(t, "v1", a.Revision, key)
			}
			if len(c.backlog.Waits) > 0 {
				return
			}
		}
	})
}

func TestDrainsRebalancesAndStartFirstUpdatesKeepTheHealthyCount(t *testing.T) {
	for range 3 {
		rapid.Check(t, func(t *rapid.T) {
			c := calm(t, mode(domain.DisconnectReplace), together(""), everyHost(false), portless, order(pick(t, "order", "", domain.StartFirst)))
			floor := map[string]int{}
			for id, s := range c.services {
				if !s.Once { // a task always stops first
					floor[id] = c.healthy(id)
				}
			}
			c.watch = func() {
				for id, least := range floor {
					require.GreaterOrEqual(t, c.healthy(id), least, id)
				}
			}
			for range rapid.IntRange(1, 4).Draw(t, "changes") {
				switch pick(t, "change", "drain", "rebalance", "update", "uncordon") {
				case "drain":
					c.anyHost().drain()
				case "uncordon":
					c.anyHost().uncordon()
				case "rebalance":
					c.rebalance()
				default:
					id := pick(t, "service", slices.Sorted(maps.Keys(c.services))...)
					c.edit(id, order(domain.StartFirst), memory(pick(t, "memory", gib, 2*gib)), updated(pick(t, "revision", "v2", "v1", sick, missing)))
					if c.services[id].Revision == sick { // a move would rightly give it the same
						c.dawdle()
						c.edit(id, updated("v3"))
					}
				}
				if rapid.Bool().Draw(t, "it is seen through") {
					c.dawdle()
				} else {
					c.stumble()
				}
			}
			c.dawdle()
		})
	}
}

func TestASecondRebalanceMovesNothing(t *testing.T) {
	tried, swaps := 0, 0
	for range 3 {
		rapid.Check(t, func(t *rapid.T) {
			c := calm(t)
			_, final := c.rebalance()
			if tried++; !final {
				swaps++
			}
			for range rapid.IntRange(0, 4).Draw(t, "steps") {
				if c.stumble(); final {
					moves, _ := c.rebalance()
					require.Empty(t, moves, "while the first is under way")
				}
			}
			c.dawdle()
			c.requireOnlyLackOfPlaces()
			require.NotContains(t, fmt.Sprint(c.backlog), "a rebalance chose", "every move must be made")
			if moves, _ := c.rebalance(); final {
				require.Empty(t, moves)
			}
		})
	}
	require.Less(t, 20*swaps, tried, "only a few pools are so full that one rebalance is not enough")
}

func TestChangesThatOvertakeEachOtherNeverDeadlock(t *testing.T) {
	for range 3 {
		rapid.Check(t, func(t *rapid.T) {
			c := calm(t, memory(pick(t, "memory", 2*gib, 3*gib, 4*gib)))
			for range rapid.IntRange(2, 8).Draw(t, "changes") {
				if rapid.IntRange(0, 3).Draw(t, "uncordon") == 3 {
					c.anyHost().uncordon()
				}
				c.anyChange()
				c.stumble()
			}
			c.dawdle()
			c.requireOnlyLackOfPlaces()
			c.requireNothingMissed()
		})
	}
}
