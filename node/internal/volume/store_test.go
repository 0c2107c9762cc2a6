package volume

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"serviced/domain"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const app = "app1"

type host struct {
	*Store
	t *testing.T
}

func newHost(t *testing.T, id string) host {
	return openHost(t, filepath.Join(t.TempDir(), "volumes"), Owner{ClusterID: "c1", HostID: id, Memo: filepath.Join(t.TempDir(), "memo")})
}

func openHost(t *testing.T, dir string, owner Owner) host {
	s, err := Open(dir, owner, 0, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	return host{s, t}
}

func (h host) restarted() host { return openHost(h.t, h.local.top, h.owner) }

func (h host) running() host {
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { h.Run(ctx) })
	h.t.Cleanup(func() { stop(); running.Wait() })
	return h
}

func (h host) await(what string, done func([]domain.Disk, []domain.StockedCopy) bool) {
	h.t.Helper()
	for late := time.After(time.Minute); ; {
		disks, copies := h.Stock()
		if len(disks) > 0 && done(disks, copies) {
			return
		}
		select {
		case <-h.Changed():
		case <-late:
			require.FailNow(h.t, "no stock with "+what, "%+v %+v", disks, copies)
		}
	}
}

func writing(text string) func(context.Context, string) error {
	return func(_ context.Context, dir string) error { return put(filepath.Join(dir, "file"), text) }
}

func put(path, text string) error {
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644))
}

func read(t *testing.T, dir string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, "file"))
	require.NoError(t, err)
	return string(data)
}

func (h host) create(c domain.Copy, text string) string {
	h.t.Helper()
	dir, release, err := h.Acquire(h.t.Context(), app, domain.LiveVolume{Copy: c}, writing(text))
	require.NoError(h.t, err)
	release()
	return dir
}

func (h host) refusal(v domain.LiveVolume) error {
	_, _, err := h.Acquire(h.t.Context(), app, v, nil)
	return err
}

func TestEveryNameHasADirectoryOfItsOwn(t *testing.T) {
	t.Parallel()
	h, seen, long := newHost(t, "h1"), map[string]bool{}, strings.Repeat("é/", 300)
	for _, name := range []string{"db", "DB", "db/data", "db+data", "db%2bdata", "db.0", ".", "..", "../../x", "/", ".work", "-rf", "a\x00\n", long, long + "x"} {
		dir := h.create(domain.Copy{Name: name}, name)
		assert.Equal(t, name, read(t, dir))
		assert.Equal(t, filepath.Join(h.local.top, "c1", app), filepath.Dir(filepath.Dir(dir)), name)
		assert.False(t, seen[strings.ToLower(dir)], name)
		seen[strings.ToLower(dir)] = true
	}
	dir := h.create(domain.Copy{Name: "db/data", Generation: 3}, "")
	assert.Equal(t, filepath.Join(h.local.top, "c1/app1/db+data.3/data"), dir)
	for dir = filepath.Dir(dir); strings.HasPrefix(dir, h.local.top); dir = filepath.Dir(dir) {
		info, err := os.Stat(dir)
		require.NoError(t, err)
		assert.Equal(t, os.FileMode(0o700), info.Mode().Perm(), dir)
	}
}

func TestACopyIsWholeOrAbsent(t *testing.T) {
	t.Parallel()
	h, db := newHost(t, "h1"), domain.Copy{Name: "db"}
	_, _, err := h.Acquire(t.Context(), app, domain.LiveVolume{Copy: db}, func(ctx context.Context, dir string) error {
		return errors.Join(writing("half")(ctx, dir), errors.New("the image is broken"))
	})
	assert.ErrorContains(t, err, "the image is broken")
	assert.ErrorIs(t, h.refusal(domain.LiveVolume{Copy: db, Filled: true}), ErrMissing)
	left, _ := os.ReadDir(h.local.work())
	assert.Empty(t, left)

	assert.Equal(t, "first", read(t, h.create(db, "first")))
	assert.Equal(t, "first", read(t, h.create(db, "second")))
}

func TestOneOfTwoHostsFillsASharedCopy(t *testing.T) {
	t.Parallel()
	first, second, mount := newHost(t, "h1"), newHost(t, "h2").running(), domain.SharedMount{Path: t.TempDir(), Mark: "m1"}
	db := domain.LiveVolume{Copy: domain.Copy{Name: "db", Shared: mount}}
	assert.ErrorContains(t, second.refusal(db), "is not mounted at "+mount.Path)
	assert.ErrorContains(t, second.CheckShared(t.Context(), mount, false), "is not mounted")
	assert.ErrorContains(t, second.Delete(t.Context(), app, db.Copy), "is not mounted")
	assert.ErrorContains(t, first.CheckShared(t.Context(), domain.SharedMount{Path: mount.Path + "/no", Mark: "m1"}, true), "is not a directory")
	left, _ := os.ReadDir(mount.Path)
	assert.Empty(t, left)

	require.NoError(t, first.CheckShared(t.Context(), mount, true))
	require.NoError(t, first.CheckShared(t.Context(), domain.SharedMount{Path: mount.Path, Mark: "another pool's"}, true))
	dir, release, err := second.Acquire(t.Context(), app, db, func(ctx context.Context, dir string) error {
		first.create(db.Copy, "winner")
		return writing("loser")(ctx, dir)
	})
	require.NoError(t, err)
	defer release()
	assert.Equal(t, "winner", read(t, dir))
	second.await("the shared copy", func(disks []domain.Disk, copies []domain.StockedCopy) bool {
		return len(disks) == 2 && disks[1].Shared && disks[1].Problem == "" && len(copies) == 1 && copies[0].Shared
	})
}

