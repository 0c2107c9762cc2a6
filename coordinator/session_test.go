package coordinator_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/coordinator"
)

func TestNodesHaveVersionsAndAnOrderOfCreation(t *testing.T) {
	onBoth(t, func(t *testing.T, tr *tree) {
		tr.do(tr.create("a", "one"), tr.create("a/empty", ""))
		first := tr.node("a")
		assert.Equal(t, "one", string(first.Data))
		assert.Zero(t, first.Version)
		assert.Nil(t, tr.node("a/empty").Data)
		assert.Equal(t, []string{"empty"}, tr.list("a"))
		assert.Empty(t, tr.list("a/empty"))

		tr.do(coordinator.Set(tr.at("a"), []byte("two"), 0), coordinator.Set(tr.at("a"), []byte("three"), 1))
		assert.Equal(t, coordinator.Node{Data: []byte("three"), Version: 2, Created: first.Created}, tr.node("a"))

		tr.do(tr.remove("a/empty"), coordinator.Delete(tr.at("a"), 2), tr.create("a", "again"))
		assert.Zero(t, tr.node("a").Version)
		assert.Greater(t, tr.node("a").Created, first.Created)
		assert.Empty(t, tr.list("a"))
	})
}

func TestTheCallerKeepsItsData(t *testing.T) {
	onBoth(t, func(t *testing.T, tr *tree) {
		op := tr.create("a", "kept")
		tr.do(op)
		clear(op.Data)
		assert.Equal(t, "kept", string(tr.node("a").Data))
	})
}

func TestARefusalNamesItsOperationAndAppliesNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, tr *tree) {
		tr.do(tr.create("a", "old"), tr.create("a/child", ""), tr.ephemeral("fleeting"))
		for name, c := range map[string]struct {
			op  coordinator.Op
			why error
		}{
			"create twice":           {tr.create("a", ""), coordinator.ErrExists},
			"create twice at once":   {tr.create("new", ""), coordinator.ErrExists},
			"create an orphan":       {tr.create("none/child", ""), coordinator.ErrNoNode},
			"create under ephemeral": {tr.create("fleeting/child", ""), coordinator.ErrInvalid},
			"create without grants":  {coordinator.Create(tr.at("b"), nil), coordinator.ErrInvalid},
			"set nothing":            {tr.set("none", ""), coordinator.ErrNoNode},
			"set a stale version":    {coordinator.Set(tr.at("a"), nil, 0), coordinator.ErrBadVersion},
			"check nothing":          {tr.check("none"), coordinator.ErrNoNode},
			"check a stale version":  {coordinator.Check(tr.at("a"), 0), coordinator.ErrBadVersion},
			"delete nothing":         {tr.remove("none"), coordinator.ErrNoNode},
			"delete a stale version": {coordinator.Delete(tr.at("a"), 0), coordinator.ErrBadVersion},
			"delete a parent":        {tr.remove("a"), coordinator.ErrNotEmpty},
			"change the root":        {coordinator.Set("/", nil, anyVersion), coordinator.ErrInvalid},
			"an unknown kind":        {coordinator.Op{Kind: 9, Path: tr.root}, coordinator.ErrInvalid},
		} {
			t.Run(name, func(t *testing.T) {
				err := tr.Commit(tr.ctx, tr.set("a", "new"), tr.create("new", ""), c.op, tr.create("later", ""))
				requireRefusal(t, err, 2, c.why)
				assert.ErrorContains(t, err, c.op.Path)
			})
		}
		assert.Equal(t, "old", string(tr.node("a").Data))
		assert.ElementsMatch(t, []string{"a", "fleeting"}, tr.list(""))
	})
}

