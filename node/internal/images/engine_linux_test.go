package images

import (
	"bytes"
	"context"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/docker/docker/api/types/image"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/internal/testbed"
)

func TestListsAndLoadsOnARealEngine(t *testing.T) {
	bed := testbed.EngineForTest(t)
	t.Setenv("DOCKER_HOST", bed.Host())
	var e Engine
	var latest atomic.Pointer[[]domain.Image]
	ctx, cancel := context.WithCancel(t.Context())
	var watching sync.WaitGroup
	defer watching.Wait()
	defer cancel()
	watching.Go(func() {
		e.Watch(ctx, func() {
			list, _ := e.List(ctx)
			latest.Store(&list)
		})
	})
	awaitFirst := func(tag string) (first domain.Image) {
		require.Eventually(t, func() bool {
			list := latest.Load()
			if list == nil || len(*list) == 0 {
				return false
			}
			first = (*list)[0]
			return slices.Contains(first.Tags, tag)
		}, time.Minute, 5*time.Millisecond)
		return first
	}
	busybox := awaitFirst(testbed.BusyboxImage)
	require.NoError(t, bed.ImportImage("app:1", []testbed.ImageFile{{Path: "one", Mode: 0o644}}))
	first := awaitFirst("app:1")
	if !bed.HasContainerdStore() { // which notes no time for a tag that an image has already
		require.NoError(t, bed.Client().ImageTag(ctx, busybox.EngineID, testbed.BusyboxImage))
		awaitFirst(testbed.BusyboxImage)
	}

	read := func(archive io.ReadCloser, err error) []byte {
		require.NoError(t, err)
		defer archive.Close()
		content, err := io.ReadAll(archive)
		require.NoError(t, err)
		return content
	}
	named := read(bed.Client().ImageSave(ctx, []string{"app:1"}))
	archive, _, err := e.Save(ctx, first.ID)
	saved := read(archive, err)
	require.NoError(t, bed.ImportImage("app:2", []testbed.ImageFile{{Path: "two", Mode: 0o644}}))
	second := awaitFirst("app:2")
	require.NoError(t, bed.Client().ImageTag(ctx, "app:2", "app:1"))

	for _, content := range [][]byte{saved, named} {
		_, err = bed.Client().ImageRemove(ctx, first.EngineID, image.RemoveOptions{})
		require.NoError(t, err)
		_, _, err = e.Save(ctx, first.ID)
		assert.Equal(t, domain.NotFound, domain.KindOf(err))
		require.Error(t, e.Load(ctx, first.ID, bytes.NewReader(content[:len(content)/2+1])))
		assert.False(t, e.Has(ctx, first.ID))
		require.NoError(t, e.Load(ctx, first.ID, bytes.NewReader(content)))
		assert.True(t, e.Has(ctx, first.ID))
		tagged, err := bed.Client().ImageInspect(ctx, "app:1")
		require.NoError(t, err)
		assert.Equal(t, second.EngineID, tagged.ID, "a load moves no tag")
	}
	require.ErrorContains(t, e.Load(ctx, "sha256:"+strings.Repeat("0", 64), bytes.NewReader(saved)), "is not the image 000000000000")
}
