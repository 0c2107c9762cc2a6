package plan

import (
	"cmp"
	"container/heap"
	"math"
	"slices"

	"serviced/domain"
	"serviced/scheduler/cards"
	"serviced/scheduler/strategy"
)

// ask is what one more instance of a service needs.
type ask struct {
	service *service
	request domain.Resources
	runtime domain.Runtime
	// estimate is set only for best effort.
	estimate domain.Resources
	// dataOnly is set for volumes that nothing uses, which need no runtime.
	dataOnly bool
	// home is the run that it succeeds, whose host a cordon does not close to it.
	home *run
	// overlaps is set if it must fit beside that run.
	overlaps bool
	ports    domain.HostPorts
	gpu      *cardAsk // nil unless it needs cards
	// addressless is set if it needs an address, and has none that it can use.
	addressless bool
	overQuota   excess

	// newcomer is set if a gang that has waited too long may hold it back.
	newcomer bool

	// volumeBytes is what its volumes add to a host's work.
	volumeBytes int

	berth berth
	group group
	// hostID is the only host that will do. If its group has none yet, hint is tried first, and a host must take its mates too.
	hostID string
	hint   *host
	mates  *[]ask
}

// taken is what is spoken for on a host, and how many of the service's instances are there.
func (a ask) taken(h *host) (amount domain.Resources, siblings int) {
	if a.overlaps && a.home.host == h {
		amount = h.planned.Plus(a.home.Resources)
		for i := 0; a.service.colocated() && i < len(h.runs); i++ {
			if r := h.runs[i]; r != a.home && r.uprooted() {
				amount = amount.Plus(r.Resources)
			}
		}
		return amount, a.service.staying[h] + 1
	}
	return h.planned, a.service.staying[h]
}

// askFor is what an assignment needs, as the successor of a run if one is given.
func (p *Planner) askFor(s *service, a *domain.Assignment, home *run) ask {
	want := ask{service: s, request: a.Resources, estimate: a.Estimate, runtime: a.Runtime, home: home, ports: a.Ports, addressless: s.addressless && s.needsAddress(a)}
	if want.gpu = s.askCards(a); want.gpu != nil && s.Colocate != "" {
		want.gpu.partners = p.partnersOf(s, a.Index)
	}
	if s.usage != nil {
		want.overQuota = p.overQuota(s.usage, charge(a), home)
	}
	if s.binds(a) {
		p.bind(&want, a.Index)
	}
	if a.Volumes != "" {
		want.volumeBytes = volumeBytes(a)
		p.moor(&want, a)
	}
	want.newcomer = len(p.gangs.starving) > 0 && s.isNewcomer(&want, a.Index)
	return want
}

// askAnew is what one more instance would need, with the service's stored settings.
func (p *Planner) askAnew(s *service) ask {
	a := s.readdress(domain.Assignment{Shape: s.shape(0), Resources: s.Request, BestEffort: s.BestEffort, Estimate: s.Estimate, Runtime: s.Runtime, Ports: s.Ports, Cards: s.GPU.Terms()})
	// Its volumes and its group are those of the first slot without a host, or else the next.
	for n := 0; (s.HasData || s.colocated()) && n < s.Count; n++ {
		if a.Index = s.nth(n); s.vacant(a.Index) {
			break
		}
		a.Index++
	}
	if s.HasData {
		a.Volumes = domain.JoinVolumes(s.volumeNames(a.Index))
	}
	return p.askFor(s, &a, nil)
}

// offer is a host that can take an instance.
type offer struct {
	host *host
	name int // the host's rank, which is at hand here
	// crowded is set if the host has the room only once others have left it.
	crowded       bool
	overcommitted bool
	remote        bool    // from the rest of its gang
	lean          float64 // its gang's, while that is being packed
	rank          strategy.Rank
	cards         cards.Choice
}

