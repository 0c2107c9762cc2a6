package daemon

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyABusyMasterWithASmallHeapCollectsLess(t *testing.T) {
	for liveMiB, want := range map[uint64][2]int{0: {100, 400}, 10: {100, 400}, 56: {100, 200}, 140: {80, 80}, 1000: {40, 40}} {
		assert.Equal(t, want, [2]int{gcPercent(liveMiB<<20, false), gcPercent(liveMiB<<20, true)}, liveMiB)
	}
}
