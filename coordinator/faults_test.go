package coordinator_test

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/coordinator"
	"serviced/internal/testbed"
)

// behindProxy returns a tree on the shared server, and a second session that reaches it through a proxy.
func behindProxy(t *testing.T, timeout time.Duration) (*tree, *testbed.Proxy, coordinator.Session) {
	t.Parallel()
	z := sharedZooKeeper(t)
	tr, p := onZooKeeper(t, z), testbed.NewProxy(t, z.Addrs()[0])
	return tr, p, tr.connectTo(backendAt(t, timeout, p.Addr()), owner)
}

func awaitDown(t *testing.T, s coordinator.Session) {
	t.Helper()
	eventually(t, func() bool {
		link, _ := s.Link()
		return !link.Up
	})
}

func TestASessionOutlivesItsConnection(t *testing.T) {
	tr, p, s := behindProxy(t, lasting)
	require.NoError(t, s.Commit(tr.ctx, tr.ephemeral("mine")))
	var watcher ear
	_, err := s.Get(tr.ctx, tr.root, &watcher)
	require.NoError(t, err)
	before, changed := s.Link()

	p.Set(testbed.Refusing)
	receive(t, changed)
	_, err = s.Get(tr.ctx, tr.root, nil)
	assert.ErrorIs(t, err, coordinator.ErrUnavailable)
	assert.ErrorContains(t, err, p.Addr())
	assert.ErrorIs(t, s.Commit(tr.ctx, tr.create("never", "")), coordinator.ErrUnavailable)
	assert.ErrorIs(t, coordinator.AwaitLink(cancelled(tr.ctx), s), coordinator.ErrUnavailable)

	p.Set(testbed.Fair)
	require.NoError(t, coordinator.AwaitLink(tr.ctx, s))
	after, _ := s.Link()
	assert.Greater(t, after.Count, before.Count)
	assert.Equal(t, []string{tr.root}, watcher.heard())
	require.NoError(t, s.Commit(tr.ctx, tr.set("mine", "it is still logged in")))
	assert.Equal(t, []string{"mine"}, tr.list(""))
	s.Close()
	tr.awaitGone("mine")
}

func TestCallsOnASilentLinkHonourTheirContextAndAreNeverSentLater(t *testing.T) {
	tr, p, s := behindProxy(t, lasting)
	p.Set(testbed.BlackHole)
	ctx, cancel := context.WithTimeout(tr.ctx, 300*time.Millisecond)
	defer cancel()
	var commits []<-chan error
	for i := range 100 {
		commits = append(commits, inBackground(func() error { return s.Commit(ctx, tr.create(strconv.Itoa(i), "")) }))
	}
	_, err := s.Get(ctx, tr.root, nil)
	assert.ErrorIs(t, err, context.DeadlineExceeded)
	for _, result := range commits {
		assert.ErrorIs(t, receive(t, result), context.DeadlineExceeded)
	}

	p.Set(testbed.Refusing)
	awaitDown(t, s)
	p.Set(testbed.Fair)
	require.NoError(t, coordinator.AwaitLink(tr.ctx, s))
	require.NoError(t, s.Commit(tr.ctx))
	assert.Empty(t, tr.list(""))

	p.Set(testbed.BlackHole)
	assert.NoError(t, receive(t, inBackground(func() error { s.Close(); return nil })))
}

func TestALeaderCutOffPastExpiryLandsNoWrite(t *testing.T) {
	tr, p, s := behindProxy(t, brief)
	e := newElection(tr)
	term := tr.claim(e, s, "old")
	p.Set(testbed.BlackHole)
	writing := inBackground(func() error {
		for {
			switch err := term.Commit(tr.ctx, tr.set("work", "old")); {
			case errors.Is(err, coordinator.ErrUncertain), errors.Is(err, coordinator.ErrUnavailable):
				_ = coordinator.AwaitLink(tr.ctx, s)
			default:
				return err
			}
		}
	})
	tr.awaitGone("seat")
	tr.claim(e, tr, "new")
	p.Set(testbed.Fair)

	assert.ErrorIs(t, receive(t, writing), coordinator.ErrDeposed)
	assert.True(t, closed(term.Done()))
	assert.ErrorIs(t, s.Commit(tr.ctx, tr.set("work", "unfenced")), coordinator.ErrSessionEnded)
	assert.NoError(t, term.Resign(tr.ctx))
	assert.Zero(t, tr.node("work").Version)
	assert.Equal(t, "new", string(tr.node("seat").Data))
}

func TestASessionWithNoServerIsGivenUp(t *testing.T) {
	tr, p, s := behindProxy(t, time.Second)
	p.Set(testbed.BlackHole)
	receive(t, s.Done())
	err := s.Commit(tr.ctx)
	assert.ErrorIs(t, err, coordinator.ErrSessionEnded)
	assert.NotErrorIs(t, err, coordinator.ErrUnavailable)
}

