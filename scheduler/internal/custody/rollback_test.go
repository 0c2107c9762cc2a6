package custody_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serviced/dao"
	"serviced/domain"
)

func backTo(id string) domain.Operation {
	return domain.Operation{Kind: domain.OperationRollback, Snapshot: id}
}

func TestARollbackBringsBackServicesAndGivesUpWhatOthersHaveClaimed(t *testing.T) {
	inCluster(t, func(c *cluster) {
		site := []domain.Endpoint{{
			Name: "http", Application: "http", Purpose: domain.PurposeExport, PortNumber: 80,
			VHostList: []domain.VHost{{Name: "shop", Enabled: true}, {Name: "www", Enabled: true}}, PortList: []domain.PublicPort{{PortAddr: ":8080", Enabled: true}},
		}}
		c.editServices(func(services []domain.Service) []domain.Service { services[2].Endpoints = site; return services })
		id := c.snapshot()
		c.editServices(func(services []domain.Service) []domain.Service {
			services[2].ID, services[2].Name, services[2].Endpoints = "cache", "cache", nil
			services[2].Volumes = []domain.Volume{{ResourcePath: "cache", ContainerPath: "/data"}}
			return services
		})
		c.update(func(tx *dao.Tx) error {
			tx.SetControls(c.app(), map[string]domain.Control{appID: {Run: true}, "db": {Run: true}, "cache": {Run: true}})
			rival := domain.Service{ID: "rival", PoolID: domain.DefaultPool, DeploymentID: "test", Settings: domain.Settings{Name: "rival", Endpoints: slices.Clone(site)}}
			rival.Endpoints[0].VHostList = []domain.VHost{{Name: "SHOP", Enabled: true}}
			return tx.AddApp([]domain.Service{rival}, nil)
		})
		c.settle()

		ended := c.do(backTo(id))
		c.settle()
		require.Len(c.t, ended.Warnings, 3)
		require.Contains(c.t, ended.Warnings[1], "prod/shop/web: the public port :8080 is now taken by test/rival, so it is disabled")
		require.Contains(c.t, ended.Warnings[2], "prod/shop/web: the virtual host shop is now taken by test/rival, so it is disabled")
		endpoint := c.app().Tree.Service("web").Endpoints[0]
		require.Equal(c.t, []domain.VHost{{Name: "shop"}, {Name: "www", Enabled: true}}, endpoint.VHostList)
		require.False(c.t, endpoint.PortList[0].Enabled)
		require.NotContains(c.t, c.data().Volumes, "cache")
		require.Len(c.t, c.disks, 3)

		cached := c.mustRead(ended.Saved)["cache"]
		c.do(backTo(ended.Saved))
		c.settle()
		require.True(c.t, strings.HasPrefix(c.content("cache"), cached))
		require.Empty(c.t, c.strays())
	})
}

func TestARollbackChecksFirstAndCanBeCanceledOrTimeOutWhileItWaits(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.editServices(func(services []domain.Service) []domain.Service {
			services[0].Secrets = []domain.SecretUse{{Name: "token"}}
			return services
		})
		needy := c.snapshot()
		c.editServices(func([]domain.Service) []domain.Service { return shop() })
		id, before := c.snapshot(), c.data().Volumes
		c.setTrap(nil)
		require.Contains(c.t, c.try(backTo(needy)).Error, `secret "token" not found`)
		require.Contains(c.t, c.try(domain.Operation{Kind: domain.OperationRestore, Snapshot: id, Volumes: []string{"logs"}}).Error, "has no volume logs")
		require.Empty(c.t, c.seen("restore"))

		web := c.home("web")
		c.change(web, func(h *host) { h.stubborn = true })
		task, queued := c.ask(backTo(id)), c.ask(takeOne)
		c.await("wait", func() bool {
			return strings.HasPrefix(c.store.Agenda(appID).Task(task).Progress.Waiting, "prod/shop/")
		})
		require.NotEmpty(c.t, c.data().Halted)
		c.editAgenda(func(agenda *dao.Agenda) { agenda.Task(task).Canceled, agenda.Task(queued).Canceled = true, true })
		require.Equal(c.t, "it was canceled; live data is untouched", c.outcome(task).Error)
		require.Contains(c.t, c.outcome(queued).Error, "it was canceled")
		require.Empty(c.t, c.data().Halted)

		require.Regexp(c.t, "^after 5m0s, prod/shop/web/0 on host "+web+" .*yet to stop; live data is untouched", c.try(backTo(id)).Error)
		c.change(web, func(h *host) { h.stubborn = false })
		c.settle()
		require.Equal(c.t, before, c.data().Volumes)
		require.Len(c.t, c.disks, 2)
	})
}

func TestWhatIsInNoSnapshotIsKeptAsASpare(t *testing.T) {
	inCluster(t, func(c *cluster) {
		id, before := c.snapshot(), c.data().Volumes
		c.setTrap(func(point string, do func() error) error {
			if point == "finish a" {
				return errors.New("the store is full")
			}
			return do()
		})
		require.Regexp(c.t, "cannot be saved first: host a .* the store is full; with --unsaved", c.try(backTo(id)).Error)
		ended := c.do(domain.Operation{Kind: domain.OperationRollback, Snapshot: id, Unsaved: true})
		c.settle()
		require.Empty(c.t, ended.Saved)
		require.Contains(c.t, ended.Warnings[0], "kept as spare copies")
		require.Len(c.t, c.data().Spares, 2)
		for _, spare := range c.data().Spares {
			require.Equal(c.t, before[spare.Name].Copy, spare.Copy)
			require.Contains(c.t, c.disks, spare.Copy)
		}
	})
}

