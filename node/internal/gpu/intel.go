package gpu

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// noIntelCard is a place that no card has. To Level Zero an empty mask means every card.
const noIntelCard = "9999"

// intelCards numbers integrated graphics last. Level Zero skips those that are too old for it, which then shifts no other card.
func (s sysfs) intelCards() []Card {
	var first, last []Card
	for _, card := range s.rendering(intel, "i915", "xe") {
		if discrete(card) {
			first = append(first, card)
		} else {
			last = append(last, card)
		}
	}
	cards := slices.Concat(first, last)
	for i := range cards {
		card := &cards[i]
		card.Selector = strconv.Itoa(i)
		card.Memory = cmp.Or(s.sum(pciDevices, card.Bus, "tile*", "physical_vram_size_bytes"), s.sum(pciDevices, card.Bus, "drm", "card*", "lmem_total_bytes"))
	}
	return cards
}

// discrete says that a card was found, and not where Intel's processors have their graphics.
func discrete(c Card) bool { return c.Bus != "" && !strings.HasPrefix(c.Bus, "0000:00:02.") }

// levelZeroMask keeps Level Zero to the cards in a list of selectors.
func (s *Stock) levelZeroMask(list string) []string {
	if list == "" {
		return []string{"ZE_AFFINITY_MASK=" + noIntelCard}
	}
	// Old releases sort by address only when told to. Told so, new ones no longer put integrated graphics last.
	byAddress := "1"
	if slices.ContainsFunc(s.Cards, func(c Card) bool { return c.Vendor == intel && !discrete(c) }) {
		byAddress = "0"
	}
	return []string{"ZE_ENABLE_PCI_ID_DEVICE_ORDER=" + byAddress, "ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE", "ZE_AFFINITY_MASK=" + list}
}
