package scheduler

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"serviced/coordinator"
	"serviced/coordinator/embedded"
	"serviced/dao"
	"serviced/domain"
	"serviced/scheduler/strategy"
)

// cluster is real stores and schedulers on one embedded tree, under synctest's clock.
type cluster struct {
	t        *testing.T
	tree     *embedded.Tree
	identity dao.Cluster
	// store belongs to a master that does not schedule, and stands in for the facade.
	store *dao.Store
	raw   coordinator.Session // with a master's rights
	// trap, if set, is given the next write of work to carry out.
	trap atomic.Pointer[func(commit func() error) error]
}

func inCluster(t *testing.T, test func(c *cluster)) {
	synctest.Test(t, func(t *testing.T) {
		tree, err := embedded.Open(t.TempDir())
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, tree.Close()) })
		c := &cluster{t: t, tree: tree}
		c.identity, err = dao.NewCluster(time.Now())
		require.NoError(t, err)
		require.NoError(t, dao.Found(t.Context(), tree, c.identity, time.Now()))
		c.raw, err = tree.Connect(t.Context(), coordinator.Identity{Name: "master", Password: c.identity.Key.Password("master")})
		require.NoError(t, err)
		c.store = c.start("facade", false).store
		live, err := c.raw.Children(t.Context(), "/serviced/live-masters", nil)
		require.NoError(t, err)
		require.NoError(t, c.raw.Commit(t.Context(), coordinator.Delete("/serviced/live-masters/"+live[0], coordinator.AnyVersion)))
		test(c)
	})
}

// pass moves the clock, and returns when nothing is left to do.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

type master struct {
	store   *dao.Store
	session atomic.Pointer[session]
	cluster *cluster
	stop    func()
}

func (m *master) String() string { return "embedded" }

func (m *master) Connect(ctx context.Context, as coordinator.Identity) (coordinator.Session, error) {
	inner, err := m.cluster.tree.Connect(ctx, as)
	if err != nil {
		return nil, err
	}
	s := &session{Session: inner, cluster: m.cluster, changed: make(chan struct{})}
	s.link, _ = inner.Link()
	m.session.Store(s)
	return s, nil
}

type session struct {
	coordinator.Session
	cluster *cluster

	mu      sync.Mutex
	link    coordinator.Link
	changed chan struct{}
}

func (s *session) Link() (coordinator.Link, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.link, s.changed
}

// setUp drops or restores the connection, which the embedded coordinator never does.
func (s *session) setUp(up bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.link.Up = up; up {
		s.link.Count++
	}
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *session) Close() {
	s.Session.Close()
	s.setUp(false)
}

func (s *session) Commit(ctx context.Context, ops ...coordinator.Op) error {
	commit := func() error { return s.Session.Commit(ctx, ops...) }
	if slices.ContainsFunc(ops, func(op coordinator.Op) bool {
		return op.Kind == coordinator.OpSet && strings.HasPrefix(op.Path, "/serviced/work/")
	}) {
		if trap := s.cluster.trap.Swap(nil); trap != nil {
			return (*trap)(commit)
		}
	}
	return commit()
}

func (c *cluster) start(id string, schedules bool) *master {
	log := slog.New(slog.NewTextHandler(c.t.Output(), nil)).With("master", id)
	m := &master{cluster: c}
	var err error
	m.store, err = dao.NewStore(dao.Config{
		Backend: m, Cluster: c.identity, Self: dao.Master{ID: id, Name: id, Address: id + ":4979"},
		Remember: func(dao.Position) error { return nil }, Log: log,
	})
	require.NoError(c.t, err)
	ctx, cancel := context.WithCancel(c.t.Context())
	var running sync.WaitGroup
	running.Go(func() { m.store.Run(ctx) })
	if schedules {
		running.Go(func() { Run(ctx, m.store, strategy.Builtin(), log) })
	}
	m.stop = func() {
		cancel()
		running.Wait()
	}
	c.t.Cleanup(m.stop)
	pass(0)
	return m
}

func (c *cluster) update(change func(*dao.Tx) error) {
	c.t.Helper()
	require.NoError(c.t, c.store.Update(c.t.Context(), change))
	pass(time.Second)
}

func (c *cluster) addPools(ids ...string) {
	c.update(func(tx *dao.Tx) error {
		for _, id := range ids {
			tx.AddPool(domain.NewPool(id, time.Now()))
		}
		return nil
	})
}

// loads counts the pools that each master leads.
func (c *cluster) loads() map[string]int {
	loads := map[string]int{}
	for _, pool := range c.store.Pools() {
		loads[pool.Leader]++
	}
	return loads
}

func service(id string, instances int, onDisconnect domain.OnDisconnect) domain.Service {
	return domain.Service{
		ID: id, PoolID: domain.DefaultPool, DeploymentID: id, Instances: instances,
		Settings: domain.Settings{Name: id, ImageID: "image", RAMCommitment: "1G", OnDisconnect: onDisconnect},
	}
}

func (c *cluster) deploy(s domain.Service) {
	c.update(func(tx *dao.Tx) error {
		return tx.AddApp([]domain.Service{s}, map[string]domain.Control{s.ID: {Run: true}})
	})
}

// agent is a host of 4G whose instances do as they are told, when follow is called.
type agent struct {
	*dao.HostSession
	t      *testing.T
	report domain.Report
}

func (c *cluster) join(id, poolID string) *agent {
	a := &agent{t: c.t, report: domain.Report{Name: id, Cores: 4, Memory: 4 << 30, Runtimes: []domain.Runtime{domain.RuntimeDocker}}}
	a.report.Network.Interfaces = []domain.Interface{{Name: "eth0"}}
	c.update(func(tx *dao.Tx) error {
		tx.AddHost(domain.Host{ID: id, PoolID: poolID}, a.report)
		return nil
	})
	var err error
	a.HostSession, err = dao.ConnectHost(c.t.Context(), c.tree, id, c.identity.HostPassword(id))
	require.NoError(c.t, err)
	require.NoError(c.t, a.Announce(c.t.Context(), &a.report))
	pass(0)
	return a
}

func (a *agent) read() (*domain.Work, dao.Stamp, int32) {
	node, err := a.Work(a.t.Context(), nil)
	require.NoError(a.t, err)
	work, stamp, err := node.Read()
	require.NoError(a.t, err)
	return work, stamp, node.Version
}

// slots lists the host's work, as in "web/0 web/1(stop)".
func (a *agent) slots() string {
	work, _, _ := a.read()
	var slots []string
	for _, assignment := range work.Assignments {
		slots = append(slots, strings.TrimSuffix(domain.Slot(assignment.Service, assignment.Index)+"("+string(assignment.Order)+")", "()"))
	}
	return strings.Join(slots, " ")
}

func (a *agent) follow() {
	work, _, _ := a.read()
	a.report.Instances = map[string]domain.InstanceReport{}
	for _, assignment := range work.Assignments {
		report := domain.InstanceReport{State: domain.InstanceStarted, Health: domain.Healthy}
		switch {
		case assignment.Order == domain.OrderStop:
			report = domain.InstanceReport{State: domain.InstanceStopped}
		case assignment.Order == domain.OrderHold:
			report = domain.InstanceReport{State: domain.InstanceReady}
		case assignment.Paused:
			report = domain.InstanceReport{State: domain.InstancePaused}
		}
		a.report.Instances[assignment.Key()] = report
	}
	require.NoError(a.t, a.Report(a.t.Context(), &a.report))
	pass(time.Second)
}
