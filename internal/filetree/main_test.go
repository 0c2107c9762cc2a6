package filetree

import (
	"bytes"
	"context"
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"serviced/internal/vault"
)

func TestMain(m *testing.M) {
	// Each check syncs a file system many times. -rapid.checks overrides this.
	if err := flag.Set("rapid.checks", "10"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}

// store is a vault in a directory.
type store struct {
	dir  string
	repo *vault.Repo
	w    *vault.Writer
}

func newStore(t testing.TB) *store {
	s := &store{dir: t.TempDir()}
	var err error
	s.repo, err = vault.Open(t.Context(), vault.Dir(s.dir), vault.Access{})
	require.NoError(t, err)
	s.w = s.repo.NewWriter(t.Context())
	t.Cleanup(s.w.Close)
	return s
}

func (s *store) begin(t require.TestingT, dir string, parent vault.Ref) *Capture {
	c, err := Begin(context.Background(), s.repo, s.w, Source{Dir: dir, Scratch: dir + ".scratch", Parent: parent}, nil)
	require.NoError(t, err)
	return c
}

func (s *store) finish(t require.TestingT, c *Capture) vault.Ref {
	defer c.Close()
	tree, _, err := c.Finish(context.Background(), nil)
	require.NoError(t, err)
	s.flush(t)
	return tree
}

func (s *store) flush(t require.TestingT) (added int64) {
	_, added, err := s.w.Flush()
	require.NoError(t, err)
	return added
}

func (s *store) save(t require.TestingT, dir string, parent vault.Ref) vault.Ref {
	c := s.begin(t, dir, parent)
	require.NoError(t, c.Take(context.Background()))
	return s.finish(t, c)
}

func (s *store) restore(t require.TestingT, tree vault.Ref, dir string, base vault.Ref) string {
	require.NoError(t, Restore(context.Background(), s.repo, tree, dir, base, nil))
	return dir
}

func (s *store) archive(t require.TestingT, tree vault.Ref, exclude func(string) bool) []byte {
	var archive bytes.Buffer
	to := NewTarWriter(&archive)
	require.NoError(t, WriteTar(context.Background(), s.repo, tree, "volumes/v", to, exclude, nil))
	require.NoError(t, to.Close())
	return archive.Bytes()
}

// forge stores a listing that nothing has checked.
func (s *store) forge(t require.TestingT, all ...*entry) vault.Ref {
	var b bytes.Buffer
	listing := newEncoder(&b)
	for _, e := range all {
		require.NoError(t, listing.add(e))
	}
	require.NoError(t, listing.finish())
	tree, _, err := s.w.Stream(&b)
	require.NoError(t, err)
	s.flush(t)
	return tree
}

func noise(seed uint64, n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8), byte(seed >> 16), byte(seed >> 24)}).Read(b)
	return b
}

func write(t require.TestingT, path string, data []byte) {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, data, 0o644))
}

func writeAt(t require.TestingT, path string, data []byte, offset int64) {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o644)
	require.NoError(t, err)
	_, err = f.WriteAt(data, offset)
	require.NoError(t, err)
	require.NoError(t, f.Close())
}

func read(t require.TestingT, path string) []byte {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}
