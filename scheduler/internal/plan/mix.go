package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"serviced/domain"
	"serviced/scheduler/cards"
	"serviced/scheduler/strategy"
)

// mix counts the instances that the pool's services want, by what they request. It follows from the definitions alone,
// so a leader, its successor and a dry run all have the same. It is kept only once a strategy has asked for it.
type mix struct {
	demands map[demandKey]*strategy.Demand
	// learnt holds what strategies have made of it, by their names, until it changes.
	learnt map[string]strategy.Ranker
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
		if m.demands[key] == nil {
			m.demands[key] = &strategy.Demand{Request: s.Request, GPU: gpu}
		}
		if m.demands[key].Instances += sign * s.Count; m.demands[key].Instances == 0 {
			delete(m.demands, key)
		}
	}
}

func (m *mix) commonest() []strategy.Demand {
	keys := slices.SortedFunc(maps.Keys(m.demands), demandKey.compare)
	demands := make([]strategy.Demand, len(keys))
	for i, key := range keys {
		demands[i] = *m.demands[key]
	}
	slices.SortStableFunc(demands, func(a, b strategy.Demand) int { return cmp.Compare(b.Instances, a.Instances) })
	return demands[:min(len(demands), strategy.MaxDemands)]
}

// learnt is what a strategy makes of the pool's mix.
func (p *Planner) learnt(name string, learn func([]strategy.Demand) strategy.Ranker) strategy.Ranker {
	if p.mix == nil {
		p.mix = &mix{demands: map[demandKey]*strategy.Demand{}, learnt: map[string]strategy.Ranker{}}
		for _, a := range p.apps {
			p.mix.count(a, 1)
		}
	}
	rank := p.mix.learnt[name]
	if rank == nil {
		rank = learn(p.mix.commonest())
		p.mix.learnt[name] = rank
	}
	return rank
}
