package custody_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serviced/dao"
	"serviced/domain"
	"serviced/internal/vault"
)

var takeOne = domain.Operation{Kind: domain.OperationSnapshot}

func TestASnapshotRunsHooksThenFreezesAndStoresAnImageOnce(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.setTrap(func(point string, do func() error) error {
			if point == "take a" {
				time.Sleep(time.Minute) // far longer than the lease
			}
			return do()
		})
		ended := c.do(domain.Operation{Kind: domain.OperationSnapshot, Tag: "v1", Description: "first", TTL: time.Hour})
		require.Equal(c.t, []string{"pause[db][] " + c.home("db"), "pause[][web] " + c.home("web")}, c.seen("pause")[:2])
		require.Len(c.t, c.seen("begin"), 2)
		require.Len(c.t, c.seen("save-image"), 1)
		s := c.snapshots()[0]
		require.Equal(c.t, domain.SnapshotID(appID, s.TakenAt), ended.Snapshot)
		require.Positive(c.t, min(s.Size, s.Added))
		require.Equal(c.t, domain.Snapshot{
			ID: ended.Snapshot, Description: "first", Tags: []string{"v1"}, Origin: domain.OriginRequest, TakenAt: s.TakenAt, Expires: s.TakenAt.Add(time.Hour),
			Store: "main", Size: s.Size, Added: s.Added, PauseMillis: 60_000,
		}, s)

		c.setTrap(nil)
		c.requireOneMoment(c.snapshot())
		require.Empty(c.t, c.seen("save-image"))
		require.Contains(c.t, c.try(domain.Operation{Kind: domain.OperationSnapshot, Tag: "v1"}).Error, `has the tag "v1" already`)

		c.editServices(func(services []domain.Service) []domain.Service {
			services[1].ImagePin.ID = "sha256:two"
			return services
		})
		require.Equal(c.t, []string{"the snapshot lacks image image (two), which no live host has in full"}, c.do(takeOne).Warnings)

		c.editCatalog(func(catalog *dao.Catalog) {
			for len(catalog.Snapshots) < dao.MaxSnapshots {
				catalog.Snapshots = append(catalog.Snapshots, s)
			}
		})
		require.Contains(c.t, c.try(takeOne).Error, "has 1000 snapshots, which is the most")
	})
}

func TestASpoiledAttemptIsMadeAgainOnlySoOften(t *testing.T) {
	inCluster(t, func(c *cluster) {
		for name, spoil := range map[string]func(){
			"the pause broke": func() { c.change("a", func(h *host) { h.job.lapsed = true }) },
			"the revision changed": func() {
				c.editServices(func(services []domain.Service) []domain.Service { services[0].Description = "new"; return services })
			},
			"a writer was replaced": func() {
				c.update(func(tx *dao.Tx) error {
					app := c.app().Copy()
					app.Controls["web"] = app.Controls["web"].Restarted()
					tx.PutApp(app)
					return nil
				})
				time.Sleep(2 * time.Second)
			},
		} {
			c.once("take a", func(do func() error) error { spoil(); return do() })
			c.requireOneMoment(c.snapshot())
			require.Len(c.t, c.seen("take a"), 2, name)
		}

		c.setTrap(func(point string, do func() error) error {
			if err := do(); err != nil || point != "resume b" {
				return err
			}
			return errors.New("its supervisor died")
		})
		require.Equal(c.t, "host b cannot vouch for the pause: its supervisor died; live data is untouched", c.try(takeOne).Error)
		require.Len(c.t, c.seen("resume b"), 3)

		c.setTrap(func(point string, do func() error) error {
			if point == "begin a" {
				c.depose()
			}
			return do()
		})
		require.Contains(c.t, c.try(takeOne).Error, "it was begun 5 times")
		require.Len(c.t, c.snapshots(), 3)
	})
}

func TestProgressIsSummedOverHostsAndAHostThatDiesIsNamed(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.once("begin a", func(do func() error) error { time.Sleep(time.Minute); return do() })
		id := c.ask(takeOne)
		pass(time.Second)
		require.Equal(c.t, domain.Progress{Step: "storing", Done: 20, Total: 200}, c.store.Agenda(appID).Task(id).Progress)
		c.kill("a")
		require.Equal(c.t, "host a cannot store its volumes: it has gone silent; live data is untouched", c.outcome(id).Error)
		require.Regexp(c.t, "is on host a, which is silent; .*host declare-gone a", c.try(takeOne).Error)
		c.editHost("a", (*dao.Host).DeclaredGone)
		require.Regexp(c.t, "is on host a, which is gone; .*volume restore", c.try(takeOne).Error)
	})
}

