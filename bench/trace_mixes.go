package main

import (
	"fmt"
	"maps"
	"math"
	"math/rand"
	"slices"
	"strconv"
	"strings"

	"serviced/domain"
)

// syntheticMix is a family of workloads. Each seed draws its own hosts and its own kinds of request from it.
type syntheticMix struct {
	// These are fractions of the tasks. The rest need one whole card.
	fractional, several, cardless float64
	// cores and memory are the fractions of the cluster's that the tasks need when they need all of its GPUs.
	cores, memory float64
	// choosy is the fraction of the kinds of request that accept only one or two models.
	choosy float64
	// drifts is set if the kinds of request give way to others as the cluster fills.
	drifts bool
	// unique is set if hardly two tasks are alike.
	unique bool
	// sizes are how many cards each kind of host has, if not usualSizes.
	sizes []int
}

var syntheticMixes = map[string]syntheticMix{
	"even":         {fractional: 0.4, several: 0.03, cardless: 0.1, cores: 0.8, memory: 0.6},
	"fractional":   {fractional: 0.8, several: 0.01, cardless: 0.1, cores: 0.8, memory: 0.6},
	"multi-gpu":    {fractional: 0.3, several: 0.25, cardless: 0.1, cores: 0.8, memory: 0.6},
	"cpu-heavy":    {fractional: 0.4, several: 0.03, cardless: 0.25, cores: 1, memory: 0.6},
	"memory-heavy": {fractional: 0.4, several: 0.03, cardless: 0.1, cores: 0.6, memory: 0.95},
	"models":       {fractional: 0.4, several: 0.03, cardless: 0.1, cores: 0.8, memory: 0.6, choosy: 0.4},
	"drifting":     {fractional: 0.4, several: 0.05, cardless: 0.1, cores: 0.85, memory: 0.6, drifts: true},
	"unique":       {fractional: 0.5, several: 0.03, cardless: 0.1, cores: 0.8, memory: 0.6, unique: true},
	"small-hosts":  {fractional: 0.5, cardless: 0.2, cores: 0.8, memory: 0.6, sizes: []int{0, 1, 1, 2, 2, 4}},
	"alike-hosts":  {fractional: 0.4, several: 0.1, cardless: 0.1, cores: 0.8, memory: 0.6, sizes: []int{8}},
}

var usualSizes = []int{8, 8, 4, 2, 8, 1}

const (
	syntheticHosts  = 120
	syntheticModels = 4
	// kindsPerClass is how many kinds of request there are of each class. The nth commonest is 1/n as common as the first.
	kindsPerClass = 15
)

func mixNames() []string { return slices.Sorted(maps.Keys(syntheticMixes)) }

func syntheticExperiments(name string) (experiments, error) {
	mix, known := syntheticMixes[name]
	if !known {
		return nil, fmt.Errorf("there is no mix %q; choose from %s", name, strings.Join(mixNames(), ", "))
	}
	return mix.experiment, nil
}

func (m syntheticMix) experiment(seed int64) experiment {
	random := rand.New(rand.NewSource(seed))
	e := experiment{nodes: m.drawNodes(random)}
	early, late := m.drawList(random, e.nodes), m.drawList(random, e.nodes)
	for demand, capacity := int64(0), milliGPUs(e.nodes); demand < capacity*peakLoad/100; {
		list := early
		if m.drifts && random.Int63n(capacity) < demand {
			list = late
		}
		t := pickOne(random, list...)
		if m.unique {
			t = t.varied(random)
		}
		t.name = strconv.Itoa(len(e.tasks))
		e.tasks, demand = append(e.tasks, t), demand+t.demand()
	}
	return e
}

// varied changes a task's cores, and its share of a card, by up to a tenth.
func (t traceTask) varied(random *rand.Rand) traceTask {
	vary := func(n int64) int64 { return n * (900 + random.Int63n(201)) / 1000 }
	if t.request.Millicores = vary(t.request.Millicores); t.milli < domain.WholeCard {
		t.milli = vary(t.milli)
	}
	return t
}

func pickOne[T any](random *rand.Rand, from ...T) T { return from[random.Intn(len(from))] }

func modelName(n int) string { return "M" + strconv.Itoa(n%syntheticModels) }

func (m syntheticMix) drawNodes(random *rand.Rand) []traceNode {
	sizes := m.sizes
	if sizes == nil {
		sizes = usualSizes
	}
	var kinds []traceNode
	for i, cards := range sizes {
		cores := int64(max(cards, 1)) * pickOne[int64](random, 8, 12, 16, 24, 32)
		memory := domain.Bytes(cores*pickOne[int64](random, 4, 6, 8)) << 30
		kinds = append(kinds, traceNode{capacity: domain.Resources{Millicores: cores * 1000, Memory: memory}, cards: cards, model: modelName(i)})
	}
	nodes := make([]traceNode, syntheticHosts)
	for i := range nodes {
		nodes[i] = pickOne(random, kinds...)
	}
	return nodes
}

// drawList makes tasks to draw from, each kind as often as it is common.
func (m syntheticMix) drawList(random *rand.Rand, nodes []traceNode) (list []traceTask) {
	for _, class := range []struct {
		fraction float64
		draw     func() traceTask
	}{
		{m.fractional, func() traceTask { return traceTask{cards: 1, milli: 50 + 10*random.Int63n(86)} }},
		{m.several, func() traceTask { return traceTask{cards: pickOne(random, 2, 4, 8), milli: domain.WholeCard} }},
		{m.cardless, func() traceTask { return traceTask{} }},
		{1 - m.fractional - m.several - m.cardless, func() traceTask { return traceTask{cards: 1, milli: domain.WholeCard} }},
	} {
		for n := 1; n <= kindsPerClass; n++ {
			t, size := class.draw(), float64(domain.WholeCard)
			if t.cards > 0 {
				size = float64(t.demand())
			}
			size *= math.Exp(0.5 * random.NormFloat64())
			t.request = domain.Resources{Millicores: int64(size), Memory: domain.Bytes(size * math.Exp(0.4*random.NormFloat64()))}
			if t.cards > 0 && random.Float64() < m.choosy {
				t.models = []string{modelName(random.Int()), modelName(random.Int())}
			}
			list = append(list, slices.Repeat([]traceTask{t}, int(math.Round(600*class.fraction/float64(n))))...)
		}
	}
	m.scale(list, nodes)
	return list
}

// scale brings the tasks' cores and memory to the mix's fractions of the cluster's.
func (m syntheticMix) scale(list []traceTask, nodes []traceNode) {
	var has, needs domain.Resources
	for _, n := range nodes {
		has = has.Plus(n.capacity)
	}
	for _, t := range list {
		needs = needs.Plus(t.request)
	}
	load := float64(totalDemand(list)) / float64(milliGPUs(nodes))
	cores, memory := m.cores*load*float64(has.Millicores)/float64(needs.Millicores), m.memory*load*float64(has.Memory)/float64(needs.Memory)
	for i := range list {
		request := &list[i].request
		request.Millicores, request.Memory = int64(float64(request.Millicores)*cores), domain.Bytes(float64(request.Memory)*memory)
	}
}
