package gas

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

const (
	gib  = 1 << 30
	told = policyPrefix + "heat/"
)

type texts = map[string]string

// node has cards with 8 GiB, 1000 millicores, two tiles and room for three containers each.
func node(cards int64, labels texts) Node {
	n := Node{Labels: texts{}, Allocatable: Resources{"i915": 3 * cards, memory: 8 * gib * cards, "millicores": 1000 * cards, tiles: 2 * cards, "i915_monitoring": 1}}
	var numbers []string
	for i := range cards {
		numbers = append(numbers, fmt.Sprint(i))
	}
	n.Labels[Prefix+"gpu-numbers"] = strings.Join(numbers, ".")
	for key, value := range labels {
		if !strings.Contains(key, "/") {
			key = Prefix + key
		}
		n.Labels[key] = value
	}
	return n
}

// pod has containers named a, b and so on.
func pod(annotations texts, requests ...Resources) Pod {
	p := Pod{Annotations: annotations}
	for i, r := range requests {
		p.Containers = append(p.Containers, Container{Name: string(rune('a' + i)), Requests: r})
	}
	return p
}

func gigs(n int64) Resources { return Resources{"i915": 1, memory: n * gib} }

func on(cards string, requests ...Resources) []Pod {
	return []Pod{pod(texts{cardsKey: cards}, requests...)}
}

func fit(p Pod, n Node, holders []Pod) (Placement, error) {
	d, err := ReadDemand(p)
	if err != nil {
		return Placement{}, err
	}
	return Fit(d, n, holders)
}

