package coordinator_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/coordinator"
)

// cache is what a mirror feeds: each child's data, or its list, by its path under the tree's root.
type cache struct {
	*coordinator.Mirror
	tr *tree
	// before, if set ahead of run, is called at the start of each Apply, and may fail it.
	before func(ctx context.Context, key string) error

	mu      sync.Mutex
	entries map[string]string
	calls   []string
	busy    map[string]bool
}

// newCache mirrors dirs, and follows the lists in one named "lists".
func newCache(tr *tree, dirs ...string) *cache {
	c := &cache{tr: tr, entries: map[string]string{}, busy: map[string]bool{}}
	var followed []coordinator.Dir
	for _, dir := range dirs {
		followed = append(followed, coordinator.Dir{
			Path: tr.at(dir), Lists: dir == "lists",
			Apply: func(ctx context.Context, _ coordinator.Session, name string, e *coordinator.Entry) error {
				return c.apply(ctx, path.Join(dir, name), e)
			},
		})
	}
	c.Mirror = coordinator.NewMirror(followed...)
	return c
}

func (c *cache) apply(ctx context.Context, key string, e *coordinator.Entry) (err error) {
	c.mu.Lock()
	assert.False(c.tr.t, c.busy[key], "%s is applied twice at once", key)
	c.busy[key] = true
	c.mu.Unlock()
	if c.before != nil {
		err = c.before(ctx, key)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.busy, key)
	switch {
	case err != nil:
		return err
	case e == nil:
		delete(c.entries, key)
	default:
		c.entries[key] = string(e.Data) + strings.Join(e.Children, ",")
	}
	c.calls = append(c.calls, key)
	return nil
}

func (c *cache) run(s coordinator.Session) <-chan error {
	result := make(chan error, 1)
	var wg sync.WaitGroup
	wg.Go(func() { result <- c.Run(c.tr.ctx, s) })
	c.tr.t.Cleanup(wg.Wait)
	return result
}

// rerun runs the mirror on a further session, and waits until it has loaded.
func (c *cache) rerun(s coordinator.Session) <-chan error {
	result := c.run(s)
	eventually(c.tr.t, func() bool { return c.Settle(c.tr.ctx) == nil })
	return result
}

func (c *cache) content() map[string]string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.entries)
}

// applied returns what was applied since it was last asked.
func (c *cache) applied() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	calls := c.calls
	c.calls = nil
	return calls
}

// fresh returns the content after a read barrier on s.
func (c *cache) fresh(s coordinator.Session) map[string]string {
	c.tr.t.Helper()
	require.NoError(c.tr.t, s.Commit(c.tr.ctx, c.tr.check("")))
	require.NoError(c.tr.t, c.Settle(c.tr.ctx))
	return c.content()
}

func TestMirrorFollowsDataAndLists(t *testing.T) {
	onBoth(t, func(t *testing.T, tr *tree) {
		tr.do(tr.create("d", ""), tr.create("d/a", "1"), tr.create("d/b", "2"), tr.create("lists", ""), tr.create("lists/x", "unread"))
		s, c := tr.connect(owner), newCache(tr, "d", "lists")
		c.run(s)
		require.NoError(t, c.Settle(tr.ctx))
		assert.Equal(t, map[string]string{"d/a": "1", "d/b": "2", "lists/x": ""}, c.content())
		c.applied()

		tr.do(tr.set("d/a", "3"), tr.remove("d/b"), tr.create("d/c", "4"), tr.create("lists/x/q", ""), tr.create("lists/x/p", ""))
		assert.Equal(t, map[string]string{"d/a": "3", "d/c": "4", "lists/x": "p,q"}, c.fresh(s))
		assert.ElementsMatch(t, []string{"d/a", "d/b", "d/c", "lists/x"}, c.applied())

		tr.do(tr.remove("d/c"), tr.create("d/c", "4"), tr.create("d/a/below", ""), tr.set("lists/x", ""), tr.set("d", ""))
		c.fresh(s)
		assert.Equal(t, []string{"d/c"}, c.applied(), "a node made again is new, and nothing else is followed")

		tr.do(tr.remove("lists/x/p"), tr.remove("lists/x/q"), tr.remove("lists/x"))
		assert.NotContains(t, c.fresh(s), "lists/x")
	})
}

// countingSession counts reads.
type countingSession struct {
	coordinator.Session
	gets atomic.Int64
}

func (s *countingSession) Get(ctx context.Context, path string, w coordinator.Watcher) (coordinator.Node, error) {
	s.gets.Add(1)
	return s.Session.Get(ctx, path, w)
}

func TestMirrorReadsOnlyWhatChanged(t *testing.T) {
	onBoth(t, func(t *testing.T, tr *tree) {
		const children = 3000
		var ops []coordinator.Op
		for i := range children {
			ops = append(ops, tr.create(strconv.Itoa(i), ""))
		}
		tr.do(ops...)
		s, c := &countingSession{Session: tr.connect(owner)}, newCache(tr, "")
		c.run(s)
		require.Len(t, c.fresh(s), children)
		assert.EqualValues(t, children, s.gets.Swap(0))

		tr.do(tr.set("1", "x"), tr.remove("2"), tr.create("new", ""))
		require.Len(t, c.fresh(s), children)
		assert.LessOrEqual(t, s.gets.Load(), int64(6))
	})
}

