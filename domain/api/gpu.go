package api

import (
	"strings"

	"serviced/domain"
)

// CardUser is an instance on a card.
type CardUser struct {
	ServiceID string
	// Path is empty if the service has been removed.
	Path  string `json:",omitempty"`
	Index int
	// CardUse is what it takes of the card.
	domain.CardUse
}

// minCardPrefix keeps a card's ID from being taken for the start of another's, as card1 is of card10.
const minCardPrefix = 8

// Card finds one of its cards by its ID, or by a start of that which has 8 or more characters and which no other has.
func (h Host) Card(name string) (Card, error) {
	var ids []string
	var begun []Card
	for _, c := range h.Cards {
		if c.ID == name {
			return c, nil
		}
		if ids = append(ids, c.ID); len(name) >= minCardPrefix && strings.HasPrefix(c.ID, name) {
			begun = append(begun, c)
		}
	}
	switch {
	case len(begun) == 1:
		return begun[0], nil
	case len(begun) > 1:
		return Card{}, domain.Errorf(domain.Invalid, "the IDs of %d cards of host %s start with %q; its cards are %s", len(begun), h.Name, name, strings.Join(ids, ", "))
	case len(ids) == 0:
		return Card{}, domain.Errorf(domain.NotFound, "host %s has no cards", h.Name)
	}
	return Card{}, domain.Errorf(domain.NotFound, "host %s has no card %q; its cards are %s", h.Name, name, strings.Join(ids, ", "))
}
