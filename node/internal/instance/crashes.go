package instance

import "time"

const (
	// SettleTime is how long a command with no checks must stay up to be healthy.
	SettleTime = 3 * time.Second
	// LoopCrashes is how many quick exits in a row make a crash loop.
	LoopCrashes = 3

	// quickExit is how long a run must last for its end not to be a quick exit.
	quickExit = time.Minute
	// forgivenAfter is how long a run must last for one exit alone to cast no doubt on the next.
	forgivenAfter = 10 * time.Second
)

// Crashes counts the quick exits in a row.
type Crashes struct {
	Count   int
	Longest time.Duration // of those runs
}

// After is the count once one more run has ended, unasked.
func (c Crashes) After(lasted time.Duration) Crashes {
	if lasted >= quickExit {
		return Crashes{}
	}
	return Crashes{Count: c.Count + 1, Longest: max(c.Longest, lasted)}
}

// Looping reports whether they make a crash loop.
func (c Crashes) Looping() bool { return c.Count >= LoopCrashes }

// Probation is how long the next run must last before it can be healthy: clearly longer than those that crashed.
func (c Crashes) Probation() time.Duration {
	if c.Count == 0 || c.Count == 1 && c.Longest >= forgivenAfter {
		return 0
	}
	return c.Longest + c.Longest/4 + SettleTime
}
