package supervisor

import (
	"context"
	"math"
	"runtime"
	"runtime/debug"

	"serviced/internal/footprint"
)

const (
	// maxProcs is enough for gigabytes a second. Each more would cost memory in every container.
	maxProcs  = 4
	gcPercent = 50
)

// staySmall keeps down the memory that every instance pays for, as long as the process lives.
// It overrides GOGC and its kin, which in a container are meant for the command.
func staySmall() {
	runtime.GOMAXPROCS(min(runtime.NumCPU(), maxProcs))
	debug.SetGCPercent(gcPercent)
	debug.SetMemoryLimit(math.MaxInt64)
	go footprint.ShrinkAfter(context.Background(), footprint.Burst{Bytes: 1 << 20, Goroutines: 32, QuietBytes: 256 << 10})
}
