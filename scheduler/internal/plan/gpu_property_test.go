package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"serviced/domain"
)

// cardChaos is chaos in a pool with cards.
type cardChaos struct {
	*chaos
	// built holds the cards that each host came with.
	built map[*machine][]domain.Card
	// sharing makes s0 and s1 a Colocate group.
	sharing bool
}

func newCardChaos(t *rapid.T, sharing bool) *cardChaos {
	c := &cardChaos{chaos: &chaos{world: newWorld(t), t: t}, built: map[*machine][]domain.Card{}, sharing: sharing}
	c.twin = new(Planner)
	c.elect()
	for range rapid.IntRange(1, 3).Draw(t, "hosts") {
		c.join()
	}
	c.equip()
	for _, id := range serviceIDs {
		c.define(id)
	}
	c.pass(time.Hour)
	return c
}

// equip gives cards to the first hosts. Any that join later have none.
func (c *cardChaos) equip() {
	kinds := rapid.SampledFrom([]domain.Card{cardT4(0), cardT4(1), cardMI210(0), cardT4(0), cardArc()})
	for _, m := range c.machines {
		m.plugIn(rapid.SliceOfN(kinds, 1, 4).Draw(c.t, "cards")...)
		c.built[m] = m.stored.Cards
	}
	c.hear(c.machines...)
}

func (c *cardChaos) anyRequest(id string) option {
	g := domain.GPURequest{
		Count: pick(c.t, "cards", 1, 1, 1, 2), Share: pick(c.t, "share", 0.5, 0.3, 1, 0.7, 0), Memory: pick[domain.Size](c.t, "card memory", "", "", "3G", "5G"),
		Models: pick(c.t, "models", nil, nil, []string{"T4"}, []string{"amd", "intel"}), SingleNUMA: rapid.Bool().Draw(c.t, "one node"),
	}
	if !c.sharing || id == "s2" {
		return onCards(g)
	}
	if rapid.IntRange(0, 3).Draw(c.t, "own card") < 3 {
		g = domain.GPURequest{Share: pick(c.t, "share", 0.2, 0.5, 0.7), Memory: g.Memory, SameCard: true}
	}
	return func(s *Service) { s.Colocate, s.GPU = "video", g }
}

func (c *cardChaos) define(id string) {
	rules := []option{batches(1), order(domain.StartFirst), order(domain.StopFirst), batches(2)}
	if !c.sharing {
		rules = append(rules, together(domain.RestartAllOnInstanceChanged), everyHost(true))
	}
	rule := rules[rapid.IntRange(0, len(rules)-1).Draw(c.t, "rule")]
	c.edit(id, c.anyRequest(id), count(pick(c.t, "count", 2, 1, 3)), policy(anyStrategy(c.t)), memory(pick(c.t, "memory", gib, 0, 2*gib)),
		pick(c.t, "mode", mode(domain.DisconnectReplace), mode(domain.DisconnectReplace), mode(domain.DisconnectFence)), rule)
	c.edit(id, updated(c.services[id].Revision))
}

// cardChange is what an operator may do.
func (c *cardChaos) cardChange() {
	m, id := c.anyHost(), pick(c.t, "service", serviceIDs...)
	card := pick(c.t, "card", "c0", "c1", "c2")
	switch pick(c.t, "change", "drain card", "request", "image", "disable card", "enable card", "scale", "drain host", "uncordon", "restart", "rebalance") {
	case "drain card":
		m.setCard(card, domain.CardDraining)
	case "disable card":
		m.setCard(card, domain.CardDisabled)
	case "enable card":
		m.setCard(card, "")
	case "request":
		c.edit(id, c.anyRequest(id), updated(c.services[id].Revision))
	case "image":
		c.edit(id, updated(c.services[id].Revision+"+"))
	case "scale":
		c.edit(id, count(rapid.IntRange(1, 4).Draw(c.t, "count")))
	case "drain host":
		m.drain()
	case "uncordon":
		m.uncordon()
	case "restart":
		c.edit(id, restarted)
	default:
		c.rebalance()
	}
}

func (c *cardChaos) cardFault() {
	switch m := c.anyHost(); pick(c.t, "fault", "card lost", "cards back", "cards reordered") {
	case "card lost":
		m.loseCard(pick(c.t, "card", "c0", "c1", "c2"))
	case "cards back":
		m.stored.Cards, m.version = c.built[m], m.version+1
	default:
		m.stored.Cards, m.version = slices.Clone(m.stored.Cards), m.version+1
		slices.Reverse(m.stored.Cards)
	}
}

