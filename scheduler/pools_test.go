package scheduler

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serviced/dao"
	"serviced/domain"
)

func TestABacklogAndAStuckCommitInOnePoolDelayNoOther(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.start("m1", true)
		c.addPools("other")
		slow, quick := c.join("slow", domain.DefaultPool), c.join("quick", "other")
		require.Equal(t, map[string]int{"m1": 2}, c.loads())
		elsewhere := func(id string) domain.Service {
			s := service(id, 1, "")
			s.PoolID = "other"
			return s
		}

		release := make(chan struct{})
		c.trap.Store(new(func(commit func() error) error {
			select {
			case <-release:
			case <-c.t.Context().Done():
			}
			return commit()
		}))
		c.deploy(service("many", 1000, ""))
		require.Nil(t, c.trap.Load(), "the first pool's write must have begun")
		c.deploy(elsewhere("one"))
		require.Equal(t, "one/0", quick.slots())
		require.Empty(t, slow.slots())

		close(release)
		pass(0)
		require.Equal(t, "many/0 many/1 many/2 many/3", slow.slots())
		require.NotEmpty(t, c.store.Pool(domain.DefaultPool).Backlog.Waits)
		c.deploy(elsewhere("two"))
		require.Equal(t, "one/0 two/0", quick.slots())
		require.Empty(t, c.store.Pool("other").Backlog.Waits)
	})
}

func TestARenewalIsSeenByOtherMastersAndWakesNothing(t *testing.T) {
	inCluster(t, func(c *cluster) {
		m := c.start("m1", true)
		pass(time.Second)
		feed := c.store.Watch(^dao.Topics(0))
		defer feed.Close()
		pass(time.Minute)
		require.Zero(t, feed.Take().Topics)
		last := c.store.Masters()[1]
		require.Equal(t, "m1", last.ID)
		require.WithinDuration(t, time.Now(), last.RenewedAt, 15*time.Second)

		m.stop()
		pass(time.Minute)
		require.False(t, c.store.Masters()[1].Up)
		require.Equal(t, last.RenewedAt, c.store.Masters()[1].RenewedAt)
	})
}
