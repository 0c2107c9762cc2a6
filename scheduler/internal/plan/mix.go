package plan

import (
	"cmp"
	"slices"
	"strings"

	"serviced/domain"
	"serviced/scheduler/cards"
	"serviced/scheduler/strategy"
)

// mix counts the instances that the pool's services want, by what they request. It follows from the definitions alone,
// so a leader, its successor and a dry run all have the same. It is kept only once a strategy has asked for it.
type mix struct {
	kinds []*demandKind // in the order of their keys, so those without cards come first
	// learnt holds what strategies have made of it, by their names, until it changes.
	learnt map[string]strategy.Ranker
}

type demandKind struct {
	key demandKey
	strategy.Demand
}

type demandKey struct {
	request    domain.Resources
	cards      int
	each       domain.CardUse
	models     string
	singleNUMA bool
}

func (k demandKey) compare(other demandKey) int {
	return cmp.Or(cmp.Compare(k.cards, other.cards), cmp.Compare(k.each.Milli, other.each.Milli), cmp.Compare(k.each.Memory, other.each.Memory),
		cmp.Compare(k.request.Millicores, other.request.Millicores), cmp.Compare(k.request.Memory, other.request.Memory),
		cmp.Compare(k.models, other.models), first(k.singleNUMA, other.singleNUMA))
}

// count adds an application's services, or takes them away. Either may be nil.
func (m *mix) count(a *app, sign int) {
	if m == nil || a == nil {
		return
	}
	clear(m.learnt)
	for _, s := range a.wants {
		if s.Count == 0 || s.Runtime == "" {
			continue
		}
		gpu := cards.For(s.GPU)
		key := demandKey{request: s.Request, cards: gpu.Count, each: gpu.Each.CardUse, models: strings.Join(gpu.Models, "\x00"), singleNUMA: gpu.SingleNUMA}
		i, found := slices.BinarySearchFunc(m.kinds, key, func(k *demandKind, key demandKey) int { return k.key.compare(key) })
		if !found {
			m.kinds = slices.Insert(m.kinds, i, &demandKind{key: key, Demand: strategy.Demand{Request: s.Request, GPU: gpu}})
		}
		if m.kinds[i].Instances += sign * s.Count; m.kinds[i].Instances == 0 {
			m.kinds = slices.Delete(m.kinds, i, i+1)
		}
	}
}

// demands is the mix as a strategy is given it. However many instances need no cards, they do not crowd out those that do.
func (m *mix) demands() []strategy.Demand {
	cardless, _ := slices.BinarySearchFunc(m.kinds, 1, func(k *demandKind, cards int) int { return k.key.cards - cards })
	kept := thin(m.kinds[cardless:], strategy.MaxDemands-min(cardless, strategy.MaxDemands/4))
	kept = append(kept, thin(m.kinds[:cardless], strategy.MaxDemands-len(kept))...)
	slices.SortStableFunc(kept, func(a, b *demandKind) int { return cmp.Compare(b.Instances, a.Instances) })
	demands := make([]strategy.Demand, len(kept))
	for i, k := range kept {
		demands[i] = k.Demand
	}
	return demands
}

// thin samples the instances at even steps, and counts each kind that is passed over as the next one taken.
// Keeping only the commonest would lose the mix's shape where nearly every request differs from all others.
func thin(kinds []*demandKind, most int) []*demandKind {
	if len(kinds) <= most {
		return slices.Clone(kinds)
	}
	total := 0
	for _, k := range kinds {
		total += k.Instances
	}
	kept, seen, counted := make([]*demandKind, 0, most), 0, 0
	for _, k := range kinds {
		if seen += k.Instances; seen*most/total > counted*most/total {
			taken := *k
			taken.Instances, counted = seen-counted, seen
			kept = append(kept, &taken)
		}
	}
	return kept
}

// learnt is what a strategy makes of the pool's mix.
func (p *Planner) learnt(name string, learn func([]strategy.Demand) strategy.Ranker) strategy.Ranker {
	if p.mix == nil {
		p.mix = &mix{learnt: map[string]strategy.Ranker{}}
		for _, a := range p.apps {
			p.mix.count(a, 1)
		}
	}
	rank := p.mix.learnt[name]
	if rank == nil {
		rank = learn(p.mix.demands())
		p.mix.learnt[name] = rank
	}
	return rank
}
