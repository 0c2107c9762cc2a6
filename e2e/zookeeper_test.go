//go:build e2e && linux

package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/internal/testbed"
)

func TestEmptyZooKeeperStopsNothing(t *testing.T) {
	c := startCluster(t, 2)
	c.deploy("prod", c.service("web", 3, nil))
	c.awaitRunning("web", 3)
	before := c.snapshot()

	require.NoError(t, c.zooKeeper.Wipe())
	require.NoError(t, c.zooKeeper.Start())
	c.awaitComplaint("empty")

	// These two now know of the cluster only what they kept on disk.
	for _, d := range []*daemon{c.masters[1], c.agents[0]} {
		d.kill()
		d.start()
	}
	c.requireUndisturbed(before, settle)
	c.awaitComplaint("empty")
	found, _, err := c.stranger().Exists("/serviced/work")
	require.NoError(t, err)
	assert.False(t, found, "no master may found a new cluster in its place")
}

func TestOlderZooKeeperStopsNothingUntilConfirmed(t *testing.T) {
	c := startCluster(t, 2)
	c.deploy("old", c.service("web", 3, nil))
	web := c.awaitRunning("web", 3)
	backup, err := c.zooKeeper.Backup()
	require.NoError(t, err)
	require.NoError(t, c.zooKeeper.Start())
	c.awaitWell()
	c.deploy("new", c.service("worker", 3, nil))
	c.awaitRunning("worker", 3)
	before := c.snapshot()

	require.NoError(t, c.zooKeeper.Restore(backup))
	require.NoError(t, c.zooKeeper.Start())
	c.awaitComplaint("older")
	c.requireUndisturbed(before, settle)

	c.run("cluster", "confirm", "--force")
	eventually(t, "what the older state lacks is removed", func() error { return c.containers().of("worker").are(0) })
	c.awaitWell()
	assert.Equal(t, web, c.awaitRunning("web", 3))
	c.run("service", "tune", "web", "--instances", "4")
	assert.Equal(t, web, c.awaitRunning("web", 4)[:3])
}

func TestMasterSaysWhichZooKeeperItCannotReach(t *testing.T) {
	t.Parallel()
	// The kernel accepts connections for a listener that never answers, as it does for a frozen server.
	var loopback *testbed.Namespace
	mute, err := loopback.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer mute.Close()
	ports, err := testbed.FreePorts(loopback, "127.0.0.1", 1)
	require.NoError(t, err)

	o := newOperator(t, loopback)
	for name, address := range map[string]string{"mute": mute.Addr().String(), "closed": fmt.Sprint("127.0.0.1:", ports[0])} {
		master := o.daemon(&machine{name: name}, "server", "--no-agent", "--listen", "127.0.0.1:0", "--zk", address)
		master.start()
		master.awaitLogged(address)
		master.awaitLogged("check")
		assert.NoFileExists(t, master.adminFile(), "it must not claim to be ready")
	}
}
