package scheduler

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/coordinator"
	"serviced/coordinator/embedded"
	"serviced/coordinator/zookeeper"
	"serviced/dao"
	"serviced/domain"
	"serviced/internal/await"
	"serviced/internal/testbed"
	"serviced/scheduler/strategy"
)

// A takeoverStep is a call that a master makes between a seat falling vacant and its first plan being stored.
type takeoverStep struct {
	name string
	// path begins one of those that the call names.
	path            string
	commit, asOwner bool
}

func takeoverSteps() []takeoverStep {
	return []takeoverStep{
		{name: "seeing the vacancy", path: "/serviced/leaders"},
		{name: "catching up", path: "/serviced/meta/cluster", commit: true},
		{name: "listing earlier terms", path: "/serviced/terms"},
		{name: "claiming the seat", path: "/serviced/leaders/", commit: true},
		{name: "catching up as leader", path: "/serviced/meta/cluster", commit: true, asOwner: true},
		{name: "writing the work", path: "/serviced/work/", commit: true, asOwner: true},
		{name: "writing the backlog", path: "/serviced/backlogs/", commit: true, asOwner: true},
	}
}

// A mishap befalls one call, on the backend by which the successor reaches the coordinator.
type mishap struct {
	name   string
	strike func(call func() error) error
	// mend, if there is one, comes once the successor's session has expired.
	mend func()
	// fatal means that the successor never returns, so that another master must take over.
	fatal, onlyCommits bool
}

// tripwire is a backend on which a mishap befalls the first call of a step, once it is armed.
type tripwire struct {
	coordinator.Backend
	step                    takeoverStep
	strike                  func(call func() error) error
	armed, tripped, claimed atomic.Bool
}

func (w *tripwire) Connect(ctx context.Context, as coordinator.Identity) (coordinator.Session, error) {
	s, err := w.Backend.Connect(ctx, as)
	if err != nil {
		return nil, err
	}
	return wiredSession{s, w}, nil
}

func (w *tripwire) pass(commit bool, paths []string, call func() error) error {
	names := func(prefix string) bool {
		return slices.ContainsFunc(paths, func(path string) bool { return strings.HasPrefix(path, prefix) })
	}
	if commit && names("/serviced/leaders/") {
		defer w.claimed.Store(true)
	}
	if w.step.commit != commit || w.step.asOwner && !w.claimed.Load() || !names(w.step.path) || !w.armed.Swap(false) {
		return call()
	}
	defer w.tripped.Store(true)
	return w.strike(call)
}

type wiredSession struct {
	coordinator.Session
	wire *tripwire
}

func (s wiredSession) Children(ctx context.Context, path string, watcher coordinator.Watcher) (names []string, err error) {
	err = s.wire.pass(false, []string{path}, func() (err error) {
		names, err = s.Session.Children(ctx, path, watcher)
		return err
	})
	return names, err
}

func (s wiredSession) Commit(ctx context.Context, ops ...coordinator.Op) error {
	var paths []string
	for _, op := range ops {
		paths = append(paths, op.Path)
	}
	return s.wire.pass(true, paths, func() error { return s.Session.Commit(ctx, ops...) })
}

// succession is a cluster of one host, on any coordinator and either clock. Its own master never schedules.
type succession struct {
	t        *testing.T
	backend  coordinator.Backend
	identity dao.Cluster
	store    *dao.Store
	host     *agent
	deployed int
}

func newSuccession(t *testing.T, backend coordinator.Backend) *succession {
	s := &succession{t: t, backend: backend}
	var err error
	s.identity, err = dao.NewCluster(time.Now())
	require.NoError(t, err)
	require.NoError(t, dao.Found(t.Context(), backend, s.identity, time.Now()))
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	s.store = s.connect(t.Context(), &running, "m9", backend) // it sorts last, so no vacancy is left to it

	s.host = &agent{t: t, report: domain.Report{Name: "a", Cores: 4, Memory: 1 << 40, Runtimes: []domain.Runtime{domain.RuntimeDocker}}}
	require.NoError(t, s.store.Update(t.Context(), func(tx *dao.Tx) error {
		tx.AddHost(domain.Host{ID: "a", PoolID: domain.DefaultPool}, s.host.report)
		return nil
	}))
	s.host.HostSession, err = dao.ConnectHost(t.Context(), backend, "a", s.identity.HostPassword("a"))
	require.NoError(t, err)
	t.Cleanup(s.host.Close)
	require.NoError(t, s.host.Announce(t.Context(), &s.host.report))
	return s
}

func (s *succession) await(what string, done func() bool) {
	s.t.Helper()
	for giveUp := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		require.True(s.t, time.Now().Before(giveUp), "waited in vain until %s", what)
	}
}

func (s *succession) log(id string) *slog.Logger {
	return slog.New(slog.NewTextHandler(s.t.Output(), nil)).With("master", id)
}

func (s *succession) connect(ctx context.Context, running *sync.WaitGroup, id string, backend coordinator.Backend) *dao.Store {
	store, err := dao.NewStore(dao.Config{
		Backend: backend, Cluster: s.identity, Self: dao.Master{ID: id, Name: id, Address: id + ":4979"},
		Remember: func(dao.Position) error { return nil }, Log: s.log(id),
	})
	require.NoError(s.t, err)
	running.Go(func() { store.Run(ctx) })
	s.await(id+" is connected", func() bool { return store.Connected() && store.Sync(ctx) == nil })
	return store
}

func (s *succession) deploy() {
	s.deployed++
	next := service(fmt.Sprint("web", s.deployed), 1, "")
	require.NoError(s.t, s.store.Update(s.t.Context(), func(tx *dao.Tx) error {
		return tx.AddApp([]domain.Service{next}, map[string]domain.Control{next.ID: {Run: true}})
	}))
}

