package custody_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serviced/dao"
	"serviced/domain"
	"serviced/internal/vault"
)

func restoreOf(id string, volumes ...string) domain.Operation {
	return domain.Operation{Kind: domain.OperationRestore, Snapshot: id, Volumes: volumes}
}

func reinstatement(c domain.Copy) domain.Operation {
	return domain.Operation{Kind: domain.OperationRestore, Volumes: []string{c.Name}, Spare: &c.Generation}
}

// rot garbles the file's content in each pack that has some text.
func (c *cluster) rot(text string) {
	found := false
	for _, path := range c.objects("packs") {
		content, err := os.ReadFile(path)
		require.NoError(c.t, err)
		if at := strings.Index(string(content), text); at >= 0 {
			content[at], found = 0, true
			require.NoError(c.t, os.WriteFile(path, content, 0o600))
		}
	}
	require.True(c.t, found)
}

// addIdle enters a volume beside db's that nothing writes to, so that snapshots share its blobs.
func (c *cluster) addIdle(content string) domain.Copy {
	idle := c.data().Volumes["db"]
	idle.Name = "idle"
	c.change(idle.HostID, func(h *host) { h.disks[idle.Copy] = content })
	c.update(func(tx *dao.Tx) error {
		data := c.data().Clone()
		data.Volumes["idle"] = idle
		tx.SetData(c.store.Holdings(appID), data)
		return nil
	})
	return idle.Copy
}

func (c *cluster) verifications() (n int) {
	for _, op := range c.store.Agenda(appID).Ended {
		if op.Kind == domain.OperationVerify {
			n++
		}
	}
	return n
}

func TestAReplacedCopyOutlivesASavedSnapshotThatSharesDamage(t *testing.T) {
	for _, kind := range []domain.OperationKind{domain.OperationRollback, domain.OperationRestore} {
		t.Run(string(kind), func(t *testing.T) {
			inCluster(t, func(c *cluster) {
				idle := c.addIdle("early")
				op := restoreOf(c.snapshot(), "idle")
				c.change(idle.HostID, func(h *host) { h.disks[idle] = "precious" })
				c.snapshot()
				c.rot("precious")
				op.Kind = kind
				saved := c.do(op).Saved
				c.settle()
				require.Equal(c.t, "early", c.content("idle"))
				require.NotEmpty(c.t, c.store.Catalog(appID).Snapshot(saved).Damage)
				require.Contains(c.t, c.data().Spares, domain.SpareCopy{Copy: idle, Why: "replaced, and kept because snapshot " + saved + ", which was to hold it, is damaged"})

				c.do(reinstatement(idle))
				require.Equal(c.t, "precious", c.content("idle"))
			})
		})
	}
}

func TestAVolumeThatTheSnapshotNeverHadIsKept(t *testing.T) {
	inCluster(t, func(c *cluster) {
		id := c.snapshot()
		idle := c.addIdle("precious")
		ended := c.do(backTo(id))
		c.settle()
		require.Len(c.t, ended.Warnings, 1)
		require.Contains(c.t, ended.Warnings[0], fmt.Sprintf("idle@%d", idle.Generation))
		require.Len(c.t, c.data().Spares, 1)

		require.Empty(c.t, c.do(reinstatement(idle)).Warnings)
		require.Equal(c.t, "precious", c.content("idle"))
		require.Empty(c.t, c.data().Spares)
	})
}

func TestDamageThatAnOperationMeetsIsMarkedOnce(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.addIdle("precious")
		id := c.snapshot()
		c.rot("precious")
		require.Contains(c.t, c.try(backTo(id)).Error, "snapshots are verified next")
		c.settle()
		require.Contains(c.t, c.snapshots()[0].Damage, "volume idle")

		c.setTrap(func(point string, do func() error) error {
			if strings.HasPrefix(point, "restore") {
				return errors.New(vault.ErrDamaged.Error())
			}
			return do()
		})
		for _, want := range []int{1, 2} {
			require.NotEmpty(c.t, c.try(domain.Operation{Kind: domain.OperationMove, Volumes: []string{"db"}, ToHost: "c"}).Error)
			c.settle()
			require.Equal(c.t, want, c.verifications())
			pass(time.Hour)
		}
	})
}

