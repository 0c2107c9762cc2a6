//go:build e2e && linux

package e2e

import (
	"math/rand/v2"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
)

func TestFieldFailure12StalledOrRestartedAgentChangesNoContainer(t *testing.T) {
	c := startCluster(t, 1)
	c.deploy("prod", c.service("web", 3, nil))
	c.awaitRunning("web", 3)
	before := c.snapshot()

	// An agent that announces its restart may stay away far longer than its session.
	polite := c.agents[0]
	polite.stop(syscall.SIGTERM)
	c.awaitHost(polite.name, api.HostRestarting)
	c.requireUndisturbed(before, settle)
	polite.start()
	c.awaitWell()

	// One that crashes has its session timeout.
	crashed := c.agents[1]
	crashed.kill()
	crashed.start()
	c.requireUndisturbed(before, 2*session)
	c.awaitWell()

	// The pool's connection timeout adds to that.
	c.run("pool", "set-conn-timeout", domain.DefaultPool, "1h")
	stalled := c.agents[2]
	stalled.signal(syscall.SIGSTOP)
	c.awaitHost(stalled.name, api.HostSilent)
	c.requireUndisturbed(before, session)
	stalled.signal(syscall.SIGCONT)
	c.awaitWell()
	c.requireUndisturbed(before, 0)
	assert.Equal(t, before.instances, c.awaitRunning("web", 3))

	c.run("service", "stop", "web")
	c.awaitRunning("web", 0)
}

func TestCopiedAndLostDataDirectoriesAreCaught(t *testing.T) {
	c := startCluster(t, 1)
	c.deploy("prod", c.service("web", 3, keys{"HostPolicy": "REQUIRE_SEPARATE"}))
	c.awaitRunning("web", 3)
	original, other := c.agents[0], c.agents[1]
	before := c.snapshot()

	copied := c.scratch.Path("copied")
	require.NoError(t, os.MkdirAll(copied+"/agent", 0o700))
	identity, err := os.ReadFile(original.dataDir() + "/agent/identity.json")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(copied+"/agent/identity.json", identity, 0o600))
	twin := c.command(binary(), "agent", "--data-dir", copied, "--listen", other.ip+":0")
	twin.Env = append(twin.Env, other.env...)
	assert.Contains(t, c.finish(other.network, twin, time.Minute).stderr, "another machine is running as this host")
	c.requireUndisturbed(before, 0)
	c.awaitWell()

	original.kill()
	require.NoError(t, os.Rename(original.dataDir(), original.dataDir()+".lost"))
	host, err := read[api.Host](c.operator, "host", "list", original.name)
	require.NoError(t, err)
	original.start("--join", c.run("host", "token", domain.DefaultPool))
	c.run("host", "remove", host.ID)
	c.awaitComplaint("label=serviced.host=" + host.ID)
}

func TestEngineThatStopsAnsweringIsReportedAndItsContainersAdopted(t *testing.T) {
	c := startCluster(t, 1)
	c.deploy("prod", c.service("web", 3, nil))
	before := c.awaitRunning("web", 3)
	engine := c.agents[0].engine

	require.NoError(t, engine.Stop())
	c.awaitComplaint(engine.Socket())
	require.NoError(t, engine.Start())
	c.awaitWell()
	assert.Equal(t, before, c.awaitRunning("web", 3))

	// The agent is listening to the engine again.
	victim := before.on(c.agents[0].name)[0]
	require.NoError(t, engine.Client().ContainerKill(t.Context(), victim.container, "KILL"))
	c.awaitReported("web", "restarted", func(i api.Instance) bool { return i.Index == victim.index && i.Restarts > 0 })
	c.awaitRunning("web", 3)
}

func TestCutOffHostIsReplacedAndItsSurplusStops(t *testing.T) {
	c := startCluster(t, 1)
	c.deploy("prod", c.service("web", 6, nil))
	before := c.awaitRunning("web", 6)
	host := c.agents[0]
	require.NotEmpty(t, before.on(host.name))

	c.cutOff(host)
	moved := c.awaitElsewhere("web", 6, host)
	assert.Subset(t, c.containers(), before, "every old copy runs on, those that are cut off too")

	c.reconnect(host)
	assert.Equal(t, moved, c.awaitRunning("web", 6))
	c.awaitWell()
}

func TestFieldFailure11HostsThatVanishTogetherKeepTheirContainers(t *testing.T) {
	c := startCluster(t, 1)
	c.deploy("prod", c.service("web", 3, nil))
	c.awaitRunning("web", 3)
	before := c.snapshot()
	c.requireUndisturbed(before, 2*session) // a new leader holds back in any case

	require.NoError(t, c.lab.cutOff(c.lab.hosts...))
	c.awaitComplaint("declare-gone")
	for _, host := range c.agents {
		c.awaitHost(host.name, api.HostSilent)
	}

	// Each return gives the leader somewhere to move the others' instances to, and long enough to do so.
	for _, i := range rand.Perm(len(c.agents)) {
		c.reconnect(c.agents[i])
		c.awaitHost(c.agents[i].name, api.HostUp)
		c.requireUndisturbed(before, session)
	}
	c.awaitWell()
	assert.Equal(t, before.instances, c.awaitRunning("web", 3))

	// They were adopted, not merely left alone.
	c.run("service", "stop", "web")
	c.awaitRunning("web", 0)
}