func TestPodsGetTheirCardsAndTilesOrAReason(t *testing.T) {
	oneTile, pair, linkedPair := Resources{"i915": 1, tiles: 1}, Resources{"i915": 2}, Resources{"i915": 2, tiles: 2}
	tiled := []Pod{pod(texts{cardsKey: "card0", tilesKey: "card0:gt0"}, oneTile)}
	linked, numa := texts{linkedKey: ""}, texts{singleNUMAKey: ""}
	for name, c := range map[string]struct {
		pod                  Pod
		cardCount            int64
		labels               texts
		holders              []Pod
		cards, tiles, reason string
	}{
		"the fullest card":      {pod: pod(nil, gigs(3)), holders: on("card1", gigs(5)), cards: "card1"},
		"no room":               {pod: pod(nil, gigs(5)), holders: on("card0|card1", gigs(5), gigs(6)), reason: "the nearest, card0, has 3G of 8G free"},
		"an empty slot":         {pod: pod(nil, Resources{"i915": 2, memory: 14 * gib}, nil, gigs(1)), cards: "card0,card1||card0"},
		"beyond first fit":      {pod: pod(nil, gigs(3), gigs(3), gigs(5), gigs(5)), cards: "card0|card1|card0|card1"},
		"i915 caps the sharers": {pod: pod(nil, gigs(1)), cardCount: 1, holders: on("card0|card0|card0", gigs(1), gigs(1), gigs(1)), reason: "has 0 i915 free"},
		"millicores alone":      {pod: pod(nil, Resources{"i915": 1, "millicores": 1000}), holders: on("card0", gigs(5)), cards: "card0"},
		"a missing resource":    {pod: pod(nil, Resources{"xe": 1}), reason: "the node has no gpu.intel.com/xe"},
		"monitoring":            {pod: pod(nil, Resources{"i915": 1, "i915_monitoring": 1}), cards: "card0"},
		"both drivers":          {pod: pod(nil, Resources{"i915": 1, "xe": 1}), reason: "container a asks for both"},
		"a negative amount":     {pod: pod(nil, gigs(-1)), reason: "memory.max that is negative or too large"},
		"too many cards":        {pod: pod(nil, Resources{"i915": math.MaxInt64}), reason: "at most 64"},
		"huge holders":          {pod: pod(nil, gigs(1)), cardCount: 1, holders: on("card0|card0|x|", gigs(math.MaxInt64/gib), gigs(math.MaxInt64/gib)), reason: "has 0 of 8G free"},

		"allow":               {pod: pod(texts{allowKey: "card7, card1"}, gigs(1)), cards: "card1"},
		"deny":                {pod: pod(texts{allowKey: "card1", denyKey: "card1"}, gigs(1)), reason: "no card is allowed"},
		"allow nothing":       {pod: pod(texts{allowKey: " "}, gigs(1)), reason: "gas-allow names no card"},
		"same card":           {pod: pod(texts{sameCardKey: "a,b"}, gigs(3), gigs(3)), holders: on("card0", gigs(4)), cards: "card1|card1"},
		"same card, no room":  {pod: pod(texts{sameCardKey: "a,b"}, gigs(5), gigs(5)), reason: "must share a card"},
		"same card, alone":    {pod: pod(texts{sameCardKey: "a,a"}, gigs(1)), reason: "at least two containers"},
		"same card, misspelt": {pod: pod(texts{sameCardKey: "a,x"}, gigs(1), gigs(1)), reason: `names "x", which is none`},
		"same card, tiles":    {pod: pod(texts{sameCardKey: "a,b"}, gigs(1), oneTile), reason: "names container b"},
		"one NUMA node":       {pod: pod(numa, pair), cardCount: 3, labels: texts{"numa-gpu-map": "0-0_1-1.2"}, cards: "card1,card2"},
		"NUMA unknown":        {pod: pod(numa, pair), reason: "a known NUMA node"},

		"the older label":            {pod: pod(nil, pair), labels: texts{"gpu-numbers": "", "cards": "card10.card2"}, cards: "card2,card10"},
		"a long label":               {pod: pod(nil, pair), labels: texts{"gpu-numbers": "4.1", "gpu-numbers2": "Z2"}, cards: "card4,card12"},
		"a broken label":             {pod: pod(nil, pair), labels: texts{"gpu-numbers2": ""}, reason: "must start with Z"},
		"a bad number":               {pod: pod(nil, pair), labels: texts{"gpu-numbers": "0.x"}, reason: `gpu-numbers has "x"`},
		"no label":                   {pod: pod(nil, pair), labels: texts{"gpu-numbers": ""}, reason: "names no cards"},
		"disabled":                   {pod: pod(nil, gigs(1)), labels: texts{told + "gas-disable-card0": "true"}, cards: "card1"},
		"disabled group":             {pod: pod(nil, gigs(1)), cardCount: 3, labels: texts{"pci-groups": "0.1_2", told + "gas-disable-card1": "PCI_GROUP"}, cards: "card2"},
		"to be vacated":              {pod: pod(nil, gigs(1)), labels: texts{told + "gas-deschedule-pods-card0": ""}, cards: "card1"},
		"another's labels":           {pod: pod(nil, gigs(1)), labels: texts{"example.com/gas-disable-card0": "true"}, cards: "card0"},
		"preferred":                  {pod: pod(nil, pair, gigs(5), gigs(5)), cardCount: 3, labels: texts{told + "gas-prefer-gpu": "card2"}, cards: "card0,card2|card2|card0"},
		"preferred, but not allowed": {pod: pod(texts{allowKey: "card0"}, gigs(1)), labels: texts{told + "gas-prefer-gpu": "card1"}, cards: "card0"},

		"tiles":          {pod: pod(nil, Resources{"i915": 1, tiles: 2}, nil, oneTile), holders: tiled, cards: "card1||card0", tiles: "card1:gt0+gt1||card0:gt1"},
		"disabled tile":  {pod: pod(nil, oneTile), holders: tiled, labels: texts{told + "gas-tile-disable-card0_gt1": ""}, cards: "card1", tiles: "card1:gt0"},
		"preferred tile": {pod: pod(nil, oneTile), labels: texts{told + "gas-tile-preferred-card0": "gt1"}, cards: "card0", tiles: "card0:gt1"},
		"copied tiles":   {pod: pod(texts{tilesKey: "card0:gt0"}, gigs(1), nil), cards: "card0|", tiles: "|"},
		"links": {
			pod: pod(linked, Resources{"i915": 4, tiles: 4}), cardCount: 4, labels: texts{"gpu-numbers": "1.2.3.4", "xe-links": "1.0-2.0_0.1-1.0_2.1-3.0"},
			cards: "card1,card2,card3,card4", tiles: "card1:gt1,card2:gt0,card3:gt1,card4:gt0",
		},
		"link taken":  {pod: pod(linked, linkedPair), holders: tiled, labels: texts{"xe-links": "0.0-1.0"}, reason: "joined by Xe Links"},
		"broken link": {pod: pod(linked, linkedPair), labels: texts{"xe-links": "0.0-9.0"}, reason: `has "0.0-9.0"`},
		"odd links":   {pod: pod(linked, oneTile), reason: "an even number of cards"},
	} {
		t.Run(name, func(t *testing.T) {
			placement, err := fit(c.pod, node(cmp.Or(c.cardCount, 2), c.labels), c.holders)
			if c.reason != "" {
				require.ErrorContains(t, err, c.reason)
				return
			}
			require.NoError(t, err)
			want := texts{timeKey: "1000000002", cardsKey: c.cards}
			if c.tiles != "" {
				want[tilesKey] = c.tiles
			}
			assert.Equal(t, want, placement.Annotations(time.Unix(1, 2)))
		})
	}
}

