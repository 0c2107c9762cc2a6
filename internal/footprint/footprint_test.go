package footprint

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestABurstEndsOnceWhenItHasGoneQuiet(t *testing.T) {
	seen := tracker{Burst: Burst{Bytes: 100, Goroutines: 10, QuietBytes: 5}}
	for _, look := range []struct {
		what       string
		allocated  uint64
		goroutines int
		ended      bool
	}{
		{"little work", 50, 1, false},
		{"quiet after little work", 51, 1, false},
		{"much work under way", 500, 1, false},
		{"quiet after much work", 502, 1, true},
		{"still quiet", 503, 1, false},
		{"many connections", 504, 40, false},
		{"they have ended", 505, 2, true},
		{"quiet again", 506, 2, false},
	} {
		assert.Equal(t, look.ended, seen.ended(look.allocated, look.goroutines), look.what)
	}
}
