package scheduler

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestSweepsGoOnThroughShortTerms(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var h housekeeping
		var sweeps []time.Duration
		began := time.Now()
		for range 8 {
			term, end := context.WithTimeout(t.Context(), 25*time.Second)
			h.whenDue(term, func() { sweeps = append(sweeps, time.Since(began)) })
			end()
		}
		assert.Equal(t, []time.Duration{time.Minute, 2 * time.Minute, 3 * time.Minute}, sweeps)
	})
}
