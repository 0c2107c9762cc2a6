package stacktest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/cli"
	"serviced/cli/internal/conf"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/simhost"
	"serviced/internal/testbed"
)

const corpusDir = "../../../../shared/corpus/serviced"

// daemon is a server or an agent that runs in the test's process.
type daemon struct {
	*cluster
	log   output
	code  int
	ended chan struct{}
}

func startDaemon(t *testing.T, dir string, args ...string) *daemon {
	if runtime.GOOS != "linux" {
		t.Skip("hosts run only on Linux")
	}
	t.Setenv("DOCKER_HOST", "unix://"+filepath.Join(dir, "no-engine.sock"))
	ctx, cancel := context.WithCancel(context.Background())
	d := &daemon{ended: make(chan struct{})}
	d.cluster = &cluster{t: t, config: filepath.Join(dir, conf.AdminFile), stop: func() { cancel(); <-d.ended }}
	go func() {
		defer close(d.ended)
		d.code = cli.Run(ctx, append(append([]string{"serviced"}, args...), "--data-dir", dir, "--listen", "127.0.0.1:0"), nil, &d.log, &d.log)
	}()
	t.Cleanup(func() {
		if d.stop(); t.Failed() {
			t.Log(d.log.String())
		}
	})
	return d
}

func (d *daemon) awaitLog(text string) *daemon {
	d.t.Helper()
	d.await("the daemon says "+text, func() bool {
		select {
		case <-d.ended:
			require.Contains(d.t, d.log.String(), text)
		default:
		}
		return strings.Contains(d.log.String(), text)
	})
	return d
}

func (d *daemon) requireFailure(code int, cause string) {
	d.t.Helper()
	d.awaitLog(cause)
	<-d.ended
	assert.Equal(d.t, code, d.code)
}

func startServer(t *testing.T, dir string, flags ...string) *daemon {
	return startDaemon(t, dir, append([]string{"server"}, flags...)...).awaitLog("the master is serving")
}

func TestZenossCoreIsPlacedOnSimulatedHosts(t *testing.T) {
	if _, err := os.Stat(corpusDir); err != nil {
		t.Skipf("the corpus of real templates is not at %s", corpusDir)
	}
	c := startServer(t, t.TempDir(), "--no-agent", "--zk", testbed.ZooKeeperForTest(t, 1).Addrs()[0], "--session-timeout", "20s")
	token := c.ok("host", "token", "default")
	var hosts []*simhost.Host
	var obeying sync.WaitGroup
	t.Cleanup(obeying.Wait)
	for i := range 4 {
		host, err := simhost.Join(t.Context(), token, fmt.Sprint("sim", i), 8, 16<<30)
		require.NoError(t, err)
		obeying.Go(func() {
			defer host.Close()
			assert.NoError(t, host.Obey(t.Context()))
		})
		hosts = append(hosts, host)
	}
	id := c.ok("template", "add", filepath.Join(corpusDir, "zenoss-service/Zenoss.core"))
	deployed := c.run("template", "deploy", id, "default", "zenoss", "--start")
	require.Zero(t, deployed.code, deployed.stderr)
	assert.Contains(t, deployed.stderr, "MonitoringProfile")

	wanted := 0
	for _, service := range read[[]api.ServiceSummary](c.cluster, "service", "list") {
		if service.Launch == domain.LaunchManual {
			c.ok("service", "start", service.ID)
		}
		if service.ImageID != "" {
			wanted += service.Instances
		}
	}
	require.Equal(t, 36, wanted)
	c.await("every instance runs", func() bool { return read[api.Status](c.cluster, "status").Instances[domain.InstanceStarted] == wanted })
	specs := 0
	for _, host := range hosts {
		assert.NotEmpty(t, host.Specs())
		for _, spec := range host.Specs() {
			specs++
			assert.NotContains(t, spec.Command+strings.Join(spec.Environment, ""), "{{", spec.Path)
		}
	}
	assert.Equal(t, wanted, specs)
	for _, host := range read[[]api.Host](c.cluster, "host", "list") {
		assert.LessOrEqual(t, host.Committed.Memory, host.Capacity.Memory)
	}
}

