package plan

import (
	"slices"

	"serviced/scheduler/cards"
	"serviced/scheduler/strategy"
)

// offerCards is the part of consider for an ask that needs cards. It gives the candidate the best fit, and
// returns the choices that a strategy may pick from instead, or nil if it may pick any.
func (a *ask) offerCards(o *offer, candidate *strategy.Candidate) (among []cards.Choice, broken rules) {
	h := o.host
	found, own := a.cardsFor(h)
	candidate.Cards, candidate.GPU = found, &a.gpu.Request
	if own == 0 && len(h.runs) == h.staying && len(a.gpu.partners) == 0 && a.mates == nil { // the usual case, which allocates nothing
		candidate.Choice, _ = cards.Best(found, a.gpu.Request)
	} else if among = a.cardChoices(h, found, own); len(among) > 0 {
		among, o.crowded = h.soonest(among, a.gpu.Each, o.crowded)
		candidate.Choice = among[0]
	}
	switch {
	case candidate.Choice != 0:
		return among, 0
	case cards.Fits(h.deck.bare, a.gpu.Request):
		return nil, ruleCards
	}
	return nil, ruleNoCards
}

// cardChoices lists the ways to meet an ask on a host. If the cards that its predecessor has will do, that is the only one.
func (a *ask) cardChoices(h *host, found []cards.Card, own cards.Choice) []cards.Choice {
	switch {
	case len(a.gpu.partners) > 0 || a.mates != nil:
		return a.choicesInCompany(h, found, own)
	case own != 0 && a.gpu.MetBy(found, own):
		return []cards.Choice{own}
	}
	return h.choices(found, a.gpu.Request)
}

// choices tells apart cards that will be alike, but are not while some runs have yet to leave.
func (h *host) choices(found []cards.Card, request cards.Request) (choices []cards.Choice) {
	if len(h.runs) != h.staying {
		now, ready := slices.Clone(found), h.readyFor(request.Each)
		for i := range now {
			now[i].Closed = now[i].Closed || !ready.Has(i)
		}
		choices = cards.AppendChoices(choices, now, request)
	}
	return cards.AppendChoices(choices, found, request)
}

// soonest keeps the choices that need not wait for any run to leave. If there are none it keeps all, and the host is crowded.
func (h *host) soonest(choices []cards.Choice, each cards.Amount, crowded bool) ([]cards.Choice, bool) {
	ready := h.readyFor(each)
	if !slices.ContainsFunc(choices, func(c cards.Choice) bool { return c&^ready == 0 }) {
		return choices, true
	}
	return slices.DeleteFunc(choices, func(c cards.Choice) bool { return c&^ready != 0 }), crowded
}

// readyFor is the cards that have room for an amount even beside the runs that are leaving.
func (h *host) readyFor(each cards.Amount) (ready cards.Choice) {
	occupied := h.cardsWith(anyRun)
	for i := range occupied {
		if occupied[i].HasRoom(each) {
			ready |= 1 << i
		}
	}
	return ready
}

// cardsWith is a host's cards with only the runs on them that pass a test.
func (h *host) cardsWith(counts func(*run) bool) []cards.Card {
	with := slices.Clone(h.deck.bare)
	for _, r := range h.runs {
		if r.Cards.IDs != "" && r.host == h && counts(r) { // a rebalance moves runs in the sums only
			r.choice().Take(with, r.amount())
		}
	}
	return with
}
