package supervisor

import (
	"math"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// maxProcs is enough for gigabytes a second. Each more would cost memory in every container.
	maxProcs  = 4
	gcPercent = 50
	// Memory is given back once worthReturning has been allocated, or manyGoroutines have ended
	// with their connections, in the first interval that allocates less than quietBytes.
	tidyInterval   = 2 * time.Second
	worthReturning = 1 << 20
	manyGoroutines = 32
	quietBytes     = 256 << 10
)

// staySmall keeps down the memory that every instance pays for, as long as the process lives.
// It overrides GOGC and its kin, which in a container are meant for the command.
func staySmall() {
	runtime.GOMAXPROCS(min(runtime.NumCPU(), maxProcs))
	debug.SetGCPercent(gcPercent)
	debug.SetMemoryLimit(math.MaxInt64)
	go returnMemory()
}

// returnMemory does after a burst what the runtime would take minutes for.
func returnMemory() {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	var before, returnedAt uint64
	mostGoroutines := 0
	for range time.Tick(tidyInterval) {
		metrics.Read(sample)
		allocated, goroutines := sample[0].Value.Uint64(), runtime.NumGoroutine()
		mostGoroutines = max(mostGoroutines, goroutines)
		worthwhile := allocated-returnedAt > worthReturning || mostGoroutines-goroutines > manyGoroutines
		if worthwhile && allocated-before < quietBytes {
			runtime.GC() // it takes two collections to empty the pools of buffers
			debug.FreeOSMemory()
			returnedAt, mostGoroutines = allocated, goroutines
		}
		before = allocated
	}
}
