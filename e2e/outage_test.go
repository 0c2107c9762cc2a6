//go:build e2e && linux

package e2e

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/events"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain/api"
)

func TestFieldFailure03ZooKeeperRestartsChangeNoContainerAndDeploysResume(t *testing.T) {
	outage := 3*session + time.Second // by when every daemon has given its session up
	if long {
		outage = 5 * time.Minute
	}
	c := startCluster(t, 2)
	c.deploy("prod", c.service("web", 3, nil))
	web := c.awaitRunning("web", 3)
	began := time.Now()

	for member := range 3 {
		c.zooKeeper.Stop(member)
		require.NoError(t, c.zooKeeper.Start(member))
		c.awaitWell()
		name := fmt.Sprint("after", member)
		c.deploy(name, c.service(name, 1, nil))
		c.awaitRunning(name, 1)
	}
	before := c.snapshot()
	assert.Equal(t, web, before.of("web"))
	assert.Empty(t, c.eventsSince(began).services(events.ActionKill, events.ActionDie, events.ActionDestroy))

	c.zooKeeper.Stop()
	over := time.Now().Add(outage)
	c.awaitComplaint("ZooKeeper")
	assert.Contains(t, c.refused(c.network, c.cli("service", "tune", "web", "--instances", "1")), "ZooKeeper")
	c.requireUndisturbed(before, time.Until(over))
	require.NoError(t, c.zooKeeper.Start())
	c.awaitWell()
	c.requireUndisturbed(before, settle)

	c.deploy("later", c.service("worker", 1, nil))
	c.awaitRunning("worker", 1)
}

func TestFieldFailure07DeathsDuringAnOutageAreRecordedAndReplacedOnce(t *testing.T) {
	c := startCluster(t, 1)
	twins := c.watchForTwins()
	c.deploy("prod", c.service("web", 3, nil))
	before := c.awaitRunning("web", 3)
	killed, removed, began := before[0], before[1], time.Now()

	c.zooKeeper.Stop()
	require.NoError(t, c.named(killed.host).engine.Client().ContainerKill(t.Context(), killed.container, "KILL"))
	require.NoError(t, c.named(removed.host).engine.Client().ContainerRemove(t.Context(), removed.container, container.RemoveOptions{Force: true}))
	var during instances
	eventually(t, "the agents bring both back unaided", func() error {
		during = c.containers()
		if err := during.are(3); err != nil {
			return err
		}
		return expect(during[0].pid != killed.pid && during[1].pid != removed.pid, "an old process still runs")
	})

	require.NoError(t, c.zooKeeper.Start())
	c.awaitWell()
	report := c.awaitReported("web", "killed once", func(i api.Instance) bool { return i.Index == killed.index && i.Restarts == 1 && i.LastExit != nil })
	assert.Equal(t, 128+int(syscall.SIGKILL), report.LastExit.Code)
	c.awaitReported("web", "replaced once", func(i api.Instance) bool { return i.Index == removed.index && i.Restarts == 1 })
	after := c.awaitRunning("web", 3)
	assert.Equal(t, []int{during[0].pid, during[1].pid, before[2].pid}, []int{after[0].pid, after[1].pid, after[2].pid})

	c.requireUndisturbed(c.snapshot(), session)
	starts := map[int]int{}
	for _, e := range c.eventsSince(began) {
		if e.action == events.ActionStart {
			starts[e.index]++
		}
	}
	assert.Equal(t, map[int]int{killed.index: 1, removed.index: 1}, starts, "the starts of each instance")
	assert.Empty(t, twins())
}
