package strategy

import (
	"cmp"
	"slices"

	"serviced/domain"
	"serviced/scheduler/cards"
)

// These and setWeight were chosen on synthetic mixes, where the results vary little around them.
const (
	// drought is the weight of no further request coming, against 1 for all that may. Without it, a leftover
	// that only a rare request fills would be as good as one that a common request fills.
	drought = 0.1
	// slack makes up for the choice that a host has among requests: one short of cores is given those that need few.
	slack = 0.2
)

// outlook is what a mix holds in store for one kind of card. Sizes and room are in thousandths of a card.
type outlook struct {
	// sizes has what each demand of the mix takes of such a card, or 0 if it cannot use one.
	sizes []int
	// share is the fraction of the mix that can.
	share float64
	// pieces are the distinct sizes, smallest first.
	pieces []piece
	// sets are the distinct requests for several whole cards.
	sets          []cardSet
	cores, memory appetite
	// filled remembers the answers of fill, each plus 1.
	filled [domain.WholeCard + 1]float64
}

type piece struct {
	size   int
	chance float64 // among the requests that can use the card
}

type cardSet struct {
	cards int
	share float64 // of the whole mix
}

func sizesOn(kind domain.Card, mix []Demand) []int {
	empty, sizes := cards.Card{Card: kind}, make([]int, len(mix))
	for i := range mix {
		if gpu := &mix[i].GPU; gpu.Accepts(&empty) && empty.HasRoom(gpu.Each) {
			size := max(gpu.Each.Milli, 1)
			if gpu.Each.Memory > 0 {
				size = max(size, thousandths(gpu.Each.Memory, kind.Memory))
			}
			sizes[i] = int(size)
		}
	}
	return sizes
}

func newOutlook(mix []Demand, sizes []int) *outlook {
	var all, accepting float64
	for i := range mix {
		if all += float64(mix[i].Instances); sizes[i] > 0 {
			accepting += float64(mix[i].Instances)
		}
	}
	o := &outlook{sizes: sizes}
	if accepting == 0 {
		return o
	}
	o.share = accepting / all
	for i, size := range sizes {
		if size == 0 {
			continue
		}
		d := &mix[i]
		chance, volume := float64(d.Instances)/accepting, float64(d.GPU.Count)*float64(size)
		o.addPiece(size, chance)
		if d.GPU.Count > 1 && size == domain.WholeCard {
			o.addSet(d.GPU.Count, chance*o.share)
		}
		o.cores = append(o.cores, need{amount: float64(d.Request.Millicores) / volume, chance: chance})
		o.memory = append(o.memory, need{amount: float64(d.Request.Memory) / volume, chance: chance})
	}
	o.cores.sum()
	o.memory.sum()
	return o
}

func (o *outlook) addPiece(size int, chance float64) {
	i, found := slices.BinarySearchFunc(o.pieces, size, func(p piece, size int) int { return p.size - size })
	if !found {
		o.pieces = slices.Insert(o.pieces, i, piece{size: size})
	}
	o.pieces[i].chance += chance
}

func (o *outlook) addSet(count int, share float64) {
	if i := slices.IndexFunc(o.sets, func(s cardSet) bool { return s.cards == count }); i >= 0 {
		o.sets[i].share += share
	} else {
		o.sets = append(o.sets, cardSet{cards: count, share: share})
	}
}

// fill is how much of a card's room is expected to be used, if it takes each request that fits until no more come.
func (o *outlook) fill(room int) float64 {
	if o.filled[room] == 0 {
		sum, weight := 0.0, drought
		for _, p := range o.pieces {
			if p.size > room {
				break
			}
			sum += p.chance * (float64(p.size) + o.fill(room-p.size))
			weight += p.chance
		}
		o.filled[room] = sum/weight + 1
	}
	return o.filled[room] - 1
}

// appetite is how much of a resource the requests need for each thousandth of a card, least first.
type appetite []need

type need struct {
	amount, chance float64
	// below sums the chances of the lesser needs. From this one on, rest sums each chance divided by its amount.
	below, rest float64
}

func (a appetite) sum() {
	slices.SortFunc(a, func(x, y need) int { return cmp.Compare(x.amount, y.amount) })
	for i := 1; i < len(a); i++ {
		a[i].below = a[i-1].below + a[i-1].chance
	}
	rest := 0.0
	for i := len(a) - 1; i >= 0 && a[i].amount > 0; i-- {
		rest += a[i].chance / a[i].amount
		a[i].rest = rest
	}
}

// met is the fraction of some room that requests could use, on average, with a supply for each thousandth of it.
func (a appetite) met(supply float64) float64 {
	supply = max(supply, 0) * (1 + slack)
	low, high := 0, len(a) // written out, as this is the planner's innermost loop
	for low < high {
		if middle := (low + high) / 2; a[middle].amount <= supply {
			low = middle + 1
		} else {
			high = middle
		}
	}
	if low == len(a) {
		return 1
	}
	return a[low].below + supply*a[low].rest
}
