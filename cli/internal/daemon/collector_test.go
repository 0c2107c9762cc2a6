package daemon

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyABusyMasterWithASmallHeapCollectsLess(t *testing.T) {
	for liveMiB, want := range map[uint64][2]int{0: {100, 400}, 10: {100, 400}, 64: {100, 200}, 160: {80, 80}, 1000: {50, 50}} {
		assert.Equal(t, want, [2]int{gcPercent(liveMiB<<20, false), gcPercent(liveMiB<<20, true)}, liveMiB)
	}
}
