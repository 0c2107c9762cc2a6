package main

import (
	"math"
	"math/rand"

	"serviced/domain"
	"serviced/scheduler/strategy"
)

// traceStrategies adds two of the published policies to the built-in ones, for one run.
// That they give the published figures shows that the replay is true to the published one.
func traceStrategies(seed int64) strategy.Registry {
	strategies := strategy.Builtin()
	strategies["best-fit"] = strategy.Strategy{Rank: bestFit}
	strategies["random"] = strategy.Strategy{Rank: randomFit(rand.New(rand.NewSource(-seed))), PicksCards: true}
	return strategies
}

// bestFit takes the host with the least left, of 128 cores and 8 cards, in a hundred steps.
func bestFit(c strategy.Candidate) strategy.Rank {
	var milli int64
	for i := range c.Cards {
		milli += c.Cards[i].Free().Milli
	}
	if c.GPU != nil {
		milli -= int64(c.GPU.Count) * c.GPU.Each.Milli
	}
	left := float64(c.Capacity.Millicores-c.Committed.Millicores)/128_000 + float64(milli)/(8*domain.WholeCard)
	return strategy.Rank{math.Ceil(100 * left / 2)}
}

// randomFit takes any host and then any card, with even chances. It is not pure, so it is no strategy for a cluster.
func randomFit(random *rand.Rand) strategy.Ranker {
	var host string
	var lot float64
	return func(c strategy.Candidate) strategy.Rank {
		if name := c.Labels[domain.HostLabel]; name != host { // a host's choices of cards are ranked one after another
			host, lot = name, random.Float64()
		}
		// One choice stands for all the cards that are as full, so it gets the least of as many draws.
		alike := 0
		for chosen := range c.Choice.All() {
			for i := range c.Cards {
				if c.Cards[i].Used.Milli == c.Cards[chosen].Used.Milli {
					alike++
				}
			}
		}
		return strategy.Rank{lot, random.ExpFloat64() / float64(max(alike, 1))}
	}
}
