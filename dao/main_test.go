package dao

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"serviced/coordinator"
	"serviced/coordinator/embedded"
	"serviced/coordinator/zookeeper"
	"serviced/domain"
	"serviced/internal/pki"
	"serviced/internal/testbed"
)

const (
	// patience is how long a test waits for what must happen.
	patience = 60 * time.Second
	// lasting is the timeout of a session that no load on the machine should end.
	lasting = 30 * time.Second
)

var (
	// shared is the server of every test that does not stop it. It holds one cluster at a time.
	shared     *testbed.ZooKeeper
	errShared  error
	startOnce  sync.Once
	sharedTurn sync.Mutex
)

func TestMain(m *testing.M) {
	code := m.Run()
	var err error
	if shared != nil {
		err = shared.Close()
	}
	leak := goleak.Find()
	for start := time.Now(); leak != nil && time.Since(start) < patience; { // the library's Close can take seconds
		leak = goleak.Find()
	}
	if err = errors.Join(err, leak); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func zooKeeperAt(t *testing.T, timeout time.Duration, servers ...string) coordinator.Backend {
	backend, err := zookeeper.New(zookeeper.Config{Servers: servers, SessionTimeout: timeout})
	require.NoError(t, err)
	return backend
}

func openEmbedded(t *testing.T) coordinator.Backend {
	tree, err := embedded.Open(t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, tree.Close()) })
	return tree
}

// borrowZooKeeper gives the shared server, empty, and removes the cluster from it afterwards.
func borrowZooKeeper(t *testing.T, cluster Cluster) coordinator.Backend {
	startOnce.Do(func() {
		shared, errShared = testbed.StartZooKeeper(testbed.ZooKeeperOptions{Quick: true, Settings: map[string]string{"maxSessionTimeout": "60000"}})
	})
	testbed.Require(t, errShared)
	backend := zooKeeperAt(t, lasting, shared.Addrs()...)
	sharedTurn.Lock()
	t.Cleanup(func() {
		defer sharedTurn.Unlock()
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		session, err := backend.Connect(ctx, masterIdentity(cluster.Key))
		require.NoError(t, err)
		defer session.Close()
		require.NoError(t, removeTree(ctx, session, rootDir))
	})
	return backend
}

func newCluster(t *testing.T) Cluster {
	cluster, err := NewCluster(time.Now())
	require.NoError(t, err)
	return cluster
}

// site is a founded cluster on one backend.
type site struct {
	t       *testing.T
	ctx     context.Context
	backend coordinator.Backend
	cluster Cluster
}

func newSite(t *testing.T, backend coordinator.Backend, cluster Cluster) *site {
	s := &site{t: t, ctx: t.Context(), backend: backend, cluster: cluster}
	require.NoError(t, Found(s.ctx, backend, cluster, time.Now()))
	return s
}

func onEmbedded(t *testing.T) *site { return newSite(t, openEmbedded(t), newCluster(t)) }

func onZooKeeper(t *testing.T) *site {
	cluster := newCluster(t)
	return newSite(t, borrowZooKeeper(t, cluster), cluster)
}

func onBoth(t *testing.T, test func(*testing.T, *site)) {
	t.Run("embedded", func(t *testing.T) { test(t, onEmbedded(t)) })
	t.Run("zookeeper", func(t *testing.T) { test(t, onZooKeeper(t)) })
}

// running is a store at work.
type running struct {
	*Store
	*testing.T
	// stop returns the position that the store left on its disk.
	stop func() Position
}

func (s *site) start(seen Position) running {
	id := pki.RandomID(12)
	store, err := NewStore(Config{
		Backend: s.backend, Cluster: s.cluster, Self: Master{ID: id, Name: id, Address: id + ":4979"}, Log: slog.New(slog.DiscardHandler),
		Seen: seen, Remember: func(p Position) error { seen = p; return nil },
	})
	require.NoError(s.t, err)
	ctx, cancel := context.WithCancel(s.ctx)
	var run sync.WaitGroup
	run.Go(func() { store.Run(ctx) })
	stop := func() Position { cancel(); run.Wait(); return seen }
	s.t.Cleanup(func() { stop() })
	return running{Store: store, T: s.t, stop: stop}
}

func (s *site) store() running {
	store := s.start(Position{})
	store.ready()
	return store
}

