package imports

import (
	"fmt"
	"sync"
	"time"
)

const noteInterval = 10 * time.Second

// throttle notes one failure in each interval, and counts the rest.
type throttle struct {
	note func(string)

	mu         sync.Mutex
	quietUntil time.Time
	latest     string
	unsaid     int
}

func (t *throttle) add(failure string, now time.Time) {
	t.mu.Lock()
	t.latest = failure
	t.unsaid++
	t.mu.Unlock()
	t.flush(now)
}

// flush notes the latest failure, if there is one and its time has come.
func (t *throttle) flush(now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.unsaid == 0 || now.Before(t.quietUntil) {
		return
	}
	if t.unsaid > 1 {
		t.latest += fmt.Sprintf(" (the last of %d failures in %s)", t.unsaid, noteInterval)
	}
	t.note(t.latest)
	t.unsaid, t.quietUntil = 0, now.Add(noteInterval)
}
