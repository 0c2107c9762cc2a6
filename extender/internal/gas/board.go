package gas

import (
	"slices"

	"serviced/domain"
	"serviced/scheduler/cards"
)

// maxTiles is how many of a card's tiles count. Real cards have a few.
const maxTiles = 256

// board is a node's cards with what its pods hold of them.
type board struct {
	policy
	node  Node
	cards []cards.Card
	taken map[part]bool
}

func newBoard(node Node, pods []Pod) (*board, error) {
	names, err := node.cardNames()
	if err != nil {
		return nil, err
	}
	b := &board{policy: node.policy(), node: node, taken: map[part]bool{}}
	size, numaNodes := node.Allocatable.split(int64(len(names))), node.numaNodes()
	size.Named[tiles] = min(size.Named[tiles], maxTiles)
	for _, name := range names[:min(len(names), cards.Max)] {
		numa, known := numaNodes[name]
		if !known {
			numa = -1
		}
		card := domain.Card{ID: name, Model: "cards", Memory: size.Memory, NUMA: numa}
		b.cards = append(b.cards, cards.Card{Card: card, Named: size.Named, Closed: b.disabled[part{name, wholeCard}]})
	}
	for _, pod := range pods {
		b.hold(pod, readGrant(pod))
	}
	b.countDisabledTiles()
	return b, nil
}

func (b *board) index(card string) int {
	return slices.IndexFunc(b.cards, func(c cards.Card) bool { return c.ID == card })
}

func (b *board) hold(pod Pod, g grant) {
	for i, seats := range g {
		for _, s := range seats {
			if at := b.index(s.card); at >= 0 {
				b.cards[at].Take(atMost(&b.cards[at], pod.Containers[i].Requests.split(int64(len(seats)))))
			}
			for _, tile := range s.tiles {
				b.taken[part{s.card, tile}] = true
			}
		}
	}
}

// atMost keeps sums from overflowing, whatever pods that were bound by others ask for.
func atMost(c *cards.Card, a cards.Amount) cards.Amount {
	a.Memory = min(a.Memory, c.Memory)
	for name, amount := range a.Named {
		a.Named[name] = min(amount, c.Named[name])
	}
	return a
}

// countDisabledTiles leaves each card with room for no more tiles than can be named.
func (b *board) countDisabledTiles() {
	for i := range b.cards {
		c := &b.cards[i]
		if excess := c.Named[tiles] - c.Used.Named[tiles] - int64(len(b.freeTiles(i))); excess > 0 {
			c.Take(cards.Amount{Named: map[string]int64{tiles: excess}})
		}
	}
}

// freeTiles has a card's preferred ones first.
func (b *board) freeTiles(index int) []int {
	var preferred, others []int
	c := &b.cards[index]
	for tile := range int(c.Named[tiles]) {
		switch p := (part{c.ID, tile}); {
		case b.taken[p] || b.disabled[p]:
		case b.preferredTiles[p]:
			preferred = append(preferred, tile)
		default:
			others = append(others, tile)
		}
	}
	return append(preferred, others...)
}

// load is the used fraction of whatever a card has least left of.
func load(c *cards.Card) float64 {
	most := float64(c.Used.Memory) / float64(max(c.Memory, 1))
	for name, used := range c.Used.Named {
		most = max(most, float64(used)/float64(max(c.Named[name], 1)))
	}
	return min(most, 1)
}
