package node

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"serviced/internal/pki"
)

func TestTheHorizonLeavesOtherHostsTimeToRenew(t *testing.T) {
	day := func(n int) time.Time { return time.Date(2030, 1, 1+n, 0, 0, 0, 0, time.UTC) }
	term := func(n int) pki.Term { return pki.Term{Issued: day(n), Ends: day(n).Add(pki.DefaultLife)} }
	var horizon time.Time
	last := 0
	for _, step := range []struct {
		why     string
		renewed int
		want    time.Time
	}{
		{"a first renewal", 30, day(0)},
		{"the next", 60, day(30)},
		{"masters are back after years, and what was good before still is", 1000, day(60)},
		{"one that comes early takes no time from the others", 1022, day(60)},
		{"they have had their time", 1052, day(1022)},
		{"a clock was put back", 100, time.Time{}},
	} {
		horizon, last = nextHorizon(horizon, term(last), term(step.renewed)), step.renewed
		assert.Equal(t, step.want, horizon, step.why)
	}
}
