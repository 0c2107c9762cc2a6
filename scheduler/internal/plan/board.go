package plan

import (
	"container/heap"
	"slices"

	"serviced/domain"
)

// board is a market that like services share, from plan to plan, so that placing asks again only the hosts that have changed.
// A host's offer for a plain ask depends only on the pool, the terms, the host and its runs, and which of those are the service's own.
type board struct {
	planner *Planner
	terms   terms
	ask     ask
	// listings are in the order of the hosts' names, and open is a heap of those that have an offer.
	listings []listing
	open     listingHeap
	stale    []*listing
}

// terms are all that consider reads of a plain ask and its service.
type terms struct {
	request     domain.Resources
	runtime     domain.Runtime
	strategy    string
	class       int
	constraints []domain.Constraint
	tolerations []domain.Toleration
}

func (t *terms) equal(other *terms) bool {
	return t.request == other.request && t.runtime == other.runtime && t.strategy == other.strategy && t.class == other.class &&
		slices.Equal(t.constraints, other.constraints) && slices.Equal(t.tolerations, other.tolerations)
}

// plain reports whether an ask has nothing to it but its terms.
func (a *ask) plain() bool {
	s := a.service
	return *a == ask{service: s, request: a.request, runtime: a.runtime} && s.gang == nil && s.Apart == "" && s.Spread == "" && len(s.refusals) == 0
}

type listing struct {
	offer
	place int // in the heap, or -1
	stale bool
}

// boardFor makes the board answer a plain ask.
func (p *Planner) boardFor(want ask) *board {
	s, b := want.service, p.board
	t := terms{request: want.request, runtime: want.runtime, strategy: s.Strategy, class: s.CPUClass, constraints: s.Constraints, tolerations: s.Tolerations}
	if b == nil || !b.terms.equal(&t) {
		p.board = p.newBoard(want, t)
		return p.board
	}
	if former := b.ask.service; former != s {
		b.forget(former)
		for h := range s.staying {
			b.spoil(h)
		}
	}
	b.ask = want
	return b
}

func (p *Planner) newBoard(want ask, t terms) *board {
	hosts := p.hostsByName()
	b := &board{planner: p, terms: t, ask: want, listings: make([]listing, len(hosts)), open: make(listingHeap, 0, len(hosts))}
	for i, h := range hosts {
		o, broken := p.consider(want, h)
		if b.listings[i] = (listing{offer: o, place: -1}); broken == 0 {
			b.open.Push(&b.listings[i])
		}
	}
	heap.Init(&b.open)
	return b
}

// forget ends the board's regard for a service's own runs. Either may be nil.
func (b *board) forget(s *service) {
	if b == nil || s == nil || b.ask.service != s {
		return
	}
	for h := range s.staying {
		b.spoil(h)
	}
	b.ask = ask{}
}

// spoil has a host asked again. The board may be nil.
func (b *board) spoil(h *host) {
	if b == nil {
		return
	}
	if l := &b.listings[h.rank]; !l.stale {
		l.stale, b.stale = true, append(b.stale, l)
	}
}

// best is the host to take, or nil.
func (b *board) best() *host {
	for _, l := range b.stale {
		var broken rules
		l.offer, broken = b.planner.consider(b.ask, l.host)
		switch l.stale = false; {
		case broken == 0 && l.place < 0:
			heap.Push(&b.open, l)
		case broken == 0:
			heap.Fix(&b.open, l.place)
		case l.place >= 0:
			heap.Remove(&b.open, l.place)
		}
	}
	if b.stale = b.stale[:0]; len(b.open) == 0 {
		return nil
	}
	return b.open[0].host
}

type listingHeap []*listing

func (o listingHeap) Len() int           { return len(o) }
func (o listingHeap) Less(i, j int) bool { return compareOffers(&o[i].offer, &o[j].offer) < 0 }

func (o listingHeap) Swap(i, j int) {
	o[i], o[j] = o[j], o[i]
	o[i].place, o[j].place = i, j
}

func (o *listingHeap) Push(v any) {
	l := v.(*listing)
	l.place, *o = len(*o), append(*o, l)
}

func (o *listingHeap) Pop() any {
	last := len(*o) - 1
	(*o)[last].place, *o = -1, (*o)[:last]
	return nil
}
