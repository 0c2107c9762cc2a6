package embedded

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"
	"go.uber.org/goleak"

	"serviced/coordinator"
)

// victimVariable makes the test binary write to the tree in that directory until it is killed.
const victimVariable = "EMBEDDED_TEST_VICTIM"

var (
	owner    = coordinator.Identity{Name: "owner", Password: "the owner's password"}
	ownerAll = coordinator.Grant{To: owner, Rights: coordinator.All}
)

func TestMain(m *testing.M) {
	if dir := os.Getenv(victimVariable); dir != "" {
		fmt.Fprintln(os.Stderr, writeForEver(dir))
		os.Exit(1)
	}
	goleak.VerifyTestMain(m)
}

// writeForEver creates nodes in pairs, and prints the name of each pair that is acknowledged.
func writeForEver(dir string) error {
	ctx := context.Background()
	tree, err := Open(dir)
	if err != nil {
		return err
	}
	s, err := tree.Connect(ctx, owner)
	if err != nil {
		return err
	}
	failed := make(chan error)
	for writer := range 8 {
		go func() {
			for i := 0; ; i++ {
				name := fmt.Sprintf("/%d-%d", writer, i)
				if err := s.Commit(ctx, create(name, ""), create(name+"/twin", "")); err != nil {
					failed <- err
					return
				}
				fmt.Println(name)
			}
		}()
	}
	return <-failed
}

func create(path, data string) coordinator.Op {
	return coordinator.Create(path, []byte(data), ownerAll)
}

func open(t testing.TB, dir string) (*Tree, coordinator.Session) {
	t.Helper()
	tree, err := Open(dir)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, tree.Close()) })
	s, err := tree.Connect(t.Context(), owner)
	require.NoError(t, err)
	return tree, s
}

func get(t *testing.T, s coordinator.Session, path string) coordinator.Node {
	t.Helper()
	node, err := s.Get(t.Context(), path, nil)
	require.NoError(t, err)
	return node
}

func list(t *testing.T, s coordinator.Session, path string) []string {
	t.Helper()
	names, err := s.Children(t.Context(), path, nil)
	require.NoError(t, err)
	return names
}

func TestARestartKeepsAllButEphemerals(t *testing.T) {
	ctx, dir := t.Context(), filepath.Join(t.TempDir(), "not", "there")
	tree, s := open(t, dir)
	require.NoError(t, s.Commit(ctx, create("/a", "1"), create("/a-b", ""), create("/a/b", ""), create("/gone", ""), create("/turned", "")))
	require.NoError(t, s.Commit(ctx, coordinator.Set("/a", []byte("2"), 0), coordinator.Delete("/gone", 0),
		coordinator.Delete("/turned", 0), coordinator.CreateEphemeral("/turned", nil, ownerAll)))
	require.NoError(t, s.Commit(ctx, coordinator.CreateEphemeral("/a/fleeting", nil, ownerAll)))
	kept, newest := get(t, s, "/a"), get(t, s, "/a/fleeting")

	require.NoError(t, tree.Close())
	assert.ErrorIs(t, s.Commit(ctx), coordinator.ErrSessionEnded)
	s.Close()
	_, err := tree.Connect(ctx, owner)
	assert.ErrorIs(t, err, coordinator.ErrUnavailable)
	file, err := os.ReadFile(filepath.Join(dir, fileName))
	require.NoError(t, err)
	assert.False(t, bytes.Contains(file, []byte(owner.Password)))

	tree, s = open(t, dir)
	assert.Equal(t, "embedded", tree.String())
	assert.Equal(t, kept, get(t, s, "/a"))
	assert.ElementsMatch(t, []string{"a", "a-b"}, list(t, s, "/"))
	assert.Equal(t, []string{"b"}, list(t, s, "/a"))
	assert.ErrorIs(t, s.Commit(ctx, coordinator.Delete("/a", 1)), coordinator.ErrNotEmpty)
	require.NoError(t, s.Commit(ctx, create("/new", "")))
	assert.Greater(t, get(t, s, "/new").Created, newest.Created)
	stranger, err := tree.Connect(ctx, coordinator.Identity{Name: owner.Name})
	require.NoError(t, err)
	_, err = stranger.Get(ctx, "/a", nil)
	assert.ErrorIs(t, err, coordinator.ErrDenied)
}

