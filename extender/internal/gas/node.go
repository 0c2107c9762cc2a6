package gas

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

const policyPrefix = "telemetry.aware.scheduling."

// Node is what matters here of a node.
type Node struct {
	Labels      map[string]string
	Allocatable Resources
}

// label joins a long value, which goes on in labels whose names end in 2, 3 and so on.
func (n Node) label(name string) (string, error) {
	parts := []string{n.Labels[Prefix+name]}
	for {
		key := Prefix + name + strconv.Itoa(len(parts)+1)
		more, found := n.Labels[key]
		if !found {
			return strings.Join(parts, ""), nil
		}
		if more, found = strings.CutPrefix(more, "Z"); !found {
			return "", fmt.Errorf("the node's label %s continues another, so its value must start with Z", key)
		}
		parts = append(parts, more)
	}
}

// cardNames are in numerical order, which is how links count them.
func (n Node) cardNames() ([]string, error) {
	label, lead := "gpu-numbers", ""
	if n.Labels[Prefix+label] == "" {
		label, lead = "cards", "card"
	}
	value, err := n.label(label)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, item := range list(value, ".") {
		if _, ok := number(item, lead); !ok {
			return nil, fmt.Errorf("the node's label %s%s has %q, where the like of %s0 belongs", Prefix, label, item, lead)
		}
		names = append(names, "card"+strings.TrimPrefix(item, lead))
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("the node names no cards in a label %[1]sgpu-numbers or %[1]scards", Prefix)
	}
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) })
	return slices.Compact(names), nil
}

// number reads the like of card3 or gt1.
func number(text, lead string) (int, bool) {
	digits, found := strings.CutPrefix(text, lead)
	n, err := strconv.ParseUint(digits, 10, 16)
	return int(n), found && err == nil
}

// numbered turns 0.1 into card0 and card1.
func numbered(text string) []string {
	names := list(text, ".")
	for i := range names {
		names[i] = "card" + names[i]
	}
	return names
}

// numaNodes reads the like of 0-0.1_1-2.3. What it cannot read stays unknown, which only pods that ask for one node mind.
func (n Node) numaNodes() map[string]int {
	value, _ := n.label("numa-gpu-map")
	nodes := map[string]int{}
	for _, group := range list(value, "_") {
		id, members, _ := strings.Cut(group, "-")
		if numa, ok := number(id, ""); ok {
			for _, card := range numbered(members) {
				nodes[card] = numa
			}
		}
	}
	return nodes
}

// affected is the cards that a label about one card speaks of.
func (n Node) affected(card, value string) []string {
	if value == "PCI_GROUP" {
		groups, _ := n.label("pci-groups")
		for _, group := range list(groups, "_") {
			if members := numbered(group); slices.Contains(members, card) {
				return members
			}
		}
	}
	return []string{card}
}

// part is a tile of a card, or all of it.
type part struct {
	card string
	tile int
}

const wholeCard = -1

// policy is what an operator, or telemetry, has said of a node's cards. What is to be vacated is also disabled.
type policy struct {
	disabled, vacated, preferredTiles map[part]bool
	preferredCard                     string
}

func (n Node) policy() policy {
	p := policy{disabled: map[part]bool{}, vacated: map[part]bool{}, preferredTiles: map[part]bool{}}
	for _, key := range slices.Sorted(maps.Keys(n.Labels)) {
		space, name, _ := strings.Cut(key, "/")
		if !strings.HasPrefix(space, policyPrefix) {
			continue
		}
		value, cut := n.Labels[key], strings.LastIndex(name, "-")+1
		switch verb, subject := name[:cut], name[cut:]; verb {
		case "gas-disable-":
			markCards(p.disabled, n.affected(subject, value))
		case "gas-deschedule-pods-":
			markCards(p.vacated, n.affected(subject, value))
		case "gas-tile-disable-":
			markTile(p.disabled, subject)
		case "gas-tile-deschedule-":
			markTile(p.vacated, subject)
		case "gas-tile-preferred-":
			markTile(p.preferredTiles, subject+"_"+value)
		}
		if name == "gas-prefer-gpu" {
			p.preferredCard = value
		}
	}
	maps.Copy(p.disabled, p.vacated)
	return p
}

func markCards(set map[part]bool, names []string) {
	for _, card := range names {
		set[part{card, wholeCard}] = true
	}
}

// markTile takes the like of card0_gt1.
func markTile(set map[part]bool, text string) {
	card, name, _ := strings.Cut(text, "_")
	if tile, ok := number(name, "gt"); ok {
		set[part{card, tile}] = true
	}
}

// Mismarked is those of a node's pods that are marked for eviction and should not be, or the reverse.
func (n Node) Mismarked(pods []Pod) (wrong []Pod) {
	vacated := n.policy().vacated
	for _, pod := range pods {
		leave := false
		for _, held := range readGrant(pod) {
			for _, s := range held {
				leave = leave || vacated[part{s.card, wholeCard}] || slices.ContainsFunc(s.tiles, func(tile int) bool { return vacated[part{s.card, tile}] })
			}
		}
		if leave != pod.Marked {
			wrong = append(wrong, pod)
		}
	}
	return wrong
}