// compareMerits leaves out what passes by itself, and the hosts' names.
func compareMerits(a, b *offer) int {
	if a.remote != b.remote {
		return first(b.remote, a.remote)
	}
	if a.overcommitted != b.overcommitted {
		return first(b.overcommitted, a.overcommitted)
	}
	for i, rank := range a.rank {
		if other := b.rank[i]; rank != other {
			return cmp.Compare(rank, other)
		}
	}
	return 0
}

func compareOffers(a, b *offer) int {
	if a.lean != b.lean {
		return cmp.Or(first(b.remote, a.remote), cmp.Compare(a.lean, b.lean))
	}
	if a.crowded != b.crowded {
		return first(b.crowded, a.crowded)
	}
	if order := compareMerits(a, b); order != 0 {
		return order
	}
	return a.name - b.name
}

// market holds the offers for an ask. Placing on one host changes no other's rank, so one
// pass over the hosts and a heap give what a scan for each instance would.
type market struct {
	planner *Planner
	ask     ask
	tiers   []*tier
	chosen  *tier
}

// tier is the hosts that share a value of the label that a service is spread over, or else all hosts.
type tier struct {
	instances int
	offers    offerHeap
}

// spreadCounts counts a service's instances by the value of its label. Hosts without the label come after all others.
func (s *service) spreadCounts() map[string]int {
	if s.Spread == "" || (s.gang != nil && s.gang.prefer != nil) {
		return nil
	}
	counts := map[string]int{"": math.MaxInt32}
	for h, count := range s.staying {
		counts[h.labels[s.Spread]] += count
	}
	return counts
}

func (p *Planner) newMarket(want ask) *market {
	m := &market{planner: p, ask: want}
	counts, byValue := want.service.spreadCounts(), map[string]*tier{}
	var g *tier
	for _, h := range p.hostsFor(want.service) {
		if want.gpu != nil && want.home == nil && p.plainlyFull(h, &want) {
			continue
		}
		o, broken := p.consider(want, h)
		if broken != 0 {
			continue
		}
		if g == nil || counts != nil {
			value := h.labels[want.service.Spread]
			if g = byValue[value]; g == nil {
				g = &tier{instances: counts[value]}
				if counts == nil {
					g.offers = make(offerHeap, 0, len(p.hostsFor(want.service)))
				}
				byValue[value], m.tiers = g, append(m.tiers, g)
			}
		}
		g.offers = append(g.offers, o)
	}
	for _, g := range m.tiers {
		heap.Init(&g.offers)
	}
	return m
}

// plainlyFull spares a host that has no room for a new instance with cards the dearer work of being ranked.
func (p *Planner) plainlyFull(h *host, want *ask) bool {
	return p.shortages(h, h.planned, want.request) != 0 || !cards.Fits(h.deck.planned, want.gpu.Request)
}

// best is the host to take, or nil.
func (m *market) best() *host {
	if len(m.tiers) == 0 {
		return nil
	}
	m.chosen = slices.MinFunc(m.tiers, func(a, b *tier) int {
		return cmp.Or(cmp.Compare(a.instances, b.instances), compareOffers(&a.offers[0], &b.offers[0]))
	})
	return m.chosen.offers[0].host
}

// took notes that the best host was given an instance.
func (m *market) took() {
	g := m.chosen
	g.instances++
	if next, broken := m.planner.consider(m.ask, g.offers[0].host); broken == 0 {
		g.offers[0] = next
		heap.Fix(&g.offers, 0)
	} else if heap.Pop(&g.offers); len(g.offers) == 0 {
		m.tiers = slices.DeleteFunc(m.tiers, func(other *tier) bool { return other == g })
	}
}

type offerHeap []offer

func (o offerHeap) Len() int           { return len(o) }
func (o offerHeap) Swap(i, j int)      { o[i], o[j] = o[j], o[i] }
func (o offerHeap) Less(i, j int) bool { return compareOffers(&o[i], &o[j]) < 0 }

func (o *offerHeap) Push(v any) { *o = append(*o, v.(offer)) }

func (o *offerHeap) Pop() any {
	*o = (*o)[:len(*o)-1]
	return nil
}
