package plan

import (
	"slices"

	"serviced/domain"
)

// These are the counterparts, for each card, of what room.go does for a host.

// costOn is what a run, which may be nil, takes of the card at an index of its host's.
func (r *run) costOn(index int) domain.CardUse {
	if r == nil || !r.choice().Has(index) {
		return domain.CardUse{}
	}
	return r.host.deck.bare[index].Cost(r.amount())
}

func largerUse(a, b domain.CardUse) domain.CardUse {
	return domain.CardUse{Milli: max(a.Milli, b.Milli), Memory: max(a.Memory, b.Memory)}
}

// needsOn is what a hold adds to a card for good, and what more it takes until its predecessor has gone.
func (r *run) needsOn(index int) (growth, spare domain.CardUse) {
	cost, old := r.costOn(index), r.inPlaceOf()
	growth = largerUse(cost.Minus(old.costOn(index)), domain.CardUse{})
	if old != nil && old.Order == domain.OrderRun && old.mustOverlap(&r.Assignment) {
		spare = cost.Minus(growth)
	}
	return growth, spare
}

// claimedOn is what a hold must leave of a card to the other holds, but for those that count as started.
func (r *run) claimedOn(index int, started set[*run]) domain.CardUse {
	var sum, spare domain.CardUse
	if r.heir {
		return sum
	}
	own, _ := r.needsOn(index)
	for _, other := range r.host.runs {
		if other != r && other.Order == domain.OrderHold && !started.has(other) && (other.heir || (other.Serial < r.Serial && own != domain.CardUse{})) {
			growth, more := other.needsOn(index)
			sum, spare = sum.Plus(growth), largerUse(spare, more)
		}
	}
	return sum.Plus(spare)
}

// cardsBear reports whether each of a hold's cards has room for it, beside the other runs that pass a test and what more is reckoned.
func (r *run) cardsBear(counts func(*run) bool, more func(index int) domain.CardUse) bool {
	choice := r.choice()
	with := r.host.cardsWith(func(other *run) bool { return other != r && counts(other) })
	for i := range choice.All() {
		if more != nil {
			with[i].Used.CardUse = with[i].Used.Plus(more(i))
		}
		if !with[i].HasRoom(r.amount()) {
			return false
		}
	}
	return choice.Len() == r.Cards.IDs.Len()
}

// hasCards reports whether a hold's cards can bear it now, but for one run that is about to go.
func (r *run) hasCards(without *run) bool {
	if r.Cards.IDs == "" {
		return true
	}
	return r.cardsBearAfter(func(other *run) bool { return other != without && other.Order != domain.OrderHold }, nil)
}

// cardsBearAfter is hasCards at a time when only some runs are there, and some holds have started.
func (r *run) cardsBearAfter(there func(*run) bool, started set[*run]) bool {
	if !r.cardsTight() {
		return true
	}
	return r.cardsBear(there, func(index int) domain.CardUse { return r.claimedOn(index, started) })
}

// hasCardsAmong is hasCards for a hold that starts at the same moment as some others.
func (r *run) hasCardsAmong(holds []*run) bool {
	return r.Cards.IDs == "" || r.cardsBear(func(other *run) bool { return other.Order != domain.OrderHold || slices.Contains(holds, other) }, nil)
}

// cardsTight reports whether a run's cards could not bear all their runs at once.
func (r *run) cardsTight() bool { return r.Cards.IDs != "" && !r.cardsBear(anyRun, nil) }

// cardsHopeless reports whether a hold's cards would lack the room even after all that it counted on had happened.
func (r *run) cardsHopeless() bool {
	if r.Cards.IDs == "" {
		return false
	}
	old := r.inPlaceOf()
	if old == nil || old.Order != domain.OrderRun || old.unwanted() || !old.mustOverlap(&r.Assignment) {
		return !r.cardsBear(staying, nil)
	}
	return !r.cardsBear(func(other *run) bool { return other == old || staying(other) }, func(index int) (less domain.CardUse) {
		for _, later := range r.host.runs {
			if later.Order == domain.OrderHold && later.Serial > r.Serial {
				growth, _ := later.needsOn(index)
				less = less.Minus(growth)
			}
		}
		return less
	})
}

// crowdsCards reports whether a run is on a card that some hold of another service must wait for.
func (r *run) crowdsCards() bool {
	own := r.choice()
	if own == 0 {
		return false
	}
	return slices.ContainsFunc(r.host.runs, func(other *run) bool {
		return other.Order == domain.OrderHold && other.service != r.service && other.choice()&own != 0 && other.cardsTight()
	})
}
