package scheduler

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func seatsOf(holders ...string) []seat {
	var seats []seat
	for i, holder := range holders {
		seats = append(seats, seat{pool: fmt.Sprint("p", i), holder: holder})
	}
	return seats
}

func TestShare(t *testing.T) {
	type turns = map[string]string
	for name, c := range map[string]struct {
		masters, holders []string
		turns            turns
		surplus          string
	}{
		"not yet listed as live":    {nil, []string{""}, turns{"p0": "a"}, ""},
		"vacancies go round":        {[]string{"b", "a"}, []string{"", "", ""}, turns{"p0": "a", "p1": "b", "p2": "a"}, ""},
		"the idlest goes first":     {[]string{"a", "b"}, []string{"", "a"}, turns{"p0": "b"}, ""},
		"one more is no surplus":    {[]string{"a", "b"}, []string{"a", "a", "b"}, turns{}, ""},
		"two more are":              {[]string{"a", "b"}, []string{"a", "a"}, turns{}, "p1"},
		"another's is not ours":     {[]string{"a", "b"}, []string{"b", "b"}, turns{}, ""},
		"vacancies before handover": {[]string{"a", "b"}, []string{"a", "a", "a", ""}, turns{"p3": "b"}, ""},
		"a dead holder gets none":   {[]string{"a"}, []string{"a", "a", "a", "dead"}, turns{}, ""},
	} {
		got, surplus := share("a", c.masters, seatsOf(c.holders...))
		assert.Equal(t, c.turns, got, name)
		assert.Equal(t, c.surplus, surplus, name)
	}
}

func TestMastersAgreeAndEndUpEven(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		masters := rapid.SliceOfNDistinct(rapid.StringMatching("[a-z]"), 1, 5, rapid.ID).Draw(t, "masters")
		seats := seatsOf(rapid.SliceOfN(rapid.SampledFrom(append([]string{""}, masters...)), 1, 20).Draw(t, "holders")...)
		for round := 0; ; round++ {
			require.Less(t, round, 2*len(seats)+2, "pools keep moving")
			before := slices.Clone(seats)
			agreed, _ := share(masters[0], masters, before)
			for _, self := range masters { // all act at once, on the same view
				turns, surplus := share(self, masters, before)
				require.Equal(t, agreed, turns)
				for i, s := range seats {
					if turns[s.pool] == self {
						seats[i].holder = self
					} else if s.pool == surplus {
						seats[i].holder = ""
					}
				}
			}
			if slices.Equal(before, seats) {
				break
			}
		}
		load := map[string]int{}
		for _, id := range masters {
			load[id] = 0
		}
		for _, s := range seats {
			load[s.holder]++
		}
		require.NotContains(t, load, "")
		loads := slices.Sorted(maps.Values(load))
		require.LessOrEqual(t, loads[len(loads)-1]-loads[0], 1)
	})
}
