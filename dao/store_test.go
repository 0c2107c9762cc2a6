package dao

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/coordinator"
	"serviced/domain"
	"serviced/internal/testbed"
)

func TestAWriteIsReadThroughAnotherStore(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		a, b := s.store(), s.store()
		feed := b.Watch(TopicApps | TopicHosts)
		defer feed.Close()
		for i := range 10 {
			id := fmt.Sprintf("pool %d ü%%2F?", i)
			require.NoError(t, a.Update(s.ctx, func(tx *Tx) error { tx.AddPool(domain.NewPool(id, time.Now())); return nil }))
			require.NoError(t, b.Sync(s.ctx))
			require.NotNil(t, b.Pool(id))
		}
		a.addHost("h1")
		a.setApp("shop", "serve")
		b.ready()
		assert.Equal(t, "serve", b.AppOf("shop").Root().Startup)
		assert.Equal(t, "h1", b.Host("h1").Report.Name)
		assert.Equal(t, Changes{Topics: TopicHosts | TopicApps, Hosts: map[string]struct{}{"h1": {}}, Apps: map[string]struct{}{"shop": {}}}, feed.Take())
		assert.Equal(t, a.Stamp(), b.Stamp())

		a.do(func(tx *Tx) error { tx.RemoveApp(a.App("shop")); return nil })
		a.stop()
		eventually(t, func() bool { return slices.ContainsFunc(b.Masters(), func(m *Master) bool { return !m.Up }) })
		b.ready()
		assert.Nil(t, b.AppOf("shop"))
		require.NoError(t, b.deploy("shop", domain.DefaultPool, services("again", "shop", domain.DefaultPool, "x")), "the ID is free again")
	})
}

func TestConcurrentUpdatesLoseNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		stores := []running{s.store(), s.store()}
		const writers, each = 4, 8
		var wg sync.WaitGroup
		for i := range writers {
			wg.Go(func() {
				for range each {
					assert.NoError(t, stores[i%2].countUp())
				}
			})
		}
		wg.Wait()
		stores[0].ready()
		assert.EqualValues(t, writers*each, stores[0].Pool(domain.DefaultPool).ConnectionTimeout)
	})
}

// countUp makes a change that shows how often it was applied.
func (r running) countUp() error {
	return r.Update(r.Context(), func(tx *Tx) error { r.increment(tx); return nil })
}

func (r running) increment(tx *Tx) {
	old := r.Pool(domain.DefaultPool)
	pool := old.Pool
	pool.ConnectionTimeout++
	tx.SetPool(old, pool)
}

// overtake runs an update, and lets a rival in between its first build and its commit.
func (r running) overtake(rival func(), build func(*Tx) error) error {
	var once sync.Once
	return r.Update(r.Context(), func(tx *Tx) error {
		defer once.Do(rival)
		return build(tx)
	})
}

func TestTwoDeploysOfOneIDHaveOneWinner(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		a, b := s.store(), s.store()
		err := a.overtake(func() {
			require.NoError(t, b.deploy("prod", domain.DefaultPool, services("winner", "prod", domain.DefaultPool, "x")))
		}, func(tx *Tx) error {
			if a.HasDeployment("prod", "") {
				return errTaken
			}
			require.NoError(t, tx.AddApp(services("loser", "prod", domain.DefaultPool, "x"), nil))
			tx.AddDeployment("prod")
			return nil
		})
		require.ErrorIs(t, err, errTaken)
		assert.Equal(t, []string{"winner"}, s.raw().list(appsDir))
	})
}

func TestTheLastTwoAppsOfADeploymentFreeItsID(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		a, b := s.store(), s.store()
		require.NoError(t, a.deploy("d", domain.DefaultPool, services("one", "d", domain.DefaultPool, "x"), services("two", "d", domain.DefaultPool, "x")))
		a.ready()
		require.NoError(t, a.overtake(func() {
			b.do(func(tx *Tx) error { tx.RemoveApp(b.App("two")); return nil })
		}, func(tx *Tx) error { tx.RemoveApp(a.App("one")); return nil }))
		assert.Empty(t, s.raw().list(deploymentsDir))
	})
}

