//go:build e2e && linux

package e2e

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"serviced/domain/api"
)

var cardIDs = []string{"card0", "card1"}

// declareCards gives every host its cards, for which twins of /dev/zero stand in.
func (c *cluster) declareCards() {
	c.t.Helper()
	file := "Cards:\n"
	for _, id := range cardIDs {
		device := c.scratch.Path(id)
		require.NoError(c.t, unix.Mknod(device, unix.S_IFCHR|0o600, int(unix.Mkdev(1, 5))))
		file += fmt.Sprintf("  - {ID: %s, Vendor: amd, Model: MI210, Memory: 8G, Devices: [%s]}\n", id, device)
	}
	path := c.write("cards.yaml", file)
	for _, agent := range c.agents {
		agent.kill()
		agent.start("--gpus", path)
	}
	c.awaitStatus("every host has its cards", func(s api.Status) error {
		lacks := func(h api.Host) bool { return h.State != api.HostUp || len(h.Cards) != len(cardIDs) }
		return expect(!slices.ContainsFunc(s.Hosts, lacks), "the hosts are %+v", s.Hosts)
	})
}

// cardsHeld lists, as HOST/CARD, the devices that some containers really have.
func (c *cluster) cardsHeld(all instances) (held []string) {
	for _, i := range all {
		for _, id := range cardIDs {
			if _, err := os.Stat(fmt.Sprintf("/proc/%d/root%s", i.pid, c.scratch.Path(id))); err == nil {
				held = append(held, i.host+"/"+id)
			}
		}
	}
	return held
}

// awaitSome is awaitRunning for a service of which any n instances may run.
func (c *cluster) awaitSome(service string, n int) (running instances) {
	c.t.Helper()
	eventually(c.t, fmt.Sprintf("%s runs some %d", service, n), func() error {
		running = slices.DeleteFunc(c.containers().of(service), func(i instance) bool { return i.pid == 0 })
		return expect(len(running) == n, "it has %v", running)
	})
	return running
}

func TestAGangGetsItsCardsWholeByEvictionAndKeepsThemThroughAFailover(t *testing.T) {
	c := startCluster(t, 2)
	c.declareCards()
	c.run("host", "label", "h1", "rack=a")
	c.run("host", "label", "h2", "rack=b")
	c.run("host", "label", "h3", "rack=b")
	c.deploy("batch", c.service("filler", 6, keys{"GPU": keys{"Memory": "5G"}}))
	fillers := c.awaitRunning("filler", 6)
	everyCard := []string{"h1/card0", "h1/card1", "h2/card0", "h2/card1", "h3/card0", "h3/card1"}
	require.ElementsMatch(t, everyCard, c.cardsHeld(fillers))

	gang := c.service("trainer", 3, keys{"GPU": keys{"Count": 1}, "Priority": 10, "Gang": keys{"Topology": "rack"}})
	c.run("apply", c.template("prod", gang))
	c.awaitWaiting("trainer", "needs places for 3 members at once in one rack")
	assert.Equal(t, fillers, c.containers())

	c.run("pool", "set", "default", "--preemption")
	trainers := c.awaitRunning("trainer", 3)
	assert.Empty(t, trainers.on("h1"), "rack a has too few cards")
	c.awaitWaiting("filler", "it was evicted for prod/app/trainer")
	assert.Subset(t, fillers, c.awaitSome("filler", 3))
	assert.ElementsMatch(t, everyCard, c.cardsHeld(c.containers()))

	// The next leader knows who has which card, so it can hand on just the one that comes free.
	before := c.snapshot()
	leader := c.awaitLeader()
	leader.kill()
	c.awaitLeader(leader)
	c.requireUndisturbed(before, session)
	c.run("service", "tune", "trainer", "--instances", "2")
	c.awaitSome("filler", 4)
	assert.ElementsMatch(t, everyCard, c.cardsHeld(c.containers()))
}
