package vault

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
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
		big := random(1, 9<<20)
		inputs := [][]byte{nil, {7}, random(2, minChunk-1), random(3, minChunk), random(4, minChunk+1), make([]byte, 3<<20),
			bytes.Repeat([]byte("abc"), 1<<20), big, big}
		refs, added := s.save(inputs...)
		require.Less(t, added, int64(10<<20), "repeats are stored once, and zeros are compressed")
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

func (s *shelf) files(dir string) []string {
	names, err := filepath.Glob(filepath.Join(s.dir, dir, "*"))
	require.NoError(s, err)
	return names
}

func (s *shelf) alter(path string, change func([]byte) []byte) {
	data, err := os.ReadFile(path)
	require.NoError(s, err)
	require.NoError(s, os.WriteFile(path, change(data), 0o600))
}

func flipMiddle(data []byte) []byte {
	data[len(data)/2] ^= 1
	return data
}

func halve(data []byte) []byte { return data[:len(data)/2] }

func (s *shelf) blobs(repo *Repo, refs []Ref) map[ID]bool {
	ids := map[ID]bool{}
	for _, ref := range refs {
		require.NoError(s, repo.StreamIDs(s.Context(), ref, func(id ID) { ids[id] = true }))
	}
	return ids
}

// spy counts reads, and fails calls on demand.
type spy struct {
	Backend
	gets             atomic.Int64
	failGet, failPut atomic.Bool
}

var errUnreachable = errors.New("unreachable")

func (s *spy) Get(ctx context.Context, name string, offset, length int64) ([]byte, error) {
	if s.gets.Add(1); s.failGet.Load() {
		return nil, errUnreachable
	}
	return s.Backend.Get(ctx, name, offset, length)
}

func (s *spy) Put(ctx context.Context, name string, data []byte) error {
	if s.failPut.Load() {
		return errUnreachable
	}
	return s.Backend.Put(ctx, name, data)
}

func (s *shelf) spy() *spy {
	watcher := &spy{Backend: s.backend}
	s.backend = watcher
	return watcher
}

func TestManySmallBlobsTakeFewRequestsAndAnIndexInParts(t *testing.T) {
	t.Parallel()
	s := newShelf(t, nil)
	watcher, ids := s.spy(), make([]ID, partEntries+1000)
	w := s.open().NewWriter(t.Context())
	defer w.Close()
	var adding sync.WaitGroup
	for first := range 4 {
		adding.Go(func() {
			for i := first; i < len(ids); i += 4 {
				ids[i] = w.add([]byte(strconv.Itoa(i)), func() {})
			}
		})
	}
	adding.Wait()
	index, _, err := w.Flush()
	require.NoError(t, err)
	s.Indexes = []string{index}
	require.Len(t, s.files("indexes"), 2)

	repo, i := s.open(), 0
	for data, err := range repo.Fetch(t.Context(), slices.Values(ids)) {
		if err != nil || string(data) != strconv.Itoa(i) {
			t.Fatalf("blob %d is %q: %v", i, data, err)
		}
		i++
	}
	require.Equal(t, len(ids), i)
	assert.Less(t, watcher.gets.Load(), int64(200))

	compaction, err := repo.Compact(t.Context(), func(ID) bool { return true }, nil)
	require.NoError(t, err)
	assert.Equal(t, Compaction{Indexes: s.Indexes}, compaction, "a part is no garbage")
}

func TestAnInputThatBreaksOffIsAnError(t *testing.T) {
	w := newShelf(t, nil).open().NewWriter(t.Context())
	defer w.Close()
	for _, size := range []int{0, 10, minChunk, 3 << 20} {
		_, _, err := w.Chunks(io.MultiReader(bytes.NewReader(random(1, size)), iotest.ErrReader(io.ErrUnexpectedEOF)))
		assert.ErrorIs(t, err, io.ErrUnexpectedEOF, size)
	}
}

func TestAWriterThatLostAPackNeverGivesAnIndex(t *testing.T) {
	s := newShelf(t, nil)
	watcher := s.spy()
	repo := s.open()
	w := repo.NewWriter(t.Context())
	defer w.Close()
	ids, _, err := w.Chunks(strings.NewReader("data"))
	require.NoError(t, err)
	for _, failing := range []bool{true, false} {
		watcher.failPut.Store(failing)
		_, _, err = w.Flush()
		require.ErrorIs(t, err, errUnreachable)
	}
	assert.False(t, repo.Has(ids[0]))
	assert.Empty(t, s.files("indexes"))
}