func TestPaths(t *testing.T) {
	onBoth(t, func(t *testing.T, tr *tree) {
		for _, bad := range []string{
			"", "relative", "/a/", "//a", "/a/./b", "/a/..", "/a\x00", "/a\n", "/\u0085", "/\ue000", "/\xff", "/😀",
			"/zookeeper", "/zookeeper/quota", "/" + strings.Repeat("x", coordinator.MaxPathBytes),
		} {
			_, err := tr.Get(tr.ctx, bad, nil)
			assert.ErrorIs(t, err, coordinator.ErrInvalid, "%q", bad)
			_, err = tr.Children(tr.ctx, bad, nil)
			assert.ErrorIs(t, err, coordinator.ErrInvalid, "%q", bad)
			requireRefusal(t, tr.Commit(tr.ctx, coordinator.Create(bad, nil, ownerAll)), 0, coordinator.ErrInvalid)
		}
		longest := strings.Repeat("x", coordinator.MaxPathBytes-len(tr.root)-1)
		good := []string{"...", ".a", "a..", "with space", "zookeeper", "größe-日本", "a:b%2F", longest}
		for _, name := range good {
			tr.do(tr.create(name, name))
			assert.Equal(t, name, string(tr.node(name).Data))
		}
		assert.ElementsMatch(t, good, tr.list(""))

		top, err := tr.Children(tr.ctx, "/", nil)
		require.NoError(t, err)
		assert.Contains(t, top, tr.root[1:])
		assert.NotContains(t, top, "zookeeper")
	})
}

func TestGrants(t *testing.T) {
	onBoth(t, func(t *testing.T, tr *tree) {
		guest := coordinator.Identity{Name: "guest", Password: "pass"}
		s := tr.connect(guest)
		for rights := range coordinator.All + 1 {
			name := strconv.Itoa(int(rights))
			tr.do(coordinator.Create(tr.at(name), nil, ownerAll, coordinator.Grant{To: guest, Rights: rights}), tr.create(name+"/child", ""))
			needs := func(right coordinator.Rights, err error) {
				t.Helper()
				if rights&right != 0 {
					assert.NoError(t, err, "with rights %03b", rights)
				} else {
					assert.ErrorIs(t, err, coordinator.ErrDenied, "with rights %03b", rights)
				}
			}
			_, err := s.Get(tr.ctx, tr.at(name), nil)
			needs(coordinator.Read, err)
			_, err = s.Children(tr.ctx, tr.at(name), nil)
			needs(coordinator.Read, err)
			needs(coordinator.Read, s.Commit(tr.ctx, tr.check(name)))
			needs(coordinator.Write, s.Commit(tr.ctx, tr.set(name, "")))
			_, err = s.Get(tr.ctx, tr.at(name+"/child"), nil)
			assert.ErrorIs(t, err, coordinator.ErrDenied, "grants are not inherited")
			needs(coordinator.Manage, s.Commit(tr.ctx, tr.create(name+"/new", "")))
			needs(coordinator.Manage, s.Commit(tr.ctx, tr.remove(name+"/child")))
			requireRefusal(t, s.Commit(tr.ctx, tr.remove(name)), 0, coordinator.ErrDenied)
		}
		assert.NoError(t, s.Commit(tr.ctx, coordinator.Create(tr.root+"-guest", nil, ownerAll)), "the root is open to all")
	})
}

func TestEveryIdentityIsDistinct(t *testing.T) {
	onBoth(t, func(t *testing.T, tr *tree) {
		identities := []coordinator.Identity{
			{}, {Name: "a"}, {Password: "a"}, {Name: "a", Password: "b:c"}, {Name: "a:b", Password: "c"}, {Name: "a_b", Password: "c"},
			{Name: "zoë", Password: "pä"}, {Name: "zoë", Password: "pö"}, {Name: "a", Password: strings.Repeat("long", 5000)},
		}
		for i, id := range identities {
			tr.do(coordinator.Create(tr.at(strconv.Itoa(i)), nil, coordinator.Grant{To: id, Rights: coordinator.Read}))
		}
		for i, id := range identities {
			s := tr.connect(id)
			for j := range identities {
				_, err := s.Get(tr.ctx, tr.at(strconv.Itoa(j)), nil)
				if i == j {
					assert.NoError(t, err, "identity %d", i)
				} else {
					assert.ErrorIs(t, err, coordinator.ErrDenied, "identity %d on the node of %d", i, j)
				}
			}
		}
	})
}

