package main

import (
	"context"
	"fmt"
	"math"
	"math/rand"
	"slices"
	"strconv"
	"time"

	"serviced/domain"
	"serviced/scheduler"
	"serviced/scheduler/strategy"
)

// peakLoad is what the requests of an experiment add up to, in percent of its GPUs.
const peakLoad = 130

type traceNode struct {
	capacity domain.Resources
	cards    int
	model    string
}

type traceTask struct {
	name    string
	request domain.Resources
	cards   int
	milli   int64 // of each card
	models  []string
}

func (t traceTask) demand() int64 { return int64(t.cards) * t.milli }

func (t traceTask) gpu() domain.GPURequest {
	if t.cards == 0 {
		return domain.GPURequest{}
	}
	return domain.GPURequest{Count: t.cards, Share: float64(t.milli) / domain.WholeCard, Models: t.models}
}

// experiment is an empty cluster, whose nodes are in the order that breaks ties, and tasks in the order of arrival.
type experiment struct {
	nodes []traceNode
	tasks []traceTask
}

// experiments makes the one for a seed.
type experiments func(seed int64) experiment

func milliGPUs(nodes []traceNode) (sum int64) {
	for _, n := range nodes {
		sum += int64(n.cards) * domain.WholeCard
	}
	return sum
}

func totalDemand(tasks []traceTask) (sum int64) {
	for _, t := range tasks {
		sum += t.demand()
	}
	return sum
}

func shuffled[T any](random *rand.Rand, list []T) []T {
	list = slices.Clone(list)
	random.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
	return list
}

// inflate shuffles a list of tasks, and adds or removes random ones to bring it to the peak load. Some must need a GPU.
func inflate(nodes []traceNode, list []traceTask, seed int64) experiment {
	random := rand.New(rand.NewSource(seed))
	tasks, demand, target := shuffled(random, list), totalDemand(list), milliGPUs(nodes)*peakLoad/100
	if demand < target {
		// As in the published runs, only one of a task's cards counts towards crossing the target.
		for drawn := pickOne(random, list...); demand+drawn.milli <= target; drawn = pickOne(random, list...) {
			tasks, demand = append(tasks, drawn), demand+drawn.demand()
		}
		return experiment{nodes: shuffled(random, nodes), tasks: tasks}
	}
	for demand > target {
		i := random.Intn(len(tasks))
		demand -= tasks[i].demand()
		tasks = slices.Delete(tasks, i, i+1)
	}
	return experiment{nodes: shuffled(random, nodes), tasks: tasks}
}

// allocation is the GPUs that were given out by the time that some load had arrived, in percent.
type allocation struct {
	At100 float64 `json:"allocated_at_100"`
	At130 float64 `json:"allocated_at_130"`
}

// arrival is the state after one task, in percent of the GPUs.
type arrival struct{ load, allocated float64 }

// replay offers the planner each task once. It keeps its own books, and fails if the planner gives out what is not there.
func (e experiment) replay(ctx context.Context, strategies strategy.Registry, name string) (allocation, error) {
	pool := domain.NewPool(domain.DefaultPool, time.Time{})
	pool.Strategy, pool.CPURatio = name, 1
	simulation, books := scheduler.NewSimulation(pool, strategies), map[string]*nodeBook{}
	for i, n := range e.nodes {
		host, book := fmt.Sprintf("node-%08d", i), &nodeBook{traceNode: n, milli: map[string]int64{}}
		cards := make([]domain.Card, n.cards)
		for j := range cards {
			cards[j] = domain.Card{ID: strconv.Itoa(j), Model: n.model, NUMA: -1}
			book.milli[cards[j].ID] = domain.WholeCard
		}
		simulation.AddHost(host, n.capacity, cards)
		books[host] = book
	}

	percent := float64(milliGPUs(e.nodes)) / 100
	arrivals := make([]arrival, 0, len(e.tasks))
	var load, allocated int64
	for _, t := range e.tasks {
		if err := ctx.Err(); err != nil {
			return allocation{}, err
		}
		load += t.demand()
		if host, cards, placed := simulation.Offer(t.request, t.gpu()); placed {
			if !books[host].take(t, cards.List()) {
				return allocation{}, fmt.Errorf("task %s was given cards %q of %s, where it does not fit", t.name, cards, host)
			}
			allocated += t.demand()
		}
		arrivals = append(arrivals, arrival{float64(load) / percent, float64(allocated) / percent})
	}
	return allocation{At100: allocatedAt(arrivals, 100), At130: allocatedAt(arrivals, peakLoad)}, nil
}

// allocatedAt is the mean over the arrivals whose load rounds to some percentage, or else to within a point of it.
// A cluster so small that one task steps over all that has the figure of the last arrival below.
func allocatedAt(arrivals []arrival, load float64) (below float64) {
	for _, within := range []float64{0, 1} {
		var sum, count float64
		for _, a := range arrivals {
			if math.Abs(math.Round(a.load)-load) <= within {
				sum, count = sum+a.allocated, count+1
			} else if a.load < load {
				below = a.allocated
			}
		}
		if count > 0 {
			return sum / count
		}
	}
	return below
}

// nodeBook is what is left of a node.
type nodeBook struct {
	traceNode
	milli map[string]int64 // by card
}

func (b *nodeBook) take(t traceTask, cards []string) (fits bool) {
	b.capacity = b.capacity.Minus(t.request)
	fits = b.capacity.Millicores >= 0 && b.capacity.Memory >= 0 && len(cards) == t.cards
	for _, id := range cards {
		b.milli[id] -= t.milli
		fits = fits && b.milli[id] >= 0 && (len(t.models) == 0 || slices.Contains(t.models, b.model))
	}
	return fits
}
