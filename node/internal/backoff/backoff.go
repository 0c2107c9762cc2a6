// Package backoff paces the retries of something that keeps failing.
package backoff

import "time"

const (
	first   = time.Second
	longest = 30 * time.Second
	// stable is how long a run must last for earlier failures to be forgotten.
	stable = 10 * time.Second
)

// Counter counts failures in a row. The zero value has seen none.
type Counter struct{ failures int }

// Ended counts the end of a run, and returns the wait before the next.
// There is none the first time, nor after a stable run.
func (c *Counter) Ended(lasted time.Duration) time.Duration {
	if lasted >= stable || c.failures == 0 {
		c.failures = 1
		return 0
	}
	return c.Failed()
}

// Failures is the count so far.
func (c *Counter) Failures() int { return c.failures }

// Failed counts an attempt that never ran, and returns the wait before the next.
func (c *Counter) Failed() time.Duration {
	c.failures = max(c.failures, 1) + 1
	wait := first
	for range min(c.failures-2, 16) {
		wait *= 2
	}
	return min(wait, longest)
}
