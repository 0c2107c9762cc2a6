package gpu

import (
	"bufio"
	"cmp"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"serviced/domain"
)

const (
	pciDevices = "sys/bus/pci/devices"
	pciDrivers = "sys/bus/pci/drivers"
)

// sysfs reads below the root of a file system. Most of its files exist only for some cards, so one that cannot be read is empty.
type sysfs struct{ root fs.FS }

func (s sysfs) text(elements ...string) string {
	content, _ := fs.ReadFile(s.root, path.Join(elements...))
	return strings.TrimSpace(string(content))
}

func (s sysfs) glob(elements ...string) []string {
	found, _ := fs.Glob(s.root, path.Join(elements...))
	return found
}

func (s sysfs) has(elements ...string) bool {
	_, err := fs.Stat(s.root, path.Join(elements...))
	return err == nil
}

// sum adds up the sizes in all the files that match.
func (s sysfs) sum(pattern ...string) (total domain.Bytes) {
	for _, file := range s.glob(pattern...) {
		n, _ := strconv.ParseInt(s.text(file), 0, 64)
		total += domain.Bytes(max(n, 0))
	}
	return total
}

func (s sysfs) numa(bus string) int {
	node, err := strconv.Atoi(s.text(pciDevices, bus, "numa_node"))
	if err != nil {
		return -1
	}
	return max(node, -1)
}

// rendering lists the cards of some drivers, in PCI order. An adapter that can only display has no render node.
func (s sysfs) rendering(vendor string, drivers ...string) (cards []Card) {
	for _, driver := range drivers {
		for _, bound := range s.glob(pciDrivers, driver, "*:*:*.*") {
			bus := path.Base(bound)
			nodes := s.glob(pciDevices, bus, "drm", "renderD*")
			if len(nodes) == 0 {
				continue
			}
			card := Card{Bus: bus}
			// Render nodes are numbered anew at each boot, and a sleeping card may not tell its serial number.
			card.Card = domain.Card{ID: bus, Vendor: vendor, Model: s.model(bus), NUMA: s.numa(bus)}
			card.Devices = []string{"/dev/dri/" + path.Base(nodes[0])}
			cards = append(cards, card)
		}
	}
	slices.SortFunc(cards, func(a, b Card) int { return cmp.Compare(a.ID, b.ID) })
	return cards
}

// model is what the card calls itself, or what the host's list of PCI devices does, or else its number.
func (s sysfs) model(bus string) string {
	if name := s.text(pciDevices, bus, "product_name"); name != "" {
		return name
	}
	vendor, device := strings.TrimPrefix(s.text(pciDevices, bus, "vendor"), "0x"), strings.TrimPrefix(s.text(pciDevices, bus, "device"), "0x")
	for _, list := range []string{"usr/share/misc/pci.ids", "usr/share/hwdata/pci.ids"} {
		if name := s.listedName(list, vendor, device); name != "" {
			return name
		}
	}
	return vendor + ":" + device
}

// listedName reads a list in which each vendor's line is followed by those of its devices, indented by one tab.
func (s sysfs) listedName(list, vendor, device string) string {
	file, err := s.root.Open(list)
	if err != nil {
		return ""
	}
	defer file.Close()
	within := false
	for lines := bufio.NewScanner(file); lines.Scan(); {
		line := lines.Text()
		if name, found := strings.CutPrefix(line, "\t"+device+"  "); found && within {
			return name
		}
		if line != "" && line[0] != '\t' && line[0] != '#' {
			within = strings.HasPrefix(line, vendor+"  ")
		}
	}
	return ""
}
