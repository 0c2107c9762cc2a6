package scheduler

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/coordinator"
	"serviced/dao"
	"serviced/domain"
)

func TestPoolsSpreadOverMastersAndAreTakenOver(t *testing.T) {
	inCluster(t, func(c *cluster) {
		first := c.start("m1", true)
		c.addPools("p1", "p2", "p3", "p4", "p5")
		require.Equal(c.t, map[string]int{"m1": 6}, c.loads())

		second := c.start("m2", true)
		c.start("m3", true)
		pass(5 * time.Second)
		require.Equal(c.t, map[string]int{"m1": 2, "m2": 2, "m3": 2}, c.loads())

		first.stop()
		pass(5 * time.Second)
		require.Equal(c.t, map[string]int{"m2": 3, "m3": 3}, c.loads())

		second.session.Load().Close() // it expires, and the master makes another
		pass(5 * time.Second)
		require.Equal(c.t, map[string]int{"m2": 3, "m3": 3}, c.loads())
	})
}

func TestAMasterThatDoesNotTakeItsTurnIsPassedOver(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.start("idle", false)
		c.start("m1", true)
		c.addPools("p1", "p2")
		pass(2 * courtesy)
		for range 50 {
			require.Equal(c.t, map[string]int{"m1": 3}, c.loads())
			pass(time.Second)
		}
	})
}

func TestARemovedPoolIsNoLongerLed(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.start("m1", true)
		c.addPools("p1")
		c.update(func(tx *dao.Tx) error { tx.RemovePool(c.store.Pool("p1")); return nil })
		seats, err := c.raw.Children(c.t.Context(), "/serviced/leaders", nil)
		require.NoError(c.t, err)
		assert.Equal(c.t, []string{domain.DefaultPool}, seats)
	})
}

func TestALeaderPlacesInItsPoolAndSaysWhatWaits(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.start("m1", true)
		c.addPools("other")
		a, stranger := c.join("a", domain.DefaultPool), c.join("stranger", "other")
		c.deploy(service("web", 5, ""))
		assert.Equal(c.t, "web/0 web/1 web/2 web/3", a.slots())
		assert.Empty(c.t, stranger.slots())
		assert.Equal(c.t, []domain.Wait{{
			Reason: "no host fits: 1 of 1 short of memory (it needs 1G; the most free is 0, on a)", Subjects: []string{"web"},
		}}, c.store.Pool(domain.DefaultPool).Backlog.Waits)

		c.update(func(tx *dao.Tx) error {
			old := c.store.Pool(domain.DefaultPool)
			pool := old.Pool
			pool.MemoryRatio = 2
			tx.SetPool(old, pool)
			return nil
		})
		assert.Equal(c.t, "web/0 web/1 web/2 web/3 web/4", a.slots())
		assert.Empty(c.t, c.store.Pool(domain.DefaultPool).Backlog.Waits)
	})
}

func TestANewLeaderMovesOnlyWhatIsLost(t *testing.T) {
	inCluster(t, func(c *cluster) {
		first := c.start("m1", true)
		c.start("m2", true)
		a, b := c.join("a", domain.DefaultPool), c.join("b", domain.DefaultPool)
		c.deploy(service("web", 2, domain.DisconnectFence))

		first.stop()
		a.Close()
		pass(40 * time.Second) // the grace and the lease, but not the margin
		require.Equal(c.t, map[string]int{"m2": 1}, c.loads())
		assert.Equal(c.t, "web/1 web/0(hold)", b.slots())
		pass(5 * time.Second)
		assert.Equal(c.t, "web/1 web/0", b.slots())
	})
}

func TestALeaderGivesGraceAfterItReconnects(t *testing.T) {
	inCluster(t, func(c *cluster) {
		link := c.start("m1", true).session.Load()
		a, b := c.join("a", domain.DefaultPool), c.join("b", domain.DefaultPool)
		c.deploy(service("web", 1, ""))
		pass(time.Minute)
		a.Close()
		pass(time.Second)
		link.setUp(false)
		pass(3 * time.Second)
		link.setUp(true)
		pass(2*link.Timeout() - time.Millisecond)
		assert.Empty(c.t, b.slots())
		pass(time.Second)
		assert.Equal(c.t, "web/0", b.slots())
	})
}

func TestAFailedWriteIsRecoveredFrom(t *testing.T) {
	for name, trap := range map[string]func(commit func() error) error{
		"lost request": func(func() error) error { return coordinator.ErrUncertain },
		"lost reply":   func(commit func() error) error { _ = commit(); return coordinator.ErrUncertain },
	} {
		t.Run(name, func(t *testing.T) {
			inCluster(t, func(c *cluster) {
				c.start("m1", true)
				a, b := c.join("a", domain.DefaultPool), c.join("b", domain.DefaultPool)
				_, _, before := a.read()
				c.trap.Store(&trap)
				c.deploy(service("web", 3, ""))
				require.Nil(c.t, c.trap.Load())
				assert.Equal(c.t, []string{"web/0 web/2", "web/1"}, []string{a.slots(), b.slots()})
				_, _, after := a.read()
				assert.Equal(c.t, before+1, after)
			})
		})
	}
}

