package custody_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serviced/dao"
	"serviced/domain"
)

func TestNeitherARollbackNorAShorterPolicyDeletesAtOnce(t *testing.T) {
	inCluster(t, func(c *cluster) {
		keepFor := func(ttl string) {
			c.editServices(func(services []domain.Service) []domain.Service {
				services[0].SnapshotPolicy.TTL = ttl
				return services
			})
		}
		keepFor("1m")
		first := c.do(domain.Operation{Kind: domain.OperationSnapshot, Tag: "v1"}).Snapshot
		keepFor("30d")
		c.snapshot()
		saved := c.do(backTo(first)).Saved
		require.Equal(c.t, "30d", c.app().Root().SnapshotPolicy.TTL)
		newest := c.snapshot()
		pass(time.Hour)

		keepFor("1m")
		pass(23 * time.Hour)
		require.Len(c.t, c.snapshots(), 4)
		pass(2 * time.Hour)
		var left []string
		for _, s := range c.snapshots() {
			left = append(left, s.ID)
		}
		require.Equal(c.t, []string{first, saved, newest}, left)
	})
}

func TestAMastersDefaultTTLHoldsWhileItIsDown(t *testing.T) {
	inCluster(t, func(c *cluster) {
		runBrieflyWith := func(ttl string) {
			store, err := dao.NewStore(dao.Config{
				Backend: c.tree, Cluster: c.identity, Self: dao.Master{ID: "m3", Name: "m3", Address: "m3:4979", SnapshotTTL: ttl},
				Remember: func(dao.Position) error { return nil }, Log: logger(c.t, "m3"),
			})
			require.NoError(c.t, err)
			ctx, cancel := context.WithTimeout(c.t.Context(), time.Second)
			defer cancel()
			store.Run(ctx)
		}
		runBrieflyWith("0h")
		c.snapshot()
		c.snapshot()
		pass(13 * time.Hour)
		require.Len(c.t, c.snapshots(), 2)

		runBrieflyWith("")
		pass(23 * time.Hour)
		require.Len(c.t, c.snapshots(), 2, "there is a day to notice that the setting has gone")
		pass(2 * time.Hour)
		require.Len(c.t, c.snapshots(), 1)
	})
}
