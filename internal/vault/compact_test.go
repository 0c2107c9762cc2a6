package vault

import (
	"bytes"
	"context"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func (s *shelf) compact(live []Ref, options ...CompactOption) (*Repo, Compaction) {
	s.Helper()
	repo := s.open()
	ids := s.blobs(repo, live)
	compaction, err := repo.Compact(s.Context(), func(id ID) bool { return ids[id] }, nil, options...)
	require.NoError(s, err)
	return repo, compaction
}

func (s *shelf) reclaim(live []Ref, options ...CompactOption) Compaction {
	s.Helper()
	repo, compaction := s.compact(live, options...)
	s.Indexes = compaction.Indexes
	require.NoError(s, repo.Sweep(s.Context(), compaction.Garbage))
	return compaction
}

func TestReclaimingFreesWhatIsDeadAndNothingBeforeTheCommit(t *testing.T) {
	withAndWithoutKey(t, func(t *testing.T, s *shelf) {
		inputs := [][]byte{random(1, 1<<20), random(2, 3<<20)}
		refs, _ := s.save(inputs...)
		_, uncommitted := s.compact(refs[:1])
		require.ErrorContains(t, s.open().Sweep(t.Context(), uncommitted.Garbage), "not garbage")
		s.requireHolds(refs, inputs...)

		assert.Greater(t, s.reclaim(refs[:1]).Freed, int64(3<<20))
		s.requireHolds(refs[:1], inputs...)
		assert.Len(t, s.files("*"), 2)

		assert.Empty(t, s.reclaim(nil).Indexes)
		assert.Empty(t, s.files("*"))
	})
}

func TestSmallPacksAndIndexesAreJoined(t *testing.T) {
	t.Parallel()
	s := newShelf(t, nil)
	var refs []Ref
	var inputs [][]byte
	for i := range byte(manySmallPacks) {
		added, _ := s.save(random(i, 100))
		refs, inputs = append(refs, added...), append(inputs, random(i, 100))
	}
	s.reclaim(refs)
	assert.Len(t, s.files("*"), 2)
	s.requireHolds(refs, inputs...)
}

func TestACorruptBlobIsFoundDroppedAndMendedByTheNextSnapshot(t *testing.T) {
	withAndWithoutKey(t, func(t *testing.T, s *shelf) {
		watcher, inputs := s.spy(), [][]byte{random(1, 5000), []byte("sound")}
		refs, _ := s.save(inputs...)
		pack := s.files("packs")[0]
		s.alter(pack, flipMiddle)
		repo := s.open()
		ids := s.blobs(repo, refs)
		bad, err := repo.Check(t.Context(), maps.Keys(ids), nil)
		require.NoError(t, err)
		require.Len(t, bad, 1)
		for _, err := range bad {
			assert.ErrorContains(t, err, filepath.Base(pack)+" is corrupt")
		}

		watcher.failGet.Store(true)
		_, err = repo.Check(t.Context(), maps.Keys(ids), nil)
		require.ErrorIs(t, err, errUnreachable, "that is no damage")
		_, err = repo.Compact(t.Context(), func(ID) bool { return true }, nil, DropDamaged(bad))
		require.ErrorIs(t, err, errUnreachable)
		watcher.failGet.Store(false)

		for id := range ids {
			bad[id] = ErrDamaged // one is accused wrongly
		}
		s.reclaim(refs, DropDamaged(bad))
		s.requireHolds(refs[1:], inputs[1])
		s.save(inputs[0])
		s.requireHolds(refs, inputs...)
	})
}

func TestTheGoodOneOfTwoCopiesIsReadAndKept(t *testing.T) {
	t.Parallel()
	for corrupt := range 2 {
		s, data := newShelf(t, nil), random(1, 5000)
		other := *s
		refs, _ := s.save(data)
		other.save(data)
		s.Indexes = append(s.Indexes, other.Indexes...)
		s.alter(s.files("packs")[corrupt], flipMiddle)
		s.requireHolds(refs, data)
		s.reclaim(refs)
		assert.Len(t, s.files("packs"), 1)
		s.requireHolds(refs, data)
	}
}

func TestALostIndexIsRebuiltFromThePacks(t *testing.T) {
	withAndWithoutKey(t, func(t *testing.T, s *shelf) {
		data := random(1, 1<<20)
		refs, _ := s.save(data)
		for _, lose := range []func(string){func(path string) { s.alter(path, flipMiddle) }, func(path string) { require.NoError(t, os.Remove(path)) }} {
			lose(s.files("indexes")[0])
			repo := s.open()
			require.Len(t, repo.Damage(), 1)
			require.ErrorContains(t, repo.Damage()[0], s.Indexes[0])
			for id := range s.blobs(repo, refs) {
				assert.False(t, repo.Has(id), "nothing vouches for its pack")
			}
			s.requireHolds(refs, data)
			s.reclaim(refs)
			assert.Empty(t, s.open().Damage())
			s.requireHolds(refs, data)
		}
	})
}

func TestSnapshotsThatARestoredCoordinatorDoesNotKnowAreSpared(t *testing.T) {
	t.Parallel()
	for _, reclaimedSince := range []bool{false, true} {
		s, shared, newer := newShelf(t, nil), random(1, 5000), random(2, 5000)
		s.save(shared)
		restored := *s
		refs, _ := s.save(shared, newer)
		writtenAgainst := s.Indexes
		if reclaimedSince {
			s.reclaim(refs)
		}
		for range 2 {
			restored.reclaim(nil, Spare(writtenAgainst...))
		}
		assert.Empty(t, s.open().Damage())
		s.requireHolds(refs, shared, newer)
	}
}

// memory is a backend that costs no fsync.
type memory struct{ objects sync.Map }

func (m *memory) Put(_ context.Context, name string, data []byte) error {
	m.objects.Store(name, bytes.Clone(data))
	return nil
}

func (m *memory) Get(_ context.Context, name string, offset, length int64) ([]byte, error) {
	object, _ := m.objects.Load(name)
	data, ok := object.([]byte)
	if !ok {
		return nil, fs.ErrNotExist
	}
	if data = data[offset:]; length >= 0 {
		data = data[:length]
	}
	return data, nil
}

func (m *memory) List(_ context.Context, prefix string) (objects []Object, err error) {
	for name, data := range m.objects.Range {
		if strings.HasPrefix(name.(string), prefix) {
			objects = append(objects, Object{name.(string), int64(len(data.([]byte)))})
		}
	}
	return objects, nil
}

func (m *memory) Delete(_ context.Context, name string) error {
	m.objects.Delete(name)
	return nil
}

func TestNoOrderOfSavesFailuresAndLateSweepsLosesALiveStream(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(rt *rapid.T) {
		s, live := &shelf{T: t, backend: &memory{}}, map[Ref][]byte{}
		var late []func() error
		for range 8 {
			data, refs := random(rapid.ByteMax(5).Draw(rt, "content"), 2000), slices.Sorted(maps.Keys(live))
			switch rapid.SampledFrom([]string{"save", "save", "fail", "remove", "compact", "sweep", "lose index"}).Draw(rt, "step") {
			case "save":
				saved, _ := s.save(data, random(rapid.ByteMax(5).Draw(rt, "filler"), 5000))
				live[saved[0]] = data
			case "fail":
				failed := *s
				failed.save(data)
			case "remove":
				maps.DeleteFunc(live, func(_ Ref, held []byte) bool { return bytes.Equal(held, data) })
			case "compact":
				repo, compaction := s.compact(refs)
				s.Indexes, late = compaction.Indexes, append(late, func() error { return repo.Sweep(t.Context(), compaction.Garbage) })
			case "sweep":
				for _, sweep := range late {
					require.NoError(rt, sweep())
				}
			case "lose index":
				if len(s.Indexes) > 0 {
					require.NoError(rt, s.backend.Delete(t.Context(), s.Indexes[0]))
				}
			}
			repo := s.open()
			for ref, want := range live {
				got, err := s.read(repo, ref)
				require.NoError(rt, err)
				require.Equal(rt, want, got)
			}
		}
	})
}