func TestAPlanWhosePremiseFailedIsMadeAgain(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.start("m1", true)
		a := c.join("a", domain.DefaultPool)
		var refusal error
		c.trap.Store(new(func(commit func() error) error {
			assert.NoError(c.t, c.store.Update(c.t.Context(), func(tx *dao.Tx) error {
				return tx.SetServices(c.store.App("db"), []domain.Service{service("db", 1, domain.DisconnectWait)})
			}))
			refusal = commit()
			return refusal
		}))
		c.deploy(service("db", 3, domain.DisconnectWait))
		assert.ErrorIs(c.t, refusal, coordinator.ErrBadVersion)
		assert.Equal(c.t, "db/0", a.slots())
	})
}

func TestADeposedLeaderWritesNothing(t *testing.T) {
	inCluster(t, func(c *cluster) {
		first := c.start("m1", true)
		c.start("m2", true)
		a := c.join("a", domain.DefaultPool)
		var refusal error
		c.trap.Store(new(func(commit func() error) error {
			first.session.Load().Close()
			refusal = commit()
			return refusal
		}))
		c.deploy(service("web", 1, ""))
		pass(2 * courtesy)
		assert.Error(c.t, refusal)
		assert.Equal(c.t, "web/0", a.slots())
	})
}

func TestAnUnreadableApplicationIsLeftAlone(t *testing.T) {
	inCluster(t, func(c *cluster) {
		first := c.start("m1", true)
		a := c.join("a", domain.DefaultPool)
		c.deploy(service("web", 1, ""))
		const path = "/serviced/apps/web"
		require.NoError(c.t, c.raw.Commit(c.t.Context(), coordinator.Set(path, []byte(`{"Format":999}`), coordinator.AnyVersion)))
		pass(time.Second)
		require.Equal(c.t, []string{"web"}, c.store.UnreadableApps())
		assert.Equal(c.t, "web/0", a.slots())

		first.stop()
		c.start("m2", true)
		c.deploy(service("db", 1, ""))
		assert.Equal(c.t, "web/0 db/0", a.slots())

		require.NoError(c.t, c.raw.Commit(c.t.Context(), coordinator.Delete(path, coordinator.AnyVersion)))
		pass(time.Second)
		assert.Equal(c.t, "web/0(stop) db/0", a.slots())
	})
}

func TestNothingIsPlacedWhileAHostCannotBeRead(t *testing.T) {
	inCluster(t, func(c *cluster) {
		a, b := c.join("a", domain.DefaultPool), c.join("b", domain.DefaultPool)
		const path = "/serviced/hosts/a"
		good, err := c.raw.Get(c.t.Context(), path, nil)
		require.NoError(c.t, err)
		require.NoError(c.t, c.raw.Commit(c.t.Context(), coordinator.Set(path, []byte("damaged"), coordinator.AnyVersion)))
		c.start("m1", true)
		c.deploy(service("web", 2, ""))
		pass(time.Minute)
		assert.Empty(c.t, b.slots())

		require.NoError(c.t, c.raw.Commit(c.t.Context(), coordinator.Set(path, good.Data, coordinator.AnyVersion)))
		pass(lastRetry)
		assert.Equal(c.t, []string{"web/0", "web/1"}, []string{a.slots(), b.slots()})
	})
}

func TestADrainedHostIsRemovedAndMayJoinAgain(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.start("m1", true)
		a, b := c.join("a", domain.DefaultPool), c.join("b", domain.DefaultPool)
		c.deploy(service("db", 1, domain.DisconnectWait))
		a.follow()
		c.update(func(tx *dao.Tx) error {
			old := c.store.Host("a")
			record := old.Host
			record.Removing = true
			tx.SetHost(old, record)
			return nil
		})
		assert.Equal(c.t, []string{"db/0(stop)", "db/0(hold)"}, []string{a.slots(), b.slots()})

		a.follow()
		assert.Equal(c.t, "db/0", b.slots())
		assert.Nil(c.t, c.store.Host("a"))
		_, err := a.Work(c.t.Context(), nil)
		assert.ErrorIs(c.t, err, dao.ErrNoHost)

		a = c.join("a", domain.DefaultPool)
		c.deploy(service("web", 1, ""))
		assert.Equal(c.t, "web/0", a.slots())
	})
}

func TestWorkIsRestampedWhenAMasterJoins(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.start("m1", true)
		a, idle := c.join("a", domain.DefaultPool), c.join("idle", domain.DefaultPool)
		c.deploy(service("web", 1, ""))
		c.start("m2", true)
		pass(time.Minute)
		for _, host := range []*agent{a, idle} {
			_, stamp, _ := host.read()
			assert.Equal(c.t, "facade:4979,m1:4979,m2:4979", stamp.Masters)
		}
		assert.Equal(c.t, "web/0", a.slots())
	})
}
