package daemon

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"serviced/dao"
	"serviced/internal/footprint"
)

const (
	// heapRoom is about what a plan for a few thousand hosts allocates.
	heapRoom = 112 << 20
	// busyFor is how long a change of an application is expected to cause work.
	busyFor = time.Second
)

// gcPercent lets a small heap take a burst without being collected again and again, and keeps a large one from doubling.
func gcPercent(liveBytes uint64, busy bool) int {
	most := uint64(100)
	if busy {
		most = 400
	}
	return int(min(max(100*heapRoom/max(liveBytes, 1), 40), most))
}

// paceCollector applies gcPercent until ctx ends, unless the operator has set GOGC.
func (m *master) paceCollector(ctx context.Context) error {
	if os.Getenv("GOGC") != "" {
		return nil
	}
	edits := m.store.Watch(dao.TopicApps)
	defer edits.Close()
	collected := footprint.Collections(ctx)
	live, current := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}, 100
	var calm <-chan time.Time // nil unless busy
	for {
		metrics.Read(live)
		if percent := gcPercent(live[0].Value.Uint64(), calm != nil); percent != current {
			current = percent
			debug.SetGCPercent(percent)
		}
		select {
		case <-collected: // a heap that grows fast would otherwise keep the percentage of a small one
		case <-edits.Wake():
			edits.Take()
			calm = time.After(busyFor)
		case <-calm:
			calm = nil
		case <-ctx.Done():
			return nil
		}
	}
}

// shrinkAgent gives back what a snapshot, a rollback or an image needed, which is several times what an agent holds at rest.
func shrinkAgent(ctx context.Context) error {
	footprint.ShrinkAfter(ctx, footprint.Burst{Bytes: 16 << 20, Goroutines: 256, QuietBytes: 2 << 20})
	return nil
}