func TestAHungMountHoldsNothingUp(t *testing.T) {
	t.Parallel()
	h, mount := newHost(t, "h1"), domain.SharedMount{Path: t.TempDir(), Mark: "m1"}
	dir := h.create(domain.Copy{Name: "local"}, "text")
	h.patience = 20 * time.Millisecond
	mark := h.newSharedDisk(mount).markFile()
	require.NoError(t, os.Mkdir(filepath.Dir(mark), 0o700))
	require.NoError(t, syscall.Mkfifo(mark, 0o600))
	pipe, err := os.OpenFile(mark, os.O_RDWR, 0) // reads hang until it is closed
	require.NoError(t, err)
	defer pipe.Close()
	defer os.Remove(mark)
	for range 2 * maxLookups {
		assert.ErrorContains(t, h.refusal(domain.LiveVolume{Copy: domain.Copy{Name: "db", Shared: mount}}), mount.Path+" has not answered")
	}
	h.patience = diskPatience
	assert.Equal(t, dir, h.create(domain.Copy{Name: "local"}, ""))
}

func TestAnUnmountedDiskIsNotMadeAfresh(t *testing.T) {
	t.Parallel()
	h, db := newHost(t, "h1"), domain.Copy{Name: "db"}
	h.create(db, "precious")
	top := h.local.top
	require.NoError(t, os.Rename(top, top+".away"))

	h = h.restarted().running()
	assert.ErrorContains(t, h.refusal(domain.LiveVolume{Copy: domain.Copy{Name: "new"}}), "has held volumes, and is now empty or missing")
	assert.ErrorContains(t, h.Delete(t.Context(), app, db), "has held volumes")
	h.await("the problem", func(disks []domain.Disk, _ []domain.StockedCopy) bool {
		return strings.Contains(disks[0].Problem, h.owner.Memo)
	})
	assert.NoDirExists(t, top)

	require.NoError(t, os.Rename(top+".away", top))
	h.await("the copy", func(disks []domain.Disk, copies []domain.StockedCopy) bool {
		return disks[0].Problem == "" && len(copies) == 1 && copies[0].Name == "db" && copies[0].Size > 0
	})
	assert.Equal(t, "precious", read(t, h.create(db, "")))
}

func TestALostDiskCanBeGivenUp(t *testing.T) {
	t.Parallel()
	h := newHost(t, "h1")
	h.create(domain.Copy{Name: "db"}, "old")
	require.NoError(t, errors.Join(os.RemoveAll(h.local.top), os.Remove(h.owner.Memo)))
	assert.Equal(t, "new", read(t, h.create(domain.Copy{Name: "db", Generation: 1}, "new")))
}

func TestAnIdleHostWritesNothing(t *testing.T) {
	t.Parallel()
	h := newHost(t, "h1").running()
	h.await("its disk", func(disks []domain.Disk, _ []domain.StockedCopy) bool { return disks[0].Size > 0 })
	require.NoError(t, h.Delete(t.Context(), app, domain.Copy{Name: "db"}))
	assert.NoDirExists(t, h.local.top)
	assert.NoFileExists(t, h.owner.Memo)
}

func TestDeleteTakesTheCopyAndNothingElse(t *testing.T) {
	t.Parallel()
	h, db, outside := newHost(t, "h1"), domain.Copy{Name: "db"}, t.TempDir()
	other := h.create(domain.Copy{Name: "db", Generation: 1}, "other")
	dir, release, err := h.Acquire(t.Context(), app, domain.LiveVolume{Copy: db}, nil)
	require.NoError(t, err)
	require.NoError(t, errors.Join(
		put(filepath.Join(outside, "file"), "outside"), os.Symlink(outside, filepath.Join(dir, "link")), syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600),
		put(filepath.Join(dir, "a/b/file"), ""), os.Chmod(filepath.Join(dir, "a/b"), 0), os.Chmod(filepath.Join(dir, "a"), 0o500),
	))
	assert.ErrorContains(t, h.Delete(t.Context(), app, db), "in use")
	release()
	require.NoError(t, h.Delete(t.Context(), app, db))
	require.NoError(t, h.Delete(t.Context(), app, db))
	assert.NoDirExists(t, filepath.Dir(dir))
	left, _ := os.ReadDir(h.local.work())
	assert.Empty(t, left)
	assert.Equal(t, "outside", read(t, outside))
	assert.Equal(t, "other", read(t, other))
}

func TestWhatACrashLeftIsSweptAtTheNextStart(t *testing.T) {
	t.Parallel()
	h, db := newHost(t, "h1"), domain.Copy{Name: "db"}
	dir := h.create(db, "kept")
	scratch, _, err := h.Scratch(t.Context(), db)
	require.NoError(t, err)
	require.NoError(t, put(filepath.Join(scratch, "a/file"), ""))

	h = h.restarted()
	inUse, _, err := h.Scratch(t.Context(), db)
	require.NoError(t, err)
	h.running().await("a size, which follows the sweep", func(_ []domain.Disk, copies []domain.StockedCopy) bool { return len(copies) == 1 && copies[0].Size > 0 })
	assert.NoDirExists(t, scratch)
	assert.DirExists(t, inUse)
	assert.Equal(t, "kept", read(t, dir))
}
