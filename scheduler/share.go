package scheduler

import (
	"cmp"
	"slices"
)

// seat is a pool's leadership. It is vacant if it has no holder.
type seat struct {
	pool, holder string
}

// share spreads pools over the live masters, the same way on each of them. It says whose turn it is to
// claim each vacant pool, and which pool, if any, self should hand over because it leads too many.
func share(self string, masters []string, seats []seat) (turns map[string]string, surplus string) {
	if !slices.Contains(masters, self) {
		masters = append(slices.Clone(masters), self)
	}
	load := map[string]int{}
	for _, s := range seats {
		load[s.holder]++
		if s.holder == self {
			surplus = s.pool
		}
	}
	idlest := func() string {
		return slices.MinFunc(masters, func(a, b string) int { return cmp.Or(cmp.Compare(load[a], load[b]), cmp.Compare(a, b)) })
	}
	turns = map[string]string{}
	for _, s := range seats {
		if s.holder == "" {
			turns[s.pool] = idlest()
			load[turns[s.pool]]++
		}
	}
	if len(turns) > 0 || load[self] < load[idlest()]+2 {
		return turns, ""
	}
	return turns, surplus
}
