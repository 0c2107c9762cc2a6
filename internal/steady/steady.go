// Package steady tells the time by which things age. Deleting cannot be undone, so it believes
// a clock that has leapt ahead only once that has lasted long enough for an operator to notice.
package steady

import (
	"sync"
	"time"
)

const (
	// Slack is the longest leap that is believed at once.
	Slack = time.Hour
	// probation is how long a daemon must run on a clock that has leapt before it believes it.
	probation = 24 * time.Hour
)

// Mark is what a Clock carries over a restart. A long stop cannot be told from a leap, and is treated as one.
type Mark struct {
	Time time.Time
	// Doubted is how long it has been running behind the wall clock.
	Doubted time.Duration `json:",omitempty"`
}

// Source reads the wall clock, and one that nobody can set.
type Source func() (wall time.Time, running time.Duration)

// System is the machine's Source.
func System() Source {
	began := time.Now()
	return func() (time.Time, time.Duration) { return time.Now().UTC(), time.Since(began) }
}

// Clock is safe for concurrent use.
type Clock struct {
	source Source

	mu      sync.Mutex
	mark    Mark
	running time.Duration // when the mark was made
}

// New carries on from a mark. With the zero one it believes the wall clock.
func New(source Source, last Mark) *Clock {
	_, running := source()
	return &Clock{source: source, mark: last, running: running}
}

// Read gives the time, which is never ahead of the wall clock's.
func (c *Clock) Read() Mark {
	c.mu.Lock()
	defer c.mu.Unlock()
	wall, running := c.source()
	passed := running - c.running
	next := Mark{Time: c.mark.Time.Add(passed), Doubted: time.Nanosecond} // the leap may have come just now
	if c.mark.Doubted > 0 {
		next.Doubted = c.mark.Doubted + passed
	}
	if c.mark.Time.IsZero() || wall.Sub(next.Time) <= Slack || next.Doubted >= probation {
		next = Mark{Time: wall}
	}
	c.mark, c.running = next, running
	return next
}