// plainlyFits reports whether a host with some work could take one more instance of each of some services. It tries every set of cards.
func plainlyFits(m *machine, work []domain.Assignment, shared domain.CardIDs, services ...Service) bool {
	if len(services) == 0 {
		return true
	}
	s := services[0]
	next, taken := domain.Assignment{Resources: s.Request, Cards: s.GPU.Terms()}, s.Request
	for _, a := range work {
		if taken = taken.Plus(a.Resources); a.Service == s.ID && (s.EveryHost || s.Strategy == domain.StrategyRequireSeparate) {
			return false
		}
	}
	if m.stored.Cordoned || taken.Memory > m.stored.Capacity.Memory {
		return false
	}
	for subset := range 1 << len(m.stored.Cards) {
		var ids []string
		var given []domain.Card
		for i, card := range m.stored.Cards {
			if subset&(1<<i) != 0 {
				ids, given = append(ids, card.ID), append(given, card)
			}
		}
		next.Cards.IDs = domain.JoinCards(ids)
		with, sharing := append(slices.Clip(work), next), shared
		if s.GPU.SameCard {
			sharing = cmp.Or(shared, next.Cards.IDs)
		}
		unfit := func(c domain.Card) bool {
			return m.stored.CardStates[c.ID] != "" || !cardSuits(c, next.Cards) || !cardBears(c, with) || (next.Cards.SingleNUMA && c.NUMA != given[0].NUMA)
		}
		if len(ids) == next.Cards.Count && (!s.GPU.SameCard || sharing == next.Cards.IDs) && !slices.ContainsFunc(given, unfit) && plainlyFits(m, with, sharing, services[1:]...) {
			return true
		}
	}
	return false
}

// unplacedUnits lists the instances without a place, and the Colocate groups of which none has one.
func (w *world) unplacedUnits() (units [][]Service) {
	placed := set[string]{}
	for _, a := range w.placements() {
		placed.add(domain.Slot(cmp.Or(w.services[a.Service].Colocate, a.Service), a.Index))
	}
	vacant := map[string][]Service{}
	for id, s := range w.services {
		if s.EveryHost {
			vacant[id] = []Service{s}
			continue
		}
		for index := range s.wanted() {
			if slot := domain.Slot(cmp.Or(s.Colocate, id), index); !placed.has(slot) {
				vacant[slot] = append(vacant[slot], s)
			}
		}
	}
	return slices.Collect(maps.Values(vacant))
}

// requireCardsAtRest fails if an instance waits that would fit, or is on cards that it should not be on and does not say why.
func (w *world) requireCardsAtRest() {
	for _, m := range w.machines {
		shared := map[int]domain.Assignment{}
		for _, a := range m.work.Assignments {
			why := w.why(a.Service, a.Index)
			for _, id := range a.Cards.IDs.List() {
				i := slices.IndexFunc(m.stored.Cards, func(c domain.Card) bool { return c.ID == id })
				require.True(w.t, i < 0 || cardSuits(m.stored.Cards[i], a.Cards), "card %s does not suit %s", id, a.Key())
				require.True(w.t, why != "" || (i >= 0 && m.stored.CardStates[id] != domain.CardDraining), "%s stays on card %s without a reason", a.Key(), id)
			}
			if other, found := shared[a.Index]; found && a.Cards.SameCard && why+w.why(other.Service, other.Index) == "" {
				require.Equal(w.t, other.Cards.IDs, a.Cards.IDs, "%s and %s must share a card", other.Key(), a.Key())
			} else if a.Cards.SameCard {
				shared[a.Index] = a
			}
		}
	}
	for _, unit := range w.unplacedUnits() {
		for _, m := range w.machines {
			require.False(w.t, plainlyFits(m, m.work.Assignments, "", unit...), "%s would fit on host %s, but: %v", unit[0].ID, m.name, w.backlog.Waits)
		}
	}
}

func forAnyCards(t *testing.T, test func(c *cardChaos)) {
	for name, sharing := range map[string]bool{"alone": false, "colocated": true} {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) { test(newCardChaos(t, sharing)) }))
	}
}

// The world checks every card and host whenever work is written.
func TestNoHistoryOvercommitsACardOrLeavesWaitingWhatFits(t *testing.T) {
	forAnyCards(t, func(c *cardChaos) {
		change := func(*rapid.T) { c.cardChange() }
		c.t.Repeat(map[string]func(*rapid.T){
			"change": change, "change again": change,
			"card":    func(*rapid.T) { c.cardFault() },
			"host":    func(*rapid.T) { c.hostEvent() },
			"flap":    func(*rapid.T) { c.flap() },
			"stumble": func(*rapid.T) { c.stumble() },
			"elect":   func(*rapid.T) { c.elect() },
			"time passes": func(*rapid.T) {
				c.pass(c.duration())
				c.requireNothingMissed()
			},
		})
		c.heal()
		c.requireCardsAtRest()
		c.requireConverged()
	})
}

func TestADryRunNamesTheCardsThatAreThenUsed(t *testing.T) {
	forAnyCards(t, func(c *cardChaos) {
		for range rapid.IntRange(1, 4).Draw(c.t, "changes") {
			happened := c.record()
			steps := c.rehearse(c.cardChange).Steps()
			c.dawdle()
			require.Equal(c.t, eventsOf(steps), happened(), "%v", c.backlog)
			var used []string
			for _, a := range c.placements() {
				used = append(used, fmt.Sprint(a.Service, a.Index, a.host, a.Cards.IDs))
			}
			for _, step := range steps {
				if step.To != "" {
					require.Contains(c.t, used, fmt.Sprint(step.ServiceID, step.Index, step.To, step.Cards))
				}
			}
			c.requireOnlyLackOfPlaces()
			c.requireCardsAtRest()
		}
	})
}
