package scheduler

import (
	"context"
	"time"

	"serviced/dao"
	"serviced/internal/await"
)

const (
	// largePlan is how many hosts a plan must write for a burst of changes to be gathered after it.
	largePlan = 32
	// burstLull ends a burst.
	burstLull = 15 * time.Millisecond
	// burstPerHost bounds the wait by about what it takes to write every host's work, and longestBurst bounds it in any pool.
	burstPerHost = 300 * time.Microsecond
	longestBurst = time.Second
)

// gatherBurst waits while applications keep changing. A host's work is written whole, so a plan for a hundred
// deploys costs little more than one for ten. It is for after a large plan: a change that comes by itself never waits.
func gatherBurst(ctx context.Context, apps *dao.Feed, hosts int) {
	end := time.Now().Add(min(time.Duration(hosts)*burstPerHost, longestBurst))
	for len(apps.Take().Apps) > 0 && time.Now().Before(end) && await.Pause(ctx, burstLull) {
		continue
	}
}
