package dao

import (
	"errors"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/coordinator"
	"serviced/domain"
	"serviced/internal/testbed"
)

func TestFound(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		a := s.store()
		a.addPool("p")
		before := a.position()
		require.NoError(t, Found(s.ctx, s.backend, s.cluster, time.Now().Add(time.Hour)))
		other := &site{t: t, ctx: s.ctx, backend: s.backend, cluster: newCluster(t)}
		require.ErrorIs(t, Found(s.ctx, s.backend, other.cluster, time.Now()), ErrOtherCluster)
		stranger := other.start(Position{})
		eventually(t, func() bool { _, _, trouble := stranger.state(); return errors.Is(trouble, ErrOtherCluster) })
		require.ErrorIs(t, stranger.Accept(s.ctx, time.Now()), ErrOtherCluster)
		a.ready()
		assert.Equal(t, before, a.position())
		assert.Len(t, a.Pools(), 2)
		assert.Len(t, a.Masters(), 1)
	})
}

func TestFoundingOutlastsLostMessages(t *testing.T) {
	s := onZooKeeper(t)
	proxy := testbed.NewProxy(t, shared.Addrs()[0])
	proxy.Plan(testbed.Mishap{Kind: testbed.LostRequest}, testbed.Mishap{Kind: testbed.LostReply})
	require.NoError(t, Found(s.ctx, zooKeeperAt(t, lasting, proxy.Addr()), s.cluster, time.Now()))
	assert.Zero(t, proxy.Pending())
}

func TestPositionsCompareAcrossAWrap(t *testing.T) {
	before, after := Position{Plans: math.MaxInt32}, Position{Plans: math.MinInt32}
	assert.True(t, before.Behind(after))
	assert.False(t, after.Behind(before))
	assert.False(t, Position{Epoch: 2}.Behind(Position{Epoch: 1, Edits: 9}))
	assert.True(t, Position{Epoch: 1, Edits: 9}.Behind(Position{Epoch: 2}))
}

// holds waits until the store holds, and checks that it has kept its cache.
func (r running) holds(why error, pool string) {
	r.Helper()
	eventually(r.T, r.Holding)
	_, _, trouble := r.state()
	assert.ErrorIs(r.T, trouble, why)
	assert.False(r.T, r.Connected())
	if pool != "" {
		assert.NotNil(r.T, r.Pool(pool))
		assert.NotNil(r.T, r.App("app"))
		assert.NotNil(r.T, r.Host("h1"))
	}
}

func TestZooKeeperRestoredAndWiped(t *testing.T) {
	t.Parallel()
	z := testbed.ZooKeeperForTest(t, 1)
	s := newSite(t, zooKeeperAt(t, 2*time.Second, z.Addrs()...), newCluster(t))
	first := s.store()
	first.addHost("h1")
	first.setApp("app", "x")
	early := first.stop()
	backup, err := z.Backup()
	require.NoError(t, err)
	require.NoError(t, z.Start())

	a, second := s.store(), s.store()
	a.addPool("lost")
	second.ready()
	late := second.stop()
	require.True(t, early.Behind(late))

	require.NoError(t, z.Restore(backup))
	require.NoError(t, z.Start())
	unaware := s.start(early)
	a.holds(errOlder, "lost")
	unaware.holds(errOlder, "")
	restarted := s.start(late)
	restarted.holds(errOlder, "")
	err = a.countUp()
	assert.Equal(t, domain.Unavailable, domain.KindOf(err))
	assert.ErrorContains(t, err, "serviced cluster recover")
	assert.Equal(t, late, restarted.stop())

	require.NoError(t, unaware.Accept(s.ctx, time.Now()))
	restarted = s.start(late)
	for _, store := range []running{a, unaware, restarted} {
		store.ready()
		assert.Nil(t, store.Pool("lost"))
		assert.NotNil(t, store.App("app"))
		assert.Greater(t, store.Stamp().Epoch, late.Epoch)
	}
	a.addPool("later")
	unaware.stop()
	late = restarted.stop()

	require.NoError(t, z.Wipe())
	require.NoError(t, z.Start())
	restarted = s.start(late)
	a.holds(errEmpty, "later")
	restarted.holds(errEmpty, "")
	_, err = s.raw().Get(s.ctx, rootDir, nil)
	require.ErrorIs(t, err, coordinator.ErrNoNode, "nothing is written")

	require.NoError(t, a.Accept(s.ctx, time.Now()))
	for _, store := range []running{a, restarted} {
		store.ready()
		assert.Len(t, store.Pools(), 1)
		assert.Empty(t, store.Apps())
		assert.Empty(t, store.Hosts())
	}
	a.setApp("app", "x")
}

func TestAMasterThatHasSeenMoreStopsThoseThatHaveNot(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		unaware := s.store()
		unaware.addHost("h1")
		unaware.setApp("app", "x")
		term := unaware.lead()
		seen := unaware.position()
		seen.Plans++
		restarted := s.start(seen)
		restarted.holds(errOlder, "")
		unaware.holds(errOlder, domain.DefaultPool)
		require.ErrorIs(t, unaware.assign(term, Premises{}), coordinator.ErrDeposed)

		require.NoError(t, restarted.Accept(s.ctx, time.UnixMilli(0)), "a wrong clock does no harm")
		unaware.ready()
		restarted.ready()
		assert.Greater(t, restarted.stop().Epoch, seen.Epoch)
	})
}

func TestMove(t *testing.T) {
	from := onEmbedded(t)
	a := from.store()
	a.addHost("h1")
	a.setApp("removed", "x")
	big := a.setApp("big", noise(600<<10))
	require.NoError(t, a.assign(a.lead(), Premises{}, domain.Assignment{Revision: big}))
	a.stop()
	to := &site{t: t, ctx: from.ctx, backend: borrowZooKeeper(t, from.cluster), cluster: from.cluster}
	move := func() error { return Move(from.ctx, from.backend, to.backend, from.cluster, time.Now()) }
	require.NoError(t, move())

	// The master did not get to record the move, and ran where it was for a while.
	a = from.store()
	a.do(func(tx *Tx) error { tx.RemoveApp(a.App("removed")); return nil })
	seen := a.stop()
	require.NoError(t, move())
	b := to.start(seen)
	b.ready()
	require.Len(t, b.Apps(), 1)
	assert.Equal(t, big, b.App("big").Name)
	agent := to.agent()
	require.NoError(t, agent.Announce(to.ctx, &domain.Report{}))
	stored, err := agent.Work(to.ctx, nil)
	require.NoError(t, err)
	work, _, err := stored.Read()
	require.NoError(t, err)
	assert.Equal(t, big, work.Assignments[0].Revision)

	b.setApp("big", "newer")
	require.NoError(t, move())
	assert.Equal(t, "newer", to.store().App("big").Root().Startup, "a copy that has been in use is kept")
	assert.Equal(t, big, from.store().App("big").Name)

	other := onEmbedded(t)
	require.ErrorIs(t, Move(other.ctx, other.backend, to.backend, other.cluster, time.Now()), ErrOtherCluster)
}
