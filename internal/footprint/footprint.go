// Package footprint helps to keep a daemon small: it tells of collections, and gives memory back sooner than the runtime would.
package footprint

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"serviced/internal/await"
)

const lookInterval = 2 * time.Second

// A Burst says how much work is worth cleaning up after.
type Burst struct {
	// Bytes have been allocated since memory was last given back, or Goroutines have ended.
	Bytes      uint64
	Goroutines int
	// It is over once two seconds allocate less than QuietBytes.
	QuietBytes uint64
}

// ShrinkAfter gives memory back after each such burst, until ctx ends. That takes two collections, so it suits a small heap.
func ShrinkAfter(ctx context.Context, burst Burst) {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	for seen := (tracker{Burst: burst}); await.Pause(ctx, lookInterval); {
		if metrics.Read(sample); seen.ended(sample[0].Value.Uint64(), runtime.NumGoroutine()) {
			runtime.GC() // the first only ages the pools of buffers
			debug.FreeOSMemory()
		}
	}
}

type tracker struct {
	Burst
	atLastLook, atLastEnd uint64
	mostGoroutines        int
}

// ended takes the bytes that were ever allocated, and reports once that a burst is over.
func (t *tracker) ended(allocated uint64, goroutines int) bool {
	quiet := allocated-t.atLastLook < t.QuietBytes
	t.atLastLook, t.mostGoroutines = allocated, max(t.mostGoroutines, goroutines)
	if !quiet || allocated-t.atLastEnd <= t.Bytes && t.mostGoroutines-goroutines <= t.Goroutines {
		return false
	}
	t.atLastEnd, t.mostGoroutines = allocated, goroutines
	return true
}