func TestConnectionTimeoutDelaysReplacement(t *testing.T) {
	c := startCluster(t, 1)
	c.run("pool", "set-conn-timeout", domain.DefaultPool, "1h")
	c.deploy("prod", c.service("web", 3, nil))
	c.awaitRunning("web", 3)
	before := c.snapshot()
	host := c.agents[0]

	c.cutOff(host)
	c.awaitHost(host.name, api.HostSilent)
	c.requireUndisturbed(before, settle)
	c.reconnect(host)
	c.awaitWell()
	c.requireUndisturbed(before, 0)

	const timeout = 2 * session
	c.run("pool", "set-conn-timeout", domain.DefaultPool, timeout.String())
	cut := time.Now()
	c.cutOff(host)
	successor := c.awaitElsewhere("web", 3, host)[before.on(host.name)[0].index]
	created, err := time.Parse(time.RFC3339Nano, c.inspect(successor).Created)
	require.NoError(t, err)
	assert.Greater(t, created.Sub(cut), timeout)
}

func TestWaitingServiceMovesOnlyWhenItsHostIsDeclaredGone(t *testing.T) {
	c := startCluster(t, 1)
	c.deploy("prod", c.service("db", 1, keys{"OnDisconnect": "wait"}), c.service("web", 3, keys{"HostPolicy": "PREFER_SEPARATE"}))
	db := c.awaitRunning("db", 1)
	c.awaitRunning("web", 3)
	host := c.named(db[0].host)
	assert.NotEmpty(t, c.refused(c.network, c.cli("host", "declare-gone", host.name)), "a host that is up is not gone")

	c.cutOff(host)
	c.awaitElsewhere("web", 3, host)
	c.awaitComplaint("declare-gone")
	c.requireUndisturbed(c.snapshot(), session)
	assert.Equal(t, db, c.containers().of("db"))

	c.run("host", "declare-gone", host.name)
	moved := c.awaitElsewhere("db", 1, host)
	c.reconnect(host)
	assert.Equal(t, moved, c.awaitRunning("db", 1))
}

func TestFieldFailure10FencedServiceStopsBeforeItsSuccessorStarts(t *testing.T) {
	for name, fault := range map[string]struct{ cause, mend func(*cluster, *daemon) }{
		"host cut off": {(*cluster).cutOff, (*cluster).reconnect},
		"agent killed": {func(_ *cluster, d *daemon) { d.kill() }, func(_ *cluster, d *daemon) { d.start() }},
		"agent frozen": {func(_ *cluster, d *daemon) { d.signal(syscall.SIGSTOP) }, func(_ *cluster, d *daemon) { d.signal(syscall.SIGCONT) }},
	} {
		t.Run(name, func(t *testing.T) {
			c := startCluster(t, 1)
			twins := c.watchForTwins()
			c.deploy("prod",
				// Its lease outlasts its host's session, and it does not go when asked.
				c.service("fenced", 1, keys{"OnDisconnect": "fence", "FenceSeconds": 12, "Command": c.script(`trap "" TERM`)}),
				c.service("unfenced", 3, keys{"HostPolicy": "PREFER_SEPARATE"}))
			host := c.named(c.awaitRunning("fenced", 1)[0].host)
			c.awaitRunning("unfenced", 3)

			fault.cause(c, host)
			moved := c.awaitElsewhere("fenced", 1, host)
			c.awaitElsewhere("unfenced", 3, host)
			assert.Empty(t, c.containers().of("fenced").on(host.name).running())

			fault.mend(c, host)
			assert.Equal(t, moved, c.awaitRunning("fenced", 1))
			c.awaitRunning("unfenced", 3)
			assert.Equal(t, []string{"unfenced"}, twins(), "the services that ran twice at once")
		})
	}
}

func TestFencedServiceStopsWithoutZooKeeperAndReturnsWithIt(t *testing.T) {
	const lease = 6
	c := startCluster(t, 1)
	twins := c.watchForTwins()
	c.deploy("prod", c.service("fenced", 1, keys{"OnDisconnect": "fence", "FenceSeconds": lease}))
	c.awaitRunning("fenced", 1)
	c.requireUndisturbed(c.snapshot(), 2*lease*time.Second)

	c.zooKeeper.Stop()
	eventually(t, "the lease lapses", func() error { return c.containers().running().are(0) })
	require.NoError(t, c.zooKeeper.Start())
	c.awaitRunning("fenced", 1)
	assert.Empty(t, twins())
}

func TestHostsLeaveWithoutWaitingOutTheConnectionTimeout(t *testing.T) {
	c := startCluster(t, 1)
	c.run("pool", "set-conn-timeout", domain.DefaultPool, "1h")
	c.deploy("prod", c.service("web", 3, nil))
	c.awaitRunning("web", 3)

	shutDown := c.agents[0]
	shutDown.stop(syscall.SIGTERM)
	shutDown.start("--hand-over")
	c.awaitWell()
	shutDown.stop(syscall.SIGTERM)
	assert.Empty(t, c.containers().on(shutDown.name).running())
	c.awaitElsewhere("web", 3, shutDown)

	removed := c.agents[1]
	c.run("host", "remove", removed.name)
	c.awaitStatus("the host is forgotten", func(s api.Status) error { return expect(len(s.Hosts) == 2, "the hosts are %+v", s.Hosts) })
	assert.Len(t, c.awaitRunning("web", 3).on(c.agents[2].name), 3)

	// Its certificate and its ZooKeeper identity no longer get it in.
	removed.kill()
	removed.start()
	removed.awaitLogged("removed")
	hosts, err := read[[]api.Host](c.operator, "host", "list")
	require.NoError(t, err)
	assert.Len(t, hosts, 2)
}
