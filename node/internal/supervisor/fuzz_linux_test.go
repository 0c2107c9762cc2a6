package supervisor

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzProcess checks that no name which a process gives itself hides it from a pause.
func FuzzProcess(f *testing.F) {
	f.Add("a) T 1 (b\n", uint8(200))
	f.Add("", uint8(3))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, name string, cut uint8) {
		text := []byte("7 (" + name + ") S 5 7 7 0 -1 64 9 9 9 9 1 2 3 4 20 0 1 0 4242 9")
		require.NoError(t, os.WriteFile(dir+"/stat", text, 0o600))
		p, ok := readProcess(dir)
		require.True(t, ok)
		require.Equal(t, process{pid: 7, parent: 5, name: name, born: "4242", state: 'S'}, p)

		require.NoError(t, os.WriteFile(dir+"/stat", text[:min(len(text), int(cut))], 0o600))
		if p, ok := readProcess(dir); !ok {
			require.Zero(t, p)
		}
	})
}
