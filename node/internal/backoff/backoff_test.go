package backoff_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"serviced/node/internal/backoff"
)

func TestGrowsToItsCapAndIsResetByAStableRun(t *testing.T) {
	var c backoff.Counter
	for _, want := range []int{0, 1, 2, 4, 8, 16, 30, 30} {
		assert.Equal(t, time.Duration(want)*time.Second, c.Ended(time.Second))
	}
	for range 10_000 {
		c.Ended(0)
	}
	assert.Equal(t, 30*time.Second, c.Ended(0))
	assert.Zero(t, c.Ended(time.Minute))
	assert.Equal(t, time.Second, c.Ended(0))
}

func TestAFailedAttemptAlwaysWaits(t *testing.T) {
	var c backoff.Counter
	assert.Equal(t, time.Second, c.Failed())
	assert.Equal(t, 2*time.Second, c.Failed())
}