func TestSettleIsAReadBarrier(t *testing.T) {
	onBoth(t, func(t *testing.T, tr *tree) { checkBarrier(t, tr, tr.connect(owner)) })
}

// checkBarrier changes a few names at random, while others change without rest, and expects
// a reader's barrier to show each change, whatever state its watches were in.
func checkBarrier(t *testing.T, tr *tree, reader coordinator.Session) {
	tr.do(tr.create("d", ""), tr.create("d/noise", ""))
	require.NoError(t, reader.Commit(tr.ctx))
	c := newCache(tr, "d")
	c.run(reader)

	noisy, quiet := context.WithCancel(tr.ctx)
	var wg sync.WaitGroup
	defer wg.Wait()
	defer quiet()
	wg.Go(func() {
		for noisy.Err() == nil {
			assert.NoError(t, tr.Commit(tr.ctx, tr.set("d/noise", ""), tr.create("d/more", "")))
			assert.NoError(t, tr.Commit(tr.ctx, tr.remove("d/more")))
		}
	})

	want := map[string]string{"d/noise": ""}
	for round := range 150 {
		for step := range 1 + rand.N(4) {
			key, value := fmt.Sprint("d/", rand.N(3)), fmt.Sprint(round, ".", step)
			_, exists := want[key]
			want[key] = value
			switch {
			case !exists:
				tr.do(tr.create(key, value))
			case rand.N(2) == 0:
				tr.do(tr.set(key, value))
			default:
				tr.do(tr.remove(key))
				delete(want, key)
			}
		}
		got := c.fresh(reader)
		delete(got, "d/more")
		require.Equal(t, want, got)
	}
}

func TestSettleDoesNotWaitForLaterChanges(t *testing.T) {
	onBoth(t, func(t *testing.T, tr *tree) {
		tr.do(tr.create("restless", ""))
		c := newCache(tr, "")
		// Each Apply causes the next, so the mirror is never idle.
		c.before = func(ctx context.Context, key string) error { return tr.Commit(ctx, tr.set(key, "")) }
		c.run(tr.Session)
		for range 10 {
			assert.Contains(t, c.fresh(tr), "restless")
		}
	})
}

func TestAFailedApplyIsReportedAndTriedAgain(t *testing.T) {
	onBoth(t, func(t *testing.T, tr *tree) {
		tr.do(tr.create("good", "1"), tr.create("bad", "1"))
		errBlob := errors.New("the blob is missing")
		var broken atomic.Bool
		c := newCache(tr, "")
		c.before = func(_ context.Context, key string) error {
			if key == "bad" && broken.Load() {
				return errBlob
			}
			return nil
		}
		broken.Store(true)
		c.run(tr.Session)
		tr.do(tr.set("good", "2"))
		err := c.Settle(tr.ctx)
		require.ErrorIs(t, err, errBlob)
		assert.ErrorContains(t, err, tr.at("bad"))
		assert.Equal(t, map[string]string{"good": "2"}, c.content())

		broken.Store(false)
		eventually(t, func() bool { return c.Settle(tr.ctx) == nil })
		assert.Equal(t, "1", c.content()["bad"])

		broken.Store(true)
		tr.do(tr.remove("bad"))
		require.ErrorIs(t, c.Settle(tr.ctx), errBlob)
		broken.Store(false)
		eventually(t, func() bool { return c.Settle(tr.ctx) == nil })
		assert.NotContains(t, c.content(), "bad")
	})
}

func TestAnOutdatedEntryIsReadAgainBeforeTheMirrorSettles(t *testing.T) {
	onBoth(t, func(t *testing.T, tr *tree) {
		tr.do(tr.create("a", "1"))
		var refused atomic.Bool
		c := newCache(tr, "")
		c.before = func(context.Context, string) error {
			if refused.Swap(true) {
				return nil
			}
			return coordinator.ErrOutdated
		}
		c.run(tr.Session)
		assert.Equal(t, map[string]string{"a": "1"}, c.fresh(tr.Session))
		tr.do(tr.set("a", "2"))
		assert.Equal(t, map[string]string{"a": "2"}, c.fresh(tr.Session))
	})
}

func TestMirrorAcrossSessions(t *testing.T) {
	onBoth(t, func(t *testing.T, tr *tree) {
		tr.do(tr.create("same", ""), tr.create("changed", ""), tr.create("removed", ""))
		s, c := tr.connect(owner), newCache(tr, "")
		assert.ErrorIs(t, c.Settle(cancelled(tr.ctx)), context.Canceled)
		waiting := inBackground(func() error { return c.Settle(tr.ctx) })
		ran := c.run(s)
		require.NoError(t, receive(t, waiting))
		assert.Len(t, c.applied(), 3)
		assert.ErrorIs(t, c.Run(tr.ctx, s), coordinator.ErrInvalid)

		s.Close()
		assert.ErrorIs(t, c.Settle(tr.ctx), coordinator.ErrSessionEnded)
		assert.ErrorIs(t, receive(t, ran), coordinator.ErrSessionEnded)
		assert.ErrorIs(t, c.Settle(tr.ctx), coordinator.ErrSessionEnded)

		tr.do(tr.set("changed", "x"), tr.remove("removed"), tr.create("added", ""))
		c.rerun(tr.connect(owner))
		assert.ElementsMatch(t, []string{"changed", "removed", "added"}, c.applied())
		assert.Equal(t, map[string]string{"same": "", "changed": "x", "added": ""}, c.content())
	})
}