func TestAnEncryptedStoreShowsNothingAndKnowsAWrongKey(t *testing.T) {
	s, secret := newShelf(t, random(9, 32)), random(1, 100)
	refs, _ := s.save(secret)
	manifest := &Manifest{ID: "app_20260101_000000.000", Label: "private", Images: []Image{{Archive: refs[0]}}}
	require.NoError(t, s.open().PutManifest(t.Context(), manifest))
	got, err := s.open().Manifest(t.Context(), manifest.ID)
	require.NoError(t, err)
	assert.Equal(t, manifest, got)

	plainID := sha256.Sum256(secret)
	assert.NotContains(t, refs[0], ID(plainID).String())
	for _, path := range s.files("*") {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.False(t, bytes.Contains(data, secret) || bytes.Contains(data, []byte("private")), path)
	}
	for _, key := range [][]byte{nil, random(8, 32)} {
		_, err := Open(t.Context(), s.backend, Access{Key: key, Indexes: s.Indexes})
		require.ErrorIs(t, err, ErrWrongKey)
		assert.NotErrorIs(t, err, ErrDamaged)
	}
}

func TestManifestsThatCannotBeReadAreNamed(t *testing.T) {
	withAndWithoutKey(t, func(t *testing.T, s *shelf) {
		repo, path := s.open(), filepath.Join(s.dir, "manifests", "one")
		for want, change := range map[string]func([]byte) []byte{
			"corrupt":   flipMiddle,
			"truncated": halve,
			"checksum":  func(data []byte) []byte { data[len(magic)] = 3; return data },
			"version 2": func(data []byte) []byte { data[len(magic)] = 2; return append(data, "something new"...) },
		} {
			require.NoError(t, repo.PutManifest(t.Context(), &Manifest{ID: "one"}))
			s.alter(path, change)
			_, err := repo.Manifest(t.Context(), "one")
			require.ErrorContains(t, err, want)
			assert.ErrorContains(t, err, "manifests/one")
		}
		ids, err := repo.Manifests(t.Context())
		require.NoError(t, err)
		assert.Equal(t, []string{"one"}, ids)
		require.NoError(t, repo.DeleteManifest(t.Context(), "one"))
		_, err = repo.Manifest(t.Context(), "one")
		assert.ErrorIs(t, err, fs.ErrNotExist)
	})
}

func TestALostPackIsNamedAndItsBlobsAreStoredAgain(t *testing.T) {
	withAndWithoutKey(t, func(t *testing.T, s *shelf) {
		for i, want := range []string{"missing", "truncated"} {
			data, before := random(byte(i), 1000), s.files("packs")
			refs, _ := s.save(data)
			pack := slices.DeleteFunc(s.files("packs"), func(name string) bool { return slices.Contains(before, name) })[0]
			if s.alter(pack, halve); want == "missing" {
				require.NoError(t, os.Remove(pack))
			}
			_, err := s.read(s.open(), refs[0])
			require.ErrorIs(t, err, ErrDamaged)
			assert.ErrorContains(t, err, filepath.Base(pack)+" is "+want)

			s.save(data)
			s.requireHolds(refs, data)
		}
	})
}

// The same input must be cut and named alike for ever, and what was stored must stay readable.
func TestAStoreOfVersionOneIsRead(t *testing.T) {
	s := &shelf{T: t, backend: Dir("testdata/v1"), Access: Access{Key: random(9, 32)}}
	manifest, err := s.open().Manifest(t.Context(), "first")
	require.NoError(t, err)
	s.Indexes = manifest.Indexes
	inputs := [][]byte{random(1, 100), bytes.Repeat([]byte("serviced "), 300_000)}
	refs := []Ref{manifest.Volumes[0].Tree, manifest.Images[0].Archive}
	s.requireHolds(refs, inputs...)
	again, _ := newShelf(t, s.Key).save(inputs...)
	assert.Equal(t, refs, again)
}
