// Package gpu knows a host's cards: it finds them, admits assignments to them, and says how an instance gets to use them.
package gpu

import (
	"regexp"
	"strconv"
	"strings"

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

// declared selects a card by its render nodes, or else by its ID if that is an index or a UUID, or else by its place among those of its vendor.
func (s sysfs) declared(installed []domain.InstalledCard) (cards []Card) {
	if len(installed) == 0 {
		return nil
	}
	ofNode, seen := s.nodeSelectors(), map[string]int{}
	for _, card := range installed {
		var selectors []string
		for _, node := range card.Devices {
			if selector, known := ofNode[node]; known {
				selectors = append(selectors, selector)
			}
		}
		switch {
		case len(selectors) > 0:
		case selectorShape.MatchString(card.ID):
			selectors = []string{card.ID}
		default:
			selectors = []string{strconv.Itoa(seen[card.Vendor])}
		}
		seen[card.Vendor]++
		cards = append(cards, Card{InstalledCard: card, Selector: strings.Join(selectors, ",")})
	}
	return cards
}

// nodeSelectors has the selector of each render node that ROCm or Level Zero knows.
func (s sysfs) nodeSelectors() map[string]string {
	selectors := map[string]string{}
	for _, device := range s.rocmDevices() {
		selectors[device.renderNode] = device.selector
	}
	for _, card := range s.intelCards() {
		selectors[card.Devices[0]] = card.Selector
	}
	return selectors
}
