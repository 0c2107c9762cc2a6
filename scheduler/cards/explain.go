package cards

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"serviced/domain"
)

// String spells a request, as in "2 cards (A100 or H100) with 0.5 of the time and 8G of memory on each".
func (r Request) String() string {
	text := countCards(r.Count, "")
	if r.Each.Whole() {
		text = countCards(r.Count, "whole ")
	}
	if len(r.Models) > 0 {
		text += " (" + strings.Join(r.Models, " or ") + ")"
	}
	if amount := r.Each.parts(); amount != "" {
		if text += " with " + amount; r.Count > 1 {
			text += " on each"
		}
	}
	if r.needsOneNode() {
		text += ", on one NUMA node"
	}
	return text
}

func (a Amount) parts() string {
	var parts []string
	if a.Milli > 0 && a.Milli != domain.WholeCard {
		parts = append(parts, timeText(a.Milli))
	}
	if a.Memory > 0 {
		parts = append(parts, a.Memory.String()+" of memory")
	}
	for _, name := range slices.Sorted(maps.Keys(a.Named)) {
		parts = append(parts, fmt.Sprintf("%d %s", a.Named[name], name))
	}
	return strings.Join(parts, " and ")
}

func timeText(milli int64) string {
	return fmt.Sprintf("%g of the time", float64(milli)/domain.WholeCard)
}

func countCards(n int, kind string) string {
	if n == 1 {
		return "1 " + kind + "card"
	}
	return fmt.Sprintf("%d %scards", n, kind)
}

// explain says why a request does not fit a host, and is empty if it does.
func explain(host []Card, r Request) string {
	if Fits(host, r) {
		return ""
	}
	return fmt.Sprintf("it needs %s, but %s", r, Lack(host, r))
}

// Lack says what a host lacks for a request: the first test that too few of its cards pass.
func Lack(host []Card, r Request) string {
	host = counted(host)
	left := Choice(1)<<len(host) - 1
	tooFew := func(passes func(*Card) bool) bool {
		for i := range left.All() {
			if !passes(&host[i]) {
				left &^= 1 << i
			}
		}
		return left.Len() < r.Count
	}
	switch {
	case len(host) == 0:
		return "the host has no cards"
	case len(host) < r.Count:
		return "the host has only " + countCards(len(host), "")
	case tooFew(r.acceptsModel):
		return fmt.Sprintf("%s of such a model (the host has %s)", only(left, "is", "are"), models(host))
	case tooFew(r.allows):
		return only(left, "is", "are") + " allowed"
	case tooFew(func(c *Card) bool { return c.Memory >= r.Each.Memory }):
		return fmt.Sprintf("%s that much memory (the host has %s)", only(left, "has", "have"), models(host))
	case tooFew(func(c *Card) bool { return !c.Closed }):
		return only(left, "is", "are") + " both suitable and in service"
	}
	open := left
	if tooFew(func(c *Card) bool { return c.HasRoom(r.Each) }) {
		return fmt.Sprintf("%s the room (%s)", only(left, "has", "have"), nearest(host, open&^left, r.Each))
	}
	if tooFew(func(c *Card) bool { return c.NUMA >= 0 }) {
		return only(left, "has", "have") + " the room and a known NUMA node"
	}
	return "the cards with room are on different NUMA nodes"
}

func only(c Choice, singular, plural string) string {
	switch c.Len() {
	case 0:
		return "no card " + singular
	case 1:
		return "only 1 card " + singular
	}
	return fmt.Sprintf("only %d cards %s", c.Len(), plural)
}

func models(host []Card) string {
	var names []string
	for _, c := range host {
		name := c.Name() + " of unknown memory"
		if c.Memory > 0 {
			name = fmt.Sprintf("%s with %s", c.Name(), c.Memory)
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}

// nearest says what is free on the emptiest of some cards that are too full.
func nearest(host []Card, among Choice, each Amount) string {
	var c *Card
	for i := range among.All() {
		if c == nil || host[i].slack(each) > c.slack(each) {
			c = &host[i]
		}
	}
	free, cost := c.Free(), c.Cost(each)
	text := timeText(free.Milli)
	if name := c.lacksNamed(each); name != "" {
		text = fmt.Sprintf("%d %s", max(0, c.Named[name]-c.Used.Named[name]), name)
	} else if cost.Milli <= free.Milli {
		text = fmt.Sprintf("%s of %s", free.Memory, c.Memory)
	}
	return fmt.Sprintf("the nearest, %s, has %s free", c.ID, text)
}
