package chronicle

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/coordinator/embedded"
	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
)

const hostIsSilent = "host h is silent; check the machine, its agent and its way to ZooKeeper"

// cluster is real stores and chroniclers on one embedded tree, under synctest's clock. It is also their history and their network.
type cluster struct {
	t        *testing.T
	tree     *embedded.Tree
	identity dao.Cluster
	masters  sync.Map // by address

	mu      sync.Mutex
	records []domain.Record
	told    int
}

type master struct {
	*dao.Store
	frozen                   atomic.Bool
	stopChronicle, stopStore func()
}

func inCluster(t *testing.T, test func(c *cluster)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		tree, err := embedded.Open(t.TempDir())
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, tree.Close()) })
		c := &cluster{t: t, tree: tree}
		c.identity, err = dao.NewCluster(time.Now())
		require.NoError(t, err)
		require.NoError(t, dao.Found(t.Context(), tree, c.identity, time.Now()))
		test(c)
	})
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (c *cluster) background(run func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(c.t.Context())
	var running sync.WaitGroup
	running.Go(func() { run(ctx) })
	stop = func() { cancel(); running.Wait() }
	c.t.Cleanup(stop)
	return stop
}

func (c *cluster) start(name string) *master {
	store, err := dao.NewStore(dao.Config{
		Backend: c.tree, Cluster: c.identity, Self: dao.Master{ID: name, Name: name, Address: name + ":4979"},
		Remember: func(dao.Position) error { return nil }, Log: slog.New(slog.DiscardHandler),
	})
	require.NoError(c.t, err)
	m := &master{Store: store, stopStore: c.background(store.Run)}
	c.masters.Store(store.Self().Address, m)
	m.stopChronicle = c.background(func(ctx context.Context) { Run(ctx, store, c, c) })
	pass(time.Second)
	return m
}

// freeze is a crash that the coordinator has yet to notice.
func (m *master) freeze() {
	m.stopChronicle()
	m.frozen.Store(true)
}

func (c *cluster) lead(m *master) *dao.Term {
	term, err := m.Claim(c.t.Context(), domain.DefaultPool)
	require.NoError(c.t, err)
	return term
}

func (c *cluster) join(m *master) *dao.HostSession {
	report := domain.Report{Name: "h"}
	require.NoError(c.t, m.Update(c.t.Context(), func(tx *dao.Tx) error {
		tx.AddHost(domain.Host{ID: "h", PoolID: domain.DefaultPool}, report)
		return nil
	}))
	session, err := dao.ConnectHost(c.t.Context(), c.tree, "h", c.identity.HostPassword("h"))
	require.NoError(c.t, err)
	c.t.Cleanup(session.Close)
	require.NoError(c.t, session.Announce(c.t.Context(), &report))
	return session
}

func (c *cluster) CatchUp(ctx context.Context, address string) error {
	if m, _ := c.masters.Load(address); !m.(*master).frozen.Load() {
		return m.(*master).Sync(ctx)
	}
	return errors.New("no answer")
}

func (c *cluster) Record(_ context.Context, records ...domain.Record) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.records = append(c.records, records...)
}

func (c *cluster) Search(_ context.Context, query domain.Query) (found api.Records, _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range slices.Backward(c.records) {
		if slices.Contains(query.Types, r.Type) && slices.Contains(query.HostIDs, r.HostID) {
			found.Records = append(found.Records, r)
		}
	}
	return found, nil
}

// tells lets things settle, and checks what has been recorded since it was last called.
func (c *cluster) tells(wanted ...string) {
	c.t.Helper()
	pass(3 * time.Second)
	c.mu.Lock()
	defer c.mu.Unlock()
	fresh := c.records[c.told:]
	slices.SortFunc(fresh, func(a, b domain.Record) int { return a.At.Compare(b.At) })
	var messages []string
	for _, r := range fresh {
		messages = append(messages, r.Message)
	}
	c.told = len(c.records)
	assert.Equal(c.t, wanted, messages)
}

func TestASuccessorTellsWhatADeadLeaderMissedAndNoMore(t *testing.T) {
	inCluster(t, func(c *cluster) {
		first := c.start("m1")
		c.lead(first)
		c.tells("master m1 now leads pool default")
		second, _ := c.start("m2"), c.start("m3")
		agent := c.join(first)
		c.tells("master m2 is up at m2:4979", "master m3 is up at m3:4979", "host h has joined")

		first.freeze()
		agent.Close()
		c.tells()
		first.stopStore()
		c.tells()
		c.lead(second)
		c.tells(hostIsSilent, "master m1 is down; start it, or forget it with `serviced master remove m1`", "master m2 now leads pool default, in place of m1")
	})
}

func TestAHandOverRepeatsNothing(t *testing.T) {
	inCluster(t, func(c *cluster) {
		first, second := c.start("m1"), c.start("m2")
		term := c.lead(first)
		c.tells("master m2 is up at m2:4979", "master m1 now leads pool default")
		c.join(first)
		require.NoError(c.t, term.Resign(c.t.Context()))
		c.lead(second)
		pass(3 * time.Second)
		assert.ElementsMatch(c.t, []string{"info host.joined: host h has joined", "info pool.leader: master m2 now leads pool default, in place of m1"}, lines(c.records[c.told:]))
	})
}

func TestAHostThatDiedWithTheOnlyMasterIsToldOfOnce(t *testing.T) {
	inCluster(t, func(c *cluster) {
		m := c.start("m1")
		c.lead(m)
		agent := c.join(m)
		c.tells("master m1 now leads pool default", "host h has joined")
		restart := func() {
			m.freeze()
			m.stopStore()
			agent.Close()
			m = c.start("m1")
			c.lead(m)
			pass(startGrace)
		}
		restart()
		c.tells("master m1 now leads pool default", hostIsSilent)
		restart()
		c.tells("master m1 now leads pool default")
	})
}
