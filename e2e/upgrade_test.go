//go:build e2e && linux

package e2e

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/testbed"
)

var earlierRelease = flag.String("upgrade.from", "", "the binary of an earlier release, from which TestUpgrade starts")

const nextVersion = "999.0.0"

// startOnHosts makes a cluster as small sites have it: h1 and h2 are masters and agents, and h3 is an agent.
// Each has the program installed as a file of its own.
func startOnHosts(t *testing.T, program string) *cluster {
	t.Helper()
	l := borrowLab(t)
	c := &cluster{operator: newOperator(t, l.network), lab: l}
	c.startZooKeeper(1)
	for i, m := range l.hosts {
		args := []string{"agent", "--name", m.name, "--listen", m.ip + ":4979"}
		var once []string
		switch i {
		case 0:
			args[0], once = "server", []string{"--zk", strings.Join(c.zooKeeper.Addrs(), ","), "--session-timeout", session.String()}
		case 1:
			args[0], once = "server", []string{"--join", c.run("host", "token", domain.DefaultPool, "--master")}
		default:
			once = []string{"--join", c.run("host", "token", domain.DefaultPool)}
		}
		d := c.daemon(m, args...)
		d.install(program)
		d.start(once...)
		c.agents = append(c.agents, d)
		if args[0] == "server" {
			d.awaitAdminFile()
			c.masters = append(c.masters, d)
			c.config = c.masters[0].adminFile()
		}
	}
	t.Cleanup(c.describeFailure)
	c.awaitWell()
	return c
}

// install replaces the daemon's program as a package manager does, while it may be running.
func (d *daemon) install(program string) {
	d.operator.t.Helper()
	installed := d.operator.scratch.Path(d.name + "-serviced")
	require.NoError(d.operator.t, testbed.Run(nil, exec.Command("cp", program, installed+".new")))
	require.NoError(d.operator.t, os.Rename(installed+".new", installed))
	d.program = []string{installed}
}

// requireRuns compares a process's program with a file.
func requireRuns(t *testing.T, pid int, program string) {
	t.Helper()
	require.NoError(t, testbed.Run(nil, exec.Command("cmp", fmt.Sprintf("/proc/%d/exe", pid), program)))
}

func TestUpgradeRestartsNoContainerAndFailsNoRequest(t *testing.T) {
	t.Parallel()
	old, next := binary(), bin+"/serviced-next"
	if *earlierRelease != "" {
		old = *earlierRelease
	}
	build := exec.Command("go", "build", "-ldflags", "-s -X serviced/cli.version="+nextVersion, "-o", next, "..")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	require.NoError(t, testbed.Run(nil, build))

	c := startOnHosts(t, old)
	c.loadTools()
	c.addVirtualIP(virtualIP)
	c.run("snapshot", "store", "add", "shared", t.TempDir())
	others := []keys{
		c.service("client", 1, keys{"Endpoints": []keys{{"Name": "web", "Purpose": "import", "Application": "web"}}}),
		c.service("fenced", 3, keys{"HostPolicy": "REQUIRE_SEPARATE", "OnDisconnect": "fence", "Volumes": []keys{
			{"ResourcePath": "data{{.InstanceID}}", "ContainerPath": "/data"},
		}}),
	}
	c.apply(append(others, c.shop("v1"))...)
	c.awaitRunning("fenced", 3)
	holder, client := c.awaitHolder(virtualIP), c.only("client")
	inside := c.inside(client)
	stopTraffic := c.trafficOfEveryKind(inside)
	before := c.snapshot()

	// An agent that is ahead of the masters, and then a master that is ahead of both kinds.
	for _, d := range slices.Backward(c.agents) {
		gateways := d.gateways()
		d.install(next)
		d.stop(syscall.SIGTERM)
		d.start()
		c.awaitStatus(d.name+" has the new release", func(s api.Status) error {
			return errors.Join(well(s, len(c.masters), len(c.agents)), expect(slices.ContainsFunc(s.Hosts, func(h api.Host) bool {
				return h.Name == d.name && h.Version == nextVersion
			}), "the hosts are %+v", s.Hosts))
		})
		eventually(t, d.name+" has a new gateway", func() error {
			return expect(slices.ContainsFunc(d.gateways(), func(pid int) bool { return !slices.Contains(gateways, pid) }), "it has %v", gateways)
		})
		for index := range 3 {
			assert.Equal(t, "hello", c.run("service", "attach", fmt.Sprint("fenced/", index), "echo", "hello"))
		}
	}

	// Old supervisors obey the new agents, and the same file is no change to the new masters.
	c.run("snapshot", "add", "app")
	c.apply(append(others, c.shop("v1"))...)
	c.requireUndisturbed(before, 2*session)
	for _, service := range mustRead[[]api.ServiceStatus](c.operator, "service", "status") {
		for _, i := range service.Status {
			assert.True(t, i.InSync && i.Restarts == 0, "%s: %+v", service.Name, i)
		}
	}
	assert.Same(t, holder, c.awaitHolder(virtualIP))

	// The old gateways still have connections, and the client its old supervisor. Both must follow instances that are replaced.
	c.apply(append(others, c.shop("v2"))...)
	requireRuns(t, c.inspect(client).State.Pid, old)
	requireRuns(t, c.inspect(c.containers().of("web")[0]).State.Pid, next)
	stopTraffic()
	for _, d := range c.agents {
		eventually(t, d.name+"'s old gateway ends", func() error { return expect(len(d.gateways()) == 1, "there are %v", d.gateways()) })
		requireRuns(t, d.gateways()[0], next)
	}
}

// trafficOfEveryKind calls the shop from outside and from a container, on lasting connections and on new ones.
// The function that it returns requires that nothing failed.
func (c *cluster) trafficOfEveryKind(inside *testbed.Namespace) (stop func()) {
	c.t.Helper()
	var loads []func() map[string]int
	for _, address := range []string{virtualIP + ":80", c.lab.hosts[0].ip + ":80", c.lab.hosts[1].ip + ":8001", c.lab.hosts[2].ip + ":80"} {
		c.awaitPage(visit(c.network, address), "http://shop.test/", "v1")
		loads = append(loads, c.loadWith(c.network, address, "http://shop.test", true, false))
	}
	c.awaitPage(visit(inside, "127.0.0.1:8080"), "http://web/", "v1")
	loads = append(loads, c.loadWith(inside, "127.0.0.1:8080", "http://web", false))
	return func() {
		c.t.Helper()
		for _, stop := range loads {
			stop()
		}
	}
}
