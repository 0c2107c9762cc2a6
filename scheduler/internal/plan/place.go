package plan

import (
	"cmp"
	"container/heap"
	"fmt"
	"slices"

	"serviced/domain"
	"serviced/scheduler/strategy"
)

// fill places an instance in each of a service's vacant slots, lowest first.
func (p *Planner) fill(s *service) {
	var vacant []int
	for index := range s.Count {
		if s.active(index) != nil {
			continue
		}
		if reason := p.blocker(s, index); reason != "" {
			s.block(index, reason)
		} else {
			vacant = append(vacant, index)
		}
	}
	if len(vacant) == 0 {
		return
	}
	rank, err := p.strategyOf(s)
	if err != nil {
		s.unplaced = err.Error()
		return
	}
	// Placing on one host changes no other's rank, so one pass and a heap give what a scan per instance would.
	offers := p.offers(s, rank)
	heap.Init(&offers)
	for _, index := range vacant {
		if len(offers) == 0 {
			s.unplaced = p.explain(s, rank)
			return
		}
		h := offers[0].host
		p.assign(s, index, h)
		if next, excluded := p.consider(s, h, rank); excluded == admitted {
			offers[0] = next
			heap.Fix(&offers, 0)
		} else {
			heap.Pop(&offers)
		}
	}
}

func (p *Planner) strategyOf(s *service) (strategy.Strategy, error) {
	name := cmp.Or(s.Strategy, p.pool.Strategy)
	if rank, ok := p.strategies[name]; ok {
		return rank, nil
	}
	return nil, fmt.Errorf("the pool's leader knows no strategy %q; change the service's HostPolicy or the pool's strategy", name)
}

func (p *Planner) assign(s *service, index int, h *host) {
	h.lastSerial++
	p.attach(&run{host: h, service: s, placed: p.now, Assignment: domain.Assignment{
		App: s.App, Service: s.ID, Index: index, Serial: h.lastSerial, Revision: s.Revision, Generation: s.Control.Generation,
		Runtime: s.Runtime, Resources: s.Request, OnDisconnect: s.OnDisconnect, FenceSeconds: s.FenceSeconds, Exclusive: s.Exclusive,
	}})
	p.changed.add(h)
	if len(s.slots[index]) > 1 {
		p.alarm(s, p.now) // once this is stored, a revoked rival may be released
	}
	if s.Exclusive {
		p.guards.apps.add(s.App) // it may since have been stopped and moved to another pool
	}
}

// offer is a host that can take an instance.
type offer struct {
	host          *host
	overcommitted bool
	rank          strategy.Rank
}

func (p *Planner) offers(s *service, rank strategy.Strategy) offerHeap {
	offers := make(offerHeap, 0, len(p.hosts))
	for _, h := range p.hostsByName() {
		if o, excluded := p.consider(s, h, rank); excluded == admitted {
			offers = append(offers, o)
		}
	}
	return offers
}

type offerHeap []offer

func (o offerHeap) Len() int      { return len(o) }
func (o offerHeap) Swap(i, j int) { o[i], o[j] = o[j], o[i] }

func (o offerHeap) Less(i, j int) bool {
	a, b := &o[i], &o[j]
	if a.overcommitted != b.overcommitted {
		return b.overcommitted
	}
	return cmp.Or(slices.Compare(a.rank[:], b.rank[:]), cmp.Compare(a.host.rank, b.host.rank)) < 0
}

func (o *offerHeap) Push(v any) { *o = append(*o, v.(offer)) }

func (o *offerHeap) Pop() any {
	*o = (*o)[:len(*o)-1]
	return nil
}