// takeOver vacates the seat, has a mishap befall m1 at one step of taking it, and returns how long the pool had no working leader.
func (s *succession) takeOver(line coordinator.Backend, step takeoverStep, m mishap) time.Duration {
	ctx, cancel := context.WithCancel(s.t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	var term *dao.Term
	s.await("the seat is held", func() bool { term, _ = s.store.Claim(ctx, domain.DefaultPool); return term != nil })
	s.deploy()
	wire := &tripwire{Backend: line, step: step, strike: m.strike}
	successor := s.connect(ctx, &running, "m1", wire)
	running.Go(func() { Run(ctx, successor, strategy.Builtin(), s.log("m1")) })

	vacated := time.Now()
	wire.armed.Store(true)
	require.NoError(s.t, term.Resign(ctx))
	s.await("the mishap has happened", wire.tripped.Load)
	heir := "m1"
	if m.fatal {
		heir = "m2"
		standby := s.connect(ctx, &running, heir, s.backend)
		running.Go(func() { Run(ctx, standby, strategy.Builtin(), s.log("m2")) })
	}
	if m.mend != nil {
		s.await("the session has expired", func() bool {
			return !slices.ContainsFunc(s.store.Masters(), func(m *dao.Master) bool { return m.ID == "m1" && m.Up })
		})
		m.mend()
	}
	s.deploy()
	s.await(heir+" leads, and has placed each service once", func() bool {
		work, _, _ := s.host.read()
		return len(work.Assignments) == s.deployed && s.store.Pool(domain.DefaultPool).Leader == heir
	})
	return time.Since(vacated)
}

// failEachStep returns the longest that a takeover took.
func (s *succession) failEachStep(line func() (coordinator.Backend, []mishap)) (longest time.Duration) {
	_, kinds := line()
	for kind := range kinds {
		for _, step := range takeoverSteps() {
			backend, mishaps := line()
			if m := mishaps[kind]; step.commit || !m.onlyCommits {
				s.t.Logf("--- while %s, %s", step.name, m.name)
				took := s.takeOver(backend, step, m)
				s.t.Logf("--- that took %s", took)
				longest = max(longest, took)
			}
		}
	}
	return longest
}

// simulatedLine leads to the embedded tree, and fails as a connection to ZooKeeper does.
type simulatedLine struct {
	*master
	silent atomic.Bool
}

func (l *simulatedLine) Connect(ctx context.Context, as coordinator.Identity) (coordinator.Session, error) {
	if l.silent.Load() {
		return nil, coordinator.ErrUnavailable
	}
	return l.master.Connect(ctx, as)
}

func (l *simulatedLine) mishaps() []mishap {
	drop := func() {
		s := l.session.Load()
		s.setUp(false)
		time.AfterFunc(s.Timeout()/3, func() { s.setUp(!await.Closed(s.Done())) })
	}
	fallSilent := func(call func() error) error {
		_ = call()
		s := l.session.Load()
		l.silent.Store(true)
		s.setUp(false)
		time.AfterFunc(s.Timeout(), s.Close)
		return coordinator.ErrUncertain
	}
	return []mishap{
		{name: "the request is lost", strike: func(func() error) error { drop(); return coordinator.ErrUnavailable }},
		{name: "the reply is lost", onlyCommits: true, strike: func(call func() error) error { _ = call(); drop(); return coordinator.ErrUncertain }},
		{name: "the session expires", strike: fallSilent, mend: func() { l.silent.Store(false) }},
		{name: "the master dies", strike: fallSilent, fatal: true},
	}
}

func TestFieldFailure04EachStepOfATakeoverMayFail(t *testing.T) {
	// Only a simulated clock can hold the bound: a real one measures the machine's load.
	t.Run("within two session timeouts", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			tree, err := embedded.Open(t.TempDir())
			require.NoError(t, err)
			t.Cleanup(func() { require.NoError(t, tree.Close()) })
			s := newSuccession(t, tree)
			longest := s.failEachStep(func() (coordinator.Backend, []mishap) {
				line := &simulatedLine{master: &master{cluster: &cluster{tree: tree}}}
				return line, line.mishaps()
			})
			assert.Less(t, longest, 2*s.host.Timeout())
			assert.GreaterOrEqual(t, longest, s.host.Timeout(), "a seat that a dead master holds is freed only when its session expires")
		})
	})

	t.Run("on ZooKeeper", func(t *testing.T) {
		servers := testbed.ZooKeeperForTest(t, 1).Addrs()
		proxy := testbed.NewProxy(t, servers[0])
		direct, err := zookeeper.New(zookeeper.Config{Servers: servers, SessionTimeout: time.Minute})
		require.NoError(t, err)
		proxied, err := zookeeper.New(zookeeper.Config{Servers: []string{proxy.Addr()}, SessionTimeout: 800 * time.Millisecond})
		require.NoError(t, err)
		plan := func(kind testbed.MishapKind) func(func() error) error {
			return func(call func() error) error { proxy.Plan(testbed.Mishap{Kind: kind}); return call() }
		}
		newSuccession(t, direct).failEachStep(func() (coordinator.Backend, []mishap) {
			return proxied, []mishap{
				{name: "the request is lost", onlyCommits: true, strike: plan(testbed.LostRequest)},
				{name: "the reply is lost", onlyCommits: true, strike: plan(testbed.LostReply)},
				{
					name:   "the session expires",
					strike: func(call func() error) error { proxy.Set(testbed.BlackHole); return call() },
					mend:   func() { proxy.Set(testbed.Fair) },
				},
			}
		})
		assert.Zero(t, proxy.Pending())
	})
}
