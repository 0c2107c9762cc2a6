package template

import (
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"serviced/domain"
)

const (
	maxCardModel = 100
	maxNUMANode  = 1023
)

var (
	cardIDShape = regexp.MustCompile(`^[A-Za-z0-9][\w.:-]{0,63}$`)
	vendorShape = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,31}$`)
)

// cardsFile is the file in which an operator declares a host's cards.
type cardsFile struct{ Cards []declaredCard }

type declaredCard struct {
	ID, Vendor, Model string
	Memory            domain.Size
	NUMA              *int
	Devices           []string
}

// ParseCards reads a host's cards from JSON or YAML: a list, alone or under the key Cards. Errors are as those of Parse.
func ParseCards(name string, content []byte) (cards []domain.InstalledCard, warnings []string, err error) {
	v := newValidator()
	at, list := cardList(v.report, readDocument(v.report, name, content))
	if at != nil {
		if len(list.items) > domain.MaxCards {
			v.fault(at, "lists %d cards, but a host can have at most %d", len(list.items), domain.MaxCards)
		}
		for i, item := range list.items {
			card := v.card(at.item(i), item)
			if slices.ContainsFunc(cards, func(c domain.InstalledCard) bool { return c.ID == card.ID }) {
				v.fault(at.item(i).field("ID"), "%s is the ID of an earlier card too", quote(card.ID))
			}
			cards = append(cards, card)
		}
	}
	if err := v.err(); err != nil {
		return nil, v.warningLines(), err
	}
	return cards, v.warningLines(), nil
}

// cardList finds the list. Its place is nil after a fault.
func cardList(r *report, doc *document) (*place, *node) {
	if doc == nil {
		return nil, nil
	}
	at, list := top(doc), doc.root
	if list.kind == mapNode {
		refuseOtherKeys(r, at, list, reflect.TypeFor[cardsFile]())
		m := list.member("Cards", true)
		if m == nil {
			r.fault(at, "has no key Cards: list the cards under it, or write Cards: [] for none")
			return nil, nil
		}
		at, list = at.field("Cards"), m.value
	}
	if list.kind != listNode {
		r.fault(at, "must be a list of cards, not %s", list)
		return nil, nil
	}
	return at, list
}

// refuseOtherKeys is stricter than a template, since a misspelt key would leave a card without its memory or its devices.
func refuseOtherKeys(r *report, at *place, from *node, of reflect.Type) (known *node) {
	shape, kept := shapes()[of], *from
	kept.members = nil
	var names []string
	for _, field := range shape.fields {
		names = append(names, field.Name)
	}
	for _, m := range from.members {
		if _, ok := shape.byLower[strings.ToLower(m.key)]; ok {
			kept.members = append(kept.members, m)
		} else if !isRemark(m.key) {
			r.fault(at.field(m.key), "unknown key: use %s", strings.Join(names, ", "))
		}
	}
	return &kept
}

func (v *validator) card(at *place, from *node) domain.InstalledCard {
	if from.kind != mapNode {
		v.fault(at, "must be a map of keys such as ID and Vendor, not %s", from)
		return domain.InstalledCard{}
	}
	from = refuseOtherKeys(v.report, at, from, reflect.TypeFor[declaredCard]())
	for i, m := range from.members {
		switch key := strings.ToLower(m.key); {
		case m.value.kind == numberNode && (key == "id" || key == "model"): // such as 0 and 4090
			from.members[i].value = &node{kind: textNode, text: m.value.text, line: m.value.line}
		case m.value.kind == textNode && key == "devices":
			from.members[i].value = &node{kind: listNode, items: []*node{m.value}, line: m.value.line}
		}
	}
	var d declaredCard
	decode(v.report, at, from, &d)
	card := domain.Card{
		ID: strings.TrimSpace(d.ID), Vendor: strings.ToLower(strings.TrimSpace(d.Vendor)), Model: strings.TrimSpace(d.Model),
		Memory: d.Memory.Bytes(), NUMA: -1,
	}
	if d.NUMA != nil {
		card.NUMA = *d.NUMA
	}
	v.cardNames(at, card)
	v.within(at.field("NUMA"), int64(card.NUMA), -1, maxNUMANode)
	if doubt := d.Memory.Doubt(); doubt != "" {
		v.fault(at.field("Memory"), "%s", doubt)
	} else if card.Memory > maxMemory {
		v.fault(at.field("Memory"), "must be at most %s, not %s", maxMemory, d.Memory)
	}
	for i, device := range d.Devices {
		if !path.IsAbs(device) || path.Clean(device) != device || strings.ContainsFunc(device, isNotInPath) {
			v.fault(at.field("Devices").item(i), "must be one absolute path such as /dev/dri/renderD128, not %s", quote(device))
		}
	}
	return domain.InstalledCard{Card: card, Devices: d.Devices}
}

func isNotInPath(r rune) bool { return r == ',' || unicode.IsSpace(r) || !unicode.IsPrint(r) }

func (v *validator) cardNames(at *place, card domain.Card) {
	switch {
	case card.ID == "":
		v.fault(at.field("ID"), "is required")
	case !cardIDShape.MatchString(card.ID):
		v.fault(at.field("ID"), "must be up to 64 letters, digits and . _ : - that start with a letter or digit, not %s", quote(card.ID))
	}
	switch {
	case card.Vendor == "":
		v.fault(at.field("Vendor"), "is required: write nvidia, amd, intel or another")
	case !vendorShape.MatchString(card.Vendor):
		v.fault(at.field("Vendor"), "must be one word such as nvidia, amd or intel, not %s", quote(card.Vendor))
	}
	if len(card.Model) > maxCardModel || strings.ContainsFunc(card.Model, unicode.IsControl) {
		v.fault(at.field("Model"), "must be one line of at most %d bytes", maxCardModel)
	}
}
