package gas

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serviced/scheduler/cards"
)

// FuzzGrant checks that what is read of a pod's annotations is read the same once we have written it.
func FuzzGrant(f *testing.F) {
	f.Add("card0,card1| card2 ", "card0:gt0+gt1,card1:gt0|card2:gt9+x")
	f.Add("card0,card0||", "card0:gt1")
	f.Fuzz(func(t *testing.T, held, tiles string) {
		pod := Pod{Containers: make([]Container, 2), Annotations: map[string]string{cardsKey: held, tilesKey: tiles}}
		read := readGrant(pod)
		require.Len(t, read, len(pod.Containers))
		pod.Annotations = Placement{pod: pod, grant: read}.Annotations(time.Unix(0, 0))
		require.Equal(t, read, readGrant(pod))
	})
}

// FuzzNodeLabels checks that labels name each card once, link only those cards, and leave none in use that is to be vacated.
func FuzzNodeLabels(f *testing.F) {
	f.Add("0.1.1", "Z0.2", "0.0-1.0_2.1-3.0", "gas-deschedule-pods-card1", "PCI_GROUP")
	f.Add("", "1", "0.0-9", "gas-tile-deschedule-card0_gt1", "")
	f.Fuzz(func(t *testing.T, numbers, more, links, rule, value string) {
		node := Node{Labels: map[string]string{
			Prefix + "gpu-numbers": numbers, Prefix + "gpu-numbers2": more, Prefix + "xe-links": links,
			Prefix + "pci-groups": links, Prefix + "numa-gpu-map": links, policyPrefix + "a/" + rule: value,
		}}
		for card, numa := range node.numaNodes() {
			require.GreaterOrEqual(t, numa, 0, card)
		}
		policy := node.policy()
		for vacated := range policy.vacated {
			require.True(t, policy.disabled[vacated])
		}
		names, err := node.cardNames()
		if err != nil {
			require.ErrorContains(t, err, Prefix, "a refusal names the label")
			return
		}
		for i, name := range names {
			require.Regexp(t, `^card\d+$`, name)
			require.NotContains(t, names[:i], name)
		}
		found, _ := (&board{node: node, cards: make([]cards.Card, len(names))}).links()
		for _, l := range found {
			require.Less(t, max(l[0].index, l[1].index), len(names))
		}
	})
}