func TestASilentServerDoesNotHideAHealthyOne(t *testing.T) {
	t.Parallel()
	z := sharedZooKeeper(t)
	tr, silent, healthy := onZooKeeper(t, z), testbed.NewProxy(t, z.Addrs()[0]), testbed.NewProxy(t, z.Addrs()[0])
	healthy.Set(testbed.Refusing)
	// The library alone would wait on the silent one for longer than the session lasts.
	s := tr.connectTo(backendAt(t, 6*time.Second, silent.Addr(), healthy.Addr()), owner)
	silent.Set(testbed.Refusing)
	awaitDown(t, s)
	silent.Set(testbed.BlackHole)
	tries := silent.Accepted()
	eventually(t, func() bool { return silent.Accepted() > tries })
	healthy.Set(testbed.Fair)
	assert.NoError(t, coordinator.AwaitLink(tr.ctx, s))
}

func TestALostReplyIsUncertain(t *testing.T) {
	tr, p, s := behindProxy(t, lasting)
	p.Plan(testbed.Mishap{Kind: testbed.LostReply})
	err := s.Commit(tr.ctx, tr.create("a", ""))
	assert.ErrorIs(t, err, coordinator.ErrUncertain)
	assert.NotErrorIs(t, err, coordinator.ErrUnavailable)
	assert.Equal(t, []string{"a"}, tr.list(""))
}

func TestCommitOnceLearnsTheOutcome(t *testing.T) {
	reply, request := testbed.Mishap{Kind: testbed.LostReply}, testbed.Mishap{Kind: testbed.LostRequest}
	for name, mishaps := range map[string][]testbed.Mishap{
		"reply": {reply}, "request": {request}, "request, reply": {request, reply}, "reply, reply, request": {reply, reply, request},
	} {
		t.Run("applied/"+name, func(t *testing.T) {
			tr, p, s := behindProxy(t, lasting)
			p.Plan(mishaps...)
			require.NoError(t, coordinator.CommitOnce(tr.ctx, sessions(s), tr.create("receipt", ""), tr.set("", "once")))
			assert.EqualValues(t, 1, tr.node("").Version)
			assert.Zero(t, p.Pending())
		})
		t.Run("refused/"+name, func(t *testing.T) {
			tr, p, s := behindProxy(t, lasting)
			p.Plan(mishaps...)
			err := coordinator.CommitOnce(tr.ctx, sessions(s), tr.create("receipt", ""), tr.set("", "never"), tr.check("none"))
			requireRefusal(t, err, 1, coordinator.ErrNoNode)
			assert.Zero(t, tr.node("").Version)
		})
	}
}

func TestCommitOnceAcrossSessions(t *testing.T) {
	tr, p, s := behindProxy(t, lasting)
	p.Plan(testbed.Mishap{Kind: testbed.LostReply, Meanwhile: func(func()) { s.Close() }})
	require.NoError(t, coordinator.CommitOnce(tr.ctx, sessions(s, s, tr), tr.create("receipt", ""), tr.set("", "once")))
	assert.EqualValues(t, 1, tr.node("").Version)
}

func TestCommitOnceStillInDoubt(t *testing.T) {
	tr, p, s := behindProxy(t, lasting)
	ctx, cancel := context.WithCancel(tr.ctx)
	defer cancel()
	p.Plan(testbed.Mishap{Kind: testbed.LostReply, Meanwhile: func(func()) { p.Set(testbed.Refusing) }})
	asked := 0
	err := coordinator.CommitOnce(ctx, func(context.Context) (coordinator.Session, error) {
		if asked++; asked > 1 {
			cancel()
		}
		return s, nil
	}, tr.create("receipt", ""), tr.set("", ""))
	assert.ErrorIs(t, err, coordinator.ErrUncertain)
	assert.NotErrorIs(t, err, coordinator.ErrUnavailable)
}

// hookedSession calls after each time that a commit returns.
type hookedSession struct {
	coordinator.Session
	after func(err error) error
}

func (s hookedSession) Commit(ctx context.Context, ops ...coordinator.Op) error {
	return s.after(s.Session.Commit(ctx, ops...))
}

