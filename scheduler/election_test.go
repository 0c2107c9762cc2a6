package scheduler

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serviced/coordinator"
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

func TestALeaderWhoseSeatIsDeletedTakesItAgain(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.start("m1", true)
		pass(time.Second)
		require.NoError(c.t, c.raw.Commit(c.t.Context(), coordinator.Delete("/serviced/leaders/default", coordinator.AnyVersion)))
		pass(time.Second)
		require.Equal(c.t, map[string]int{"m1": 1}, c.loads())
	})
}

func TestAMasterThatIsShuttingDownIsHandedNoPool(t *testing.T) {
	for range 5 { // who wins its seat is up to chance
		inCluster(t, func(c *cluster) {
			c.start("m1", true)
			c.start("m2", true)
			leaving := c.start("m3", false)
			ctx, resign := context.WithCancel(c.t.Context())
			var scheduling sync.WaitGroup
			scheduling.Go(func() { Run(ctx, leaving.store, strategy.Builtin(), slog.New(slog.DiscardHandler)) })
			c.addPools("p1", "p2", "p3", "p4", "p5")
			pass(2 * time.Second)
			require.Equal(c.t, map[string]int{"m1": 2, "m2": 2, "m3": 2}, c.loads())

			resign()
			scheduling.Wait()
			for range 8 {
				pass(courtesy / 4)
				loads := c.loads()
				require.Equal(c.t, 6, loads["m1"]+loads["m2"], loads)
			}
		})
	}
}
