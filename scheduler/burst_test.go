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
	assert.Equal(t, time.Second, burstPatience(500, 500, time.Minute))
	assert.Equal(t, longestBurst, burstPatience(50_000, 500, time.Millisecond))
}

func TestABurstIsGatheredWhileItLastsButNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		waited := func(patience, burst time.Duration) time.Duration {
			began := time.Now()
			gatherBurst(t.Context(), patience, func() bool { return time.Since(began) < burst })
			return time.Since(began)
		}
		assert.Zero(t, waited(time.Second, 0))
		assert.Zero(t, waited(0, time.Hour))
		assert.Equal(t, 110*time.Millisecond, waited(time.Second, 92*time.Millisecond))
		assert.Equal(t, time.Second, waited(time.Second, time.Hour))
	})
}
