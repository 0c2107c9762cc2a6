package gpu

import (
	"cmp"
	"slices"
	"strconv"
)

const (
	// integratedBus is where Intel's processors have their graphics.
	integratedBus = "0000:00:02.0"
	// noIntelCard is a place that no card has. To Level Zero an empty mask means every card.
	noIntelCard = "9999"
)

// intelCards numbers them by address, but old graphics last: only some releases of Level Zero count those.
func (s sysfs) intelCards() []Card {
	cards := s.rendering(intel, "i915", "xe")
	if i := slices.IndexFunc(cards, func(c Card) bool { return c.Bus == integratedBus }); i >= 0 && s.hasOldGraphics() {
		cards = slices.Concat(cards[:i], cards[i+1:], cards[i:i+1])
	}
	for i := range cards {
		card := &cards[i]
		card.Selector = strconv.Itoa(i)
		card.Memory = cmp.Or(s.sum(pciDevices, card.Bus, "tile*", "physical_vram_size_bytes"), s.sum(pciDevices, card.Bus, "drm", "card*", "lmem_total_bytes"))
	}
	return cards
}

// hasOldGraphics looks for integrated graphics from before Tiger Lake. The first byte of a device's number tells its family.
func (s sysfs) hasOldGraphics() bool {
	device, err := strconv.ParseUint(s.text(pciDevices, integratedBus, "device"), 0, 16)
	family := device >> 8
	return err == nil && s.has(pciDrivers, "i915", integratedBus) &&
		(family < 0x46 || slices.Contains([]uint64{0x4e, 0x59, 0x5a, 0x87, 0x8a, 0x9b, 0xa0}, family))
}

// levelZeroMask keeps Level Zero to a list of selectors, and has it count as intelCards does.
func (s *Stock) levelZeroMask(list string) []string {
	if list == "" {
		return []string{"ZE_AFFINITY_MASK=" + noIntelCard}
	}
	order := "ZE_ENABLE_PCI_ID_DEVICE_ORDER=1"
	if s.oldGraphics {
		order = "ZE_ENABLE_PCI_ID_DEVICE_ORDER=0" // by address too, but integrated graphics last
	}
	return []string{order, "ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE", "ZE_AFFINITY_MASK=" + list}
}
