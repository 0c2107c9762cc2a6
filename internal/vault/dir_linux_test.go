package vault

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"serviced/internal/testbed"
)

func TestAFullDiskLeavesNoPartialObject(t *testing.T) {
	t.Parallel()
	scratch, err := testbed.NewScratch()
	testbed.Require(t, err)
	t.Cleanup(func() { assert.NoError(t, scratch.Close()) })
	dir := scratch.Path("small")
	require.NoError(t, os.Mkdir(dir, 0o700))
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "size=1m"); err != nil {
		testbed.Require(t, fmt.Errorf("mounting (%w) is %w", err, testbed.ErrUnavailable))
	}
	s := &shelf{T: t, dir: dir, backend: Dir(dir)}
	refs, _ := s.save([]byte("earlier"))
	before := s.files("*")

	w := s.open().NewWriter(t.Context())
	defer w.Close()
	_, _, err = w.Chunks(bytes.NewReader(random(1, 2<<20)))
	require.NoError(t, err)
	_, _, err = w.Flush()
	require.ErrorIs(t, err, unix.ENOSPC)
	assert.ErrorContains(t, err, filepath.Join(dir, "packs"))
	assert.Equal(t, before, s.files("*"))
	s.requireHolds(refs, []byte("earlier"))
}
