package scheduler

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/internal/usage"
)

func TestTheLeaderPlacesAndShedsBestEffortByItsMastersMeasurements(t *testing.T) {
	inCluster(t, func(c *cluster) {
		m := c.start("m1", true)
		host := c.join("h1", domain.DefaultPool)
		measure := func(used domain.Bytes) {
			m.store.Usage().Note("h1", usage.Entry{Host: domain.Usage{Memory: used}}, time.Now())
			pass(usage.Every)
		}
		batch := service("batch", 3, "")
		batch.BestEffort = true
		c.deploy(batch)
		require.Empty(t, host.slots())

		measure(1 << 30)
		require.Equal(t, "batch/0 batch/1", host.slots())
		work, _, _ := host.read()
		require.Zero(t, work.Assignments[0].Resources)
		host.follow()

		measure(3900 << 20)
		require.Equal(t, "batch/0 batch/1(stop)", host.slots())
		require.Contains(t, c.store.Pool(domain.DefaultPool).Backlog.Waits[0].Reason, "under memory pressure")
	})
}
