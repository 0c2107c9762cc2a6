package custody_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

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
