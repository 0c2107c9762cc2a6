package scheduler

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/dao"
	"serviced/domain"
)

func (a *agent) reportCards(ids ...string) {
	a.report.Cards = nil
	for _, id := range ids {
		a.report.Cards = append(a.report.Cards, domain.Card{ID: id, Vendor: "nvidia", Model: "T4", Memory: 8 << 30})
	}
	a.follow()
}

func (a *agent) cardsBySlot() map[string]domain.CardIDs {
	work, _, _ := a.read()
	given := map[string]domain.CardIDs{}
	for _, assignment := range work.Assignments {
		given[domain.Slot(assignment.Service, assignment.Index)] = assignment.Cards.IDs
	}
	return given
}

func TestANewLeaderKeepsTheCardsThatWereChosen(t *testing.T) {
	inCluster(t, func(c *cluster) {
		deploy := func(id string, instances int, share float64) {
			s := service(id, instances, "")
			s.RAMCommitment, s.GPU = "100M", domain.GPURequest{Share: share}
			c.deploy(s)
		}
		first := c.start("m1", true)
		c.start("m2", true)
		a := c.join("a", domain.DefaultPool)
		// A fresh choice would start with x, which is found only later.
		a.reportCards("y", "z")
		deploy("model", 2, 0.6)
		a.reportCards("x", "y", "z")
		require.Equal(c.t, map[string]domain.CardIDs{"model/0": "y", "model/1": "z"}, a.cardsBySlot())
		_, _, written := a.read()

		first.stop()
		pass(time.Minute)
		require.Equal(c.t, map[string]int{"m2": 1}, c.loads())
		_, _, version := a.read()
		assert.Equal(c.t, written, version)

		deploy("second", 2, 0.6)
		assert.Equal(c.t, map[string]domain.CardIDs{"model/0": "y", "model/1": "z", "second/0": "x"}, a.cardsBySlot())
		waits := c.store.Pool(domain.DefaultPool).Backlog.Waits
		require.Len(c.t, waits, 1)
		assert.Contains(c.t, waits[0].Reason, "no card has the room")
	})
}

func TestANewLeaderFinishesTheDrainOfACard(t *testing.T) {
	inCluster(t, func(c *cluster) {
		first := c.start("m1", true)
		c.start("m2", true)
		a := c.join("a", domain.DefaultPool)
		a.reportCards("x", "y")
		s := service("model", 2, "")
		s.GPU.Share = 0.5
		c.deploy(s)
		a.follow()
		c.update(func(tx *dao.Tx) error {
			old := c.store.Host("a")
			host := old.Host
			host.CardStates = map[string]domain.CardState{"x": domain.CardDraining}
			tx.SetHost(old, host)
			return nil
		})
		require.Equal(c.t, "model/0 model/1 model/0(hold) model/1(hold)", a.slots())

		first.stop()
		pass(time.Minute)
		for range 6 {
			a.follow()
		}
		assert.Equal(c.t, "model/0 model/1", a.slots())
		assert.Equal(c.t, map[string]domain.CardIDs{"model/0": "y", "model/1": "y"}, a.cardsBySlot())
	})
}
