package gas

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	timeKey  = "gas-ts"
	cardsKey = "gas-container-cards"
	tilesKey = "gas-container-tiles"
)

// seat is a container's place on one card.
type seat struct {
	card  string
	tiles []int
}

// grant has the seats of each of a pod's containers.
type grant [][]seat

// HoldsCards reports whether the pod is to be counted on its node's cards.
func (p Pod) HoldsCards() bool { return p.Node != "" && !p.Finished && p.Annotations[cardsKey] != "" }

// readGrant takes what it can, since whoever may edit a pod may have written anything.
func readGrant(pod Pod) grant {
	g := make(grant, len(pod.Containers))
	cardSlots, tileSlots := strings.Split(pod.Annotations[cardsKey], "|"), strings.Split(pod.Annotations[tilesKey], "|")
	for i := range min(len(g), len(cardSlots)) {
		for _, card := range list(cardSlots[i], ",") {
			s := seat{card: card}
			if i < len(tileSlots) {
				s.tiles = readTiles(tileSlots[i], card)
			}
			g[i] = append(g[i], s)
		}
	}
	return g
}

// readTiles finds a card's tiles in the like of card0:gt0+gt1,card1:gt0.
func readTiles(slot, card string) (found []int) {
	for _, item := range list(slot, ",") {
		if names, ok := strings.CutPrefix(item, card+":"); ok {
			for _, name := range list(names, "+") {
				if tile, ok := number(name, "gt"); ok && !slices.Contains(found, tile) {
					found = append(found, tile)
				}
			}
		}
	}
	return found
}

func (g grant) uses(card string) bool {
	return slices.ContainsFunc(slices.Concat(g...), func(s seat) bool { return s.card == card })
}

// Annotations tell the device plugin, and this program after a restart, what the pod was given.
func (p Placement) Annotations(now time.Time) map[string]string {
	var cardSlots, tileSlots []string
	for _, seats := range p.grant {
		var names, tiled []string
		for _, s := range seats {
			if names = append(names, s.card); len(s.tiles) > 0 {
				tiled = append(tiled, s.card+":"+tileNames(s.tiles))
			}
		}
		cardSlots, tileSlots = append(cardSlots, strings.Join(names, ",")), append(tileSlots, strings.Join(tiled, ","))
	}
	notes := map[string]string{timeKey: strconv.FormatInt(now.UnixNano(), 10), cardsKey: strings.Join(cardSlots, "|")}
	// A pod that was copied from a running one brings that one's tiles along, which must be overwritten.
	if _, stale := p.pod.Annotations[tilesKey]; stale || strings.Join(tileSlots, "") != "" {
		notes[tilesKey] = strings.Join(tileSlots, "|")
	}
	return notes
}

func tileNames(numbers []int) string {
	var names []string
	for _, tile := range numbers {
		names = append(names, "gt"+strconv.Itoa(tile))
	}
	return strings.Join(names, "+")
}
