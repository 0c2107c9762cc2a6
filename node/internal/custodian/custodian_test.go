package custodian

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/internal/rpc"
	"serviced/internal/testbed"
	"serviced/internal/vault"
)

func TestASnapshotHoldsTheMomentOfTake(t *testing.T) {
	h, order, ctx := newHost(t), attempt(1), t.Context()
	big, logs, never := random(2*mib), domain.Copy{Name: "logs"}, domain.Copy{Name: "never"}
	h.write(db(0), "big", big)
	h.write(db(0), "count", "1")
	var done, total int64
	copies := []rpc.SavedCopy{{Copy: db(0), Filled: true}, {Copy: logs}, {Copy: never}}
	require.NoError(t, h.Begin(ctx, rpc.SaveOrder{Order: order, Shelf: h.shelf, Copies: copies}, func(d, of int64) { done, total = d, of }))
	assert.GreaterOrEqual(t, total, int64(2*mib))
	assert.LessOrEqual(t, done, total)
	assert.ErrorContains(t, h.Delete(ctx, appID, db(0)), "in use")

	h.write(db(0), "count", "2")
	h.write(logs, "log", "made since Begin")
	require.NoError(t, h.Pause(ctx, rpc.PauseOrder{Order: order}))
	h.store.away.Store(true)
	require.NoError(t, h.Take(ctx, order))
	h.store.away.Store(false)
	require.NoError(t, h.Resume(ctx, order))
	h.write(db(0), "count", "3")
	saved := h.finish(order)
	assert.Empty(t, h.litter())
	assert.Greater(t, saved.Added, domain.Bytes(2*mib))
	assert.Equal(t, domain.Bytes(2*mib+1), saved.Copies[0].Size)

	for i, want := range []map[string]string{{"big": big, "count": "2"}, {"log": "made since Begin"}, nil} {
		fresh := saved.Copies[i].Copy
		fresh.Generation = 1
		require.NoError(t, h.restore(order, fresh, saved.Copies[i].Tree, ""))
		assert.Equal(t, want, h.files(fresh))
	}
	assert.Equal(t, "3", h.files(db(0))["count"])
	require.NoError(t, h.Delete(ctx, appID, db(0)))
	assert.Nil(t, h.files(db(0)))
}

func TestAMissingCopyIsNotSavedAsEmpty(t *testing.T) {
	h := newHost(t)
	h.write(db(1), "a", "a")
	assert.ErrorContains(t, h.begin(attempt(1), rpc.SavedCopy{Copy: db(1)}, rpc.SavedCopy{Copy: db(0), Filled: true}), "db.0: its directory is missing")
	assert.Empty(t, h.litter())
	assert.ErrorContains(t, h.Take(t.Context(), attempt(1)), "no such snapshot")

	require.NoError(t, h.begin(attempt(1), rpc.SavedCopy{Copy: db(0)}))
	_, err := h.Finish(t.Context(), attempt(1), nil)
	assert.ErrorContains(t, err, "no moment")
}

func TestARestoreOverwritesOnlyItsOwnWork(t *testing.T) {
	h, order := newHost(t), attempt(1)
	h.write(db(0), "a", "1")
	first := h.save(order, db(0))
	h.write(db(0), "b", "2")
	second, both := h.save(order, db(0)), map[string]string{"a": "1", "b": "2"}
	assert.ErrorContains(t, h.restore(order, db(0), first, ""), "never overwrites")
	assert.ErrorContains(t, h.restore(order, db(0), first, second), "never overwrites")
	assert.Equal(t, both, h.files(db(0)))

	require.NoError(t, h.restore(order, db(1), first, ""))
	require.NoError(t, h.restore(order, db(1), first, ""), "a repeat")
	assert.ErrorContains(t, h.restore(order, db(1), second, ""), "never overwrites")
	h.instances.using.Store(true)
	assert.ErrorContains(t, h.restore(order, db(1), second, first), "in use")
	assert.ErrorContains(t, h.Delete(t.Context(), appID, db(1)), "in use")
	h.instances.using.Store(false)
	require.NoError(t, h.restore(order, db(1), second, first))
	assert.Equal(t, both, h.files(db(1)))

	h.write(db(1), "c", "an instance's")
	assert.ErrorContains(t, h.restore(order, db(1), first, second), "never overwrites")

	require.NoError(t, h.restore(order, db(3), second, first), "with its base gone")
	assert.Equal(t, both, h.files(db(3)))
	assert.ErrorContains(t, h.restore(attempt(2), db(3), first, second), "never overwrites")
}

