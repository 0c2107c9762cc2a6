// Package fresh keeps generated files in step with the code that they are made from.
package fresh

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "write generated files, rather than compare them")

// File fails the test unless the file has that content. With -update, it writes the file.
func File(t testing.TB, path string, content []byte) {
	t.Helper()
	if *update {
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, content, 0o644))
	} else if committed, err := os.ReadFile(path); err != nil || !bytes.Equal(committed, content) {
		t.Errorf("%s is stale; run `make docs`", path)
	}
}
