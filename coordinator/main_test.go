package coordinator_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"serviced/coordinator"
	"serviced/coordinator/embedded"
	"serviced/coordinator/zookeeper"
	"serviced/internal/testbed"
)

const (
	// patience is how long a test waits for what must happen.
	patience = 40 * time.Second
	poll     = 5 * time.Millisecond
	// lasting is the timeout of a session that no load on the machine should end, and brief that of one meant to expire.
	lasting = 30 * time.Second
	brief   = 2 * time.Second

	anyVersion = coordinator.AnyVersion
)

var (
	owner    = coordinator.Identity{Name: "owner", Password: "secret"}
	ownerAll = coordinator.Grant{To: owner, Rights: coordinator.All}

	// shared is the server of every test that does not stop it.
	shared    *testbed.ZooKeeper
	errShared error
	startOnce sync.Once
)

func TestMain(m *testing.M) {
	code := m.Run()
	var err error
	if shared != nil {
		err = shared.Close()
	}
	if err = errors.Join(err, leakedGoroutines()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

// leakedGoroutines allows for the library, whose Close can take seconds to give up.
func leakedGoroutines() error {
	for start := time.Now(); ; {
		if err := goleak.Find(); err == nil || time.Since(start) > patience {
			return err
		}
	}
}

func startZooKeeper(members int) (*testbed.ZooKeeper, error) {
	return testbed.StartZooKeeper(testbed.ZooKeeperOptions{
		Members: members, Quick: true, Settings: map[string]string{"maxSessionTimeout": "60000"},
	})
}

func sharedZooKeeper(t *testing.T) *testbed.ZooKeeper {
	startOnce.Do(func() { shared, errShared = startZooKeeper(1) })
	testbed.Require(t, errShared)
	return shared
}

func ownZooKeeper(t *testing.T, members int) *testbed.ZooKeeper {
	z, err := startZooKeeper(members)
	testbed.Require(t, err)
	t.Cleanup(func() { assert.NoError(t, z.Close()) })
	return z
}

func backendAt(t *testing.T, timeout time.Duration, servers ...string) coordinator.Backend {
	backend, err := zookeeper.New(zookeeper.Config{Servers: servers, SessionTimeout: timeout})
	require.NoError(t, err)
	return backend
}

// onBoth runs one case of the contract on each backend.
func onBoth(t *testing.T, test func(*testing.T, *tree)) {
	t.Parallel()
	t.Run("embedded", func(t *testing.T) {
		backend, err := embedded.Open(t.TempDir())
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, backend.Close()) })
		test(t, newTree(t, backend))
	})
	t.Run("zookeeper", func(t *testing.T) { test(t, onZooKeeper(t, sharedZooKeeper(t))) })
}

// tree is a test's own part of a backend, with the owner's session on it.
type tree struct {
	coordinator.Session
	t       *testing.T
	ctx     context.Context
	backend coordinator.Backend
	root    string
}

func onZooKeeper(t *testing.T, z *testbed.ZooKeeper) *tree {
	return newTree(t, backendAt(t, lasting, z.Addrs()...))
}

func newTree(t *testing.T, backend coordinator.Backend) *tree {
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	t.Cleanup(cancel)
	tr := &tree{t: t, ctx: ctx, backend: backend, root: "/" + rand.Text()}
	tr.Session = tr.connect(owner)
	tr.do(coordinator.Create(tr.root, nil, ownerAll))
	return tr
}

func (tr *tree) connect(as coordinator.Identity) coordinator.Session {
	return tr.connectTo(tr.backend, as)
}

func (tr *tree) connectTo(backend coordinator.Backend, as coordinator.Identity) coordinator.Session {
	tr.t.Helper()
	s, err := backend.Connect(tr.ctx, as)
	require.NoError(tr.t, err)
	tr.t.Cleanup(s.Close)
	return s
}

func (tr *tree) at(name string) string { return path.Join(tr.root, name) }

func (tr *tree) create(name, data string) coordinator.Op {
	return coordinator.Create(tr.at(name), []byte(data), ownerAll)
}

func (tr *tree) ephemeral(name string) coordinator.Op {
	return coordinator.CreateEphemeral(tr.at(name), nil, ownerAll)
}

func (tr *tree) set(name, data string) coordinator.Op {
	return coordinator.Set(tr.at(name), []byte(data), anyVersion)
}

func (tr *tree) remove(name string) coordinator.Op {
	return coordinator.Delete(tr.at(name), anyVersion)
}

func (tr *tree) check(name string) coordinator.Op { return coordinator.Check(tr.at(name), anyVersion) }

func (tr *tree) do(ops ...coordinator.Op) {
	tr.t.Helper()
	require.NoError(tr.t, tr.Commit(tr.ctx, ops...))
}

func (tr *tree) node(name string) coordinator.Node {
	tr.t.Helper()
	node, err := tr.Get(tr.ctx, tr.at(name), nil)
	require.NoError(tr.t, err)
	return node
}

func (tr *tree) list(name string) []string {
	tr.t.Helper()
	names, err := tr.Children(tr.ctx, tr.at(name), nil)
	require.NoError(tr.t, err)
	return names
}

func (tr *tree) awaitGone(name string) {
	tr.t.Helper()
	eventually(tr.t, func() bool {
		_, err := tr.Get(tr.ctx, tr.at(name), nil)
		return errors.Is(err, coordinator.ErrNoNode)
	})
}

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, patience, poll)
}

func receive[T any](t *testing.T, c <-chan T) T {
	t.Helper()
	select {
	case value := <-c:
		return value
	case <-time.After(patience):
		require.FailNow(t, "nothing came on the channel")
		panic("unreachable")
	}
}

func inBackground(call func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- call() }()
	return result
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func cancelled(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	cancel()
	return ctx
}

func requireRefusal(t *testing.T, err error, index int, why error) {
	t.Helper()
	var refusal *coordinator.OpError
	require.ErrorAs(t, err, &refusal)
	require.ErrorIs(t, err, why)
	require.Equal(t, index, refusal.Index)
}

// ear is a watcher that remembers what it was told.
type ear struct {
	mu    sync.Mutex
	paths []string
}

func (e *ear) Notify(path string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.paths = append(e.paths, path)
}

// heard returns what it was told since it was last asked.
func (e *ear) heard() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	paths := e.paths
	e.paths = nil
	return paths
}
