//go:build e2e && linux

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/docker/docker/api/types/container"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain/api"
	"serviced/internal/testbed"
)

// procFile reads a file of an instance's process, such as its environ or what it sees under root/.
func procFile(t *testing.T, i instance, name string) string {
	t.Helper()
	content, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", i.pid, name))
	require.NoError(t, err)
	return string(content)
}

func TestTemplateRunsOnThreeHosts(t *testing.T) {
	c := startCluster(t, 1)
	engine := c.lab.hosts[0].engine.Client()
	foreign, err := engine.ContainerCreate(t.Context(), &container.Config{Image: testbed.BusyboxImage, Cmd: []string{"sleep", "600"}}, nil, nil, nil, "")
	require.NoError(t, err)
	require.NoError(t, engine.ContainerStart(t.Context(), foreign.ID, container.StartOptions{}))

	c.deploy("prod", c.service("web", 3, keys{
		"RunAs":       "nobody",
		"MemoryLimit": 64 << 20,
		"Context":     keys{"colour": "green"},
		"Environment": []string{`COLOUR={{getContext . "colour"}}`},
		"ConfigFiles": keys{"web": keys{"Filename": "/etc/web/web.conf", "Content": "member {{.InstanceID}} of {{.Instances}}"}},
	}))
	web := c.awaitRunning("web", 3)
	for _, agent := range c.agents {
		assert.Len(t, web.on(agent.name), 1, "instances on %s", agent.name)
	}
	for _, i := range web {
		assert.Contains(t, procFile(t, i, "environ"), "COLOUR=green\x00")
		assert.Contains(t, procFile(t, i, "status"), "Uid:\t65534\t")
		assert.Equal(t, fmt.Sprintf("member %d of 3", i.index), procFile(t, i, "root/etc/web/web.conf"))
		limits := c.inspect(i).HostConfig
		assert.EqualValues(t, 64<<20, limits.Memory)
		assert.NotEmpty(t, limits.LogConfig.Config["max-size"], "logs must be bounded")
		assert.Equal(t, fmt.Sprint("hello from web ", i.index), c.run("service", "logs", fmt.Sprint("web/", i.index)))
	}

	assert.NotEmpty(t, c.refused(c.network, c.cli("service", "remove", "app")), "a running application is not removed")
	c.run("service", "stop", "app")
	c.awaitRunning("web", 0)
	c.run("service", "remove", "app")
	services, err := read[[]api.ServiceSummary](c.operator, "service", "list")
	require.NoError(t, err)
	assert.Empty(t, services)

	other, err := engine.ContainerInspect(t.Context(), foreign.ID)
	require.NoError(t, err)
	assert.True(t, other.State.Running, "someone else's container must be left alone")
}

func TestWhatDiesIsRestarted(t *testing.T) {
	c := startCluster(t, 1)
	c.deploy("prod", c.service("web", 2, nil))
	before := c.awaitRunning("web", 2)

	require.NoError(t, syscall.Kill(before[0].pid, syscall.SIGKILL))
	report := c.awaitReported("web", "restarted", func(i api.Instance) bool { return i.Restarts == 1 && i.LastExit != nil })
	assert.Equal(t, 128+int(syscall.SIGKILL), report.LastExit.Code)
	after := c.awaitRunning("web", 2)
	assert.Equal(t, before[0].container, after[0].container, "a command is restarted in its container")
	assert.NotEqual(t, before[0].pid, after[0].pid)

	require.NoError(t, c.named(before[0].host).engine.Client().ContainerRemove(t.Context(), before[0].container, container.RemoveOptions{Force: true}))
	after = c.awaitRunning("web", 2)
	assert.NotEqual(t, before[0].container, after[0].container)
	assert.Equal(t, before[1], after[1])
}

func TestScalingKeepsTheInstancesThatStay(t *testing.T) {
	c := startCluster(t, 1)
	c.deploy("prod", c.service("web", 2, nil))
	two := c.awaitRunning("web", 2)

	c.run("service", "tune", "web", "--instances", "6")
	six := c.awaitRunning("web", 6)
	assert.Equal(t, two, six[:2])
	for _, agent := range c.agents {
		assert.Len(t, six.on(agent.name), 2, "instances on %s", agent.name)
	}

	c.run("service", "tune", "web", "--instances", "3")
	assert.Equal(t, six[:3], c.awaitRunning("web", 3))
}

func TestEditTakesEffectAtRestart(t *testing.T) {
	c := startCluster(t, 1)
	c.apply(c.server("web", 2, "v1", keys{"Environment": []string{"COLOUR=green"}}))
	before := c.snapshot()

	service, err := read[keys](c.operator, "service", "list", "web")
	require.NoError(t, err)
	service["Environment"] = []string{"COLOUR=blue"}
	edited, err := json.Marshal(service)
	require.NoError(t, err)
	edit := c.cli("service", "edit", "web")
	edit.Stdin = bytes.NewReader(edited)
	r := c.finish(c.network, edit, patience)
	require.Zero(t, r.code, r.stderr)
	c.awaitReported("web", "out of sync", func(i api.Instance) bool { return !i.InSync })
	c.requireUndisturbed(before, session)

	fewest := c.watchServing()
	c.run("service", "restart", "web")
	eventually(t, "no old container is left", func() error {
		old := c.containers().where(func(i instance) bool { return i.container == before.instances[i.index].container })
		return expect(len(old) == 0, "there are %v", old)
	})
	for _, i := range c.awaitRunning("web", 2) {
		assert.Contains(t, procFile(t, i, "environ"), "COLOUR=blue\x00")
		assert.Equal(t, before.instances[i.index].host, i.host)
	}
	assert.Positive(t, fewest()["web"], "the second stops only once the first is healthy again")
	reported, err := c.reported("web")
	require.NoError(t, err)
	assert.False(t, slices.ContainsFunc(reported, func(i api.Instance) bool { return !i.InSync }))
}

func TestLogsAreFollowedAcrossHosts(t *testing.T) {
	c := startCluster(t, 1)
	c.deploy("prod", c.service("web", 1, keys{"Command": c.script("echo out; echo err >&2")}))
	web := c.awaitRunning("web", 1)[0]

	r := c.finish(c.network, c.cli("service", "logs", "web"), patience)
	assert.Equal(t, result{stdout: "out", stderr: "err"}, r)

	follower := c.begin("service", "logs", "web", "--follow")
	greeted := func(times int) func() error {
		return func() error {
			return expect(strings.Count(follower.said(), "out\n") == times, "it has %q", follower.said())
		}
	}
	eventually(t, "the follower has the first run's output", greeted(1))
	require.NoError(t, syscall.Kill(web.pid, syscall.SIGKILL))
	eventually(t, "the follower has the second run's output", greeted(2))
}
