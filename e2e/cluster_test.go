//go:build e2e && linux

package e2e

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/testbed"
)

// A cluster is serviced on a lab: ZooKeeper, masters that run no
// instances, and an agent on each of the three hosts.
type cluster struct {
	*operator
	lab             *lab
	zooKeeper       *testbed.ZooKeeper
	masters, agents []*daemon
	masterFlags     []string
}

// superUser passes every ACL of a cluster's ZooKeeper.
const superUser, superPassword = "super", "e2e"

// startCluster returns a new cluster once it is well. The test runs in parallel with others.
func startCluster(t *testing.T, masters int, masterFlags ...string) *cluster {
	t.Helper()
	t.Parallel()
	l := borrowLab(t)
	c := &cluster{operator: newOperator(t, l.network), lab: l, masterFlags: masterFlags}
	c.startZooKeeper(masters)
	c.found(masters)
	return c
}

// destroy ends every daemon, and deletes all that the cluster has stored.
func (c *cluster) destroy() {
	c.t.Helper()
	for _, d := range slices.Concat(c.masters, c.agents) {
		d.kill()
		d.killGateways()
	}
	require.NoError(c.t, c.lab.reset())
	for _, d := range slices.Concat(c.masters, c.agents) {
		require.NoError(c.t, os.RemoveAll(d.dataDir()))
	}
	c.masters, c.agents = nil, nil
	require.NoError(c.t, c.zooKeeper.Wipe())
	require.NoError(c.t, c.zooKeeper.Start())
}

// found starts the daemons of a new cluster.
func (c *cluster) found(masters int) {
	t, l := c.t, c.lab
	t.Helper()
	for i, m := range l.masters[:masters] {
		master := c.newMaster(m)
		c.masters = append(c.masters, master)
		if i == 0 {
			c.config = master.adminFile()
			master.start()
		} else {
			master.start("--join", c.run("host", "token", domain.DefaultPool, "--master"))
		}
		master.awaitAdminFile()
	}
	token := c.run("host", "token", domain.DefaultPool)
	for _, m := range l.hosts {
		c.join(m, token)
	}
	t.Cleanup(c.describeFailure)

	c.awaitWell()
	eventually(t, "admin.conf names every master", func() error {
		endpoints := c.adminSetting("SERVICED_ENDPOINT")
		return expect(len(strings.Split(endpoints, ",")) == masters, "it has %s", endpoints)
	})
}

func (c *cluster) join(m *machine, token string) {
	c.t.Helper()
	agent := c.daemon(m, "agent", "--name", m.name, "--listen", m.ip+":4979")
	c.agents = append(c.agents, agent)
	agent.start("--join", token)
}

func (c *cluster) newMaster(m *machine) *daemon {
	return c.daemon(m, append([]string{
		"server", "--no-agent", "--name", m.name, "--listen", m.ip + ":4979",
		"--zk", strings.Join(c.zooKeeper.Addrs(), ","), "--session-timeout", session.String(),
	}, c.masterFlags...)...)
}

// startZooKeeper starts an ensemble for a cluster that is to outlast a master. One server does for the others, at a third of the cost.
func (c *cluster) startZooKeeper(masters int) {
	c.t.Helper()
	members := 1
	if masters > 1 {
		members = 3
	}
	super := zk.DigestACL(zk.PermAll, superUser, superPassword)[0].ID
	var err error
	c.zooKeeper, err = testbed.StartZooKeeper(testbed.ZooKeeperOptions{
		Members: members, Namespace: c.lab.network, IP: switchIP, Quick: true,
		JVMFlags: []string{"-Dzookeeper.DigestAuthenticationProvider.superDigest=" + super},
	})
	testbed.Require(c.t, err)
	c.t.Cleanup(func() { assert.NoError(c.t, c.zooKeeper.Close()) })
}

func (c *cluster) describeFailure() {
	if !c.t.Failed() {
		return
	}
	for _, args := range [][]string{{"status"}, {"service", "status"}} {
		r := c.finish(c.network, c.cli(args...), 10*time.Second)
		c.t.Logf("--- serviced %s\n%s\n%s", strings.Join(args, " "), r.stdout, r.stderr)
	}
	for _, host := range c.lab.hosts {
		containers, err := c.containersOn(host)
		c.t.Logf("--- containers on %s: %v %v\n%s", host.name, containers, err, host.engine.Log())
	}
	c.t.Log(c.zooKeeper.Log())
}

func (c *cluster) awaitWell() api.Status {
	c.t.Helper()
	return c.operator.awaitWell(len(c.masters), len(c.agents))
}

func (c *cluster) named(name string) *daemon {
	c.t.Helper()
	all := slices.Concat(c.masters, c.agents)
	i := slices.IndexFunc(all, func(d *daemon) bool { return d.name == name })
	require.GreaterOrEqual(c.t, i, 0, "no daemon is called %q", name)
	return all[i]
}

// awaitLeader returns the leader of the default pool, once that is none of the given masters.
func (c *cluster) awaitLeader(not ...*daemon) *daemon {
	c.t.Helper()
	var name string
	c.awaitStatus("the pool has a leader", func(s api.Status) error {
		i := slices.IndexFunc(s.Pools, func(p api.Pool) bool { return p.ID == domain.DefaultPool })
		if i < 0 {
			return fmt.Errorf("the pool is not listed. %s", s.Stale)
		}
		name = s.Pools[i].LeaderName
		return expect(s.Stale == "" && name != "" && !slices.Contains(not, c.named(name)), "it is %q. %s", name, s.Stale)
	})
	return c.named(name)
}

func (c *cluster) cutOff(d *daemon) {
	c.t.Helper()
	require.NoError(c.t, c.lab.cutOff(d.machine))
}

func (c *cluster) reconnect(d *daemon) {
	c.t.Helper()
	require.NoError(c.t, c.lab.reconnect(d.machine))
}

// stranger connects to ZooKeeper with no identity.
func (c *cluster) stranger() *zk.Conn {
	c.t.Helper()
	dial := func(network, address string, timeout time.Duration) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		defer cancel()
		return c.lab.network.DialContext(ctx, network, address)
	}
	conn, _, err := zk.Connect(c.zooKeeper.Addrs(), time.Minute, zk.WithDialer(dial), zk.WithLogger(log.New(io.Discard, "", 0)))
	require.NoError(c.t, err)
	c.t.Cleanup(conn.Close)
	eventually(c.t, "ZooKeeper grants a session", func() error { return expect(conn.State() == zk.StateHasSession, "it is %s", conn.State()) })
	return conn
}

// lastWrites returns, for each host, the transaction that last changed its work.
func (c *cluster) lastWrites() map[string]int64 {
	c.t.Helper()
	const work = "/serviced/work"
	conn := c.stranger()
	require.NoError(c.t, conn.AddAuth("digest", []byte(superUser+":"+superPassword)))
	_, err := conn.Sync(work)
	require.NoError(c.t, err)
	hosts, _, err := conn.Children(work)
	require.NoError(c.t, err)
	require.Len(c.t, hosts, len(c.agents))
	writes := map[string]int64{}
	for _, host := range hosts {
		_, stat, err := conn.Get(work + "/" + host)
		require.NoError(c.t, err)
		writes[host] = stat.Mzxid
	}
	return writes
}