func TestAPoolsRemovalRacesADeploy(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		a, b := s.store(), s.store()
		a.addPool("kept")
		a.addPool("gone")
		errInUse := errors.New("in use")
		err := a.overtake(func() { require.NoError(t, b.deploy("d", "kept", services("app", "d", "kept", "x"))) }, func(tx *Tx) error {
			if len(a.Apps()) > 0 {
				return errInUse
			}
			tx.RemovePool(a.Pool("kept"))
			return nil
		})
		require.ErrorIs(t, err, errInUse)

		errNoPool := errors.New("no pool")
		err = a.overtake(func() { b.do(func(tx *Tx) error { tx.RemovePool(b.Pool("gone")); return nil }) }, func(tx *Tx) error {
			if a.Pool("gone") == nil {
				return errNoPool
			}
			tx.needPool("gone")
			return tx.AddApp(services("orphan", "e", "gone", "x"), nil)
		})
		require.ErrorIs(t, err, errNoPool)
		assert.Equal(t, []string{"app"}, s.raw().list(appsDir))
		assert.NotNil(t, a.Pool("kept"))
	})
}

func TestALargeApplicationIsChunkedAndSealed(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		a, tree := s.store(), s.raw()
		const secret = "correct-horse-battery"
		command := noise(3 << 20)
		revision := a.setApp("big", command)
		a.setApp("small", secret)
		a.do(func(tx *Tx) error {
			return tx.AddTemplate(&domain.Template{ID: "t", Name: "t", Services: []domain.Definition{{Command: secret}}})
		})
		assert.GreaterOrEqual(t, len(tree.list(child(blobsDir, revision))), 6)

		b := s.store()
		assert.Equal(t, sha256.Sum256([]byte(command)), sha256.Sum256([]byte(b.App("big").Root().Startup)))
		template, err := b.LoadTemplate(s.ctx, b.Templates()[0])
		require.NoError(t, err)
		assert.Equal(t, secret, template.Services[0].Command)

		stored := tree.dump(rootDir)
		for i, hidden := range [][]byte{[]byte(secret), []byte(command[:32]), s.cluster.Key, s.cluster.CA.Key} {
			assert.False(t, bytes.Contains(stored, hidden), i)
			assert.False(t, bytes.Contains(stored, []byte(base64.StdEncoding.EncodeToString(hidden))), i)
		}
		_, sealed, _ := bytes.Cut(tree.node(child(blobsDir, b.App("small").Name)).Data, []byte("\n"))
		_, err = b.blobs.decoder.DecodeAll(sealed, nil)
		assert.Error(t, err, "it is more than compressed")
	})
}

func TestAChangeTooLargeStoresNothing(t *testing.T) {
	s := onEmbedded(t)
	a := s.store()
	err := a.Update(s.ctx, func(tx *Tx) error {
		tx.AddDeployment("d")
		tx.AddPool(domain.Pool{ID: "p", Description: noise(1 << 20)})
		return tx.AddApp(services("app", "d", domain.DefaultPool, "x"), nil)
	})
	assert.Equal(t, domain.Invalid, domain.KindOf(err))
	assert.Empty(t, s.raw().list(deploymentsDir))
}

func TestANewerFormatIsRefusedByNameAndBlocksNothingElse(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		a, tree := s.store(), s.raw()
		a.addPool("new")
		a.addHost("h1")
		a.setApp("new", "x")
		require.NoError(t, a.deploy("pair", domain.DefaultPool, services("one", "pair", domain.DefaultPool, "x"), services("two", "pair", domain.DefaultPool, "x")))
		readable := tree.node(child(appsDir, "two")).Data
		paths := []string{child(poolsDir, "new"), child(appsDir, "new"), child(appsDir, "two"), child(reportsDir, "h1")}
		for _, path := range paths {
			tree.do(coordinator.Set(path, []byte(`{"Format":2}`), coordinator.AnyVersion))
		}
		a.ready()
		b := s.store()
		for _, store := range []running{a, b} {
			for _, path := range paths {
				assert.Contains(t, store.Faults()[path], "it has format 2")
			}
			assert.ElementsMatch(t, []string{"new", "two"}, store.UnreadableApps())
		}

		for _, err := range []error{
			a.Update(s.ctx, func(tx *Tx) error { tx.SetPool(a.Pool("new"), domain.NewPool("new", time.Now())); return nil }),
			b.Update(s.ctx, func(tx *Tx) error { tx.AddPool(domain.NewPool("new", time.Now())); return nil }),
			b.deploy("new", domain.DefaultPool, services("other", "new", domain.DefaultPool, "x")),
		} {
			assert.ErrorContains(t, err, "/new, which cannot be read: it has format 2")
		}
		assert.JSONEq(t, `{"Format":2}`, string(tree.node(paths[0]).Data))

		require.NoError(t, b.countUp())
		revision := b.setApp("fine", "x")
		a.ready()
		require.NoError(t, a.assign(a.lead(), Premises{Reports: a.Hosts()}, domain.Assignment{Revision: revision}), "a plan may rest on the last good report")

		a.do(func(tx *Tx) error { tx.RemoveApp(a.App("one")); return nil })
		tree.do(coordinator.Set(child(appsDir, "two"), readable, coordinator.AnyVersion))
		a.do(func(tx *Tx) error { tx.RemoveApp(a.App("two")); return nil })
		assert.Equal(t, []string{"new"}, a.UnreadableApps())
	})
}

