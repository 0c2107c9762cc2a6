package cards

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"serviced/domain"
)

const gib = domain.Bytes(1 << 30)

func hostOf(count int, model string, memory domain.Bytes) []Card {
	host := make([]Card, count)
	for i := range host {
		host[i].Card = domain.Card{ID: fmt.Sprint("card", i), Vendor: "nvidia", Model: model, Memory: memory, NUMA: 2 * i / count}
	}
	return host
}

func use(milli int64, memory domain.Bytes) Amount {
	return Amount{CardUse: domain.CardUse{Milli: milli, Memory: memory}}
}

func TestAWholeCardSharesNothing(t *testing.T) {
	t.Parallel()
	whole, little := use(domain.WholeCard, 0), use(0, gib)
	for _, pair := range [][2]Amount{{whole, little}, {little, whole}, {whole, whole}} {
		card := hostOf(1, "T4", 16*gib)[0]
		card.Take(pair[0])
		assert.False(t, card.HasRoom(pair[1]))
		card.Release(pair[0])
		assert.True(t, card.HasRoom(pair[1]))
	}
	unknown := hostOf(1, "T4", 0)[0]
	assert.True(t, unknown.HasRoom(whole))
	assert.False(t, unknown.HasRoom(little), "its memory is not known")
	assert.False(t, unknown.HasRoom(use(math.MaxInt64, math.MaxInt64)))
}

func TestBestTakesTheFullestThenTheSmallest(t *testing.T) {
	t.Parallel()
	host := hostOf(4, "A100", 80*gib)
	host[3].Memory = 40 * gib
	host[1].Take(use(300, 0))
	host[2].Take(use(600, 0))
	for milli, want := range map[int64]string{400: "card2", 500: "card1", 800: "card3", 1000: "card3"} {
		best, _ := Best(host, Request{Count: 1, Each: use(milli, 0)})
		assert.Equal(t, []string{want}, best.IDs(host), milli)
	}
}

func TestAlikeCardsMakeOneChoice(t *testing.T) {
	t.Parallel()
	host := hostOf(8, "A100", 80*gib)
	assert.Equal(t, []Choice{0x01, 0x10}, AppendChoices(nil, host, Request{Count: 1, Each: use(1000, 0)}), "one on each node")
	assert.Equal(t, []Choice{0x0f, 0xf0}, AppendChoices(nil, host, Request{Count: 4, Each: use(1000, 0), SingleNUMA: true}))

	many := hostOf(Max+6, "A100", 80*gib)
	for i := range many {
		many[i].Take(use(int64(i), 0))
	}
	assert.Len(t, AppendChoices(nil, many, Request{Count: 32, Each: use(1, 0)}), maxChoices)
	assert.True(t, Fits(many, Request{Count: Max}))
	assert.Equal(t, "the host has only 64 cards", Lack(many, Request{Count: Max + 1}))
}

func TestFittingOneRequestAllocatesNothing(t *testing.T) {
	host, request := hostOf(8, "Tesla V100", 16*gib), Request{Count: 2, Each: use(250, gib), Models: []string{"T4", "nvidia v100"}}
	host[5].Take(request.Each)
	room := make([]Choice, 0, maxChoices)
	assert.Zero(t, testing.AllocsPerRun(10, func() { room = AppendChoices(room[:0], host, request) }))
	assert.NotEmpty(t, room)
}

func TestModelsMatchByPartsButNumbersWhole(t *testing.T) {
	t.Parallel()
	card := domain.Card{Vendor: "nvidia", Model: "Tesla A100-SXM4-40GB"}
	for text, want := range map[string]bool{"a100": true, "NVIDIA": true, "nvidia A100": true, "40GB": true, "A10": false, "00": false, "amd A100": false, "H100": false} {
		assert.Equal(t, want, matches(card, text), text)
	}
}

