package scheduler

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestOnlyALargePlanIsFollowedByAWait(t *testing.T) {
	assert.Zero(t, burstPatience(5000, largePlan-1, time.Minute))
	assert.Equal(t, 250*time.Millisecond, burstPatience(500, largePlan, time.Millisecond))
	assert.Equal(t, 400*time.Millisecond, burstPatience(500, 500, 100*time.Millisecond))
	assert.Equal(t, longestBurst, burstPatience(500, 500, time.Minute))
}

func TestABurstIsGatheredWhileItLastsButNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		waited := func(changed, changing time.Duration) time.Duration {
			began := time.Now()
			until := func(d time.Duration) func() bool { return func() bool { return time.Since(began) < d } }
			gatherBurst(t.Context(), time.Second, until(changed), until(changing))
			return time.Since(began)
		}
		assert.Zero(t, waited(0, time.Hour), "nothing has changed since the plan")
		assert.Equal(t, 4*burstLull, waited(4*burstLull, 0))
		assert.Equal(t, 9*burstLull, waited(1, 9*burstLull))
		assert.Equal(t, time.Second, waited(time.Hour, 0))
	})
}
