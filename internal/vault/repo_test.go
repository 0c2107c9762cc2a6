package vault

import (
	"bytes"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func random(seed byte, n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

// shelf is a directory, and the indexes that a coordinator would have recorded.
type shelf struct {
	*testing.T
	dir     string
	backend Backend
	Access
}

func newShelf(t *testing.T, key []byte) *shelf {
	dir := t.TempDir()
	return &shelf{T: t, dir: dir, backend: Dir(dir), Access: Access{Key: key}}
}

func (s *shelf) open() *Repo {
	s.Helper()
	repo, err := Open(s.Context(), s.backend, s.Access)
	require.NoError(s, err)
	return repo
}

func (s *shelf) save(inputs ...[]byte) (refs []Ref, added int64) {
	s.Helper()
	w := s.open().NewWriter(s.Context())
	defer w.Close()
	for _, input := range inputs {
		ref, size, err := w.Stream(bytes.NewReader(input))
		require.NoError(s, err)
		require.EqualValues(s, len(input), size)
		refs = append(refs, ref)
	}
	index, added, err := w.Flush()
	require.NoError(s, err)
	if index != "" {
		s.Indexes = append(slices.Clip(s.Indexes), index)
	}
	return refs, added
}

func (s *shelf) read(repo *Repo, ref Ref) ([]byte, error) {
	stream, err := repo.Stream(s.Context(), ref)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	return io.ReadAll(stream)
}

func (s *shelf) requireHolds(refs []Ref, inputs ...[]byte) {
	s.Helper()
	repo := s.open()
	for i, ref := range refs {
		got, err := s.read(repo, ref)
		require.NoError(s, err)
		require.True(s, bytes.Equal(inputs[i], got), "input %d differs", i)
	}
}

func withAndWithoutKey(t *testing.T, test func(t *testing.T, s *shelf)) {
	t.Parallel()
	for name, key := range map[string][]byte{"plain": nil, "encrypted": random(9, 32)} {
		t.Run(name, func(t *testing.T) { test(t, newShelf(t, key)) })
	}
}

func TestWhatIsSavedIsReadBackAndStoredOnce(t *testing.T) {
	withAndWithoutKey(t, func(t *testing.T, s *shelf) {
		big := random(1, 20<<20)
		inputs := [][]byte{nil, {7}, random(2, minChunk-1), random(3, minChunk), random(4, minChunk+1), make([]byte, 5<<20),
			bytes.Repeat([]byte("abc"), 2<<20), big, big}
		refs, added := s.save(inputs...)
		require.Less(t, added, int64(21<<20), "repeats are stored once, and zeros are compressed")
		s.requireHolds(refs, inputs...)

		_, added = s.save(inputs...)
		require.Zero(t, added)
		require.Len(t, s.Indexes, 1)

		shifted := slices.Insert(slices.Clone(big), 7<<20, 1, 2, 3)
		refs, added = s.save(shifted)
		require.Less(t, added, int64(maxChunk))
		s.requireHolds(refs, shifted)
	})
}
