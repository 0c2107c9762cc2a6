package cards

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// maxSteps bounds FitAll, since packing is hard in general. It takes some tens of milliseconds.
const maxSteps = 100_000

// ErrTooHard is FitAll's answer to so many different requests that it can neither find a fit nor rule one out in good time.
var ErrTooHard = errors.New("there are too many ways to share the cards among the requests to try them all")

// FitAll finds cards for several requests at once, which may share cards, and returns a choice for each.
// It prefers the fullest cards, but tries all others before it says why there is no fit. The host is left as it is.
func FitAll(host []Card, requests []Request) ([]Choice, error) {
	for _, r := range requests {
		if !Fits(host, r) {
			return nil, errors.New(explain(host, r))
		}
	}
	s := search{host: slices.Clone(host), requests: requests, order: searchOrder(requests), chosen: make([]Choice, len(requests))}
	switch {
	case s.enoughInAll() && s.from(0):
		return s.chosen, nil
	case s.steps > maxSteps:
		return nil, ErrTooHard
	case slices.ContainsFunc(requests, func(r Request) bool { return r.SameCard != "" }):
		return nil, fmt.Errorf("each of the %d requests fits alone, but not all at once with those that must share a card on one", len(requests))
	}
	return nil, fmt.Errorf("each of the %d requests fits alone, but not all at once", len(requests))
}

// searchOrder has the members of each group side by side, and otherwise the largest first, which meets dead ends soonest.
func searchOrder(requests []Request) []int {
	order := make([]int, len(requests))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(i, j int) int {
		a, b := &requests[i], &requests[j]
		return cmp.Or(cmp.Compare(b.SameCard, a.SameCard), cmp.Compare(b.Count, a.Count), cmp.Compare(b.Each.Milli, a.Each.Milli), cmp.Compare(b.Each.Memory, a.Each.Memory))
	})
	return order
}

type search struct {
	host     []Card
	requests []Request
	order    []int
	chosen   []Choice
	steps    int
}

// enoughInAll rules out at once what the search would take longest over: many small requests whose sum is too much.
func (s *search) enoughInAll() bool {
	var milli, memory float64 // sums of what users ask for may overflow an integer
	for i := range counted(s.host) {
		free := s.host[i].Free()
		milli, memory = milli+float64(free.Milli), memory+float64(free.Memory)
	}
	for _, r := range s.requests {
		milli, memory = milli-float64(r.Count)*float64(r.Each.Milli), memory-float64(r.Count)*float64(r.Each.Memory)
	}
	return milli >= 0 && memory >= 0
}

// from fits the requests from a place in the order on.
func (s *search) from(place int) (found bool) {
	if place == len(s.order) {
		return true
	}
	r := &s.requests[s.order[place]]
	if place > 0 && r.SameCard != "" && r.SameCard == s.requests[s.order[place-1]].SameCard {
		shared := s.chosen[s.order[place-1]]
		return r.MetBy(s.host, shared) && s.try(place, shared)
	}
	r.eachChoice(s.host, s.requests, func(choice Choice) bool {
		found = s.try(place, choice)
		return !found && s.steps <= maxSteps
	})
	return found
}

func (s *search) try(place int, choice Choice) bool {
	i := s.order[place]
	s.steps++
	s.chosen[i] = choice
	choice.Take(s.host, s.requests[i].Each)
	defer choice.Release(s.host, s.requests[i].Each)
	return s.from(place + 1)
}
