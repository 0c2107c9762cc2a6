package main

import (
	"os"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWhatOnlyAnotherSystemLacksIsFound(t *testing.T) {
	for _, user := range []string{"use.go", "use_test.go"} {
		dir := t.TempDir()
		require.NoError(t, os.CopyFS(dir, fstest.MapFS{
			"go.mod":        {Data: []byte("module m\n")},
			"all.go":        {Data: []byte("package m\n")},
			"some_linux.go": {Data: []byte("package m\nfunc some() {}\n")},
			user:            {Data: []byte("package m\nfunc use() { some() }\n")},
		}))
		assert.ErrorContains(t, check(t.Context(), dir, "darwin", []string{"./..."}), user+":2:14: undefined: some")
		assert.NoError(t, check(t.Context(), dir, "linux", []string{"./..."}))
	}
}
