package volume

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"serviced/domain"
	"serviced/internal/testbed"
)

func onDisk(t *testing.T, kind testbed.FileSystem) host {
	return openHost(t, testbed.Disk(t, kind, 32*mib), Owner{ClusterID: "c1", HostID: "h1", Memo: filepath.Join(t.TempDir(), "memo")})
}

func TestAFullDiskIsReportedAndCanBeCleared(t *testing.T) {
	t.Parallel()
	h, db := onDisk(t, testbed.Ext4).running(), domain.Copy{Name: "db"}
	dir := h.create(db, "")
	h.await("room", func(disks []domain.Disk, _ []domain.StockedCopy) bool {
		return disks[0].Filling == "" && !disks[0].Reflinks
	})
	assert.False(t, h.Critical(app, db))
	require.ErrorIs(t, os.WriteFile(filepath.Join(dir, "big"), make([]byte, 32*mib), 0o600), unix.ENOSPC)
	h.await("no room", func(disks []domain.Disk, _ []domain.StockedCopy) bool {
		return disks[0].Filling != "" && h.Critical(app, db)
	})
	require.NoError(t, h.Delete(t.Context(), app, db))
	h.await("room again", func(disks []domain.Disk, copies []domain.StockedCopy) bool {
		return disks[0].Free > 16*mib && len(copies) == 0
	})
}

func TestOurOwnWritingStopsNearTheFloor(t *testing.T) {
	t.Parallel()
	h := onDisk(t, testbed.Ext4)
	err := h.Guard(t.Context(), domain.Copy{}, func(ctx context.Context, need func(int64)) error {
		need(mib)
		require.NoError(t, ctx.Err())
		start, err := h.local.sample(ctx)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(h.local.top, "big"), make([]byte, start.free-start.floor()), 0o600))
		<-ctx.Done()
		return ctx.Err()
	})
	assert.ErrorContains(t, err, "the disk of "+h.local.top+" is too full")
}

func TestReflinksAreFound(t *testing.T) {
	t.Parallel()
	onDisk(t, testbed.Btrfs).running().await("reflinks", func(disks []domain.Disk, _ []domain.StockedCopy) bool { return disks[0].Reflinks })
}

func TestDeleteEntersNoMount(t *testing.T) {
	t.Parallel()
	h, db := onDisk(t, testbed.Ext4), domain.Copy{Name: "db"}
	// From the same file system, so that no device number gives it away.
	source, inner := h.create(domain.Copy{Name: "other"}, "kept"), filepath.Join(h.create(db, ""), "inner")
	require.NoError(t, os.Mkdir(inner, 0o755))
	require.NoError(t, unix.Mount(source, inner, "", unix.MS_BIND, ""))
	err := h.Delete(t.Context(), app, db)
	moved, _ := filepath.Glob(filepath.Join(h.local.work(), "*/data/inner"))
	require.Len(t, moved, 1)
	assert.ErrorContains(t, err, "something is mounted at "+moved[0])
	require.NoError(t, unix.Unmount(moved[0], unix.MNT_DETACH))
	assert.Equal(t, "kept", read(t, source))

	require.NoError(t, h.local.sweep(t.Context()))
	assert.NoDirExists(t, filepath.Dir(moved[0]))
}