func TestCommitOnceIsNotContradictedByALateRequest(t *testing.T) {
	// begin holds back the first attempt, which the tree refuses until "needed" exists.
	begin := func(t *testing.T) (tr *tree, s coordinator.Session, arrive func()) {
		tr, p, s := behindProxy(t, lasting)
		late := make(chan func(), 1)
		p.Plan(testbed.Mishap{Kind: testbed.LateRequest, Meanwhile: func(deliver func()) {
			p.RefuseNew() // a reconnect would make the server drop the old connection
			late <- deliver
		}})
		return tr, s, func() {
			tr.do(tr.create("needed", ""))
			receive(t, late)()
		}
	}
	t.Run("after the refusal is reported", func(t *testing.T) {
		tr, s, arrive := begin(t)
		err := coordinator.CommitOnce(tr.ctx, sessions(s, tr), tr.create("receipt", ""), tr.set("needed", ""))
		requireRefusal(t, err, 0, coordinator.ErrNoNode)
		arrive()
		assert.Zero(t, tr.node("needed").Version)
	})
	t.Run("just after the second attempt", func(t *testing.T) {
		tr, s, arrive := begin(t)
		second := hookedSession{tr, func(err error) error {
			if errors.Is(err, coordinator.ErrNoNode) {
				arrive()
			}
			return err
		}}
		require.NoError(t, coordinator.CommitOnce(tr.ctx, sessions(s, second), tr.create("receipt", ""), tr.set("needed", "")))
		assert.EqualValues(t, 1, tr.node("needed").Version)
	})
}

func TestClaimAndResignSurviveLostMessages(t *testing.T) {
	for name, kind := range map[string]testbed.MishapKind{"reply": testbed.LostReply, "request": testbed.LostRequest} {
		t.Run(name, func(t *testing.T) {
			tr, p, s := behindProxy(t, lasting)
			e := newElection(tr)
			p.Plan(testbed.Mishap{Kind: kind})
			term := tr.claim(e, s, "mine")
			require.NoError(t, term.Commit(tr.ctx, tr.set("work", "")))

			p.Plan(testbed.Mishap{Kind: kind})
			require.NoError(t, term.Resign(tr.ctx))
			tr.claim(e, tr, "theirs")

			p.Plan(testbed.Mishap{Kind: kind})
			_, err := e.Claim(tr.ctx, s, nil)
			assert.ErrorIs(t, err, coordinator.ErrHeld)
			assert.Len(t, tr.list("terms"), 1)
			assert.Zero(t, p.Pending())
		})
	}
}

func TestARepeatedResignationSparesTheSuccessor(t *testing.T) {
	tr, p, s := behindProxy(t, lasting)
	e := newElection(tr)
	term := tr.claim(e, s, "old")
	p.Plan(testbed.Mishap{Kind: testbed.LostReply, Meanwhile: func(func()) {
		_, err := e.Claim(tr.ctx, tr, []byte("new"))
		assert.NoError(t, err)
	}})
	require.NoError(t, term.Resign(tr.ctx))
	assert.Equal(t, "new", string(tr.node("seat").Data))
}

func TestNoSeatStaysHeldOnceItsCallerHasGivenUp(t *testing.T) {
	tr, p, s := behindProxy(t, lasting)
	e := newElection(tr)
	heal := func() {
		tr.node("seat")
		p.Set(testbed.Fair)
		tr.awaitGone("seat")
		assert.Empty(t, tr.list("terms"))
		require.NoError(t, coordinator.AwaitLink(tr.ctx, s), "it was resigned, and did not expire")
	}

	ctx, cancel := context.WithCancel(tr.ctx)
	defer cancel()
	p.Plan(testbed.Mishap{Kind: testbed.LostReply, Meanwhile: func(func()) { p.Set(testbed.Refusing); cancel() }})
	_, err := e.Claim(ctx, s, nil)
	require.ErrorIs(t, err, context.Canceled)
	heal()

	term := tr.claim(e, s, "")
	p.Set(testbed.Refusing)
	awaitDown(t, s)
	require.ErrorIs(t, term.Resign(ctx), coordinator.ErrUnavailable)
	heal()
}

func TestMirrorCatchesUpOnWhatItMissed(t *testing.T) {
	tr, p, s := behindProxy(t, lasting)
	tr.do(tr.create("d", ""), tr.create("d/same", ""), tr.create("d/a", ""), tr.create("lists", ""), tr.create("lists/x", ""))
	c := newCache(tr, "d", "lists")
	c.run(s)
	last := "a"
	for round := range 5 {
		c.fresh(s)
		c.applied()
		p.Set(testbed.BlackHole) // the server sends the notifications, and forgets the watches
		next := strconv.Itoa(round)
		tr.do(tr.remove("d/"+last), tr.create("d/"+next, "new"), tr.create("lists/x/"+next, ""))
		p.Set(testbed.Refusing)
		awaitDown(t, s)
		require.ErrorIs(t, c.Settle(tr.ctx), coordinator.ErrUnavailable)

		p.Set(testbed.Fair)
		require.NoError(t, coordinator.AwaitLink(tr.ctx, s))
		require.NoError(t, c.Settle(tr.ctx))
		require.ElementsMatch(t, []string{"d/" + last, "d/" + next, "lists/x"}, c.applied())
		last = next
	}
	tr.do(tr.set("d/same", "watched again"))
	assert.Equal(t, map[string]string{"d/same": "watched again", "d/4": "new", "lists/x": "0,1,2,3,4"}, c.fresh(s))
}
