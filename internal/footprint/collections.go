package footprint

import (
	"context"
	"runtime"

	"serviced/internal/await"
)

// Collections yields after each garbage collection, until ctx ends.
func Collections(ctx context.Context) <-chan struct{} {
	collected := await.NewSignal()
	var leaveGarbage func()
	leaveGarbage = func() {
		// A pointer, since the runtime packs other small values together and may keep them.
		runtime.AddCleanup(new(*byte), func(collected await.Signal) {
			if ctx.Err() == nil {
				leaveGarbage()
				collected.Wake()
			}
		}, collected)
	}
	leaveGarbage()
	return collected
}
