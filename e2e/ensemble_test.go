//go:build e2e && linux

package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestThreeCommandsFormAnEnsembleThatAMasterFinds(t *testing.T) {
	t.Parallel()
	l := borrowLab(t)
	o := newOperator(t, l.network)
	one, two, three := o.bootDebian(l.masters[0]), o.bootDebian(l.masters[1]), o.bootDebian(l.masters[2])
	setup := "serviced zookeeper setup " + one.ip + " " + two.ip + " " + three.ip
	fails := func(b *box, line string) string {
		t.Helper()
		r := b.try(line)
		require.Equal(t, 1, r.code, "%s: %s %s", line, r.stdout, r.stderr)
		return r.stdout + r.stderr
	}
	// joinWith is the line that passes on what a command printed.
	joinWith := func(printed result) string {
		return "echo " + strings.TrimSpace(printed.stdout) + " | serviced zookeeper join"
	}
	const pid = "cat /run/zookeeper/zookeeper.pid"

	// Installing the package leaves a lone server running on its default zoo.cfg.
	one.run("service zookeeper start")
	eventually(t, "the doctor finds fault with the default zoo.cfg", func() error {
		said := fails(one, "serviced doctor --zk "+one.ip)
		return expect(strings.Contains(said, "as on the default zoo.cfg") && strings.Contains(said, "which a reboot erases"), "it says: %s", said)
	})
	assert.Contains(t, fails(one, setup), "has data in /tmp/zookeeper", "the doctor's sessions are transactions")
	one.run("test ! -e /etc/zookeeper/conf_serviced && test ! -e /etc/default/serviced")
	join := joinWith(one.run(setup + " --force"))
	one.run("ls /tmp/zookeeper/version-2/log.*")
	assert.Contains(t, fails(one, join+" --timeout 1ms"), "is in no quorum yet")

	assert.Contains(t, fails(two, setup), "runs ZooKeeper with TLS already")
	two.run("mkdir /var/lib/zookeeper/version-2 && touch /var/lib/zookeeper/version-2/log.1")
	assert.Contains(t, fails(two, join+" --force"), "holds the data of another ZooKeeper")
	two.run("rm -r /var/lib/zookeeper/*")
	assert.Contains(t, two.run(join).stderr, "has a quorum")
	three.run("echo maxClientCnxns=9 >> /etc/zookeeper/conf/zoo.cfg")
	assert.Contains(t, fails(three, join), "has been edited")
	assert.Contains(t, three.run(join+" --force").stderr, "has a quorum")

	assert.Contains(t, fails(three, "mount -t tmpfs -o size=1m tmpfs /mnt && fallocate -l 1M /mnt/all && serviced doctor --no-agent --data-dir /mnt/serviced"),
		"the disk of the data directory /mnt/serviced is out of space")

	before := two.run(pid).stdout
	assert.Equal(t, join, joinWith(two.run(setup)), "any member gives the same token")
	assert.Contains(t, two.run(join).stderr, "Nothing changed")
	assert.Equal(t, before, two.run(pid).stdout)
	assert.NotRegexp(t, `:(2181|8080) `, one.run("ss -Htln").stdout)

	one.spawn("serviced server --no-agent")
	healthy := func() error {
		r := one.try("serviced doctor")
		return expect(r.code == 0 && strings.Contains(r.stdout, "every master is up") && !strings.Contains(r.stdout, "its ZooKeeper"), "it says: %s %s", r.stdout, r.stderr)
	}
	eventually(t, "a master with no flags runs on the ensemble", healthy)
	assert.Contains(t, one.run("serviced status").stdout, three.ip+":2281")

	const certificate = "cat /etc/zookeeper/conf/server.pem"
	before = two.run(certificate).stdout
	two.run(joinWith(one.run("serviced zookeeper renew")))
	assert.NotEqual(t, before, two.run(certificate).stdout)
	assert.Contains(t, fails(two, join), "has a newer token")
	eventually(t, "members with old and new certificates serve the master", healthy)
}