func TestOneMachineGrowsIntoACluster(t *testing.T) {
	dir := t.TempDir()
	alone := startServer(t, dir, "--allow-processes", "--name", "first")
	alone.fails(1, "--zk", "host", "token", "default")
	alone.deployShop("--start")
	before := alone.awaitStarted("web", 2)
	alone.stop()

	zk := testbed.ZooKeeperForTest(t, 1).Addrs()[0]
	first := startServer(t, dir, "--allow-processes", "--name", "first", "--hand-over", "--zk", zk)
	assert.Equal(t, zk, read[api.Status](first.cluster, "status").Coordinator)
	for i, instance := range first.awaitStarted("web", 2) {
		assert.Equal(t, before[i].StartedAt, instance.StartedAt, "the move restarted nothing")
	}
	assert.NotContains(t, first.log.String(), "older")

	startDaemon(t, t.TempDir(), "server", "--zk", zk).requireFailure(1, "another serviced cluster")
	startDaemon(t, dir, "server").requireFailure(1, "another serviced is using")
	hostToken := first.ok("host", "token", "default")
	startDaemon(t, t.TempDir(), "server", "--join", hostToken).requireFailure(1, "admits hosts only")

	agentDir := t.TempDir()
	agent := startDaemon(t, agentDir, "agent", "--join", hostToken, "--allow-processes", "--name", "second", "--hand-over").awaitLog("the agent is ready")
	first.ok("service", "tune", "web", "--instances", "3")
	assert.Equal(t, "second", first.awaitStarted("web", 3)[2].HostName)

	first.ok("host", "remove", "second")
	agent.requireFailure(3, "was removed from the cluster")
	assert.Equal(t, "first", first.awaitStarted("web", 3)[2].HostName)
	startDaemon(t, agentDir, "agent", "--join", hostToken, "--hand-over").awaitLog("joined the cluster")
}

func TestHostsLearnOfMastersThatJoinOrAreRestored(t *testing.T) {
	first := startServer(t, t.TempDir(), "--no-agent", "--zk", testbed.ZooKeeperForTest(t, 1).Addrs()[0])
	startDaemon(t, t.TempDir(), "agent", "--join", first.ok("host", "token", "default"), "--allow-processes", "--hand-over").awaitLog("the agent is ready")
	second := startServer(t, t.TempDir(), "--no-agent", "--join", first.ok("host", "token", "default", "--master"))
	first.stop()
	second.deployShop("--start")
	second.awaitStarted("web", 2)

	backup, err := os.ReadFile(filepath.Join(filepath.Dir(first.config), "master.json"))
	require.NoError(t, err)
	second.stop()
	restored := startServer(t, filepath.Dir(first.save("master.json", string(backup))), "--no-agent")
	restored.ok("service", "tune", "web", "--instances", "3")
	restored.awaitStarted("web", 3)
}

func TestDaemonsRefuseBadFlags(t *testing.T) {
	for cause, args := range map[string][]string{
		"--zk names no server":   {"server", "--zk", ""},
		"--session-timeout must": {"server", "--session-timeout", "1ms"},
		"--no-agent leaves out":  {"server", "--no-agent", "--hand-over"},
		"--advertise":            {"agent", "--advertise", "0.0.0.0"},
		"--log-level":            {"agent", "--log-level", "loud"},
		"--hosts":                {"dev", "--hosts", "0"},
		"--runtime":              {"dev", "--runtime", "podman"},
	} {
		dir := filepath.Join(t.TempDir(), "data")
		startDaemon(t, dir, args...).requireFailure(2, cause)
		assert.NoDirExists(t, dir)
	}
	startDaemon(t, t.TempDir(), "agent").requireFailure(1, "has not joined")
}

