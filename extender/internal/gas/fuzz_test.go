package gas

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// FuzzGrant checks that what is read of a pod's annotations is read the same once we have written it.
func FuzzGrant(f *testing.F) {
	f.Add("card0,card1| card2 ", "card0:gt0+gt1,card1:gt0|card2:gt9+x")
	f.Add("card0,card0||", "card0:gt1")
	f.Fuzz(func(t *testing.T, cards, tiles string) {
		pod := Pod{Containers: make([]Container, 2), Annotations: map[string]string{cardsKey: cards, tilesKey: tiles}}
		read := readGrant(pod)
		require.Len(t, read, len(pod.Containers))
		pod.Annotations = Placement{pod: pod, grant: read}.Annotations(time.Unix(0, 0))
		require.Equal(t, read, readGrant(pod))
	})
}
