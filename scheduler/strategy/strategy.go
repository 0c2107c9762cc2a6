// Package strategy ranks the hosts that could take an instance. It holds the built-in strategies,
// and what a program needs to add its own: see examples/strategy.
//
// The planner has checked every hard rule before it asks a strategy, so none can overcommit a host or a card.
// All of a strategy's functions must be pure, or a dry run and a new leader would decide otherwise than the leader does.
// They are called for every host, and for several pools at once. They must neither change nor keep a Candidate's maps, slices and pointers.
//
// The structs may gain fields, so write their literals with keys.
package strategy

import (
	"serviced/domain"
	"serviced/scheduler/cards"
)

// Strategy is one way to choose among hosts. It has either Rank or Learn.
type Strategy struct {
	// Summary says in one line what it prefers.
	Summary string
	Rank    Ranker
	// Learn makes a Ranker for what a pool's services ask for: at most MaxDemands kinds, the commonest first.
	// It is called anew when that may have changed. The Ranker is used by one goroutine at a time, and may keep the slice.
	Learn func(mix []Demand) Ranker
	// PicksCards has each distinct choice of a host's cards ranked, and the best taken.
	// Otherwise only one is: the fullest cards that have room.
	PicksCards bool
	// Admits may refuse a host, and is asked again before an instance starts there. If it is nil, none is refused.
	// It must admit whatever is lighter than a load that it admits.
	Admits func(Load) bool
}

// Ranker says how good a place is.
type Ranker func(Candidate) Rank

// Rank orders places element by element, lowest first. Equal ranks go by the hosts' names.
type Rank [3]float64

// MaxDemands bounds a mix. If there are more kinds of request, rare ones are counted as others that are like them.
const MaxDemands = 256

// Demand is one kind of request.
type Demand struct {
	Request domain.Resources
	// GPU has a Count of 0 if no cards are needed.
	GPU cards.Request
	// Instances counts those that are wanted with it, whether they run or wait.
	Instances int
}

// Load is what a host would bear with one more instance of a service.
type Load struct {
	Capacity domain.Resources
	// Committed is the sum of the host's requests, with the newcomer's added.
	Committed domain.Resources
	// Instances counts what the host has already, and Siblings those of the newcomer's service.
	Instances int
	Siblings  int
}

// Score is the committed fraction of the host's cores plus that of its memory.
func (l Load) Score() float64 {
	return float64(l.Committed.Millicores)/float64(max(l.Capacity.Millicores, 1)) +
		float64(l.Committed.Memory)/float64(max(l.Capacity.Memory, 1))
}

func (l Load) shortOfCores() bool { return l.Committed.Millicores > l.Capacity.Millicores }

// Candidate is a place for one more instance of a service: a host with room for it, and some of that host's cards.
type Candidate struct {
	Load
	// Labels are the host's, with its name under domain.HostLabel.
	Labels map[string]string
	// Request is the newcomer's.
	Request domain.Resources
	// Cards are the host's, without the newcomer.
	Cards []cards.Card
	// GPU is what the newcomer needs of them, or nil, and Choice says which it would get.
	GPU    *cards.Request
	Choice cards.Choice
}

// Weightless reports whether the newcomer requests no cores and no memory.
func (c Candidate) Weightless() bool { return c.Request == domain.Resources{} }

// Overcommitted reports whether the newcomer requests something, and more cores would be requested than the host has.
// Such hosts come after all others, whatever their rank.
func (c Candidate) Overcommitted() bool { return !c.Weightless() && c.shortOfCores() }
