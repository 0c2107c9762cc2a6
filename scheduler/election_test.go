package scheduler

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serviced/scheduler/strategy"
)

func TestAMasterThatResignsWhileStillLiveIsNotWaitedFor(t *testing.T) {
	inCluster(t, func(c *cluster) {
		leaving := c.start("m1", false)
		ctx, resign := context.WithCancel(c.t.Context())
		var scheduling sync.WaitGroup
		scheduling.Go(func() { Run(ctx, leaving.store, strategy.Builtin(), slog.New(slog.DiscardHandler)) })
		c.start("m2", true)
		c.addPools("p1", "p2", "p3")
		require.Equal(c.t, map[string]int{"m1": 2, "m2": 2}, c.loads())

		resign()
		scheduling.Wait()
		for range 8 {
			pass(courtesy / 4)
			require.Equal(c.t, map[string]int{"m2": 4}, c.loads(), "no pool is vacant, or is handed back")
		}

		leaving.stop()
		pass(time.Second)
		c.start("m1", true)
		pass(time.Second)
		require.Equal(c.t, map[string]int{"m1": 2, "m2": 2}, c.loads(), "once restarted, it gets its share at once")
	})
}
