//go:build e2e && linux

package e2e

import (
	"errors"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/internal/pki"
	"serviced/internal/testbed"
)

func TestTrafficOutlastsAMoveToTLSAndLapsedCertificates(t *testing.T) {
	const life, local, renewed = 6 * time.Second, "127.0.0.1:6379", "renewed the host's certificate"
	t.Parallel()
	l, certificates := borrowLab(t), testbed.NewZooKeeperTLS(t, switchIP, pki.DefaultLife)
	c := &cluster{operator: newOperator(t, l.network), lab: l, masterFlags: []string{"--cert-life", life.String()}}
	var err error
	c.zooKeeper, err = testbed.StartZooKeeper(testbed.ZooKeeperOptions{Members: 3, Namespace: l.network, IP: switchIP, Quick: true, TLS: certificates})
	testbed.Require(t, err)
	t.Cleanup(func() { assert.NoError(t, c.zooKeeper.Close()) })
	c.found(2)
	c.loadTools()
	c.apply(
		c.service("redis", 1, keys{
			"ImageID": toolsImage, "Command": "redis-server --protected-mode no --save ''", "Constraints": []string{"host=h2"},
			"Endpoints": []keys{{"Name": "redis", "Purpose": "export", "Application": "redis", "PortNumber": 6379}},
		}),
		// It would be replaced at once if its host fell silent.
		c.service("client", 1, keys{"Constraints": []string{"host!=h2"}, "Endpoints": []keys{{"Name": "cache", "Purpose": "import", "Application": "redis"}}}))
	inside, before := c.inside(c.only("client")), c.snapshot()
	pong := func() error {
		answer, err := sayOnce(inside, local, "PING")
		return errors.Join(err, expect(answer == "+PONG", "it says %q", answer))
	}
	eventually(t, "Redis answers", pong)
	established, err := dialLine(inside, local)
	require.NoError(t, err)
	defer established.Close()

	for _, master := range c.masters {
		master.stop(syscall.SIGTERM)
		master.args = append(master.args, "--zk", strings.Join(c.zooKeeper.SecureAddrs(), ","))
		master.start("--zk-ca", c.write("ca.pem", certificates.Client.CA),
			"--zk-cert", c.write("client.pem", certificates.Client.Cert), "--zk-key", c.write("client.key", certificates.Client.Key))
		c.awaitWell()
	}
	for _, address := range c.zooKeeper.Addrs() {
		_, port, _ := net.SplitHostPort(address)
		eventually(t, "nobody uses the plain port "+port, func() error {
			r := c.finish(c.network, c.command("ss", "-Htn", "state", "established", "sport", "=", ":"+port), patience)
			return expect(r.code == 0 && r.stdout == "", "there are: %s %s", r.stdout, r.stderr)
		})
	}

	for _, master := range c.masters {
		master.kill()
	}
	throughout(t, life+time.Second, "new connections work while every certificate lapses", pong)
	renewals := func() int {
		log, err := os.ReadFile(c.named("h2").logFile())
		require.NoError(t, err)
		return strings.Count(string(log), renewed)
	}
	atLapse := renewals()
	c.masters[0].start()
	// From the second on, its gateway refuses any pass that the client had before.
	eventually(t, "Redis's host renews twice", func() error { return expect(renewals() >= atLapse+2, "it has not yet") })
	eventually(t, "the client's new pass works", pong)

	answer, err := established.say("PING")
	require.NoError(t, err, "on the connection from the start")
	assert.Equal(t, "+PONG", answer)
	c.requireUndisturbed(before, time.Second)
	for _, agent := range c.agents {
		log, err := os.ReadFile(agent.logFile())
		require.NoError(t, err)
		assert.NotContains(t, string(log), "the ZooKeeper session has ended", "%s moved within its session", agent.name)
	}
}
