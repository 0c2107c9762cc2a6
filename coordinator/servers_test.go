package coordinator_test

import (
	"context"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/coordinator"
	"serviced/internal/testbed"
)

// stat reads one of a member's figures.
func stat(t *testing.T, z *testbed.ZooKeeper, member int, command, name string) string {
	t.Helper()
	reply, err := z.Ask(member, command)
	require.NoError(t, err)
	match := regexp.MustCompile(`(?m)^` + name + `\s+(\S+)`).FindStringSubmatch(reply)
	require.NotNil(t, match, reply)
	return match[1]
}

// awaitRestart waits until s is on a later connection than it was.
func awaitRestart(t *testing.T, s coordinator.Session, before coordinator.Link) {
	t.Helper()
	eventually(t, func() bool {
		link, _ := s.Link()
		return link.Up && link.Count > before.Count
	})
}

func TestOnAnEnsemble(t *testing.T) {
	t.Parallel()
	z := ownZooKeeper(t, 3)
	var (
		leader    int
		followers []int
	)
	for i := range z.Addrs() {
		if stat(t, z, i, "srvr", "Mode:") == "leader" {
			leader = i
		} else {
			followers = append(followers, i)
		}
	}
	only := func(t *testing.T, member int) coordinator.Backend { return backendAt(t, lasting, z.Addrs()[member]) }

	t.Run("the largest commits pass between servers", func(t *testing.T) { checkSizes(t, newTree(t, only(t, followers[0]))) })

	t.Run("a barrier sees writes on another server", func(t *testing.T) {
		for _, writer := range []int{leader, followers[0]} {
			tr := newTree(t, only(t, writer))
			checkBarrier(t, tr, tr.connectTo(only(t, followers[1]), owner))
		}
	})

	t.Run("a check is a transaction of the quorum", func(t *testing.T) {
		tr := newTree(t, only(t, followers[0]))
		tr.do(tr.create("before", ""))
		const checks = 50
		for range checks {
			tr.do(tr.check(""))
		}
		tr.do(tr.create("after", ""))
		assert.Greater(t, tr.node("after").Created-tr.node("before").Created, int64(checks))
	})

	t.Run("sessions, terms and mirrors outlive any server and the quorum", func(t *testing.T) {
		tr := onZooKeeper(t, z)
		term := tr.claim(newElection(tr), tr, "")
		c := newCache(tr, "")
		c.run(tr.Session)
		works := func(value string) {
			t.Helper()
			eventually(t, func() bool { return term.Commit(tr.ctx, tr.set("work", value)) == nil && c.Settle(tr.ctx) == nil })
			assert.Equal(t, value, c.content()["work"])
		}
		z.Stop(leader)
		works("without the leader")

		z.Stop(followers[0])
		ctx, cancel := context.WithTimeout(tr.ctx, time.Second)
		defer cancel()
		require.Error(t, tr.Commit(ctx, tr.check("")))
		require.NoError(t, z.Start())
		works("with a quorum again")
	})
}

func TestZooKeeperRestartedRestoredAndWiped(t *testing.T) {
	t.Parallel()
	z := ownZooKeeper(t, 1)
	tr := onZooKeeper(t, z)
	term := tr.claim(newElection(tr), tr, "")
	tr.do(tr.create("d", ""), tr.create("d/a", "saved"))
	c := newCache(tr, "d")
	ran := c.run(tr.Session)
	c.fresh(tr)
	c.applied()
	p := testbed.NewProxy(t, z.Addrs()[0])
	witness := tr.connectTo(backendAt(t, lasting, p.Addr()), owner)

	before, _ := tr.Link()
	backup, err := z.Backup()
	require.NoError(t, err)
	require.NoError(t, z.Start())
	awaitRestart(t, tr, before)
	require.NoError(t, term.Commit(tr.ctx), "a restart ends no term")
	c.fresh(tr)
	assert.Empty(t, c.applied())

	tr.do(tr.set("d/a", "lost"))
	c.fresh(tr)
	lost := tr.node("d/a")
	eventually(t, func() bool { return witness.Commit(tr.ctx) == nil })
	tr.Close()
	require.ErrorIs(t, receive(t, ran), coordinator.ErrSessionEnded)
	require.NoError(t, z.Restore(backup))
	require.NoError(t, z.Start())
	tries := p.Accepted()
	eventually(t, func() bool { return p.Accepted() > tries+1 })
	require.ErrorIs(t, witness.Commit(tr.ctx), coordinator.ErrUnavailable, "a session does not go back in time")
	witness.Close()

	tr.Session = tr.connect(owner)
	tr.do(tr.set("d/a", "rewritten"))
	require.Equal(t, coordinator.Node{Data: []byte("rewritten"), Version: lost.Version, Created: lost.Created}, tr.node("d/a"))
	doomed := tr.connectTo(backendAt(t, brief, z.Addrs()...), owner)
	ran = c.rerun(doomed)
	assert.Equal(t, "rewritten", c.content()["d/a"], "the same version may hold other data")

	require.NoError(t, z.Wipe())
	require.NoError(t, z.Start())
	require.ErrorIs(t, receive(t, ran), coordinator.ErrSessionEnded)
	require.ErrorIs(t, c.Run(tr.ctx, tr.connect(owner)), coordinator.ErrNoNode)
	assert.Equal(t, map[string]string{"d/a": "rewritten"}, c.content())
}

func TestMirrorLeavesNoWatchOnWhatIsGone(t *testing.T) {
	t.Parallel()
	z := sharedZooKeeper(t)
	tr := onZooKeeper(t, z)
	c := newCache(tr, "")
	c.run(tr.Session)
	tr.do(tr.create("stays", ""))
	for i := range 100 {
		name := strconv.Itoa(i)
		tr.do(tr.create(name, ""))
		if i%2 == 0 {
			c.fresh(tr)
		}
		tr.do(tr.remove(name))
	}
	require.Len(t, c.fresh(tr), 1)
	watched, err := z.Ask(0, "wchp")
	require.NoError(t, err)
	assert.Equal(t, 1, strings.Count(watched, tr.root+"/"))
}
