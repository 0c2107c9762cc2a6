// Package await has the few idioms of waiting that every loop needs.
package await

import (
	"context"
	"time"
)

// Closed reports whether a channel is closed, without waiting.
func Closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// Pause waits for d, and reports whether ctx lasts.
func Pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Signal wakes one goroutine. Wakings that it has not seen yet count as one.
type Signal chan struct{}

// NewSignal makes a Signal.
func NewSignal() Signal { return make(Signal, 1) }

// Wake never blocks.
func (s Signal) Wake() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Notify makes a Signal a coordinator.Watcher.
func (s Signal) Notify(string) { s.Wake() }
