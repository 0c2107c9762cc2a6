package selfcopy

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func program(t *testing.T, s *Store) os.FileInfo {
	t.Helper()
	made, err := s.Current()
	require.NoError(t, err)
	info, err := os.Stat(filepath.Join(made.Dir, programName))
	require.NoError(t, err)
	return info
}

func TestATwinSharesTheProgramAndOutlastsTheOriginal(t *testing.T) {
	original := NewStore(t.TempDir())
	twin := NewTwinStore(t.TempDir(), original)
	first := program(t, twin)
	assert.True(t, os.SameFile(first, program(t, original)))
	require.NoError(t, os.RemoveAll(original.dir))
	assert.True(t, os.SameFile(first, program(t, twin)))
}

func TestATwinOfAStoreThatFailsMakesItsOwnCopy(t *testing.T) {
	self, err := os.Executable()
	require.NoError(t, err)
	want, err := os.Stat(self)
	require.NoError(t, err)
	broken := NewStore(filepath.Join(os.DevNull, "store"))
	assert.Equal(t, want.Size(), program(t, NewTwinStore(t.TempDir(), broken)).Size())
}
