package scheduler

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serviced/domain"
)

func gangOfTwo() domain.Service {
	s := service("job", 2, "")
	s.RAMCommitment, s.Gang = "3G", &domain.Gang{TimeoutSeconds: 60}
	return s
}

func TestANewLeaderStartsAGangOnlyWhenAllOfItIsReady(t *testing.T) {
	inCluster(t, func(c *cluster) {
		first := c.start("m1", true)
		c.start("m2", true)
		a := c.join("a", domain.DefaultPool)
		c.deploy(gangOfTwo())
		require.Empty(c.t, a.slots())

		b := c.join("b", domain.DefaultPool)
		a.follow()
		first.stop()
		pass(20 * time.Second)
		require.Equal(c.t, map[string]int{"m2": 1}, c.loads())
		require.Equal(c.t, []string{"job/0(hold)", "job/1(hold)"}, []string{a.slots(), b.slots()})
		b.follow()
		require.Equal(c.t, []string{"job/0", "job/1"}, []string{a.slots(), b.slots()})
	})
}

func TestANewLeaderKnowsHowLongAGangHasWaited(t *testing.T) {
	inCluster(t, func(c *cluster) {
		first := c.start("m1", true)
		c.start("m2", true)
		a, b := c.join("a", domain.DefaultPool), c.join("b", domain.DefaultPool)
		c.deploy(service("old", 4, ""))
		c.deploy(gangOfTwo())
		pass(40 * time.Second)
		first.stop()
		pass(25 * time.Second)
		require.Equal(c.t, map[string]int{"m2": 1}, c.loads())
		require.True(c.t, c.store.Pool(domain.DefaultPool).Backlog.Gangs[0].HoldsBack)

		c.deploy(service("late", 1, ""))
		require.NotContains(c.t, a.slots()+b.slots(), "late")
	})
}
