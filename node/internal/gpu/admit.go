package gpu

import (
	"fmt"
	"slices"

	"serviced/domain"
)

// Admit finds the cards of a grant. It fails if the host lacks one, or if one cannot bear it beside some other grants.
func (s *Stock) Admit(grant domain.CardGrant, others []domain.CardGrant) (Access, error) {
	access := Access{each: grant.CardUse}
	for _, id := range grant.IDs.List() {
		i := slices.IndexFunc(s.Cards, func(c Card) bool { return c.ID == id })
		if i < 0 {
			return Access{}, fmt.Errorf("this host has no card %s: see `serviced gpu list`", id)
		}
		card := s.Cards[i]
		if err := card.bears(grant.CardUse, others); err != nil {
			return Access{}, err
		}
		access.cards = append(access.cards, card)
	}
	return access, nil
}

func (c *Card) bears(use domain.CardUse, others []domain.CardGrant) error {
	var taken domain.CardUse
	for _, other := range others {
		if slices.Contains(other.IDs.List(), c.ID) {
			taken = taken.Plus(c.cost(other.CardUse))
		}
	}
	switch cost := c.cost(use); {
	case taken.Milli+cost.Milli > domain.WholeCard:
		return fmt.Errorf("card %s has a share of %s left, and it needs %s", c.ID, share(max(domain.WholeCard-taken.Milli, 0)), share(cost.Milli))
	case cost.Memory > 0 && taken.Memory+cost.Memory > c.Memory:
		return fmt.Errorf("card %s has %s of memory left, and it needs %s", c.ID, max(c.Memory-taken.Memory, 0), cost.Memory)
	}
	return nil
}

// cost gives whoever has all of the card's time all of its memory too.
func (c *Card) cost(use domain.CardUse) domain.CardUse {
	if use.Milli >= domain.WholeCard {
		use.Memory = max(use.Memory, c.Memory)
	}
	return use
}