func TestAFailedRestoreLeavesNoCopy(t *testing.T) {
	h, order := newHost(t), attempt(1)
	h.write(db(0), "small", "1")
	first := h.save(order, db(0))
	h.write(db(0), "big", random(2*mib))
	second := h.save(order, db(0))
	require.NoError(t, h.restore(order, db(1), first, ""))

	h.damage()
	err := h.restore(order, db(1), second, first)
	assert.ErrorContains(t, err, "damaged")
	assert.ErrorContains(t, err, filepath.Join(h.dir, "c1/app1/db.1"))
	h.store.away.Store(true)
	assert.ErrorContains(t, h.restore(order, db(1), first, ""), "the store is away")
	assert.Nil(t, h.files(db(1)))
	assert.Empty(t, h.litter())
}

func TestAFullDiskIsSavedButNotRestoredTo(t *testing.T) {
	h, order := startHost(t, testbed.Disk(t, testbed.Ext4, 32*mib), expireAfter), attempt(1)
	h.write(db(0), "big", random(13*mib))
	tree := h.save(order, db(0))
	assert.ErrorContains(t, h.restore(order, db(1), tree, ""), "is too full: this needs 13M")
	assert.Nil(t, h.files(db(1)))
	assert.Empty(t, h.litter())

	// The operator's way out of an emergency.
	filler := filepath.Join(h.dir, "filler")
	require.Error(t, os.WriteFile(filler, make([]byte, 32*mib), 0o600))
	info, err := os.Stat(filler)
	require.NoError(t, err)
	require.NoError(t, os.Truncate(filler, info.Size()-mib))
	assert.NotEmpty(t, h.save(order, db(0)))
}

func TestALaterAttemptEndsAnEarlierOne(t *testing.T) {
	h, ctx := newHost(t), t.Context()
	h.write(db(0), "a", "1")
	tree := h.save(attempt(1), db(0))
	require.NoError(t, h.begin(attempt(1), rpc.SavedCopy{Copy: db(0)}))
	require.NoError(t, h.Pause(ctx, rpc.PauseOrder{Order: attempt(1)}))
	h.store.hanging.Store(true)
	restored := make(chan error)
	go func() { restored <- h.restore(attempt(1), db(1), tree, "") }()
	h.await("the restore hangs", func() bool { return h.store.hung.Load() > 0 })

	require.NoError(t, h.Abandon(ctx, attempt(2)))
	assert.ErrorContains(t, <-restored, "a later leader")
	assert.False(t, h.instances.paused.Load())
	assert.Empty(t, h.litter())
	assert.Equal(t, domain.Conflict, domain.KindOf(h.Pause(ctx, rpc.PauseOrder{Order: attempt(1)})))
	assert.False(t, h.instances.paused.Load())
	assert.NoError(t, h.Pause(ctx, rpc.PauseOrder{Order: rpc.Order{App: "another", Operation: "op", Attempt: 1}}))
}

func TestAbandonDropsOnlyItsOwnOrder(t *testing.T) {
	h, ctx, order := newHost(t), t.Context(), attempt(1)
	h.write(db(0), "a", "1")
	require.NoError(t, h.begin(order, rpc.SavedCopy{Copy: db(0)}))
	require.NoError(t, h.Pause(ctx, rpc.PauseOrder{Order: order}))
	require.NoError(t, h.Abandon(ctx, rpc.Order{App: appID, Operation: "the one before", Attempt: 1}))
	assert.NotEmpty(t, h.litter())
	assert.True(t, h.instances.paused.Load())

	require.NoError(t, h.Abandon(ctx, order))
	assert.Empty(t, h.litter())
	assert.False(t, h.instances.paused.Load())
	assert.NotEmpty(t, h.save(order, db(0)), "the same order may try again")
}

