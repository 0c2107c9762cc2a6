//go:build e2e && linux

package e2e

import (
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
)

// Leadership goes from A to the others and back to A, which must not act on what it once knew.
func TestFieldFailure02RegainedLeadershipChangesNoContainer(t *testing.T) {
	c := startCluster(t, 3)
	c.deploy("prod", c.service("web", 3, nil))
	c.awaitRunning("web", 3)
	before := c.snapshot()

	first := c.awaitLeader()
	first.kill()
	c.awaitLeader(first)
	c.requireUndisturbed(before, settle)

	c.run("service", "tune", "web", "--instances", "5")
	assert.Equal(t, before.instances, c.awaitRunning("web", 5)[:3])
	before = c.snapshot()

	first.start()
	c.awaitWell()
	others := slices.DeleteFunc(slices.Clone(c.masters), func(d *daemon) bool { return d == first })
	for _, master := range others {
		master.kill()
	}
	require.Same(t, first, c.awaitLeader(others...))
	c.requireUndisturbed(before, settle)
	assert.Equal(t, before.instances, c.awaitRunning("web", 5))

	first.kill()
	c.requireUndisturbed(before, session)
}

// The leader is frozen while it counts down to replacing a silent host. The
// host returns, so on thawing the leader has a wrong write to make at once.
func TestFieldFailure01LeaderFrozenPastExpiryLandsNoWrite(t *testing.T) {
	const countdown = 20 * time.Second
	c := startCluster(t, 2)
	c.run("pool", "set-conn-timeout", domain.DefaultPool, countdown.String())
	c.deploy("prod", c.service("web", 3, nil))
	c.awaitRunning("web", 3)
	before := c.snapshot()
	leader, host := c.awaitLeader(), c.agents[0]

	c.cutOff(host)
	c.awaitHost(host.name, api.HostSilent)
	c.requireUndisturbed(before, time.Second)
	due := time.Now().Add(countdown)
	leader.signal(syscall.SIGSTOP)
	c.reconnect(host)
	c.awaitLeader(leader)
	c.awaitHost(host.name, api.HostUp)
	c.requireUndisturbed(before, time.Until(due))

	writes := c.lastWrites()
	leader.signal(syscall.SIGCONT)
	c.awaitWell()
	c.requireUndisturbed(before, settle)
	assert.Equal(t, writes, c.lastWrites())
}

func TestPoolsSpreadOverTheLiveMasters(t *testing.T) {
	c := startCluster(t, 3)
	for i := range 5 {
		c.run("pool", "add", fmt.Sprint("pool", i))
	}
	leads := func(want map[string]int) func(api.Status) error {
		return func(s api.Status) error {
			have := map[string]int{}
			for _, pool := range s.Pools {
				have[pool.LeaderName]++
			}
			return expect(assert.ObjectsAreEqual(want, have), "the masters lead %v", have)
		}
	}
	even := leads(map[string]int{"m1": 2, "m2": 2, "m3": 2})
	c.awaitStatus("each master leads two pools", even)

	c.named("m2").kill()
	c.awaitStatus("the two left lead three each", leads(map[string]int{"m1": 3, "m3": 3}))
	c.awaitComplaint("m2")

	c.named("m2").start()
	c.awaitStatus("the master that returns gets its share", even)
}

func TestCLIFailsOverAndSaysWhenNoMasterAnswers(t *testing.T) {
	c := startCluster(t, 3)
	for _, master := range c.masters {
		through := *c.operator
		through.config = master.adminFile()
		through.run("pool", "add", "by-"+master.name)
	}

	c.named("m1").signal(syscall.SIGSTOP)
	c.run("pool", "add", "past-frozen")
	c.named("m1").kill()
	c.cutOff(c.named("m2"))
	c.run("pool", "add", "past-two")
	pools := c.run("pool", "list")
	for _, id := range []string{"by-m1", "by-m2", "by-m3", "past-frozen", "past-two"} {
		assert.Contains(t, pools, id)
	}

	// One refuses the connection, one is silent, and one accepts it and says nothing.
	c.named("m3").signal(syscall.SIGSTOP)
	said := c.refused(c.network, c.cli("status"))
	for _, master := range c.masters {
		assert.Contains(t, said, master.ip)
	}
}
