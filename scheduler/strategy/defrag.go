package strategy

import (
	"math"
	"slices"

	"serviced/domain"
	"serviced/scheduler/cards"
)

// defrag takes the place where the least more of the cards' free room is stranded, were requests to go on arriving
// as they have. Room is stranded if it is a leftover that no run of them fills, if it is on a card that they do not
// accept or among too few whole cards, or if the host's cores or memory would run out first.
type defrag struct {
	mix []Demand // those that need cards
	// outlooks holds one for each kind of card met so far. Kinds that the mix cannot tell apart share theirs.
	outlooks []kindOutlook
}

type kindOutlook struct {
	kind domain.Card
	*outlook
}

const (
	// setWeight discounts the room that a request for several cards cannot use, as smaller ones still can.
	setWeight = 0.5
	// precision is the parts of a thousandth of a card that count. It keeps rounding errors from breaking ties.
	precision = 100
)

func learnDefrag(mix []Demand) Ranker {
	d := &defrag{mix: slices.DeleteFunc(slices.Clone(mix), func(d Demand) bool { return d.GPU.Count == 0 })}
	return d.rank
}

func (d *defrag) rank(c Candidate) Rank {
	packed := pack(c)
	if len(c.Cards) == 0 {
		return Rank{0, packed[0], packed[1]}
	}
	before, after := d.survey(&c)
	left := c.Capacity.Minus(c.Committed)
	if c.shortOfCores() { // then the pool does not hold cores to be a bound
		left.Millicores = math.MaxInt64 / 2
	}
	// The half puts a host with cards after one without, when nothing is stranded on either.
	growth := after.stranded(left) - before.stranded(left.Plus(c.Request)) + 0.5
	if c.shortOfCores() {
		return Rank{growth, packed[0], packed[1]}
	}
	return Rank{growth, float64(after.room), packed[0]}
}

// stock sums up what is free on a host's cards, in thousandths of a card.
type stock struct {
	// lead is the outlook of the first card that any request accepts. It speaks for the whole host.
	lead *outlook
	room int
	// fillable is how much of the room the requests that accept each card would fill.
	// In wanted, each card's part of that is weighted by how common those requests are.
	fillable, wanted float64
	untouched        int // counts cards
}

// survey takes stock of a host without the newcomer and with it.
func (d *defrag) survey(c *Candidate) (before, after stock) {
	var o *outlook
	for i := range c.Cards {
		card := &c.Cards[i]
		if card.Closed {
			continue
		}
		if o == nil || !sameKind(&card.Card, &c.Cards[i-1].Card) || c.Cards[i-1].Closed {
			o = d.outlookFor(card)
		}
		free := card.Free()
		before.add(o, roomOf(card, free))
		if c.Choice.Has(i) {
			cost := card.Cost(c.GPU.Each)
			free = domain.CardUse{Milli: free.Milli - cost.Milli, Memory: free.Memory - cost.Memory}
		}
		after.add(o, roomOf(card, free))
	}
	return before, after
}

// roomOf goes by whichever is scarcer of a card's time and its memory.
func roomOf(card *cards.Card, free domain.CardUse) int {
	if free.Milli > 0 && free.Memory < card.Memory {
		free.Milli = min(free.Milli, thousandths(free.Memory, card.Memory))
	}
	return int(min(max(free.Milli, 0), domain.WholeCard))
}

func thousandths(part, whole domain.Bytes) int64 {
	return int64(float64(part) * domain.WholeCard / float64(whole))
}

func (s *stock) add(o *outlook, room int) {
	s.room += room
	if o.share == 0 {
		return
	}
	if s.lead == nil {
		s.lead = o
	}
	if room == 0 {
		return
	}
	filled := o.fill(room)
	s.fillable, s.wanted = s.fillable+filled, s.wanted+o.share*filled
	if room == domain.WholeCard {
		s.untouched++
	}
}

// stranded is the room that is expected to stay unused, with some cores and memory left beside it.
func (s *stock) stranded(left domain.Resources) float64 {
	if s.fillable == 0 {
		return precision * float64(s.room)
	}
	usable := s.wanted
	for _, set := range s.lead.sets {
		inSets := float64(s.untouched-s.untouched%set.cards) * s.lead.fill(domain.WholeCard)
		usable -= setWeight * set.share * (s.fillable - inSets)
	}
	fed := min(s.lead.cores.met(float64(left.Millicores)/s.fillable), s.lead.memory.met(float64(left.Memory)/s.fillable))
	return math.Round(precision * (float64(s.room) - max(usable, 0)*fed))
}

func sameKind(a, b *domain.Card) bool {
	return a.Memory == b.Memory && a.Model == b.Model && a.Vendor == b.Vendor
}

func (d *defrag) outlookFor(card *cards.Card) *outlook {
	for i := range d.outlooks {
		if sameKind(&d.outlooks[i].kind, &card.Card) {
			return d.outlooks[i].outlook
		}
	}
	sizes := sizesOn(card.Card, d.mix)
	known := kindOutlook{kind: card.Card}
	if i := slices.IndexFunc(d.outlooks, func(other kindOutlook) bool { return slices.Equal(other.sizes, sizes) }); i >= 0 {
		known.outlook = d.outlooks[i].outlook
	} else {
		known.outlook = newOutlook(d.mix, sizes)
	}
	d.outlooks = append(d.outlooks, known)
	return known.outlook
}
