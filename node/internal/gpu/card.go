// Package gpu knows a host's cards: it finds them, admits assignments to them, and says how an instance gets to use them.
package gpu

import (
	"regexp"
	"strconv"

	"serviced/domain"
)

const (
	nvidia = "nvidia"
	amd    = "amd"
	intel  = "intel"
)

// Card is a card of this host.
type Card struct {
	domain.InstalledCard
	// Selector is what its vendor's software calls it: a UUID or an index, or one for each of its partitions, joined by commas.
	// It is empty if that software cannot use it.
	Selector string
	// Bus is its PCI address, if sysfs showed it when it was found.
	Bus string `json:",omitempty"`
}

var selectorShape = regexp.MustCompile(`^(\d+|(GPU|MIG)-.+)$`)

// declared selects a card by its ID if that is an index or a UUID, and else by its place among those of its vendor.
func declared(installed []domain.InstalledCard) (cards []Card) {
	seen := map[string]int{}
	for _, card := range installed {
		selector := card.ID
		if !selectorShape.MatchString(selector) {
			selector = strconv.Itoa(seen[card.Vendor])
		}
		seen[card.Vendor]++
		cards = append(cards, Card{InstalledCard: card, Selector: selector})
	}
	return cards
}
