package imports

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"serviced/internal/route"
)

const (
	// shunTime is how long a leg that has failed is tried after the others.
	shunTime = 10 * time.Second
	// maxTurns bounds what a client that tries every port of a name leaves behind.
	maxTurns = 1024
)

// destination is what a client asked for: a port of a name, or without a name an import's port on localhost.
type destination struct {
	name string
	port uint16
}

func (d destination) listener(w *route.Wiring) route.Listener {
	if i := slices.IndexFunc(w.Listeners, func(l route.Listener) bool { return l.Port == d.port }); i >= 0 {
		return w.Listeners[i]
	}
	return route.Listener{}
}

func (d destination) describe(w *route.Wiring) string {
	if d.name != "" {
		return address(d.name, d.port)
	}
	return fmt.Sprintf("the import %q on localhost:%d", d.listener(w).Import, d.port)
}

func (d destination) legs(w *route.Wiring) []route.Leg {
	if d.name == "" {
		return d.listener(w).Legs
	}
	i := slices.IndexFunc(w.Names, func(n route.Name) bool { return n.Name == d.name })
	if i < 0 {
		return nil
	}
	legs, diverted := w.Names[i].Ports[d.port]
	if !diverted {
		for _, peer := range w.Names[i].Peers {
			legs = append(legs, route.Leg{Peer: peer, Port: d.port})
		}
	}
	return legs
}

// candidate is a leg with its peer. A peer whose address or standing changes makes another candidate, with a clean record.
type candidate struct {
	leg  route.Leg
	peer route.Peer
}

func (c candidate) lastResort() bool { return c.peer.Standing >= route.Unready }

// candidates are the places that may get a new connection, and whether there are others that are leaving.
func (d destination) candidates(w *route.Wiring) (found []candidate, leaving bool) {
	for _, leg := range d.legs(w) {
		switch peer, listed := w.Peers[leg.Peer]; {
		case !listed:
		case peer.Standing >= route.Leaving:
			leaving = true
		default:
			found = append(found, candidate{leg, peer})
		}
	}
	return found, leaving
}

// arrange puts candidates in the order to try them, with equals taking turns. One that has failed lately
// still comes before an unready one, which may well accept a connection that it cannot serve.
func arrange(candidates []candidate, shunned map[candidate]time.Time, turn uint) []candidate {
	rank := func(c candidate) int {
		_, failed := shunned[c]
		switch {
		case failed && c.lastResort():
			return 4
		case c.lastResort():
			return 3
		case failed:
			return 2
		case c.peer.Standing == route.Silent:
			return 1
		}
		return 0
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(rank(a), rank(b)) })
	ordered := make([]candidate, 0, len(candidates))
	for len(candidates) > 0 {
		equals := 1
		for equals < len(candidates) && rank(candidates[equals]) == rank(candidates[0]) {
			equals++
		}
		first := turn % uint(equals)
		ordered = append(append(ordered, candidates[first:equals]...), candidates[:first]...)
		candidates = candidates[equals:]
	}
	return ordered
}

// balancer remembers whose turn it is, and what has failed.
type balancer struct {
	mu      sync.Mutex
	turns   map[destination]uint
	shunned map[candidate]time.Time // until when
}

func newBalancer() *balancer {
	return &balancer{turns: map[destination]uint{}, shunned: map[candidate]time.Time{}}
}

func (b *balancer) order(d destination, candidates []candidate) []candidate {
	b.mu.Lock()
	defer b.mu.Unlock()
	turn, known := b.turns[d]
	if !known {
		if len(b.turns) >= maxTurns {
			clear(b.turns)
		}
		turn = rand.UintN(1 << 30) // or every instance that makes one connection would choose the same peer
	}
	b.turns[d] = turn + 1
	return arrange(candidates, b.shunned, turn)
}

func (b *balancer) failed(c candidate, now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.shunned[c] = now.Add(shunTime)
}

func (b *balancer) answered(c candidate) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.shunned, c)
}

// forget gives those that have served their time their place again.
func (b *balancer) forget(now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.shunned, func(_ candidate, until time.Time) bool { return !now.Before(until) })
}