// ready waits for a connection, and catches up.
func (r running) ready() {
	r.Helper()
	eventually(r.T, func() bool { return r.Sync(r.Context()) == nil })
}

// do makes a change, and catches up with it.
func (r running) do(build func(*Tx) error) {
	r.Helper()
	err := r.Update(r.Context(), build)
	if domain.KindOf(err) == domain.Unavailable { // a short session may expire on a loaded machine
		r.ready()
		err = r.Update(r.Context(), build)
	}
	require.NoError(r.T, err)
	r.ready()
}

func (r running) addPool(id string) {
	r.Helper()
	r.do(func(tx *Tx) error { tx.AddPool(domain.NewPool(id, time.Now())); return nil })
}

func (r running) addHost(id string) {
	r.Helper()
	r.do(func(tx *Tx) error {
		tx.AddHost(domain.Host{ID: id, PoolID: domain.DefaultPool}, domain.Report{Name: id})
		return nil
	})
}

func services(id, deployment, pool, command string) []domain.Service {
	return []domain.Service{{ID: id, DeploymentID: deployment, PoolID: pool, Settings: domain.Settings{Name: id}, Startup: command, Instances: 1}}
}

var errTaken = errors.New("the deployment ID is taken")

// deploy makes the checks and the change that the facade does.
func (r running) deploy(deployment, pool string, apps ...[]domain.Service) error {
	return r.Update(r.Context(), func(tx *Tx) error {
		if r.Pool(pool) == nil {
			return domain.Errorf(domain.NotFound, "no pool")
		}
		if r.HasDeployment(deployment, "") {
			return errTaken
		}
		tx.needPool(pool)
		tx.AddDeployment(deployment)
		for _, app := range apps {
			if err := tx.AddApp(app, nil); err != nil {
				return err
			}
		}
		return nil
	})
}

// setApp makes or changes an application of one service, and returns its revision.
func (r running) setApp(id, command string) string {
	r.Helper()
	r.do(func(tx *Tx) error {
		app := services(id, id, domain.DefaultPool, command)
		if old := r.App(id); old != nil {
			return tx.SetServices(old, app)
		}
		tx.AddDeployment(id)
		return tx.AddApp(app, nil)
	})
	return r.App(id).Name
}

func (r running) lead() *Term {
	r.Helper()
	term, err := r.Claim(r.Context(), domain.DefaultPool)
	require.NoError(r.T, err)
	return term
}

// assign replaces the work of host h1.
func (r running) assign(term *Term, premises Premises, assignments ...domain.Assignment) error {
	change := WorkChange{HostID: "h1", Version: r.Host("h1").Work.Version, Work: &domain.Work{Assignments: assignments}}
	return term.SetWork(r.Context(), r.Stamp(), []WorkChange{change}, premises)
}

// raw is a session that bypasses every store.
type raw struct {
	coordinator.Session
	*site
}

func (s *site) connect(as coordinator.Identity) raw {
	session, err := s.backend.Connect(s.ctx, as)
	require.NoError(s.t, err)
	s.t.Cleanup(session.Close)
	return raw{Session: session, site: s}
}

func (s *site) raw() raw { return s.connect(masterIdentity(s.cluster.Key)) }

func (r raw) do(ops ...coordinator.Op) {
	r.t.Helper()
	require.NoError(r.t, r.Commit(r.ctx, ops...))
}

func (r raw) list(path string) []string {
	r.t.Helper()
	r.do(coordinator.Check(rootDir, coordinator.AnyVersion))
	names, err := r.Children(r.ctx, path, nil)
	require.NoError(r.t, err)
	return names
}

func (r raw) node(path string) coordinator.Node {
	r.t.Helper()
	r.do(coordinator.Check(rootDir, coordinator.AnyVersion))
	node, err := r.Get(r.ctx, path, nil)
	require.NoError(r.t, err)
	return node
}

// dump is every path and all the data from a node down.
func (r raw) dump(path string) []byte {
	data := append([]byte(path), r.node(path).Data...)
	for _, name := range r.list(path) {
		data = append(data, r.dump(path+"/"+name)...)
	}
	return data
}

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, patience, 5*time.Millisecond)
}

// noise is text that does not compress below the given size.
func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.Read(data)
	return base64.StdEncoding.EncodeToString(data)
}