func TestAChangeOfTheRootsPoolHandsTheTaskOver(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.update(func(tx *dao.Tx) error { tx.AddPool(domain.NewPool("other", time.Now())); return nil })
		c.once("take a", func(do func() error) error {
			c.editServices(func(services []domain.Service) []domain.Service { services[0].PoolID = "other"; return services })
			time.Sleep(5 * time.Second)
			return do()
		})
		c.requireOneMoment(c.snapshot())
		require.Equal(c.t, int64(2), c.store.Agenda(appID).Attempts)
		pass(10 * time.Second)
		c.settle()
		require.Len(c.t, c.snapshots(), 1)
	})
}

func TestATickFiresOnceAndOldOnesGo(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.editServices(func(services []domain.Service) []domain.Service {
			services[0].SnapshotPolicy = domain.SnapshotPolicy{Schedule: "*/10 * * * *", Keep: 2}
			return services
		})
		taken := func() (minutes []int) {
			for _, s := range c.snapshots() {
				minutes = append(minutes, s.TakenAt.Minute())
			}
			return minutes
		}
		until := func(minute int) {
			pass(time.Until(time.Now().Truncate(time.Hour).Add(time.Duration(minute) * time.Minute)))
		}
		until(9)
		c.once("write", func(do func() error) error { defer c.depose(); return do() })
		until(11)
		require.Equal(c.t, []int{10}, taken())

		c.once("begin a", func(do func() error) error { time.Sleep(25 * time.Minute); return do() })
		until(44)
		require.Len(c.t, c.store.Agenda(appID).Queue, 1)
		until(55)
		require.Equal(c.t, []int{45, 50}, taken())
		require.Len(c.t, c.objects("manifests"), 2)

		c.editServices(func(services []domain.Service) []domain.Service {
			services[0].SnapshotPolicy = domain.SnapshotPolicy{}
			return services
		})
		pass(time.Second)
		c.setTrap(nil)
		pass(time.Hour)
		require.Empty(c.t, c.seen(""), "it is not idle")
	})
}

func TestVerifyMarksDamageAndTheNextSnapshotIsWhole(t *testing.T) {
	inCluster(t, func(c *cluster) {
		id := c.snapshot()
		c.do(domain.Operation{Kind: domain.OperationVerify})
		require.False(c.t, c.snapshots()[0].VerifiedAt.IsZero())

		for _, path := range c.objects("packs") {
			content, err := os.ReadFile(path)
			require.NoError(c.t, err)
			if at := strings.Index(string(content), "layers of"); at >= 0 {
				content[at] ^= 1
				require.NoError(c.t, os.WriteFile(path, content, 0o600))
			}
		}
		require.Contains(c.t, c.try(domain.Operation{Kind: domain.OperationVerify, Snapshot: id}).Error, "snapshot "+id+" is damaged: image sha256:one: ")
		require.Contains(c.t, c.snapshots()[0].Damage, "image sha256:one")

		c.mustRead(c.snapshot())
		c.do(domain.Operation{Kind: domain.OperationVerify})
		require.Empty(c.t, c.snapshots()[0].Damage, "what was stored afresh mends it")
	})
}

func TestReclaimStopsAtWhatItCannotReadAndSparesWhatItDoesNotKnow(t *testing.T) {
	inCluster(t, func(c *cluster) {
		unknown, unreadable, removed := c.snapshot(), c.snapshot(), c.snapshot()
		require.NoError(c.t, os.WriteFile(c.objects("manifests")[1], []byte("noise"), 0o600))
		packs := c.objects("packs")
		c.editCatalog(func(catalog *dao.Catalog) { catalog.Discard("main", removed) })
		pass(2 * time.Minute)
		ended := c.store.Agenda(appID).Ended[3:]
		require.Len(c.t, ended, 3, "it backs off")
		require.Contains(c.t, ended[0].Error, "what snapshot "+unreadable+" needs is not known")
		require.Equal(c.t, packs, c.objects("packs"))

		c.editCatalog(func(catalog *dao.Catalog) { // as if the coordinator had lost the first
			catalog.Discard("main", unreadable)
			catalog.Snapshots, catalog.Indexes = nil, nil
		})
		require.Contains(c.t, c.do(domain.Operation{Kind: domain.OperationReclaim}).Warnings[0], unknown)
		require.Less(c.t, len(c.objects("packs")), len(packs))
		backend := vault.Dir(c.storeDir + "/apps/" + appID)
		repo, err := vault.Open(c.t.Context(), backend, vault.Access{})
		require.NoError(c.t, err)
		m, err := repo.Manifest(c.t.Context(), unknown)
		require.NoError(c.t, err)
		c.editCatalog(func(catalog *dao.Catalog) { catalog.Indexes["main"] = m.Indexes })
		require.Len(c.t, c.mustRead(unknown), 2)
	})
}

