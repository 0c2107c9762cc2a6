package plan

import (
	"fmt"
	"math"
	"strings"

	"serviced/domain"
	"serviced/scheduler/cards"
)

// describeCards words ruleNoCards and ruleCards.
func (a *ask) describeCards(rule rules, example *host) string {
	if rule == ruleNoCards {
		return fmt.Sprintf("without the GPUs for it (it needs %s; on %s, %s)", a.gpu.Request, example.Name, cards.Lack(example.deck.bare, a.gpu.Request))
	}
	return fmt.Sprintf("short of room on GPUs (it needs %s; on %s, %s)", a.gpu.Request, example.Name, a.lackOn(example))
}

// lackOn says why a host whose cards would do if they were empty does not do now.
func (a *ask) lackOn(h *host) string {
	found, _ := a.cardsFor(h)
	switch request := a.cardRequest(h); {
	case !cards.Fits(found, a.gpu.Request):
		return cards.Lack(found, a.gpu.Request)
	case !cards.Fits(found, request):
		sharer := h.cardSharer(a.service, a.gpu.index, staying)
		return fmt.Sprintf("card %s, which it must share with %s, cannot take it", sharer.Cards.IDs, domain.Slot(sharer.service.Path, sharer.Index))
	default:
		return "it would leave no cards for the others that go with it"
	}
}

// nearerInCards reports whether one host is a better example of a rule about cards than another.
func (a *ask) nearerInCards(rule rules, h, other *host) bool {
	switch rule {
	case ruleNoCards:
		return a.likeness(h) > a.likeness(other)
	case ruleCards:
		return a.roomiest(h) > a.roomiest(other)
	}
	return false
}

// likeness is higher the more cards a host has of the right model, and then of any.
func (a *ask) likeness(h *host) (score int) {
	for i := range h.deck.bare {
		if score++; a.gpu.Accepts(&h.deck.bare[i]) {
			score += cards.Max
		}
	}
	return score
}

// roomiest is the largest part of what is asked of one card that any of a host's has free.
// A host that only has to put cards back in service beats all others.
func (a *ask) roomiest(h *host) (part float64) {
	if len(h.CardStates) > 0 && reopening(h.deck.planned, a.gpu.Request) != nil {
		return math.Inf(1)
	}
	for i := range h.deck.planned {
		if c := &h.deck.planned[i]; !c.Closed && a.gpu.Accepts(c) {
			free, cost := c.Free(), c.Cost(a.gpu.Each)
			part = max(part, min(float64(free.Milli+1)/float64(cost.Milli+1), float64(free.Memory+1)/float64(cost.Memory+1)))
		}
	}
	return part
}

// describeCards is the end of a sentence about an offer.
func (o *offer) describeCards() string {
	if o.cards == 0 {
		return ""
	}
	return "; it would get " + nameCards(o.host.cardIDs(o.cards))
}

// describeCards is the end of a sentence about a run.
func (r *run) describeCards() string {
	if r.Cards.IDs == "" {
		return ""
	}
	if why := r.whyUnseated(); why != "" {
		return fmt.Sprintf("; it must leave %s, as %s", nameCards(r.Cards.IDs), why)
	}
	return "; it has " + nameCards(r.Cards.IDs)
}

func nameCards(ids domain.CardIDs) string {
	if ids.Len() == 1 {
		return "card " + string(ids)
	}
	return "cards " + strings.Join(ids.List(), ", ")
}

func (s *service) cardRules() []string {
	if s.GPU.Cards() == 0 {
		return nil
	}
	rule := "each instance needs GPUs: " + cards.For(s.GPU).String()
	if s.GPU.SameCard {
		rule += ", which it shares with the others of Colocate group " + s.Colocate + " that have SameCard"
	}
	return []string{rule}
}

// cardRemedies names the least that would let an ask onto a host that only its cards keep it from.
func (a *ask) cardRemedies(h *host) (remedies []string) {
	found, _ := a.cardsFor(h)
	request := a.cardRequest(h)
	if ids := reopening(found, request); len(ids) > 0 {
		remedies = append(remedies, fmt.Sprintf("put a card back in service: `serviced gpu enable %s %s`", h.ID, strings.Join(ids, "`, and the same for `")))
	}
	if request.SingleNUMA = false; a.gpu.SingleNUMA && cards.Fits(found, request) {
		remedies = append(remedies, fmt.Sprintf("let its cards be on different NUMA nodes, as on host %s: drop GPU.SingleNUMA", h.Name))
	}
	request = a.cardRequest(h)
	if request.Models = nil; len(a.gpu.Models) > 0 && cards.Fits(found, request) {
		remedies = append(remedies, fmt.Sprintf("accept the cards of host %s: add their model to GPU.Models", h.Name))
	}
	request = a.cardRequest(h)
	if milli := mostThatFits(found, request, request.Each.Milli, func(r *cards.Request, n int64) { r.Each.Milli = n }); milli > 0 {
		remedies = append(remedies, fmt.Sprintf("request less of each card: set GPU.Share to %g, which fits on host %s", float64(milli)/domain.WholeCard, h.Name))
	}
	const mebibyte = 1 << 20
	if n := mostThatFits(found, request, int64(request.Each.Memory/mebibyte), func(r *cards.Request, n int64) { r.Each.Memory = domain.Bytes(n * mebibyte) }); n > 0 {
		remedies = append(remedies, fmt.Sprintf("request less of each card: set GPU.Memory to %dM, which fits on host %s", n, h.Name))
	}
	if n := mostThatFits(found, request, int64(request.Count), func(r *cards.Request, n int64) { r.Count = int(n) }); n > 0 {
		remedies = append(remedies, fmt.Sprintf("request fewer cards: set GPU.Count to %d, which fits on host %s", n, h.Name))
	}
	return remedies
}

// reopening is the cards out of service that a request needs in order to fit, or nothing if it would not even with them.
func reopening(found []cards.Card, request cards.Request) (ids []string) {
	open := make([]cards.Card, len(found))
	for i, c := range found {
		c.Closed = false
		open[i] = c
	}
	if cards.Fits(found, request) || !cards.Fits(open, request) {
		return nil
	}
	for i, c := range found {
		if open[i].Closed = c.Closed; !cards.Fits(open, request) {
			open[i].Closed, ids = false, append(ids, c.ID)
		}
	}
	return ids
}

// mostThatFits is the highest value below a limit with which a request that does not fit would, or 0.
func mostThatFits(found []cards.Card, request cards.Request, limit int64, set func(*cards.Request, int64)) int64 {
	if cards.Fits(found, request) {
		return 0
	}
	low, high := int64(0), limit
	for high-low > 1 {
		middle := low + (high-low)/2
		if set(&request, middle); cards.Fits(found, request) {
			low = middle
		} else {
			high = middle
		}
	}
	return low
}

// whyUnseated says why a run may not keep its cards.
func (r *run) whyUnseated() string {
	switch {
	case !r.unseated():
		return ""
	case r.cardsIn(domain.CardDraining) != 0:
		return fmt.Sprintf("card %s is draining", r.host.cardIDs(r.cardsIn(domain.CardDraining)))
	case r.losesCards():
		return "its host no longer reports all of its cards"
	}
	return "those that it shares a card with have moved"
}
