package footprint

import (
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestEachCollectionIsToldOf(t *testing.T) {
	collected := Collections(t.Context())
	for round := range 3 {
		runtime.GC()
		select {
		case <-collected:
		case <-time.After(time.Minute):
			require.Fail(t, "no word of a collection", "round %d", round)
		}
	}
}