func TestSizes(t *testing.T) { onBoth(t, checkSizes) }

// checkSizes fills commits to the limit in each way.
func checkSizes(t *testing.T, tr *tree) {
	before, _ := tr.Link()
	tr.do(tr.create("big", ""))
	room := coordinator.MaxCommitBytes - tr.set("big", "").Size()
	for _, size := range []int{8000, 8100, 8200, room} {
		data := bytes.Repeat([]byte{byte(size)}, size)
		tr.do(tr.set("big", string(data)))
		assert.True(t, bytes.Equal(data, tr.node("big").Data), "%d bytes", size)
	}
	for _, size := range []int{room + 1, 1_200_000, 2_000_000} {
		assert.ErrorIs(t, tr.Commit(tr.ctx, tr.set("big", strings.Repeat("x", size))), coordinator.ErrTooLarge)
	}

	var ops []coordinator.Op
	const children = 8000
	for i := range children {
		ops = append(ops, tr.create(fmt.Sprintf("big/%0140d", i), ""))
	}
	for range 20_000 {
		ops = append(ops, tr.set("", ""))
	}
	for _, batch := range coordinator.Batches(ops, 0) {
		tr.do(batch...)
	}
	assert.Len(t, tr.list("big"), children, "a list may be larger than a request")
	after, _ := tr.Link()
	assert.Equal(t, before, after, "the connection was never dropped")
}

func TestConcurrentCommitsAreSerial(t *testing.T) {
	onBoth(t, func(t *testing.T, tr *tree) {
		const writers, each = 16, 10
		tr.do(tr.create("count", ""))
		var wg sync.WaitGroup
		for w := range writers {
			wg.Go(func() {
				for done := 0; done < each; {
					node, err := tr.Get(tr.ctx, tr.at("count"), nil)
					if err == nil {
						err = tr.Commit(tr.ctx, tr.create(fmt.Sprintf("count/%d-%d", w, done), ""),
							coordinator.Set(tr.at("count"), []byte(string(node.Data)+"+"), node.Version))
					}
					if err == nil {
						done++
					} else if !assert.ErrorIs(t, err, coordinator.ErrBadVersion) {
						return
					}
				}
			})
		}
		wg.Wait()
		assert.Len(t, tr.node("count").Data, writers*each)
		assert.Len(t, tr.list("count"), writers*each)
	})
}

func TestCloseEndsTheSessionAndItsEphemerals(t *testing.T) {
	onBoth(t, func(t *testing.T, tr *tree) {
		s := tr.connect(owner)
		link, changed := s.Link()
		require.True(t, link.Up)
		require.Positive(t, s.Timeout())
		require.NoError(t, coordinator.AwaitLink(tr.ctx, s))
		require.NoError(t, s.Commit(tr.ctx, tr.ephemeral("goes"), tr.ephemeral("replaced"), tr.create("stays", "")))
		tr.do(tr.remove("replaced"), tr.ephemeral("replaced"), tr.set("goes", "still ephemeral"))
		var watcher ear
		_, err := tr.Get(tr.ctx, tr.at("goes"), &watcher)
		require.NoError(t, err)

		// Calls in flight must not keep the server from hearing of the close.
		var busy, wg sync.WaitGroup
		for range 200 {
			busy.Add(1)
			started := sync.OnceFunc(busy.Done)
			wg.Go(func() {
				for err := error(nil); !errors.Is(err, coordinator.ErrSessionEnded); started() {
					_, err = s.Get(tr.ctx, tr.root, nil)
				}
			})
		}
		busy.Wait()
		s.Close()
		s.Close()
		wg.Wait()

		require.Eventually(t, func() bool { return len(watcher.heard()) == 1 }, lasting/2, poll, "it goes before it could expire")
		assert.ElementsMatch(t, []string{"replaced", "stays"}, tr.list(""))
		assert.True(t, closed(s.Done()))
		assert.True(t, closed(changed))
		link, _ = s.Link()
		assert.False(t, link.Up)
		_, err = s.Children(tr.ctx, tr.root, nil)
		assert.ErrorIs(t, err, coordinator.ErrSessionEnded)
		assert.ErrorIs(t, s.Commit(tr.ctx, tr.set("stays", "")), coordinator.ErrSessionEnded)
		assert.ErrorIs(t, coordinator.AwaitLink(tr.ctx, s), coordinator.ErrSessionEnded)
	})
}

func TestAnEndedContextChangesNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, tr *tree) {
		ctx := cancelled(tr.ctx)
		_, connect := tr.backend.Connect(ctx, owner)
		_, get := tr.Get(ctx, tr.root, nil)
		_, list := tr.Children(ctx, tr.root, nil)
		assert.ErrorIs(t, connect, coordinator.ErrUnavailable)
		for _, err := range []error{get, list, tr.Commit(ctx, tr.create("a", ""))} {
			assert.ErrorIs(t, err, context.Canceled)
			assert.ErrorIs(t, err, coordinator.ErrUnavailable)
		}
		assert.Empty(t, tr.list(""))
	})
}

func TestWatches(t *testing.T) {
	onBoth(t, func(t *testing.T, tr *tree) {
		s := tr.connect(owner)
		var data, list, other ear
		watch := func() {
			for range 2 {
				for _, w := range []*ear{&data, &other} {
					if _, err := s.Get(tr.ctx, tr.at("a"), w); err != nil {
						require.ErrorIs(t, err, coordinator.ErrNoNode)
					}
				}
				if _, err := s.Children(tr.ctx, tr.at("a"), &list); err != nil {
					require.ErrorIs(t, err, coordinator.ErrNoNode)
				}
			}
		}
		// A commit on the watching session, even an empty one, returns only after its watchers have been told.
		expect := func(op coordinator.Op, dataHears, listHears int) {
			t.Helper()
			tr.do(op)
			require.NoError(t, s.Commit(tr.ctx))
			assert.Len(t, data.heard(), dataHears)
			assert.Len(t, other.heard(), dataHears)
			assert.Len(t, list.heard(), listHears)
		}
		watch()
		expect(tr.create("a", ""), 1, 0)
		expect(tr.create("a/unwatched", ""), 0, 0)
		watch()
		expect(tr.check("a"), 0, 0)
		expect(tr.set("a/unwatched", ""), 0, 0)
		expect(tr.set("a", ""), 1, 0)
		expect(tr.set("a", ""), 0, 0)
		watch()
		expect(tr.remove("a/unwatched"), 0, 1)
		expect(tr.create("a/b", ""), 0, 0)
		tr.do(tr.remove("a/b"))
		watch()
		require.Error(t, tr.Commit(tr.ctx, tr.remove("a"), tr.check("none")))
		expect(tr.check("a"), 0, 0)
		expect(tr.remove("a"), 1, 1)
	})
}

func TestWhatWatchesNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, tr *tree) {
		var quiet, told ear
		tr.do(coordinator.Create(tr.at("unreadable"), nil, coordinator.Grant{To: owner, Rights: coordinator.Write}))
		_, err := tr.Get(tr.ctx, tr.at("unreadable"), &quiet)
		require.ErrorIs(t, err, coordinator.ErrDenied)
		_, err = tr.Get(tr.ctx, tr.at("a"), &told)
		require.ErrorIs(t, err, coordinator.ErrNoNode)
		_, err = tr.Get(tr.ctx, tr.at("a"), coordinator.IfPresent{Watcher: &quiet})
		require.ErrorIs(t, err, coordinator.ErrNoNode)
		tr.do(tr.create("a", ""), tr.set("unreadable", ""))
		assert.Empty(t, quiet.heard())
		assert.Equal(t, []string{tr.at("a")}, told.heard())

		_, err = tr.Get(tr.ctx, tr.at("a"), coordinator.IfPresent{Watcher: &told})
		require.NoError(t, err)
		tr.do(tr.remove("a"))
		assert.Equal(t, []string{tr.at("a")}, told.heard())
	})
}
