package domain

import (
	"math"
	"strings"
)

// WholeCard is the share of a card that nothing else may use beside, in thousandths.
const WholeCard = 1000

// MaxCards is how many of a host's cards count.
const MaxCards = 64

// Card is one GPU of a host.
type Card struct {
	// ID names it on its host for good, whatever order the cards are found in. It holds no comma.
	ID     string
	Vendor string // in lower case, such as nvidia, amd or intel
	Model  string
	// Memory is 0 if it is not known. Such a card meets no request for memory.
	Memory Bytes `json:",omitempty"`
	// NUMA is its node, or -1 if that is not known.
	NUMA int
}

// Name is its model, with its vendor unless the model says that too.
func (c Card) Name() string {
	if strings.Contains(strings.ToLower(c.Model), c.Vendor) {
		return c.Model
	}
	return strings.TrimSpace(c.Vendor + " " + c.Model)
}

// CardState is what an operator has said of a card.
type CardState string

// The states. A card without one is in service.
const (
	CardDisabled CardState = "disabled" // it takes no new instances
	CardDraining CardState = "draining" // and those that it has move away
)

// GPURequest is what each instance of a service needs of its host's cards.
type GPURequest struct {
	// Count is 1 if anything else is set.
	Count int `json:",omitempty"`
	// Share is the part of each card's time, above 0 and at most 1. It is 1 by default, or with only Memory, nothing.
	Share float64 `json:",omitempty"`
	// Memory is needed on each card.
	Memory Size `json:",omitempty"`
	// Models are those that will do, by a part of the vendor's and model's name, in any letter case. A number is matched whole.
	Models []string `json:",omitempty"`
	// SameCard puts it on one card with the others of its Colocate group that say so.
	SameCard bool `json:",omitempty"`
	// SingleNUMA takes all its cards from one NUMA node.
	SingleNUMA bool `json:",omitempty"`
}

// Cards is how many it asks for, which is 0 if nothing is set.
func (g GPURequest) Cards() int {
	if g.Count == 0 && (g.Share != 0 || g.Memory != "" || len(g.Models) > 0 || g.SameCard || g.SingleNUMA) {
		return 1
	}
	return g.Count
}

// Each is what it asks of each card.
func (g GPURequest) Each() CardUse {
	if g.Cards() == 0 {
		return CardUse{}
	}
	var use CardUse
	if g.Memory != "" {
		use.Memory = g.Memory.Bytes()
	}
	if g.Share > 0 {
		use.Milli = max(1, int64(math.Round(g.Share*WholeCard)))
	} else if use.Memory == 0 {
		use.Milli = WholeCard
	}
	return use
}

// MilliGPUs is the time that it asks of all its cards together.
func (g GPURequest) MilliGPUs() int64 { return int64(g.Cards()) * g.Each().Milli }

// Terms is the grant that would meet it, but for the IDs.
func (g GPURequest) Terms() CardGrant {
	count := g.Cards()
	if count == 0 {
		return CardGrant{}
	}
	return CardGrant{CardUse: g.Each(), Count: count, Models: strings.Join(g.Models, ","), SingleNUMA: g.SingleNUMA && count > 1, SameCard: g.SameCard}
}

// CardUse is an amount of one card.
type CardUse struct {
	Milli  int64 `json:",omitempty"` // thousandths of its time
	Memory Bytes `json:",omitempty"`
}

// Plus adds an amount.
func (u CardUse) Plus(other CardUse) CardUse {
	return CardUse{Milli: u.Milli + other.Milli, Memory: u.Memory + other.Memory}
}

// Minus takes an amount away.
func (u CardUse) Minus(other CardUse) CardUse {
	return CardUse{Milli: u.Milli - other.Milli, Memory: u.Memory - other.Memory}
}

// CardIDs are some cards of one host, joined by commas so that an Assignment stays comparable.
type CardIDs string

// JoinCards makes CardIDs.
func JoinCards(ids []string) CardIDs { return CardIDs(strings.Join(ids, ",")) }

// List takes them apart.
func (c CardIDs) List() []string {
	if c == "" {
		return nil
	}
	return strings.Split(string(c), ",")
}

// Len counts them.
func (c CardIDs) Len() int {
	if c == "" {
		return 0
	}
	return strings.Count(string(c), ",") + 1
}

// CardGrant is the cards that an assignment has, and what it has of each.
type CardGrant struct {
	IDs CardIDs
	CardUse
	// The rest is as it was requested, so that an instance that only moves gets the like, whatever has been edited since.
	Count      int    `json:",omitempty"`
	Models     string `json:",omitempty"` // joined by commas
	SingleNUMA bool   `json:",omitempty"`
	SameCard   bool   `json:",omitempty"`
}

// Len is how many cards it has or, before they are chosen, is to have.
func (g CardGrant) Len() int { return max(g.Count, g.IDs.Len()) }

// MilliGPUs is the time that it has of all its cards together.
func (g CardGrant) MilliGPUs() int64 { return int64(g.Len()) * g.Milli }