func TestALostHostsVolumeComesBackElsewhere(t *testing.T) {
	inCluster(t, func(c *cluster) {
		id, old, web := c.snapshot(), c.data().Volumes["db"], c.home("web")
		c.kill(old.HostID)
		require.Contains(c.t, c.try(backTo(id)).Error, "volume db is on host "+old.HostID+", which is silent")
		c.editHost(old.HostID, (*dao.Host).DeclaredGone)
		ended := c.do(backTo(id))
		c.settle()
		require.Equal(c.t, []string{"c", web}, []string{c.home("db"), c.home("web")})
		require.True(c.t, strings.HasPrefix(c.content("db"), c.mustRead(id)["db"]))
		require.Equal(c.t, []string{"db"}, c.store.Catalog(appID).Snapshot(ended.Saved).Missing)
		require.Len(c.t, c.data().Spares, 1)
		require.Equal(c.t, old.Copy, c.data().Spares[0].Copy)

		db := c.data().Volumes["db"]
		require.Equal(c.t, []string{"volume db is left as it is, since the snapshot lacks it"}, c.do(backTo(ended.Saved)).Warnings)
		require.Equal(c.t, db, c.data().Volumes["db"])
	})
}

func TestARestoreTouchesOnlyItsVolumes(t *testing.T) {
	inCluster(t, func(c *cluster) {
		id := c.snapshot()
		c.scribble(" damage")
		web, history := c.home("web"), len(c.app().History)
		work := c.store.Host(web).Work.Version
		ended := c.do(domain.Operation{Kind: domain.OperationRestore, Snapshot: id, Volumes: []string{"db"}, ToHost: "c"})
		c.settle()
		require.Equal(c.t, "c", c.home("db"))
		require.NotContains(c.t, c.content("db"), "damage")
		require.Contains(c.t, c.content("web"), "damage")
		require.Contains(c.t, c.mustRead(ended.Saved)["db"], "damage")
		require.Equal(c.t, []string{"web"}, c.store.Catalog(appID).Snapshot(ended.Saved).Missing)
		require.Equal(c.t, work, c.store.Host(web).Work.Version)
		require.Len(c.t, c.app().History, history)
	})
}

func TestADrainMovesCompanionsTogetherAndBacksOff(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.editServices(func(services []domain.Service) []domain.Service {
			services[1].Volumes = append(slices.Clone(services[1].Volumes), domain.Volume{ResourcePath: "wal", ContainerPath: "/wal"})
			return services
		})
		c.update(func(tx *dao.Tx) error {
			app := c.app().Copy()
			app.Controls["db"] = app.Controls["db"].Restarted()
			tx.PutApp(app)
			return nil
		})
		c.await("second volume", func() bool { return c.data().Volumes["wal"].Filled })
		c.setTrap(func(point string, do func() error) error {
			if strings.HasPrefix(point, "restore") {
				return errors.New("the disk is full")
			}
			return do()
		})
		from := c.home("db")
		c.editHost(from, func(h *dao.Host) domain.Host {
			record := h.Host
			record.Cordoned, record.Draining = true, true
			return record
		})
		pass(2 * time.Minute)
		require.Len(c.t, c.seen("restore"), 3)
		c.setTrap(nil)
		c.await("move", func() bool { return c.home("db") != from })
		require.Equal(c.t, []string{"c", "c"}, []string{c.home("db"), c.home("wal")})
		c.settle()
		require.Len(c.t, c.disks, 3)
	})
}

func TestVolumesOnASharedMount(t *testing.T) {
	inCluster(t, func(c *cluster) {
		mount := domain.SharedMount{Path: "/mnt/shared", Mark: "mark"}
		c.update(func(tx *dao.Tx) error {
			pool := c.store.Pool(domain.DefaultPool)
			settings := pool.Pool
			settings.Shared = mount
			tx.SetPool(pool, settings)
			return nil
		})
		c.do(domain.Operation{Kind: domain.OperationMove, Volumes: []string{"db", "web"}})
		c.settle()
		c.setTrap(nil)
		id := c.snapshot()
		c.requireOneMoment(id)
		require.Len(c.t, c.seen("take"), 1)
		c.scribble(" damage")
		c.do(backTo(id))
		c.settle()
		for name, v := range c.data().Volumes {
			require.Equal(c.t, domain.Copy{Name: name, Generation: v.Generation, PoolID: domain.DefaultPool, Shared: mount}, v.Copy)
			require.NotContains(c.t, c.content(name), "damage")
		}
	})
}

func TestChoresHealAndForgetOnlyWhatIsDoomed(t *testing.T) {
	inCluster(t, func(c *cluster) {
		kept := domain.SpareCopy{Copy: domain.Copy{Name: "old", PoolID: domain.DefaultPool, HostID: "removed"}}
		dropped, waiting := kept, kept
		dropped.Name, dropped.Doomed, waiting.HostID, waiting.Doomed = "older", true, "c", true
		c.kill("c")
		c.update(func(tx *dao.Tx) error {
			data := c.data().Clone()
			db := data.Volumes["db"]
			data.Halted, db.Locked, data.Spares = "by nobody", "by nobody", []domain.SpareCopy{kept, dropped, waiting}
			data.Volumes["db"], data.Volumes["unmade"] = db, domain.LiveVolume{Copy: domain.Copy{Name: "unmade", PoolID: db.PoolID, HostID: db.HostID}}
			tx.SetData(c.store.Holdings(appID), data)
			return nil
		})
		pass(time.Minute)
		require.Empty(c.t, c.data().Halted+c.data().Volumes["db"].Locked)
		require.Equal(c.t, []domain.SpareCopy{kept, waiting}, c.data().Spares)
		require.False(c.t, c.data().Volumes["unmade"].Filled)
		require.Len(c.t, c.mustRead(c.snapshot()), 2)
	})
}
