package coordinator_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/coordinator"
)

// newElection has its seat at "seat", and comes with a node "work" for leaders to write.
func newElection(tr *tree) coordinator.Election {
	tr.do(tr.create("terms", ""), tr.create("work", ""))
	return coordinator.Election{Path: tr.at("seat"), TermDir: tr.at("terms"), Grants: []coordinator.Grant{ownerAll}}
}

func (tr *tree) claim(e coordinator.Election, s coordinator.Session, data string) *coordinator.Term {
	tr.t.Helper()
	term, err := e.Claim(tr.ctx, s, []byte(data))
	require.NoError(tr.t, err)
	return term
}

func TestATermFromClaimToResignation(t *testing.T) {
	onBoth(t, func(t *testing.T, tr *tree) {
		e, rival := newElection(tr), tr.connect(owner)
		_, err := e.Claim(cancelled(tr.ctx), tr, nil)
		require.ErrorIs(t, err, context.Canceled)
		term := tr.claim(e, tr, "first")
		assert.Equal(t, "first", string(tr.node("seat").Data))
		for _, s := range []coordinator.Session{rival, tr} {
			_, err := e.Claim(tr.ctx, s, nil)
			require.ErrorIs(t, err, coordinator.ErrHeld)
		}
		assert.Len(t, tr.list("terms"), 1)

		requireRefusal(t, term.Commit(tr.ctx, tr.set("none", "")), 0, coordinator.ErrNoNode)
		requireRefusal(t, term.Commit(tr.ctx, tr.check("work"), tr.create("work", "")), 1, coordinator.ErrExists)
		room := coordinator.MaxCommitBytes - coordinator.FenceBytes - tr.set("work", "").Size()
		require.NoError(t, term.Commit(tr.ctx, tr.set("work", strings.Repeat("x", room))))
		assert.False(t, closed(term.Done()))

		require.NoError(t, term.Resign(tr.ctx))
		assert.True(t, closed(term.Done()))
		assert.Empty(t, tr.list("terms"))
		tr.claim(e, rival, "second")
		require.NoError(t, term.Resign(tr.ctx))
		assert.ErrorIs(t, term.Commit(tr.ctx, tr.set("work", "")), coordinator.ErrDeposed)
		assert.Equal(t, "second", string(tr.node("seat").Data))
	})
}

func TestATermEndsWithItsSession(t *testing.T) {
	onBoth(t, func(t *testing.T, tr *tree) {
		e, s := newElection(tr), tr.connect(owner)
		term := tr.claim(e, s, "")
		s.Close()
		receive(t, term.Done())
		assert.ErrorIs(t, term.Commit(tr.ctx), coordinator.ErrDeposed)
		assert.NoError(t, term.Resign(tr.ctx))
		tr.awaitGone("seat")
		assert.Empty(t, tr.list("terms"))
	})
}

func TestDeletingTheSeatNeverMakesTwoLeaders(t *testing.T) {
	onBoth(t, func(t *testing.T, tr *tree) {
		e := newElection(tr)
		neighbour := e
		neighbour.Path = tr.at("another seat")
		unrelated := tr.claim(neighbour, tr, "")

		old := tr.claim(e, tr.connect(owner), "old")
		tr.do(tr.remove("seat"))
		next := tr.claim(e, tr.connect(owner), "next")
		assert.ErrorIs(t, old.Commit(tr.ctx, tr.set("work", "old")), coordinator.ErrDeposed)
		assert.True(t, closed(old.Done()))
		require.NoError(t, old.Resign(tr.ctx))
		assert.Equal(t, "next", string(tr.node("seat").Data))
		assert.Zero(t, tr.node("work").Version)
		assert.NoError(t, unrelated.Commit(tr.ctx))

		tr.do(tr.remove("seat"))
		require.NoError(t, next.Resign(tr.ctx))
		assert.Len(t, tr.list("terms"), 1)
	})
}

func TestAFailedFenceFreesTheSeat(t *testing.T) {
	onBoth(t, func(t *testing.T, tr *tree) {
		term := tr.claim(newElection(tr), tr.connect(owner), "")
		tr.do(tr.remove("terms/" + tr.list("terms")[0]))
		assert.ErrorIs(t, term.Commit(tr.ctx, tr.set("work", "")), coordinator.ErrDeposed)
		tr.awaitGone("seat")
	})
}

func TestContendersTakeTurns(t *testing.T) {
	onBoth(t, func(t *testing.T, tr *tree) {
		const contenders, turns = 5, 10
		e := newElection(tr)
		var wg sync.WaitGroup
		for i := range contenders {
			s, name := tr.connect(owner), strconv.Itoa(i)
			wg.Go(func() {
				for taken := 0; taken < turns; {
					term, err := e.Claim(tr.ctx, s, nil)
					if errors.Is(err, coordinator.ErrHeld) {
						continue
					}
					if !assert.NoError(t, err) {
						return
					}
					taken++
					// A second leader would trip over the first one's node.
					assert.NoError(t, term.Commit(tr.ctx, tr.create("work/held", name)))
					assert.NoError(t, term.Commit(tr.ctx, tr.remove("work/held"), tr.set("work", name)))
					assert.NoError(t, term.Resign(tr.ctx))
				}
			})
		}
		wg.Wait()
		assert.EqualValues(t, contenders*turns, tr.node("work").Version)
		assert.Empty(t, tr.list("terms"))
	})
}
