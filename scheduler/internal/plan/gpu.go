package plan

import (
	"slices"
	"strings"

	"serviced/domain"
	"serviced/scheduler/cards"
)

// Cards are room like memory, but card by card: reserving counts the runs that stay, and starting counts all that may still run.
// A card is also like a small host: disabling it is a cordon, and draining it, or its vanishing, moves its instances.

// deck is a host's cards. Both lists are in the order of its report.
type deck struct {
	// planned counts the runs that are not leaving, and is closed where a card is out of service.
	planned []cards.Card
	// bare is the cards as they would be with nothing on them, and all in service.
	bare []cards.Card
}

// dealCards counts a host's runs afresh, against the cards that it has now.
func (h *host) dealCards() {
	h.deck = deck{}
	if len(h.Cards) == 0 {
		return
	}
	h.deck.bare = cards.Bare(h.Cards)
	for _, card := range h.deck.bare {
		card.Closed = h.CardStates[card.ID] != ""
		h.deck.planned = append(h.deck.planned, card)
	}
	for _, r := range h.runs {
		if !r.leaving {
			r.countCards(1)
		}
	}
}

// countCards adds a run to its host's planned cards, or with -1 takes it out.
func (r *run) countCards(sign int) {
	if sign > 0 {
		r.choice().Take(r.host.deck.planned, r.amount())
	} else {
		r.choice().Release(r.host.deck.planned, r.amount())
	}
}

func (r *run) amount() cards.Amount { return cards.Amount{CardUse: r.Cards.CardUse} }

// choice is those of a run's cards that its host still has.
func (r *run) choice() (choice cards.Choice) {
	if r.Cards.IDs == "" {
		return 0
	}
	for id := range strings.SplitSeq(string(r.Cards.IDs), ",") {
		card, _ := cards.Pick(r.host.deck.bare, id)
		choice |= card
	}
	return choice
}

// cardsIn is those of a run's cards that are in a state.
func (r *run) cardsIn(state domain.CardState) (in cards.Choice) {
	for i := range r.choice().All() {
		if r.host.CardStates[r.host.Cards[i].ID] == state {
			in |= 1 << i
		}
	}
	return in
}

// losesCards reports whether one of a run's cards is draining or has vanished.
func (r *run) losesCards() bool {
	return r.choice().Len() < r.Cards.IDs.Len() || r.cardsIn(domain.CardDraining) != 0
}

// unseated reports whether a run may not keep its cards.
func (r *run) unseated() bool { return r.Cards.IDs != "" && (r.losesCards() || r.leftBehind()) }

// intrudes reports whether a hold would be new to a card that has been disabled since.
// With no keeper, it may be one whose predecessor on that card has just gone.
func (r *run) intrudes() bool {
	if r.Cards.IDs == "" {
		return false
	}
	disabled := r.cardsIn(domain.CardDisabled)
	keeper := r.service.keeper(r.Index)
	return disabled != 0 && keeper != nil && (keeper.host != r.host || disabled&^keeper.choice() != 0)
}

// cardAsk is what an instance needs of its host's cards.
type cardAsk struct {
	cards.Request
	terms domain.CardGrant // with no IDs
	// partners are the others of its Colocate group that need cards.
	partners []partner
	index    int // set only in a Colocate group
}

// askCards is nil for an assignment that needs none. Equal needs give the same pointer, so that a market serves many instances.
func (s *service) askCards(a *domain.Assignment) *cardAsk {
	terms := a.Cards
	if terms.Len() == 0 {
		return nil
	}
	terms.IDs, terms.Count = "", terms.Len()
	if s.Colocate != "" {
		want := &cardAsk{Request: cards.Granted(terms), terms: terms, index: a.Index}
		if terms.SameCard {
			want.SameCard = domain.Slot(s.Colocate, a.Index)
		}
		return want
	}
	if s.cardAsk == nil || s.cardAsk.terms != terms {
		s.cardAsk = &cardAsk{Request: cards.Granted(terms), terms: terms}
	}
	return s.cardAsk
}

// cardsFor is a host's cards as an ask finds them, and those that its predecessor has there.
// Unless there is a predecessor they are the planned ones themselves.
func (a *ask) cardsFor(h *host) (found []cards.Card, own cards.Choice) {
	if a.home == nil || a.home.host != h || a.home.Cards.IDs == "" {
		return h.deck.planned, 0
	}
	found, own = slices.Clone(h.deck.planned), a.home.choice()
	for i := range a.home.cardsIn(domain.CardDisabled).All() {
		found[i].Closed = false
	}
	if a.overlaps {
		own.Take(found, a.home.amount())
		for _, r := range h.runs {
			if r != a.home && r.Cards.IDs != "" && r.uprooted() {
				(r.choice() & own).Take(found, r.amount())
			}
		}
	}
	return found, own
}

// uprooted reports whether a trial counts a run as leaving before its successor has a place. It is there until that one's turn, which is later.
func (r *run) uprooted() bool {
	return r.leaving && r == r.service.keeper(r.Index) && r.service.hold(r.Index) == nil
}

// grantCards is the cards that an assignment gets on a host that has admitted it. Its slot's keeper is counted as leaving.
func (p *Planner) grantCards(s *service, a *domain.Assignment, h *host) domain.CardIDs {
	want := p.askFor(s, a, s.keeper(a.Index))
	want.overlaps = want.home != nil && want.home.mustOverlap(a)
	// One that was stopped to start afresh is no predecessor, but its cards are as good as any.
	for _, old := range s.slots[a.Index] {
		if want.home == nil && old.host == h && !old.losesCards() && old.cardsIn(domain.CardDisabled) == 0 {
			want.home = old
		}
	}
	o, _ := p.consider(want, h)
	if o.cards == 0 { // it was admitted without having to fit beside its predecessor
		want.overlaps = false
		o, _ = p.consider(want, h)
	}
	return h.cardIDs(o.cards)
}

func (h *host) cardIDs(choice cards.Choice) domain.CardIDs {
	if choice == 0 {
		return ""
	}
	return domain.JoinCards(choice.IDs(h.deck.bare))
}
