package gpu

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const kfdNodes = "sys/class/kfd/kfd/topology/nodes"

// A rocmDevice is a card, or one partition of it, as ROCm sees it.
type rocmDevice struct {
	renderNode string
	uniqueID   uint64
	selector   string
	// slot is its PCI address without the function, where the driver puts a partition's number.
	slot [2]uint64
}

func (s sysfs) amdCards() []Card {
	cards := s.rendering(amd, "amdgpu")
	if len(cards) == 0 {
		return nil
	}
	for i := range cards {
		cards[i].Memory = s.sum(pciDevices, cards[i].Bus, "mem_info_vram_total")
	}
	attach(cards, s.rocmDevices())
	return cards
}

// rocmDevices lists them in ROCm's order. Each is selected by its UUID, or else by its place.
func (s sysfs) rocmDevices() (devices []rocmDevice) {
	bearers := map[uint64]int{}
	for node := 0; s.has(kfdNodes, strconv.Itoa(node)); node++ {
		properties := map[string]uint64{}
		for line := range strings.Lines(s.text(kfdNodes, strconv.Itoa(node), "properties")) {
			name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
			properties[name], _ = strconv.ParseUint(value, 10, 64)
		}
		if properties["simd_count"] == 0 { // a processor
			continue
		}
		devices = append(devices, rocmDevice{
			renderNode: "/dev/dri/renderD" + strconv.FormatUint(properties["drm_render_minor"], 10),
			uniqueID:   properties["unique_id"],
			slot:       [2]uint64{properties["domain"], properties["location_id"] >> 3},
		})
		bearers[properties["unique_id"]]++
	}
	for place, device := range devices {
		devices[place].selector = strconv.Itoa(place)
		if id := device.uniqueID; id != 0 && bearers[id] == 1 { // partitions may share a UUID, which ROCm then takes to name none
			devices[place].selector = fmt.Sprintf("GPU-%016x", id)
		}
	}
	return devices
}

// attach gives each card its devices. A card's first partition has its render node, and the others follow in the same slot.
func attach(cards []Card, devices []rocmDevice) {
	inSlot := map[[2]uint64]*Card{}
	for _, device := range devices {
		if i := slices.IndexFunc(cards, func(c Card) bool { return c.Devices[0] == device.renderNode }); i >= 0 {
			card := &cards[i]
			card.Devices, card.Selector = append(card.Devices, "/dev/kfd"), device.selector
			inSlot[device.slot] = card
		} else if card := inSlot[device.slot]; card != nil {
			card.Devices, card.Selector = append(card.Devices, device.renderNode), card.Selector+","+device.selector
		}
	}
}
