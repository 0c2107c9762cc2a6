package scheduler

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/dao"
	"serviced/domain"
	"serviced/scheduler/strategy"
)

// storing is a service of the application app, with a volume.
func storing(id, volume string) domain.Service {
	s := service(id, 1, "")
	s.ParentServiceID, s.DeploymentID, s.RAMCommitment = "app", "prod", "256M"
	s.Volumes = []domain.Volume{{ResourcePath: volume, ContainerPath: "/data"}}
	return s
}

func (c *cluster) deployApp(services ...domain.Service) {
	controls := map[string]domain.Control{}
	for _, s := range services {
		controls[s.ID] = domain.Control{Run: true}
	}
	root := domain.Service{ID: "app", PoolID: domain.DefaultPool, DeploymentID: "prod", Settings: domain.Settings{Name: "app"}}
	c.update(func(tx *dao.Tx) error { return tx.AddApp(append(services, root), controls) })
}

func (c *cluster) setData(change func(*domain.Data)) {
	c.update(func(tx *dao.Tx) error {
		h := c.store.Holdings("app")
		data := h.Data.Clone()
		change(&data)
		tx.SetData(h, data)
		return nil
	})
}

func (a *agent) stock(disk domain.Disk, copies ...domain.StockedCopy) {
	require.NoError(a.t, a.SetStock(a.t.Context(), &domain.Stock{Disks: []domain.Disk{disk}, Copies: copies}))
	pass(time.Second)
}

func TestOnlyOnePoolEntersAVolume(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.start("m1", true)
		c.addPools("far")
		near, far := c.join("a", domain.DefaultPool), c.join("b", "far")
		remote := storing("remote", "data")
		remote.PoolID = "far"
		c.deployApp(storing("local", "data"), remote)
		live := c.store.App("app").Data.Volumes["data"]
		assert.NotZero(c.t, live.CreatedAt)
		want, loser := map[string][]string{"a": {"local/0", ""}, "b": {"", "remote/0"}}, map[string]string{"a": "remote", "b": "local"}
		slots := []string{near.slots(), far.slots()}
		assert.Equal(c.t, want[live.HostID], slots)
		why, err := Why(c.store, strategy.Builtin(), loser[live.HostID])
		require.NoError(c.t, err)
		assert.Contains(c.t, why.Instances[0].Reason, "its volume data is in pool "+live.PoolID)
	})
}

func TestAHaltOvertakesAStartThatWasPlannedBeforeIt(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.start("m1", true)
		a := c.join("a", domain.DefaultPool)
		release := make(chan struct{})
		second := func(commit func() error) error {
			<-release
			return commit()
		}
		c.trap.Store(new(func(commit func() error) error {
			c.trap.Store(&second)
			return commit()
		}))
		c.deployApp(storing("db", "data"))
		require.Equal(c.t, "db/0(hold)", a.slots())
		require.Equal(c.t, "a", c.store.App("app").Data.Volumes["data"].HostID)
		c.setData(func(d *domain.Data) { d.Halted = "a rollback" })
		close(release)
		pass(time.Second)
		require.Empty(c.t, a.slots(), "one that was told to run would now be told to stop")
		c.setData(func(d *domain.Data) { d.Halted = "" })
		a.follow()
		assert.Equal(c.t, "db/0", a.slots())
		assert.True(c.t, c.store.App("app").Data.Volumes["data"].Filled)
	})
}

func TestAHostIsNotRemovedWhileItHoldsAVolume(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.start("m1", true)
		a := c.join("a", domain.DefaultPool)
		c.deployApp(storing("db", "data"))
		c.update(func(tx *dao.Tx) error {
			tx.RemoveApp(c.store.App("app"))
			host := c.store.Host("a").Host
			host.Removing = true
			tx.SetHost(c.store.Host("a"), host)
			return nil
		})
		a.follow()
		pass(time.Hour)
		require.NotNil(c.t, c.store.Host("a"))
		assert.Regexp(c.t, "host a is not removed yet: it holds volume data of prod/app", c.store.Pool(domain.DefaultPool).Backlog.Notes)
		a.Close()
		pass(time.Hour)
		assert.Regexp(c.t, "it is silent, and holds volume data", c.store.Pool(domain.DefaultPool).Backlog.Notes)
		c.setData(func(d *domain.Data) { d.Retire("data", "removed", false) })
		assert.Nil(c.t, c.store.Host("a"))
	})
}

func TestAHostForVolumesHasRoomForTheirDataAndAllTheirUsers(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.start("m1", true)
		a := c.join("a", domain.DefaultPool)
		db, link := storing("db", "data"), storing("link", "data")
		db.RAMCommitment, link.RAMCommitment = "2G", "2G"
		link.Volumes = append(link.Volumes, domain.Volume{ResourcePath: "logs", ContainerPath: "/logs"})
		c.deployApp(db, link)
		a.stock(domain.Disk{Path: "/v"}, domain.StockedCopy{App: "app", Name: "data", Size: 2 << 30})
		c.join("b", domain.DefaultPool)
		c.deploy(service("web", 1, ""))
		small := c.join("c", domain.DefaultPool)
		small.stock(domain.Disk{Path: "/v", Size: 9 << 30, Free: 1 << 30})

		app := c.store.App("app")
		names := Companions(app, []string{"logs"})
		require.Equal(c.t, []string{"data", "logs"}, names)
		choose := func(avoid ...string) (string, error) {
			return HostForVolumes(c.store, strategy.Builtin(), c.store.Holdings("app"), app.Services, names, avoid...)
		}
		_, err := choose("a")
		require.EqualError(c.t, err, "no host fits: 1 of 3 unable to take all the instances that share its volumes; "+
			"a is to be left; c has 1G free in /v, and the data takes 2G")
		small.stock(domain.Disk{Path: "/v", Size: 9 << 30, Free: 8 << 30})
		hostID, err := choose("a")
		require.NoError(c.t, err)
		assert.Equal(c.t, "c", hostID)
	})
}