func TestAnUpdateIsAppliedOnceWhateverIsLost(t *testing.T) {
	s := onZooKeeper(t)
	witness, proxy := s.store(), testbed.NewProxy(t, shared.Addrs()[0])
	s.backend = zooKeeperAt(t, lasting, proxy.Addr())
	reply, request := testbed.Mishap{Kind: testbed.LostReply}, testbed.Mishap{Kind: testbed.LostRequest}
	for i, mishaps := range [][]testbed.Mishap{{reply}, {request}, {reply, reply}, {request, reply}} {
		a, builds := s.store(), 0 // a new store has no chores, whose commits could meet the mishaps
		require.NoError(t, a.Update(s.ctx, func(tx *Tx) error {
			builds++
			proxy.Plan(mishaps...)
			a.increment(tx)
			return nil
		}))
		assert.Equal(t, 1, builds)
		assert.Zero(t, proxy.Pending())
		witness.ready()
		assert.EqualValues(t, i+1, witness.Pool(domain.DefaultPool).ConnectionTimeout)
		a.ready()
		a.stop()
	}
}

func TestWithoutTheCoordinatorReadsAreStaleAndWritesRefused(t *testing.T) {
	s := onZooKeeper(t)
	proxy := testbed.NewProxy(t, shared.Addrs()[0])
	s.backend = zooKeeperAt(t, lasting, proxy.Addr())
	a := s.store()
	a.addPool("p")
	lapsed, err := a.Trust()
	require.NoError(t, err)
	require.NoError(t, a.Settle(s.ctx))
	proxy.Set(testbed.Refusing)
	<-lapsed
	eventually(t, func() bool { return !a.Connected() })
	_, err = a.Trust()
	assert.Equal(t, domain.Unavailable, domain.KindOf(err))
	assert.Equal(t, domain.Unavailable, domain.KindOf(a.Settle(s.ctx)))
	var wg sync.WaitGroup
	wg.Go(func() { assert.Equal(t, domain.Unavailable, domain.KindOf(a.countUp())) })
	stale, err := a.Refresh(s.ctx)
	wg.Wait()
	require.NoError(t, err)
	assert.Contains(t, stale, proxy.Addr())
	assert.Contains(t, stale, "check that a majority")
	assert.NotNil(t, a.Pool("p"))
	assert.False(t, a.Holding())

	// The refused change has waited as long as an election takes, so reads wait no more.
	brief, cancel := context.WithTimeout(s.ctx, readPatience)
	defer cancel()
	again, err := a.Refresh(brief)
	require.NoError(t, err)
	assert.Contains(t, again, "check that a majority")
	assert.NoError(t, brief.Err())

	proxy.Set(testbed.Fair)
	a.ready()
	assert.Zero(t, a.Pool(domain.DefaultPool).ConnectionTimeout)
}

func TestSpentReceiptsAreDeleted(t *testing.T) {
	s := onEmbedded(t)
	a, tree := s.store(), s.raw()
	require.NoError(t, a.countUp())
	eventually(t, func() bool { return len(tree.list(receiptsDir)) == 0 })
}

func TestOldRevisionsAreCachedWithinABound(t *testing.T) {
	kept := revisions{byName: map[string]*keptRevision{}}
	large := make([]*domain.Service, maxKeptServices/8)
	for i := range 100 {
		kept.put(&Revision{Name: strconv.Itoa(i), Services: large})
		require.NotNil(t, kept.get("0"), "one in use stays")
	}
	assert.LessOrEqual(t, len(kept.byName), 9)
	assert.NotNil(t, kept.get("99"))
}

func TestSubtree(t *testing.T) {
	service := func(id, parent string) domain.Service {
		return domain.Service{ID: id, ParentServiceID: parent, Settings: domain.Settings{Name: id}}
	}
	revision := newRevision("r", []domain.Service{service("c", "root"), service("root", ""), service("b", "root"), service("z", "b")})
	for id, want := range map[string][]string{"root": {"root", "b", "z", "c"}, "b": {"b", "z"}, "c": {"c"}, "none": nil} {
		var got []string
		for _, s := range revision.Subtree(id) {
			got = append(got, s.ID)
		}
		assert.Equal(t, want, got)
	}
}
