//go:build e2e && linux

package e2e

import (
	"context"
	"errors"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
)

const virtualIP = "10.77.0.100"

func (c *cluster) addVirtualIP(ip string) {
	c.t.Helper()
	c.run("pool", "add-virtual-ip", domain.DefaultPool, ip, "255.255.255.0", "eth0")
}

// holders are the hosts whose kernels have an address.
func (c *cluster) holders(ip string) (names []string) {
	c.t.Helper()
	for _, host := range c.lab.hosts {
		r := c.finish(host.network, exec.Command("ip", "-oneline", "-4", "addr"), prompt)
		require.Zero(c.t, r.code, r.stderr)
		if strings.Contains(r.stdout, " "+ip+"/") {
			names = append(names, host.name)
		}
	}
	return names
}

// awaitHolder waits until exactly one host has an address, and that is none of the given ones.
func (c *cluster) awaitHolder(ip string, not ...*daemon) *daemon {
	c.t.Helper()
	var names []string
	eventually(c.t, "one host holds "+ip, func() error {
		names = c.holders(ip)
		return expect(len(names) == 1 && !slices.Contains(not, c.named(names[0])), "it is on %v", names)
	})
	return c.named(names[0])
}

// reaches makes one brief try, so that a wait for it shows how long an address was away.
func (c *cluster) reaches(address, url string) error {
	v := visit(c.network, address)
	v.Timeout = 300 * time.Millisecond
	_, err := v.get(url)
	return err
}

// senderSeen is the address that a service says a datagram came from.
func (c *cluster) senderSeen(address string) (string, error) {
	conn, err := c.network.DialContext(context.Background(), "udp", address)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(300 * time.Millisecond))
	if _, err := conn.Write([]byte("?")); err != nil {
		return "", err
	}
	answer := make([]byte, 64)
	n, err := conn.Read(answer)
	return string(answer[:n]), err
}

func (o *operator) collector() keys {
	definition := o.peer("collector", 1, "v1", keys{"AddressConfig": keys{"Port": 514, "Protocol": "tcp"}}, nil)
	definition["Endpoints"] = append(definition["Endpoints"].([]keys), keys{
		"Name": "udp", "Purpose": "export", "Application": "syslog", "Protocol": "udp", "PortNumber": 8080,
		"AddressConfig": keys{"Port": 514, "Protocol": "udp"},
	})
	return definition
}

func (c *cluster) awaitCollector(ip string) {
	c.t.Helper()
	eventually(c.t, "the collector answers at "+ip, func() error {
		if err := c.reaches(ip+":514", "http://any/"); err != nil {
			return err
		}
		sender, err := c.senderSeen(ip + ":514")
		return errors.Join(err, expect(strings.HasPrefix(sender, switchIP+":"), "it saw the sender %s", sender))
	})
}

func TestFieldFailure20VirtualIPHasOneHolder(t *testing.T) {
	c := startCluster(t, 1)
	c.loadTools()
	c.addVirtualIP(virtualIP)
	c.apply(c.collector())
	faults := []struct {
		name        string
		cause, heal func(*daemon)
	}{
		{"cut off", c.cutOff, c.reconnect},
		{"killed", (*daemon).kill, func(d *daemon) { d.start() }},
		{"frozen", func(d *daemon) { d.signal(syscall.SIGSTOP) }, func(d *daemon) { d.signal(syscall.SIGCONT) }},
	}
	// A new leader waits before it declares a host lost.
	throughout(t, 2*session, "one host holds it", func() error { return expect(len(c.holders(virtualIP)) == 1, "it is on %v", c.holders(virtualIP)) })
	for _, fault := range faults {
		c.awaitCollector(virtualIP)
		old, began := c.awaitHolder(virtualIP), time.Now()
		require.Equal(t, old.name, c.only("collector").host)

		fault.cause(old)
		eventually(t, "another host answers", func() error {
			others := slices.DeleteFunc(c.holders(virtualIP), func(name string) bool { return name == old.name })
			return errors.Join(expect(len(others) == 1, "it is on %v", others), c.reaches(virtualIP+":514", "http://any/"))
		})
		t.Logf("%s: away for %.1f s, with a session timeout of %s", fault.name, time.Since(began).Seconds(), session)
		c.awaitCollector(virtualIP)

		fault.heal(old)
		healed := time.Now()
		eventually(t, "one host is left with it", func() error {
			// Only a look that began late counts, so that a slow one does not.
			late, holders := time.Since(healed) > 2*time.Second, c.holders(virtualIP)
			require.False(t, late && len(holders) != 1, "2 s after healing it is on %v", holders)
			return expect(len(holders) == 1, "it is on %v", holders)
		})
		holder := c.awaitHolder(virtualIP, old)
		c.awaitWell()
		require.Equal(t, holder.name, c.only("collector").host)
		require.Same(t, holder, c.awaitHolder(virtualIP))
	}
}

func TestAddressesAreSpreadAssignedAndMoved(t *testing.T) {
	c := startCluster(t, 1)
	c.loadTools()
	add := func(ip, device string) string {
		return c.refused(c.network, c.cli("pool", "add-virtual-ip", domain.DefaultPool, ip, "24", device))
	}
	assert.Contains(t, add(virtualIP, "eth9"), "eth9")
	assert.Contains(t, add(switchIP, "eth0"), "02:00:00:00:00:01")
	require.Empty(t, c.holders(switchIP))

	ips, spread := []string{virtualIP, "10.77.0.101", "10.77.0.102"}, map[*daemon]bool{}
	for _, ip := range ips {
		c.addVirtualIP(ip)
		spread[c.awaitHolder(ip)] = true
	}
	assert.Len(t, spread, 3)

	ownPort := c.peer("exporter", 4, "v1", keys{"HostPort": keys{"Port": 9100}}, nil)
	c.run("template", "deploy", c.run("template", "add", c.template("prod", c.collector(), ownPort)), domain.DefaultPool, "prod", "--start", "--manual-assign-ips")
	c.awaitWaiting("collector", "assign-ip")
	c.awaitWaiting("exporter", "9100")
	for _, host := range c.lab.hosts {
		c.awaitPage(visit(c.network, host.ip+":9100"), "http://any/client", "from="+switchIP)
	}
	c.run("service", "stop", "exporter")

	c.run("service", "assign-ip", "collector", ips[1])
	c.awaitCollector(ips[1])
	old := c.awaitHolder(ips[1])
	var longest time.Duration
	drain := c.begin("host", "drain", old.name, "--wait")
	for answered := time.Now(); drain.Running() || slices.Contains(c.holders(ips[1]), old.name); time.Sleep(20 * time.Millisecond) {
		require.Less(t, time.Since(answered), patience)
		if c.reaches(ips[1]+":514", "http://any/") == nil {
			longest, answered = max(longest, time.Since(answered)), time.Now()
		}
	}
	drain.awaitSuccess()
	t.Logf("a planned move: at most %.2f s between two answers", longest.Seconds())
	c.awaitCollector(ips[1])
	assert.Equal(t, c.awaitHolder(ips[1], old).name, c.only("collector").host)

	assert.Contains(t, c.refused(c.network, c.cli("pool", "remove-virtual-ip", domain.DefaultPool, ips[1])), "collector")
	c.run("host", "uncordon", old.name)
	c.run("service", "assign-ip", "collector", old.ip)
	c.awaitCollector(old.ip)
	c.run("pool", "remove-virtual-ip", domain.DefaultPool, ips[1])
	eventually(t, "no host holds it", func() error { return expect(len(c.holders(ips[1])) == 0, "it is on %v", c.holders(ips[1])) })
}
