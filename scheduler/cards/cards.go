// Package cards fits requests for GPUs onto the cards of one host. It does no I/O, keeps no state,
// and is exact: if there is a fit, it is found. Fitting one request allocates nothing.
package cards

import (
	"iter"
	"maps"
	"math/bits"
	"slices"

	"serviced/domain"
)

// Max is how many of a host's cards count. Any further ones are never chosen.
const Max = domain.MaxCards

// Amount is some of one card. No part of it may be negative.
type Amount struct {
	domain.CardUse
	// Named holds further resources, such as tiles.
	Named map[string]int64
}

// Whole reports whether it is all of a card's time, which takes all of the card's memory with it.
func (a Amount) Whole() bool { return a.Milli >= domain.WholeCard }

// Card is a GPU with what is taken of it. It has domain.WholeCard of time.
// Its maps are never written to, so a copy of a Card is independent of the original.
type Card struct {
	domain.Card
	// Named is what it has of further resources. It has none of those that are missing.
	Named map[string]int64
	Used  Amount
	// Closed means that it takes nothing new.
	Closed bool
}

// Free is the time and memory that are left.
func (c *Card) Free() domain.CardUse {
	return domain.CardUse{Milli: max(0, domain.WholeCard-c.Used.Milli), Memory: max(0, c.Memory-c.Used.Memory)}
}

// Cost is the time and memory that an amount takes of this card.
func (c *Card) Cost(a Amount) domain.CardUse {
	if a.Whole() {
		a.Memory = max(a.Memory, c.Memory)
	}
	return a.CardUse
}

// HasRoom reports whether an amount fits beside what is taken, be the card closed or not.
func (c *Card) HasRoom(a Amount) bool {
	cost := c.Cost(a)
	if cost.Milli > domain.WholeCard-c.Used.Milli || cost.Memory > c.Memory-c.Used.Memory {
		return false
	}
	return len(a.Named) == 0 || c.lacksNamed(a) == ""
}

// lacksNamed is the first, by name, of the further resources that the card is short of.
func (c *Card) lacksNamed(a Amount) (lacking string) {
	for name, need := range a.Named {
		if need > c.Named[name]-c.Used.Named[name] && (lacking == "" || name < lacking) {
			lacking = name
		}
	}
	return lacking
}

// Take counts an amount as used, whether or not there is room for it.
func (c *Card) Take(a Amount) { c.count(a, 1) }

// Release undoes Take.
func (c *Card) Release(a Amount) { c.count(a, -1) }

func (c *Card) count(a Amount, sign int64) {
	cost := c.Cost(a)
	c.Used.Milli += sign * cost.Milli
	c.Used.Memory += domain.Bytes(sign) * cost.Memory
	if len(a.Named) == 0 {
		return
	}
	named := make(map[string]int64, len(a.Named))
	maps.Copy(named, c.Used.Named)
	for name, amount := range a.Named {
		if named[name] += sign * amount; named[name] == 0 {
			delete(named, name)
		}
	}
	c.Used.Named = named
}

// slack is how much of the card an amount would leave, as a sum of fractions. The less, the better the fit.
func (c *Card) slack(a Amount) float64 {
	cost := c.Cost(a)
	left := float64(domain.WholeCard-c.Used.Milli-cost.Milli) / domain.WholeCard
	if a.Memory > 0 || c.Used.Memory > 0 {
		left += float64(c.Memory-c.Used.Memory-cost.Memory) / float64(max(c.Memory, 1))
	} else if !a.Whole() {
		left++
	}
	if len(c.Used.Named) > 0 {
		left -= c.namedInUse()
	}
	return left
}

// namedInUse is the largest used fraction of any further resource.
func (c *Card) namedInUse() (most float64) {
	for name, used := range c.Used.Named {
		most = max(most, float64(used)/float64(max(c.Named[name], 1)))
	}
	return most
}

// alike reports whether two cards differ only in their IDs.
func alike(a, b *Card) bool {
	return a.Used.CardUse == b.Used.CardUse && a.NUMA == b.NUMA && a.Memory == b.Memory && a.Model == b.Model && a.Vendor == b.Vendor &&
		sameNamed(a.Named, b.Named) && sameNamed(a.Used.Named, b.Used.Named)
}

func sameNamed(a, b map[string]int64) bool { return len(a)+len(b) == 0 || maps.Equal(a, b) }

// Choice is some of a host's cards: bit i stands for the card at index i.
type Choice uint64

// Pick is the choice of the cards with some IDs, and reports whether they are all there.
func Pick(host []Card, ids ...string) (choice Choice, found bool) {
	found = true
	for _, id := range ids {
		if i := slices.IndexFunc(counted(host), func(c Card) bool { return c.ID == id }); i >= 0 {
			choice |= 1 << i
		} else {
			found = false
		}
	}
	return choice, found
}

func counted(host []Card) []Card { return host[:min(len(host), Max)] }

// Bare is those of a host's cards that count, with nothing on them.
func Bare(host []domain.Card) (bare []Card) {
	for _, card := range host[:min(len(host), Max)] {
		bare = append(bare, Card{Card: card})
	}
	return bare
}

// Len counts its cards.
func (c Choice) Len() int { return bits.OnesCount64(uint64(c)) }

// Has reports whether it holds the card at an index.
func (c Choice) Has(index int) bool { return c&(1<<index) != 0 }

// All yields the indexes of its cards, lowest first.
func (c Choice) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for rest := uint64(c); rest != 0; rest &= rest - 1 {
			if !yield(bits.TrailingZeros64(rest)) {
				return
			}
		}
	}
}

// IDs names its cards.
func (c Choice) IDs(host []Card) []string {
	ids := make([]string, 0, c.Len())
	for i := range c.All() {
		ids = append(ids, host[i].ID)
	}
	return ids
}

// Take counts an amount as used on each of its cards.
func (c Choice) Take(host []Card, each Amount) {
	for i := range c.All() {
		host[i].Take(each)
	}
}

// Release undoes Take.
func (c Choice) Release(host []Card, each Amount) {
	for i := range c.All() {
		host[i].Release(each)
	}
}