func TestExplainNamesWhatIsLacking(t *testing.T) {
	t.Parallel()
	host := hostOf(4, "T4", 8*gib)
	host[0].Take(use(700, 5*gib))
	host[1].Take(use(500, 5*gib))
	host[2].Closed, host[3].Named = true, map[string]int64{"tiles": 2}
	whole, busy := use(1000, 0), []string{"card0", "card1"}
	for want, request := range map[string]Request{
		"it needs 5 whole cards, but the host has only 4 cards":                                                {Count: 5, Each: whole},
		"it needs 1 whole card (L4), but no card is of such a model (the host has nvidia T4 with 8G)":          {Count: 1, Each: whole, Models: []string{"L4"}},
		"it needs 3 cards, but only 2 cards are allowed":                                                       {Count: 3, Deny: busy},
		"it needs 1 card with 9G of memory, but no card has that much memory (the host has nvidia T4 with 8G)": {Count: 1, Each: use(0, 9*gib)},
		"it needs 4 cards, but only 3 cards are both suitable and in service":                                  {Count: 4},
		"it needs 1 card with 5G of memory, but no card has the room (the nearest, card1, has 3G of 8G free)":  {Count: 1, Each: use(0, 5*gib), Allow: busy},
		"it needs 2 whole cards, but only 1 card has the room (the nearest, card1, has 0.5 of the time free)":  {Count: 2, Each: whole},
		"it needs 1 card with 3 tiles, but no card has the room (the nearest, card3, has 2 tiles free)":        {Count: 1, Each: Amount{Named: map[string]int64{"tiles": 3}}},
		"it needs 3 cards, on one NUMA node, but the cards with room are on different NUMA nodes":              {Count: 3, SingleNUMA: true},
		"": {Count: 1, Each: whole},
	} {
		assert.Equal(t, want, explain(host, request))
	}
}

func TestFitAllFindsWhatFirstFitMisses(t *testing.T) {
	t.Parallel()
	var requests []Request
	for _, milli := range []int64{400, 400, 300, 300, 300, 300} {
		requests = append(requests, Request{Count: 1, Each: use(milli, 0)})
	}
	chosen, err := FitAll(hostOf(2, "T4", 0), requests)
	require.NoError(t, err)
	assert.NotEqual(t, chosen[0], chosen[1])

	requests[0].SameCard, requests[1].SameCard = "pair", "pair"
	_, err = FitAll(hostOf(2, "T4", 0), requests)
	assert.ErrorContains(t, err, "must share a card")
}

func TestFitAllGivesUpOnWhatItCannotDecide(t *testing.T) {
	t.Parallel()
	var requests []Request
	for i := range 17 { // any two fit on a card, and no three
		requests = append(requests, Request{Count: 1, Each: use(int64(340+i), 0)})
	}
	_, err := FitAll(hostOf(8, "T4", 0), requests)
	assert.ErrorIs(t, err, ErrTooHard)
}

func pick[T any](t *rapid.T, label string, from ...T) T {
	return rapid.SampledFrom(from).Draw(t, label)
}

func anyAmount(t *rapid.T) Amount {
	amount := use(pick[int64](t, "time", 0, 300, 500, 1000), pick(t, "memory", 0, 0, 3*gib, 5*gib))
	amount.Named = pick(t, "tiles", nil, nil, map[string]int64{"tiles": 1})
	return amount
}

func anyHost(t *rapid.T) []Card {
	host := hostOf(rapid.IntRange(0, 4).Draw(t, "cards"), "T4", 8*gib)
	for i := range host {
		c := &host[i]
		c.Model, c.NUMA, c.Closed = pick(t, "model", "T4", "T4", "L4"), pick(t, "node", 0, 0, 1, -1), pick(t, "closed", false, false, false, true)
		c.Named = pick(t, "tiles", map[string]int64{"tiles": 2}, nil)
		if load := pick(t, "load", Amount{}, anyAmount(t)); c.HasRoom(load) {
			c.Take(load)
		}
	}
	return host
}

