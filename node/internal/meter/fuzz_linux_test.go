package meter

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzStat checks that a process cannot change its figures by the name that it gives itself.
func FuzzStat(f *testing.F) {
	f.Add("a) R 1 (b\n", uint8(200))
	f.Fuzz(func(t *testing.T, name string, cut uint8) {
		text := []byte("7 (" + name + ") S 5 7 7 0 -1 64 9 9 9 9 1 2 3 4 20 0 1")
		s, ok := parseStat(text)
		require.True(t, ok)
		require.Equal(t, stat{parent: 5, cpu: 10 * tick, forked: true}, s)
		if s, ok := parseStat(text[:min(len(text), int(cut))]); !ok {
			require.Zero(t, s)
		}
	})
}
