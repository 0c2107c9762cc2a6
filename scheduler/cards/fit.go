package cards

import "math"

// Fits reports whether a host has cards for a request.
func Fits(host []Card, r Request) bool {
	usable := r.usable(host)
	for usable.Len() >= r.Count {
		scope := r.scope(host, usable)
		if scope.Len() >= r.Count {
			return true
		}
		usable &^= scope
	}
	return false
}

// scope is the first lot of the usable cards that may be chosen together.
func (r *Request) scope(host []Card, usable Choice) Choice {
	if r.needsOneNode() {
		return firstNode(host, usable)
	}
	return usable
}

// Best is the best fit: the fullest cards that have room, and among equals the smallest, then the first.
// If they must be of one NUMA node, it is the node where they fit best, then that with the fewest to spare.
func Best(host []Card, r Request) (best Choice, found bool) {
	if r.Count <= 0 {
		return 0, true
	}
	leastSlack, fewest := math.Inf(1), Max
	for usable := r.usable(host); usable.Len() >= r.Count; {
		scope := r.scope(host, usable)
		if usable &^= scope; scope.Len() < r.Count {
			continue
		}
		var choice Choice
		total := 0.0
		for range r.Count {
			i, slack := fullest(host, scope&^choice, r.Each)
			choice, total = choice|1<<i, total+slack
		}
		if total < leastSlack || (total == leastSlack && scope.Len() < fewest) {
			best, leastSlack, fewest = choice, total, scope.Len()
		}
	}
	return best, best != 0
}

func fullest(host []Card, among Choice, each Amount) (index int, least float64) {
	index = -1
	for i := range among.All() {
		if slack := host[i].slack(each); index < 0 || slack < least || (slack == least && host[i].Memory < host[index].Memory) {
			index, least = i, slack
		}
	}
	return index, least
}

// maxChoices bounds what AppendChoices appends. A host with eight cards never has more.
const maxChoices = 128

// AppendChoices appends the distinct ways to meet a request, Best's first. Of choices that differ only in the IDs
// of their cards, there is one. It appends nothing if the request does not fit, and allocates only to grow the slice.
func AppendChoices(choices []Choice, host []Card, r Request) []Choice {
	best, found := Best(host, r)
	if !found {
		return choices
	}
	limit := len(choices) + maxChoices
	choices = append(choices, best)
	r.eachChoice(host, nil, func(choice Choice) bool {
		if choice != best {
			choices = append(choices, choice)
		}
		return len(choices) < limit
	})
	return choices
}

// eachChoice visits the distinct choices, fuller cards first, until told to stop.
// Cards that one of the other requests tells apart are distinct.
func (r *Request) eachChoice(host []Card, others []Request, visit func(Choice) bool) {
	if r.Count <= 0 {
		visit(0)
		return
	}
	for usable := r.usable(host); usable.Len() >= r.Count; {
		scope := r.scope(host, usable)
		usable &^= scope
		var room [Max]Choice
		kinds := room[:0]
		for rest := scope; rest != 0; rest &^= kinds[len(kinds)-1] {
			model, _ := fullest(host, rest, r.Each)
			kinds = append(kinds, likeOf(host, model, rest, others))
		}
		if !combine(kinds, scope.Len(), r.Count, 0, visit) {
			return
		}
	}
}

// likeOf is those of some cards that no request could tell from the one at an index.
func likeOf(host []Card, index int, among Choice, requests []Request) (like Choice) {
	for i := range among.All() {
		same := alike(&host[index], &host[i])
		for j := 0; same && j < len(requests); j++ {
			same = requests[j].allows(&host[index]) == requests[j].allows(&host[i])
		}
		if same {
			like |= 1 << i
		}
	}
	return like
}

// combine visits each way to add some more cards to those chosen, from kinds that have a number of cards in all.
func combine(kinds []Choice, available, more int, chosen Choice, visit func(Choice) bool) bool {
	if more == 0 {
		return visit(chosen)
	}
	if more > available {
		return true
	}
	kind := kinds[0]
	for n := min(more, kind.Len()); n >= 0; n-- {
		if !combine(kinds[1:], available-kind.Len(), more-n, chosen|kind.lowest(n), visit) {
			return false
		}
	}
	return true
}

// lowest is its first n cards.
func (c Choice) lowest(n int) Choice {
	rest := c
	for range n {
		rest &= rest - 1
	}
	return c &^ rest
}
