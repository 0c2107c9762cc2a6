package scheduler

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
)

func TestAFillingDiskStopsItsWritersInOrderAcrossLeaders(t *testing.T) {
	inCluster(t, func(c *cluster) {
		first := c.start("m1", true)
		a := c.join("a", domain.DefaultPool)
		one, two, db, web, reader := storing("one", "1"), storing("two", "2"), storing("db", "db"), storing("web", "web"), storing("reader", "db")
		one.EmergencyShutdownLevel, two.EmergencyShutdownLevel, web.DependsOn, reader.Volumes[0].ReadOnly = 1, 2, []string{"db"}, true
		stateless := storing("stateless", "")
		stateless.Volumes = nil
		c.deployApp(one, two, db, web, reader, stateless)
		a.follow()
		a.follow()
		revision := c.store.App("app").Name
		flagged := func() string {
			var ids []string
			for _, s := range c.store.App("app").Services {
				if c.store.App("app").Controls[s.ID].Emergency != "" {
					ids = append(ids, s.ID)
				}
			}
			return strings.Join(ids, " ")
		}
		c.join("b", domain.DefaultPool).stock(domain.Disk{Path: "/v", Filling: "1M is free"})
		require.Empty(c.t, flagged())

		a.stock(domain.Disk{Path: "/v", Filling: "2M is free"})
		require.Equal(c.t, "one", flagged())
		assert.Equal(c.t, "the disk of its volume 1, /v on host a, was filling up: 2M is free", c.store.App("app").Controls["one"].Emergency)
		a.follow()
		require.Equal(c.t, "one two", flagged())
		pass(emergencyPatience) // it does not stop
		require.Equal(c.t, "one two web", flagged())
		first.stop()
		c.start("m2", true)
		pass(2 * emergencyPatience)
		require.Equal(c.t, "db one two web", flagged())

		a.follow()
		a.stock(domain.Disk{Path: "/v"})
		pass(time.Hour)
		assert.ElementsMatch(c.t, []string{"reader/0", "stateless/0"}, strings.Fields(a.slots()))
		assert.Equal(c.t, revision, c.store.App("app").Name)
	})
}

func TestWritersWithoutALevelStopInTheReverseOfTheirStart(t *testing.T) {
	var writers []writer
	for _, level := range []uint{1, 0, 2} {
		writers = append(writers, writer{Service: &domain.Service{Settings: domain.Settings{StartLevel: level}}})
	}
	for _, want := range []int{1, 2, 0} {
		require.Equal(t, writers[want:want+1], nextToStop(writers, 0))
		writers[want].flagged = true
	}
	assert.Empty(t, nextToStop(writers, 0))
}

func TestAFillingDiskFailsTheJobsThatWriteToIt(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.start("m1", true)
		a := c.join("a", domain.DefaultPool)
		spec, brief := tasks(5, 1)
		harmless := c.submit(spec, brief)
		brief.Service.Volumes = storing("batch", "out").Volumes
		writer := c.submit(spec, brief)
		a.follow()
		a.stock(domain.Disk{Path: "/v", Filling: "2M is free"})
		pass(time.Second)
		a.follow()
		pass(time.Second)
		assert.Equal(c.t, harmless+"/0", a.slots())
		assert.Equal(c.t, domain.JobFailed, c.store.Job(writer).State)
		assert.Contains(c.t, c.store.Job(writer).Message, "emergency: the disk of its volume out")
	})
}
