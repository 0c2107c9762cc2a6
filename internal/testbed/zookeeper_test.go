package testbed

import (
	"io"
	"log"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// inSession runs f in a new session, as a client must after a wipe or restore.
func inSession(t *testing.T, z *ZooKeeper, timeout time.Duration, f func(*zk.Conn)) {
	t.Helper()
	conn, _, err := zk.Connect(z.Addrs(), timeout, zk.WithLogger(log.New(io.Discard, "", 0)))
	require.NoError(t, err)
	defer conn.Close()
	require.Eventually(t, func() bool { return conn.State() == zk.StateHasSession }, patience, 10*time.Millisecond)
	f(conn)
}

func TestEnsembleIsBackedUpRestoredAndWiped(t *testing.T) {
	z := ZooKeeperForTest(t, 3)
	create := func(path string) {
		inSession(t, z, 30*time.Second, func(conn *zk.Conn) {
			_, err := conn.Create(path, nil, 0, zk.WorldACL(zk.PermAll))
			require.NoError(t, err)
		})
	}
	expect := func(want ...string) {
		inSession(t, z, 30*time.Second, func(conn *zk.Conn) {
			names, _, err := conn.Children("/")
			require.NoError(t, err)
			assert.ElementsMatch(t, append(want, "zookeeper"), names)
		})
	}

	create("/old")
	backup, err := z.Backup()
	require.NoError(t, err)
	require.NoError(t, z.Start(0), "a member without a quorum only has to listen")
	require.NoError(t, z.Start(0, 1))
	assert.NotZero(t, z.Pid(1))
	assert.Zero(t, z.Pid(2))
	create("/new")
	expect("old", "new")

	require.NoError(t, z.Restore(backup))
	require.NoError(t, z.Start())
	expect("old")

	require.NoError(t, z.Wipe())
	require.NoError(t, z.Start())
	expect()
}

func TestSessionsAreGrantedAsAsked(t *testing.T) {
	for name, c := range map[string]struct {
		quick   bool
		timeout time.Duration
		want    string
	}{
		"recommended": {false, 5 * time.Second, ",to=5000,"},
		"quick":       {true, time.Second, ",to=1000,"},
	} {
		t.Run(name, func(t *testing.T) {
			z, err := StartZooKeeper(ZooKeeperOptions{Quick: c.quick, Settings: map[string]string{"4lw.commands.whitelist": "srvr,cons"}})
			Require(t, err)
			closeWithTest(t, z)
			inSession(t, z, c.timeout, func(*zk.Conn) {
				assert.Eventually(t, func() bool {
					connections, _ := z.Ask(0, "cons")
					return strings.Contains(connections, c.want)
				}, patience, 50*time.Millisecond)
			})
		})
	}
}