func TestASpareIsMadeLiveOnlyWhereAHostHasIt(t *testing.T) {
	inCluster(t, func(c *cluster) {
		old := c.data().Volumes["db"].Copy
		spare, absent := old, old
		c.update(func(tx *dao.Tx) error {
			data := c.data().Clone()
			spare.HostID, spare.Generation, absent.Generation = "c", data.Reserve(), data.Reserve()
			data.Spares = []domain.SpareCopy{{Copy: spare}, {Copy: absent}}
			tx.SetData(c.store.Holdings(appID), data)
			return nil
		})
		c.change("c", func(h *host) { h.disks[spare] = "newest" })
		pass(0)
		require.Contains(c.t, c.try(reinstatement(absent)).Error, "does not list the spare copy")
		require.Contains(c.t, c.try(reinstatement(old)).Error, "is live already")

		require.Contains(c.t, c.do(reinstatement(spare)).Warnings[0], fmt.Sprintf("kept as the spare db@%d", old.Generation))
		c.settle()
		require.Equal(c.t, spare, c.data().Volumes["db"].Copy)
		require.True(c.t, strings.HasPrefix(c.content("db"), "newest "))
		require.Contains(c.t, c.disks, old)

		c.kill(old.HostID)
		require.Contains(c.t, c.try(reinstatement(old)).Error, "which is away")
	})
}

func TestANamedHostMustSuitTheUsers(t *testing.T) {
	inCluster(t, func(c *cluster) {
		id, before := c.snapshot(), c.data().Volumes
		c.update(func(tx *dao.Tx) error {
			hog := domain.Service{ID: "hog", PoolID: domain.DefaultPool, DeploymentID: "test", Instances: 1, Settings: domain.Settings{Name: "hog", ImageID: "image", RAMCommitment: "7500M"}}
			return tx.AddApp([]domain.Service{hog}, map[string]domain.Control{"hog": {Run: true}})
		})
		pass(10 * time.Second)
		for _, kind := range []domain.OperationKind{domain.OperationMove, domain.OperationRestore} {
			refusal := c.try(domain.Operation{Kind: kind, Snapshot: id, Volumes: []string{"db"}, ToHost: "c"}).Error
			require.Contains(c.t, refusal, "host c cannot take volume db and its users: it is short of memory")
		}
		c.editServices(func(services []domain.Service) []domain.Service {
			services[2].Constraints = []domain.Constraint{"ssd"}
			return services
		})
		require.Regexp(c.t, "cannot take volume web .*ssd", c.try(domain.Operation{Kind: domain.OperationMove, Volumes: []string{"web"}, ToHost: c.home("db")}).Error)
		require.Equal(c.t, before, c.data().Volumes)
	})
}

func TestARestoreBringsBackLostCompanions(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.editServices(func(services []domain.Service) []domain.Service {
			services[1].Volumes = append(slices.Clone(services[1].Volumes), domain.Volume{ResourcePath: "wal", ContainerPath: "/wal"})
			return services
		})
		early := c.snapshot()
		c.update(func(tx *dao.Tx) error {
			app := c.app().Copy()
			app.Controls["db"] = app.Controls["db"].Restarted()
			tx.PutApp(app)
			return nil
		})
		c.await("second volume", func() bool { return c.data().Volumes["wal"].Filled })
		id, lost := c.snapshot(), c.home("db")
		c.kill(lost)
		pass(time.Second)
		c.editHost(lost, (*dao.Host).DeclaredGone)
		require.Contains(c.t, c.do(restoreOf(early, "db")).Warnings[0], "but the snapshot lacks it")
		pass(10 * time.Second)
		require.Contains(c.t, fmt.Sprintf("%+v", c.store.Pool(domain.DefaultPool).Backlog), "bring wal back with `serviced volume restore`")

		require.Equal(c.t, []string{"volume wal is needed too, and was lost with host " + lost + ", so it is restored from the same snapshot"}, c.do(restoreOf(id, "db")).Warnings)
		c.settle()
		require.Equal(c.t, c.home("db"), c.home("wal"))
		require.True(c.t, strings.HasPrefix(c.content("wal"), c.mustRead(id)["wal"]))
	})
}