func TestAKillLosesNothingAcknowledgedAndTearsNothing(t *testing.T) {
	dir := t.TempDir()
	self, err := os.Executable()
	require.NoError(t, err)
	victim := exec.CommandContext(t.Context(), self)
	victim.Env, victim.Stderr = append(os.Environ(), victimVariable+"="+dir), os.Stderr
	out, err := victim.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, victim.Start())
	const enough = 300
	var acknowledged []string
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if acknowledged = append(acknowledged, lines.Text()[1:]); len(acknowledged) == enough {
			_, err := Open(dir)
			assert.ErrorContains(t, err, dir+": it is in use")
			require.NoError(t, victim.Process.Kill())
		}
	}
	require.Error(t, victim.Wait())
	require.GreaterOrEqual(t, len(acknowledged), enough)

	_, s := open(t, dir)
	names := list(t, s, "/")
	assert.Subset(t, names, acknowledged)
	for _, name := range names {
		require.Equal(t, []string{"twin"}, list(t, s, "/"+name))
	}
}

func TestASecondOpenFails(t *testing.T) {
	dir := t.TempDir()
	open(t, dir)
	_, err := Open(dir)
	assert.ErrorContains(t, err, dir+": it is in use")
}

func TestAFileThatCannotBeReadIsRefusedAndLeftAlone(t *testing.T) {
	rewrite := func(change func([]byte) []byte) func(*testing.T, string) {
		return func(t *testing.T, file string) {
			content, err := os.ReadFile(file)
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(file, change(content), 0o600))
		}
	}
	for name, c := range map[string]struct {
		spoil func(t *testing.T, file string)
		want  string
	}{
		"newer": {func(t *testing.T, file string) {
			db, err := bolt.Open(file, 0o600, nil)
			require.NoError(t, err)
			require.NoError(t, db.Update(func(tx *bolt.Tx) error { return putNumber(tx.Bucket([]byte(metaBucket)), formatKey, 7) }))
			require.NoError(t, db.Close())
		}, "has format 7, and this serviced reads up to format 1"},
		"a flipped byte": {rewrite(func(b []byte) []byte { return bytes.ReplaceAll(b, []byte("precious"), []byte("precioux")) }), `damaged (at the node "/a")`},
		"overwritten":    {rewrite(func(b []byte) []byte { return bytes.Repeat([]byte("x"), len(b)) }), "damaged"},
		"cut short":      {rewrite(func(b []byte) []byte { return b[:2*os.Getpagesize()] }), "damaged"},
		"a fragment":     {rewrite(func(b []byte) []byte { return b[:os.Getpagesize()] }), "damaged"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			tree, s := open(t, dir)
			require.NoError(t, s.Commit(t.Context(), create("/a", "precious")))
			require.NoError(t, tree.Close())
			file := filepath.Join(dir, fileName)
			c.spoil(t, file)
			before, err := os.ReadFile(file)
			require.NoError(t, err)

			_, err = Open(dir)
			assert.ErrorContains(t, err, c.want)
			after, err := os.ReadFile(file)
			require.NoError(t, err)
			assert.True(t, bytes.Equal(before, after))
		})
	}
}

type counter struct{ heard int }

func (c *counter) Notify(string) { c.heard++ }

func TestAFullDiskChangesNothingAndPasses(t *testing.T) {
	ctx := t.Context()
	tree, s := open(t, t.TempDir())
	var watcher counter
	_, err := s.Children(ctx, "/", &watcher)
	require.NoError(t, err)
	big := coordinator.Create("/big", make([]byte, 900_000), ownerAll)

	tree.store.db.MaxSize = 1 << 18
	err = s.Commit(ctx, big)
	require.ErrorIs(t, err, coordinator.ErrUnavailable)
	assert.ErrorContains(t, err, fileName)
	assert.Empty(t, list(t, s, "/"))
	assert.Zero(t, watcher.heard)
	require.NoError(t, s.Commit(ctx, coordinator.Check("/", coordinator.AnyVersion)), "reads go on")

	tree.store.db.MaxSize = 0
	require.NoError(t, s.Commit(ctx, big))
	assert.Equal(t, 1, watcher.heard)
}

func TestAClosedSessionLeavesNothingInMemory(t *testing.T) {
	ctx := t.Context()
	tree, s := open(t, t.TempDir())
	for i := range 10 {
		path := "/" + strconv.Itoa(i)
		require.NoError(t, s.Commit(ctx, coordinator.CreateEphemeral(path, nil, ownerAll)))
		_, err := s.Get(ctx, path+"/missing", &counter{})
		require.ErrorIs(t, err, coordinator.ErrNoNode)
	}
	s.Close()
	assert.Empty(t, tree.watches)
	assert.Empty(t, tree.sessions)
	assert.Empty(t, tree.children)
	assert.Len(t, tree.nodes, 1)
}