func TestALoanLastsWhileItIsRenewed(t *testing.T) {
	inCluster(t, func(c *cluster) {
		lent := func(kind domain.OperationKind) *dao.Task {
			id := c.ask(domain.Operation{Kind: kind})
			c.await("loan", func() bool { return c.store.Agenda(appID).Task(id).Lent != nil })
			return c.store.Agenda(appID).Task(id)
		}
		backup := lent(domain.OperationBackup)
		next := c.ask(takeOne)
		for range 6 {
			c.editAgenda(func(agenda *dao.Agenda) {
				agenda.Queue[0].Lent = &dao.Loan{Store: "main", Renewals: agenda.Queue[0].Lent.Renewals + 1}
			})
			pass(20 * time.Second)
		}
		c.depose()
		pass(20 * time.Second)
		c.requireOneMoment(backup.Snapshot)
		require.Len(c.t, c.snapshots(), 1)
		c.editAgenda(func(agenda *dao.Agenda) { agenda.End(backup.ID, "", time.Now()) })
		taken := c.outcome(next).Snapshot
		c.await("reclaim", func() bool { return len(c.objects("manifests")) == 1 })
		require.Equal(c.t, taken, c.snapshots()[0].ID)

		require.Contains(c.t, c.outcome(lent(domain.OperationImport).ID).Error, "has not been heard from for 30s")
	})
}

func TestARemovedApplicationKeepsItsSnapshotsAndIsForgottenWithTheLast(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.snapshot()
		c.snapshot()
		c.update(func(tx *dao.Tx) error { tx.RemoveApp(c.app()); return nil })
		pass(13 * time.Hour)
		require.Len(c.t, c.snapshots(), 2)
		c.do(domain.Operation{Kind: domain.OperationMove, Volumes: []string{"db"}, ToHost: "c"})
		pass(time.Minute)

		c.mu.Lock()
		clear(c.used) // an operator gives the data up
		c.mu.Unlock()
		c.update(func(tx *dao.Tx) error {
			data := c.data().Clone()
			data.Retire("db", "removed", true)
			data.Retire("web", "removed", true)
			tx.SetData(c.store.Holdings(appID), data)
			return nil
		})
		c.editCatalog(discardAll)
		c.await("oblivion", func() bool { return c.store.Holdings(appID) == nil })
		require.Empty(c.t, c.disks)
		require.Empty(c.t, c.objects("packs"))
		require.Empty(c.t, c.store.Agenda(appID).Ended)
	})
}

func TestWorkOnTheStoreOutlastsTheApplicationsRemoval(t *testing.T) {
	for _, kind := range []domain.OperationKind{domain.OperationReclaim, domain.OperationVerify} {
		for _, poolID := range []string{domain.DefaultPool, "other"} { // from another pool, the task changes leaders too
			t.Run(string(kind)+" in "+poolID, func(t *testing.T) {
				inCluster(t, func(c *cluster) {
					dropped := c.snapshot()
					c.scribble("newer")
					kept := c.snapshot()
					before := c.mustRead(kept)
					c.update(func(tx *dao.Tx) error { tx.AddPool(domain.NewPool("other", time.Now())); return nil })
					c.editServices(func(services []domain.Service) []domain.Service { services[0].PoolID = poolID; return services })
					c.editCatalog(func(catalog *dao.Catalog) { catalog.Discard("main", dropped) })
					var first sync.Mutex
					c.setTrap(func(_ string, do func() error) error {
						if queue := c.store.Agenda(appID).Queue; len(queue) > 0 && queue[0].State == domain.OperationRunning && first.TryLock() {
							c.update(func(tx *dao.Tx) error { tx.RemoveApp(c.app()); return nil })
						}
						return do()
					})
					c.do(domain.Operation{Kind: kind})
					require.Nil(c.t, c.app())
					require.Equal(c.t, before, c.mustRead(kept))
				})
			})
		}
	}
}

func TestApplicationsTakeTurnsButALoanTakesNone(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.setTrap(func(point string, do func() error) error {
			if point != "write" {
				time.Sleep(5 * time.Second)
			}
			return do()
		})
		var ids []string
		for i := range 10 {
			s := shop()[1]
			s.ID, s.ParentServiceID, s.Name = fmt.Sprint("app", i), "", fmt.Sprint("app", i)
			ids = append(ids, s.ID)
			c.update(func(tx *dao.Tx) error {
				agenda := c.store.Agenda(s.ID)
				_, _ = agenda.Add(domain.Operation{Kind: domain.OperationBackup}, time.Now())
				tx.PutAgenda(agenda)
				return tx.AddApp([]domain.Service{s}, nil)
			})
		}
		steps := func() map[string]int {
			counts := map[string]int{}
			for _, id := range ids {
				progress := c.store.Agenda(id).Queue[0].Progress
				counts[progress.Step+progress.Waiting]++
			}
			return counts
		}
		pass(time.Second)
		require.Equal(c.t, map[string]int{"storing images": 8, "the leader of pool default is busy with 8 other applications": 2}, steps())
		pass(10 * time.Second)
		require.Equal(c.t, map[string]int{"lending": 10}, steps())
	})
}
