package scheduler

import (
	"context"
	"time"

	"serviced/internal/await"
)

const (
	// largePlan is how many hosts a plan must write for a burst of changes to be gathered after it.
	largePlan = 32
	// A lull of that fraction of the patience, with no change made or under way, ends a burst.
	burstLulls   = 50
	looksPerLull = 4
	// A burst is gathered for a few times what it takes to write every host's work, as guessed from their number
	// or as shown by the last plan. A lost host waits as long, so a plan that merely stalled counts for little.
	burstPerHost = 500 * time.Microsecond
	burstPerPlan = 4
	longestPlan  = 250 * time.Millisecond
	longestBurst = 5 * time.Second
)

// burstPatience is how long changes may be gathered after a plan. A host's work is written whole,
// so a plan for a hundred deploys costs little more than one for ten.
func burstPatience(hosts, written int, took time.Duration) time.Duration {
	if written < largePlan {
		return 0
	}
	return min(max(time.Duration(hosts)*burstPerHost, burstPerPlan*min(took, longestPlan)), longestBurst)
}

// gatherBurst waits while applications keep changing. With none made or under way, it does not wait at all.
func gatherBurst(ctx context.Context, patience time.Duration, busy func() bool) {
	if !busy() {
		return
	}
	end, lull := time.Now().Add(patience), patience/burstLulls
	for quiet := 0; quiet < looksPerLull && time.Now().Before(end) && await.Pause(ctx, lull/looksPerLull); quiet++ {
		if busy() {
			quiet = -1
		}
	}
}
