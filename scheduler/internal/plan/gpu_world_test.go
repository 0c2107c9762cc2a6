package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"serviced/domain"
)

func onCards(request domain.GPURequest) option { return func(s *Service) { s.GPU = request } }

func cardPart(share float64) option { return onCards(domain.GPURequest{Share: share}) }

// onSameCard is a share of the card that all services with this option use.
func onSameCard(share float64) option {
	return func(s *Service) { s.Colocate, s.GPU = "video", domain.GPURequest{Share: share, SameCard: true} }
}

func cardT4(numa int) domain.Card {
	return domain.Card{Vendor: "nvidia", Model: "T4", Memory: 8 * gib, NUMA: numa}
}

func cardMI210(numa int) domain.Card {
	return domain.Card{Vendor: "amd", Model: "MI210", Memory: 16 * gib, NUMA: numa}
}

func cardArc() domain.Card { return domain.Card{Vendor: "intel", Model: "Arc", NUMA: -1} }

// plugIn gives a host the cards c0, c1 and so on.
func (m *machine) plugIn(list ...domain.Card) {
	m.stored.Cards = slices.Clone(list)
	for i := range list {
		m.stored.Cards[i].ID = fmt.Sprint("c", i)
	}
	m.version++
}

func (m *machine) loseCard(id string) {
	m.stored.Cards = slices.DeleteFunc(slices.Clone(m.stored.Cards), func(c domain.Card) bool { return c.ID == id })
	m.version++
}

func (m *machine) setCard(id string, state domain.CardState) {
	states := map[string]domain.CardState{}
	maps.Copy(states, m.stored.CardStates)
	if states[id] = state; state == "" {
		delete(states, id)
	}
	m.stored.CardStates = states
	m.version++
}

// expectCards compares the stored cards with a text such as "web/0=a:c0 web/1=b:c0,c1(hold)".
func (w *world) expectCards(want string) {
	w.t.Helper()
	var slots []string
	for _, a := range w.placements() {
		slots = append(slots, strings.TrimSuffix(fmt.Sprintf("%s=%s:%s(%s)", domain.Slot(a.Service, a.Index), a.host, a.Cards.IDs, a.Order), "()"))
	}
	slices.Sort(slots)
	require.Equal(w.t, want, strings.Join(slots, " "))
}

// cardBears adds up a card's grants plainly, with none of the planner's code.
func cardBears(card domain.Card, work []domain.Assignment) bool {
	var sum domain.CardUse
	users, whole := 0, false
	for _, a := range work {
		if slices.Contains(a.Cards.IDs.List(), card.ID) {
			sum, users, whole = sum.Plus(a.Cards.CardUse), users+1, whole || a.Cards.Milli == domain.WholeCard
		}
	}
	return sum.Milli <= domain.WholeCard && sum.Memory <= card.Memory && (!whole || users == 1)
}

func cardSuits(card domain.Card, grant domain.CardGrant) bool {
	models := strings.Split(grant.Models, ",")
	return (grant.Models == "" || slices.Contains(models, card.Vendor) || slices.Contains(models, card.Model)) && (!grant.SingleNUMA || card.NUMA >= 0)
}

// checkCards fails if work that is about to be stored gives cards that do not meet the request, or starts more than a card bears.
func (w *world) checkCards(m *machine, work *domain.Work) {
	w.t.Helper()
	begun := slices.DeleteFunc(slices.Clone(work.Assignments), func(a domain.Assignment) bool { return a.Order == domain.OrderHold })
	for _, a := range work.Assignments {
		i := slices.IndexFunc(m.work.Assignments, func(old domain.Assignment) bool { return old.Serial == a.Serial })
		if i >= 0 {
			require.Equal(w.t, m.work.Assignments[i].Cards, a.Cards, "the cards of %s are chosen once", a.Key())
		}
		starts := a.Order == domain.OrderRun && (i < 0 || m.work.Assignments[i].Order == domain.OrderHold)
		if a.Cards.Len() == 0 || (i >= 0 && !starts) {
			continue
		}
		given := slices.DeleteFunc(slices.Clone(m.told.Cards), func(c domain.Card) bool { return !slices.Contains(a.Cards.IDs.List(), c.ID) })
		require.Len(w.t, given, a.Cards.Len(), "%s has cards %q of host %s", a.Key(), a.Cards.IDs, m.name)
		for _, card := range given {
			require.NotEqual(w.t, domain.CardDraining, m.told.CardStates[card.ID], "%s is new to card %s", a.Key(), card.ID)
			require.True(w.t, !starts || cardBears(card, begun), "%s overcommits card %s of host %s", a.Key(), card.ID, m.name)
			require.True(w.t, !a.Cards.SingleNUMA || card.NUMA == given[0].NUMA, "%s is on several NUMA nodes", a.Key())
		}
	}
}
