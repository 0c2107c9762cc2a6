package cards

import (
	"slices"
	"strings"

	"serviced/domain"
)

// Request is for some distinct cards of one host, with the same amount of each. One for no cards always fits.
type Request struct {
	Count int
	Each  Amount
	// Models are those that will do, each as part of a card's vendor or model. With none, any will.
	Models []string
	// Allow names by ID the only cards that will do, unless it is empty. Deny names those that will not.
	Allow, Deny []string
	// SingleNUMA takes all the cards from one node, which must be known if there are several cards.
	SingleNUMA bool
	// SameCard names a group of the requests given to FitAll, all of which get the same cards.
	SameCard string
}

// For is the request that a service's definition makes, with the defaults filled in.
func For(gpu domain.GPURequest) Request {
	return Request{Count: gpu.Cards(), Each: Amount{CardUse: gpu.Each()}, Models: gpu.Models, SingleNUMA: gpu.SingleNUMA}
}

// CouldMeet reports whether a host's cards would meet a service's request if nothing else were on them.
func CouldMeet(host []domain.Card, gpu domain.GPURequest) bool {
	return gpu.Cards() == 0 || Fits(Bare(host), For(gpu))
}

// Granted is the request that a grant was made for.
func Granted(g domain.CardGrant) Request {
	r := Request{Count: g.Len(), Each: Amount{CardUse: g.CardUse}, SingleNUMA: g.SingleNUMA}
	if g.Models != "" {
		r.Models = strings.Split(g.Models, ",")
	}
	return r
}

// Accepts reports whether a card is of a kind that will do, whatever its state and its load.
func (r *Request) Accepts(c *Card) bool { return r.allows(c) && r.acceptsModel(c) }

func (r *Request) allows(c *Card) bool {
	return (len(r.Allow) == 0 || slices.Contains(r.Allow, c.ID)) && !slices.Contains(r.Deny, c.ID)
}

func (r *Request) acceptsModel(c *Card) bool {
	return len(r.Models) == 0 || slices.ContainsFunc(r.Models, func(model string) bool { return matches(c.Card, model) })
}

func (r *Request) needsOneNode() bool { return r.SingleNUMA && r.Count > 1 }

// usable is the cards that could each be one of those requested.
func (r *Request) usable(host []Card) (usable Choice) {
	var matched *Card // a host's cards are mostly of one model, which is then compared once
	accepted := false
	for i := range counted(host) {
		c := &host[i]
		if c.Closed || !c.HasRoom(r.Each) || !r.allows(c) || (r.needsOneNode() && c.NUMA < 0) {
			continue
		}
		if matched == nil || matched.Model != c.Model || matched.Vendor != c.Vendor {
			matched, accepted = c, r.acceptsModel(c)
		}
		if accepted {
			usable |= 1 << i
		}
	}
	return usable
}

// MetBy reports whether a choice of cards is one that the request could be given.
func (r *Request) MetBy(host []Card, choice Choice) bool {
	if choice.Len() != r.Count || choice&^r.usable(host) != 0 {
		return false
	}
	return !r.needsOneNode() || firstNode(host, choice) == choice
}

// firstNode is those of some cards that are on the NUMA node of the first.
func firstNode(host []Card, among Choice) (node Choice) {
	numa := 0
	for i := range among.All() {
		if node == 0 || host[i].NUMA == numa {
			node, numa = node|1<<i, host[i].NUMA
		}
	}
	return node
}

// matches reports whether a text is part of a card's vendor or model, or the vendor and then part of the model.
// Letter case does not count, and a number is never split: A10 matches an A10G but not an A100.
func matches(c domain.Card, text string) bool {
	if vendor, rest, found := strings.Cut(text, " "); found && strings.EqualFold(vendor, c.Vendor) && hasPart(c.Model, rest) {
		return true
	}
	return hasPart(c.Model, text) || hasPart(c.Vendor, text)
}

func hasPart(name, part string) bool {
	for start := 0; start+len(part) <= len(name); start++ {
		if end := start + len(part); strings.EqualFold(name[start:end], part) && !splitsNumber(name, start) && !splitsNumber(name, end) {
			return true
		}
	}
	return false
}

func splitsNumber(s string, at int) bool {
	return at > 0 && at < len(s) && isDigit(s[at-1]) && isDigit(s[at])
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }
