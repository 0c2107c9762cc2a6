package daemon

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"serviced/dao"
	"serviced/internal/await"
	"serviced/internal/footprint"
)

const (
	// heapRoom is about what a plan for a few thousand hosts allocates.
	heapRoom = 128 << 20
	// busyFor is how long a change of an application is expected to cause work.
	busyFor = time.Second
	// restingLook is between looks at the heap while none changes.
	restingLook = 5 * time.Second
)

// gcPercent lets a small heap take a burst without being collected again and again, and keeps a large one from doubling.
func gcPercent(liveBytes uint64, busy bool) int {
	most := uint64(100)
	if busy {
		most = 400
	}
	return int(min(max(100*heapRoom/max(liveBytes, 1), 50), most))
}

// paceCollector applies gcPercent until ctx ends, unless the operator has set GOGC.
func (m *master) paceCollector(ctx context.Context) error {
	if os.Getenv("GOGC") != "" {
		return nil
	}
	edits := m.store.Watch(dao.TopicApps)
	defer edits.Close()
	live, current := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}, 100
	for ctx.Err() == nil {
		busy := len(edits.Take().Apps) > 0
		metrics.Read(live)
		if percent := gcPercent(live[0].Value.Uint64(), busy); percent != current {
			current = percent
			debug.SetGCPercent(percent)
		}
		if busy {
			await.Pause(ctx, busyFor)
			continue
		}
		select {
		case <-edits.Wake():
		case <-time.After(restingLook):
		case <-ctx.Done():
		}
	}
	return nil
}

// shrinkAgent gives back what a snapshot, a rollback or an image needed, which is several times what an agent holds at rest.
func shrinkAgent(ctx context.Context) error {
	footprint.ShrinkAfter(ctx, footprint.Burst{Bytes: 16 << 20, Goroutines: 256, QuietBytes: 2 << 20})
	return nil
}