func anyRequest(t *rapid.T) Request {
	return Request{
		Count: pick(t, "count", 1, 1, 2, 3), Each: anyAmount(t), Models: pick(t, "models", nil, nil, []string{"T4"}),
		Deny: pick(t, "deny", nil, nil, []string{"card1"}), Allow: pick(t, "allow", nil, nil, nil, []string{"card0", "card2"}),
		SingleNUMA: rapid.Bool().Draw(t, "one node"), SameCard: pick(t, "group", "", "", "a"),
	}
}

// valid checks the choices for the first requests plainly, by other means than the package's.
func valid(host []Card, requests []Request, chosen []Choice) bool {
	groups := map[string]Choice{}
	for n, choice := range chosen {
		r, nodes := requests[n], map[int]bool{}
		for i := range choice.All() {
			c := host[i]
			if nodes[c.NUMA] = true; c.Closed || slices.Contains(r.Deny, c.ID) || (r.Allow != nil && !slices.Contains(r.Allow, c.ID)) || (r.Models != nil && r.Models[0] != c.Model) {
				return false
			}
		}
		if first, known := groups[r.SameCard]; (r.SameCard != "" && known && first != choice) || choice.Len() != r.Count || (r.SingleNUMA && r.Count > 1 && (len(nodes) > 1 || nodes[-1])) {
			return false
		}
		groups[r.SameCard] = choice
	}
	for i, c := range host {
		milli, memory, tiles := c.Used.Milli, c.Used.Memory, c.Used.Named["tiles"]
		for n, choice := range chosen {
			if each := requests[n].Each; choice.Has(i) {
				if milli, memory, tiles = milli+each.Milli, memory+each.Memory, tiles+each.Named["tiles"]; each.Milli == 1000 {
					memory += c.Memory - each.Memory
				}
			}
		}
		if milli > 1000 || memory > c.Memory || tiles > c.Named["tiles"] {
			return false
		}
	}
	return true
}

func exists(host []Card, requests []Request, chosen []Choice) bool {
	if !valid(host, requests, chosen) || len(chosen) == len(requests) {
		return valid(host, requests, chosen)
	}
	for choice := range Choice(1) << len(host) {
		if exists(host, requests, append(chosen, choice)) {
			return true
		}
	}
	return false
}

func TestOneRequestFitsExactlyIfAnyChoiceDoes(t *testing.T) {
	t.Parallel()
	for range 10 {
		rapid.Check(t, func(t *rapid.T) {
			host, requests := anyHost(t), []Request{anyRequest(t)}
			r, want := requests[0], exists(host, requests, nil)
			choices := AppendChoices(nil, host, r)
			require.Equal(t, want, Fits(host, r))
			require.Equal(t, want, len(choices) > 0)
			require.Equal(t, want, explain(host, r) == "")
			require.Len(t, slices.Compact(slices.Sorted(slices.Values(choices))), len(choices))
			for choice := range Choice(1) << len(host) {
				require.Equal(t, valid(host, requests, []Choice{choice}), r.MetBy(host, choice))
				require.True(t, r.MetBy(host, choice) || !slices.Contains(choices, choice))
			}
		})
	}
}

func TestSeveralRequestsFitExactlyIfAnyChoicesDo(t *testing.T) {
	t.Parallel()
	for range 10 {
		rapid.Check(t, func(t *rapid.T) {
			host := anyHost(t)
			requests := slices.DeleteFunc(rapid.SliceOfN(rapid.Custom(anyRequest), 4, 7).Draw(t, "requests"), func(r Request) bool { return !Fits(host, r) })
			before := fmt.Sprint(host)
			chosen, err := FitAll(host, requests)
			require.Equal(t, exists(host, requests, nil), err == nil, err)
			require.True(t, valid(host, requests, chosen))
			require.Equal(t, before, fmt.Sprint(host))
		})
	}
}