func TestASaveLastsOnlyWhileItsOrderStands(t *testing.T) {
	h := startHost(t, t.TempDir(), 4*time.Millisecond)
	h.write(db(0), "a", "1")
	require.NoError(t, h.begin(attempt(1), rpc.SavedCopy{Copy: db(0)}))
	asked := h.store.gets.Load()
	h.await("it has asked again and again", func() bool { return h.store.gets.Load() > asked+3 })
	assert.NotEmpty(t, h.litter())
	h.store.away.Store(true)
	h.await("it has expired", func() bool { return len(h.litter()) == 0 })
	assert.ErrorContains(t, h.Take(t.Context(), attempt(1)), "no such snapshot")
}

func TestACallEndsWithItsCaller(t *testing.T) {
	h := newHost(t)
	h.write(db(0), "a", random(mib))
	tree := h.save(attempt(1), db(0))
	h.write(db(0), "b", random(mib))
	require.NoError(t, h.begin(attempt(1), rpc.SavedCopy{Copy: db(0), Tree: tree}))
	h.write(db(0), "c", "new")
	require.NoError(t, h.Take(t.Context(), attempt(1)))
	h.store.hanging.Store(true)
	ctx, cancel := context.WithCancel(t.Context())
	finished := make(chan error)
	go func() { _, err := h.Finish(ctx, attempt(1), nil); finished <- err }()
	h.await("it hangs", func() bool { return h.store.hung.Load() > 0 })
	cancel()
	assert.ErrorIs(t, <-finished, context.Canceled)
	h.await("it has cleared up", func() bool { return len(h.litter()) == 0 })
}

func TestImagesGoThroughTheStore(t *testing.T) {
	h, archive := newHost(t), []byte(random(2*mib))
	order := rpc.ImageOrder{Order: attempt(1), Shelf: h.shelf, Image: vault.Image{ID: "sha256:1"}}
	_, err := h.SaveImage(t.Context(), order, nil)
	assert.Equal(t, domain.NotFound, domain.KindOf(err))

	h.engine.archives.Store("sha256:1", archive)
	saved, err := h.SaveImage(t.Context(), order, nil)
	require.NoError(t, err)
	order.Image, order.Shelf.Indexes = *saved.Image, saved.Indexes
	h.engine.archives.Clear()
	var done int64
	require.NoError(t, h.LoadImage(t.Context(), order, func(d, _ int64) { done = d }))
	loaded, _ := h.engine.archives.Load("sha256:1")
	assert.Equal(t, archive, loaded)
	assert.EqualValues(t, len(archive), done)

	h.damage()
	require.NoError(t, h.LoadImage(t.Context(), order, nil), "one that the host has is not read")
	h.engine.archives.Clear()
	assert.ErrorContains(t, h.LoadImage(t.Context(), order, nil), "damaged")
}

func TestAnEarlyCopyThatWouldNearTheFloorIsSkipped(t *testing.T) {
	const big = 40 * mib // more than a writer buffers, so the first pass is still reading when the store gets a pack
	h, order := startHost(t, testbed.Disk(t, testbed.Ext4, 128*mib), expireAfter), attempt(1)
	h.write(db(0), "big", random(big))
	space := func() (size, free int64) {
		var disk syscall.Statfs_t
		require.NoError(t, syscall.Statfs(h.dir, &disk))
		return int64(disk.Blocks) * 4096, int64(disk.Bavail) * 4096
	}
	// A copy would leave 8% free, where the floor is 10%.
	size, free := space()
	require.NoError(t, os.WriteFile(filepath.Join(h.dir, "filler"), make([]byte, free-big-size*8/100), 0o600))
	dir, err := h.volumes.Path(appID, db(0))
	require.NoError(t, err)
	h.store.beforePut = sync.OnceFunc(func() { assert.NoError(t, os.Chmod(filepath.Join(dir, "big"), 0o600)) })

	require.NoError(t, h.begin(order, rpc.SavedCopy{Copy: db(0)}))
	_, free = space()
	assert.Greater(t, free, int64(big), "no copy was made")
	require.NoError(t, h.Take(t.Context(), order))
	assert.EqualValues(t, big, h.finish(order).Copies[0].Size)
}