func TestRunWaitsForApplyAndRepeatsWhatItCutShort(t *testing.T) {
	onBoth(t, func(t *testing.T, tr *tree) {
		tr.do(tr.create("a", "1"))
		entered := make(chan struct{})
		var returned atomic.Bool
		c := newCache(tr, "")
		c.before = func(ctx context.Context, _ string) error {
			defer returned.Store(true)
			close(entered)
			<-ctx.Done()
			return ctx.Err()
		}
		ctx, stop := context.WithCancel(tr.ctx)
		ran := inBackground(func() error { return c.Run(ctx, tr.Session) })
		receive(t, entered)
		stop()
		require.ErrorIs(t, receive(t, ran), context.Canceled)
		require.True(t, returned.Load())
		assert.ErrorIs(t, c.Settle(tr.ctx), coordinator.ErrUnavailable)

		c.before = nil
		c.rerun(tr.Session)
		tr.do(tr.set("a", "2"))
		assert.Equal(t, map[string]string{"a": "2"}, c.fresh(tr))
	})
}

func TestAMissingDirRemovesNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, tr *tree) {
		tr.do(tr.create("d", ""), tr.create("d/a", "1"), tr.create("e", ""), tr.create("e/b", "2"))
		c := newCache(tr, "d", "e")
		ran := c.run(tr.Session)
		known := c.fresh(tr)

		tr.do(tr.remove("e/b"), tr.remove("e"))
		require.ErrorIs(t, receive(t, ran), coordinator.ErrNoNode)
		assert.ErrorIs(t, c.Settle(tr.ctx), coordinator.ErrNoNode)

		tr.do(tr.remove("d/a"))
		for range 20 {
			err := c.Run(tr.ctx, tr.Session)
			require.ErrorIs(t, err, coordinator.ErrNoNode)
			require.ErrorContains(t, err, tr.at("e"))
		}
		assert.Equal(t, known, c.content(), "not even from a dir that is there")

		tr.do(tr.create("e", ""))
		c.rerun(tr.Session)
		assert.Empty(t, c.content())
	})
}

// slowSession calls missed between a read that finds no node and its return, and lists only while it can lock listing.
type slowSession struct {
	coordinator.Session
	listing *sync.Mutex
	missed  func()
}

func (s slowSession) Children(ctx context.Context, path string, w coordinator.Watcher) ([]string, error) {
	s.listing.Lock()
	defer s.listing.Unlock()
	return s.Session.Children(ctx, path, w)
}

func (s slowSession) Get(ctx context.Context, path string, w coordinator.Watcher) (coordinator.Node, error) {
	node, err := s.Session.Get(ctx, path, w)
	if errors.Is(err, coordinator.ErrNoNode) {
		s.missed()
	}
	return node, err
}

func TestAChildMadeAgainDuringItsReadIsNotLost(t *testing.T) {
	onBoth(t, func(t *testing.T, tr *tree) {
		tr.do(tr.create("a", "first"))
		c := newCache(tr, "")
		missed, resume := make(chan struct{}), make(chan struct{})
		var listing sync.Mutex
		c.run(slowSession{tr, &listing, sync.OnceFunc(func() {
			close(missed)
			<-resume
		})})
		c.fresh(tr)
		listing.Lock() // no list ever lacks the child
		tr.do(tr.remove("a"))
		receive(t, missed)
		tr.do(tr.create("a", "second"), tr.create("b", ""))
		listing.Unlock()
		eventually(t, func() bool { return len(c.content()) == 2 })
		close(resume)
		assert.Equal(t, "second", c.fresh(tr)["a"])
	})
}

// reconnectedSession can be on a new connection without having woken anyone yet.
type reconnectedSession struct {
	coordinator.Session
	reconnects atomic.Int32
}

func (s *reconnectedSession) Link() (coordinator.Link, <-chan struct{}) {
	link, changed := s.Session.Link()
	link.Count += int(s.reconnects.Load())
	return link, changed
}

func TestSettleDistrustsWhatWasReadOnAnEarlierConnection(t *testing.T) {
	onBoth(t, func(t *testing.T, tr *tree) {
		s, c := &reconnectedSession{Session: tr}, newCache(tr, "")
		c.run(s)
		c.fresh(s)
		require.NoError(t, c.Settle(cancelled(tr.ctx)), "there is nothing to wait for")
		s.reconnects.Add(1)
		assert.ErrorIs(t, c.Settle(cancelled(tr.ctx)), context.Canceled)
	})
}
