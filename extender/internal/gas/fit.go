package gas

import (
	"fmt"
	"maps"
	"slices"

	"serviced/scheduler/cards"
)

// Placement is the cards that a pod would get on a node.
type Placement struct {
	// Preferred means that the node's preferred card is among them.
	Preferred bool
	// Snugness, from 0 to 1, is mostly how full the pod's cards would be, and for the rest how full all the node's would.
	// Choosing the highest leaves whole cards, and then whole nodes, for the pods that need them.
	Snugness float64

	pod   Pod
	grant grant
}

// Fit finds a pod's cards on a node, beside the pods that hold some, or says why there are none. It must want cards.
func Fit(d Demand, node Node, holders []Pod) (Placement, error) {
	b, err := newBoard(node, holders)
	if err != nil {
		return Placement{}, err
	}
	if err := d.offeredBy(node); err != nil {
		return Placement{}, err
	}
	choices, err := cards.FitAll(b.cards, d.requests)
	if err != nil {
		return Placement{}, err
	}
	var g grant
	if !d.linked {
		g = b.seat(d.requests, b.prefer(d.requests, choices))
	} else if g, err = b.seatLinked(d.requests); err != nil {
		return Placement{}, err
	}
	return Placement{Preferred: g.uses(b.preferredCard), Snugness: b.snugness(g), pod: d.pod, grant: g}, nil
}

func (d Demand) offeredBy(node Node) error {
	for _, c := range d.pod.Containers {
		for _, name := range slices.Sorted(maps.Keys(c.Requests)) {
			if c.Requests[name] > 0 && node.Allocatable[name] <= 0 {
				return fmt.Errorf("the node has no %s%s", Prefix, name)
			}
		}
	}
	return nil
}

// prefer moves one container after another onto the preferred card, as long as the whole pod still fits.
func (b *board) prefer(requests []cards.Request, choices []cards.Choice) []cards.Choice {
	at := b.index(b.preferredCard)
	if at < 0 {
		return choices
	}
	for i, r := range requests {
		if r.Count == 0 || !r.Accepts(&b.cards[at]) {
			continue
		}
		rest := r
		rest.Count, rest.Deny = r.Count-1, slices.Clone(r.Deny)
		for j, c := range b.cards {
			if j == at || (r.SingleNUMA && c.NUMA != b.cards[at].NUMA) {
				rest.Deny = append(rest.Deny, c.ID)
			}
		}
		others, _ := cards.Best(b.cards, rest) // with none, the trial fails
		trial := slices.Clone(requests)
		trial[i].Allow = append(others.IDs(b.cards), b.preferredCard)
		if better, err := cards.FitAll(b.cards, trial); err == nil {
			requests, choices = trial, better
		}
	}
	return choices
}

// seat takes the chosen cards, and names the tiles.
func (b *board) seat(requests []cards.Request, choices []cards.Choice) grant {
	g := make(grant, len(requests))
	for i, r := range requests {
		choices[i].Take(b.cards, r.Each)
		for at := range choices[i].All() {
			s := seat{card: b.cards[at].ID, tiles: b.freeTiles(at)[:r.Each.Named[tiles]]}
			slices.Sort(s.tiles)
			for _, tile := range s.tiles {
				b.taken[part{s.card, tile}] = true
			}
			g[i] = append(g[i], s)
		}
	}
	return g
}

func (b *board) snugness(g grant) float64 {
	var own, owned, all float64
	for i := range b.cards {
		full := load(&b.cards[i])
		if all += full; g.uses(b.cards[i].ID) {
			own, owned = own+full, owned+1
		}
	}
	return (2*own/owned + all/float64(len(b.cards))) / 3
}