func TestSlipsMakeNoNewClusterAndSpoilNoOldOne(t *testing.T) {
	zk := testbed.ZooKeeperForTest(t, 1).Addrs()[0]
	masterDir, agentDir := t.TempDir(), t.TempDir()
	master := startServer(t, masterDir, "--no-agent", "--zk", zk)
	agent := startDaemon(t, agentDir, "agent", "--join", master.ok("host", "token", "default"), "--name", "a1", "--allow-processes")
	agent.awaitLog("the agent is ready").stop()

	startDaemon(t, agentDir, "server").requireFailure(1, "no new cluster is made there")
	startDaemon(t, agentDir, "dev", "--runtime", "process").requireFailure(1, "give dev another --data-dir")
	assert.NoFileExists(t, filepath.Join(agentDir, "master.json"))
	startDaemon(t, t.TempDir(), "server", "--join", "").requireFailure(1, "is empty")

	startDaemon(t, agentDir, "agent").awaitLog("the agent is ready")
	host := read[api.Host](master.cluster, "host", "list", "a1")
	assert.Equal(t, []domain.Runtime{domain.RuntimeProcess}, host.Runtimes, "its flags are remembered")

	copyDir := t.TempDir()
	require.NoError(t, os.CopyFS(copyDir, os.DirFS(masterDir)))
	twin := startDaemon(t, copyDir, "server").awaitLog("a master with this one's identity is running")
	twin.stop()

	master.stop()
	startDaemon(t, masterDir, "dev", "--runtime", "process").requireFailure(1, "give dev another --data-dir")
	assert.FileExists(t, master.config)
	typo := startServer(t, masterDir, "--zk", "127.0.0.1:1")
	assert.Contains(t, typo.ok("status"), "Nothing else is known")
	typo.stop()
	again := startServer(t, masterDir)
	assert.Len(t, read[[]api.Host](again.cluster, "host", "list"), 1, "--zk is as it last worked, and --no-agent still holds")
}

func TestConfirmingAnEmptyZooKeeperStopsNothingUntilAHostIsInvited(t *testing.T) {
	ensemble, dir := testbed.ZooKeeperForTest(t, 1), t.TempDir()
	server := startServer(t, dir, "--allow-processes", "--zk", ensemble.Addrs()[0], "--session-timeout", "2s")
	server.deployShop("--start")
	server.awaitStarted("web", 2)
	running := func() int {
		found, _ := filepath.Glob(filepath.Join(dir, "agent/instances/process/*"))
		return len(found)
	}
	require.Equal(t, 3, running())
	require.NoError(t, ensemble.Wipe())
	require.NoError(t, ensemble.Start())
	server.awaitLog("it is empty")
	assert.Contains(t, server.run("cluster", "confirm").stderr, "add --force")
	assert.Contains(t, server.run("cluster", "confirm", "--force").stderr, "0 hosts")
	server.stop()

	server = startServer(t, dir).awaitLog("lost its record of this host")
	server.await("status tells of it", func() bool { return strings.Contains(server.ok("status"), "runs its instances unmanaged") })
	assert.Equal(t, 3, running())
	token := server.ok("host", "token", "default", "--master")
	server.stop()
	startServer(t, dir, "--join", token).await("its instances have stopped", func() bool { return running() == 0 })
}

func TestDevRemembersAndRetiresItsHosts(t *testing.T) {
	dir := t.TempDir()
	for _, step := range []struct {
		flags []string
		hosts int
	}{{[]string{"--hosts", "3"}, 3}, {nil, 3}, {[]string{"--hosts", "2"}, 2}, {nil, 2}} {
		dev := startDaemon(t, dir, append([]string{"dev", "--runtime", "process"}, step.flags...)...).awaitLog("is ready")
		status := read[api.Status](dev.cluster, "status")
		assert.Len(t, status.Hosts, step.hosts)
		assert.Empty(t, status.Problems)
		dev.await("surplus hosts have forgotten the cluster", func() bool {
			found, _ := filepath.Glob(filepath.Join(dir, "hosts/*/identity.json"))
			return len(found) == step.hosts
		})
		dev.stop()
	}
}

func TestLikelySlipsAreCaught(t *testing.T) {
	c := startCluster(t)
	c.deployShop()
	c.fails(1, "in use", "template", "deploy", "shop", "default", "PROD")
	c.fails(1, "another letter case", "apply", c.save("shop.yaml", shop), "--deployment", "PROD")
	assert.Contains(t, c.run("service", "tune", "web", "--ramCommitment", "512").stderr, "did you mean 512M")
	assert.Contains(t, c.run("host", "set-memory", "dev-1", "20").stderr, "20 has no unit")
	file := c.save("small.yaml", "Name: a\nServices: [{Name: a, Command: x, Instances: 1, RAMCommitment: 64}]")
	assert.Contains(t, c.run("template", "compile", file).stderr, "small.yaml:2: Services[0].RAMCommitment: 64 has no unit")
}

func TestDataOfANewerFormatIsRefusedByName(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "master.json"), []byte(`{"Format":7}`), 0o600))
	startDaemon(t, dir, "server").requireFailure(1, "master.json: it has format 7")
}