func TestOnlyPodsOnWhatIsToBeVacatedAreMarked(t *testing.T) {
	holding := func(name, card, tile string, marked bool) Pod {
		p := pod(texts{cardsKey: card, tilesKey: card + ":" + tile}, gigs(1))
		p.Name, p.Marked = name, marked
		return p
	}
	n := node(3, texts{"pci-groups": "0.1_2", told + "gas-deschedule-pods-card0": "PCI_GROUP", told + "gas-tile-deschedule-card2_gt1": "true"})
	wrong := []Pod{holding("in the group", "card1", "", false), holding("on the tile", "card2", "gt1", false), holding("no longer", "card2", "gt0", true)}
	right := []Pod{holding("already", "card0", "", true), holding("beside the tile", "card2", "gt0", false)}
	assert.Equal(t, wrong, n.Mismarked(append(right, wrong...)))
}

func TestNoRunOfPodsOverfillsACardOrSharesATile(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		upTo := func(n int64) int64 { return rapid.Int64Range(0, n).Draw(t, "n") }
		n := node(4, texts{"xe-links": "0.0-1.0_1.1-2.0_2.1-3.1", told + "gas-prefer-gpu": fmt.Sprint("card", upTo(5)), told + "gas-tile-disable-card3_gt0": ""})
		var holders []Pod
		used, tilesUsed := map[string]int64{}, map[part]bool{{"card3", 0}: true}
		for range 8 {
			p := pod(texts{linkedKey: ""}, Resources{"i915": 2, tiles: 2, memory: 2 * gib})
			if count := upTo(3); count > 0 {
				p = pod(nil, Resources{"i915": count, memory: count * upTo(6) * gib, tiles: count * upTo(2)}, gigs(upTo(4)))
			}
			placement, err := fit(p, n, holders)
			if err != nil {
				continue
			}
			p.Annotations = placement.Annotations(time.Time{})
			holders = append(holders, p)
			for i, seats := range readGrant(p) {
				asked := p.Containers[i].Requests
				require.Len(t, seats, int(asked["i915"]))
				for _, s := range seats {
					used[s.card] += asked[memory] / asked["i915"]
					require.LessOrEqual(t, used[s.card], int64(8*gib))
					require.Len(t, s.tiles, int(asked[tiles]/asked["i915"]))
					for _, tile := range s.tiles {
						require.False(t, tilesUsed[part{s.card, tile}] || tile > 1)
						tilesUsed[part{s.card, tile}] = true
					}
				}
			}
		}
	})
}
