package gas

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"serviced/scheduler/cards"
)

// maxLinkTrials bounds the search for linked tiles.
const maxLinkTrials = 100_000

// link joins a tile of one card to a tile of another.
type link [2]struct{ index, tile int }

// links reads the like of 0.0-1.0_2.0-3.0, where a card goes by its place among the node's, and not by its number.
func (b *board) links() ([]link, error) {
	value, err := b.node.label("xe-links")
	if err != nil {
		return nil, err
	}
	var links []link
	for _, item := range list(value, "_") {
		var l link
		from, to, _ := strings.Cut(item, "-")
		for side, end := range []string{from, to} {
			card, tile, _ := strings.Cut(end, ".")
			var cardOK, tileOK bool
			l[side].index, cardOK = number(card, "")
			l[side].tile, tileOK = number(tile, "")
			if !cardOK || !tileOK || l[side].index >= len(b.cards) {
				return nil, fmt.Errorf("the node's label %sxe-links has %q, which is no link between its cards", Prefix, item)
			}
		}
		links = append(links, l)
	}
	return links, nil
}

// seatLinked gives each container its cards in pairs, with the tile at either end of a link.
func (b *board) seatLinked(requests []cards.Request) (grant, error) {
	links, err := b.links()
	if err != nil {
		return nil, err
	}
	s := linkSearch{board: b, links: links, requests: requests, grant: make(grant, len(requests))}
	switch {
	case s.from(0, 0, 0):
		return s.grant, nil
	case s.trials > maxLinkTrials:
		return nil, cards.ErrTooHard
	}
	return nil, errors.New("too few of the free tiles are joined by Xe Links")
}

type linkSearch struct {
	*board
	links    []link
	requests []cards.Request
	grant    grant
	trials   int
}

// from seats a container that has some cards already, with the links from the first on, and then those after it.
func (s *linkSearch) from(container int, chosen cards.Choice, first int) bool {
	if container == len(s.requests) {
		return true
	}
	r := s.requests[container]
	if chosen.Len() == r.Count {
		return s.from(container+1, 0, 0)
	}
	for i := first; i < len(s.links) && s.trials <= maxLinkTrials; i++ {
		s.trials++
		l := s.links[i]
		pair := cards.Choice(1<<l[0].index | 1<<l[1].index)
		if pair&chosen != 0 || !s.suits(r, l, pair, chosen) {
			continue
		}
		before := s.grant[container]
		for _, end := range l {
			s.grant[container] = append(s.grant[container], seat{s.cards[end.index].ID, []int{end.tile}})
		}
		pair.Take(s.cards, r.Each)
		s.setTaken(l, true)
		if s.from(container, chosen|pair, i+1) {
			return true
		}
		s.setTaken(l, false)
		pair.Release(s.cards, r.Each)
		s.grant[container] = before
	}
	return false
}

func (s *linkSearch) suits(r cards.Request, l link, pair, chosen cards.Choice) bool {
	for at := range chosen.All() {
		if r.SingleNUMA && s.cards[at].NUMA != s.cards[l[0].index].NUMA {
			return false
		}
	}
	r.Count = 2
	return r.MetBy(s.cards, pair) && slices.Contains(s.freeTiles(l[0].index), l[0].tile) && slices.Contains(s.freeTiles(l[1].index), l[1].tile)
}

func (s *linkSearch) setTaken(l link, taken bool) {
	for _, end := range l {
		s.taken[part{s.cards[end.index].ID, end.tile}] = taken
	}
}
