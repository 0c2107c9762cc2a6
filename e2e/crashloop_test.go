//go:build e2e && linux

package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
)

// crashTraces is all that a crash might leave a little more of. Fractions are MiB.
type crashTraces struct {
	crashes            int
	containers         []string
	znodes, znodeBytes int
	// loudLog is what the engine keeps of the loud instance's output, and loudFiles all that the agent keeps of it.
	loudLog, loudFiles, history float64
	daemonLogs                  int // in bytes
	// memory and descriptors are by daemon, and summed for the supervisors.
	memory      map[string]float64
	descriptors map[string]int
}

func (c *cluster) crashTraces(crashes int) crashTraces {
	c.t.Helper()
	traces := crashTraces{crashes: crashes, memory: map[string]float64{}, descriptors: map[string]int{}}
	measure := func(name string, pid int) {
		status, statusErr := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		open, openErr := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
		require.NoError(c.t, errors.Join(statusErr, openErr))
		traces.memory[name] += figures(string(status))["RssAnon:"] / 1024
		traces.descriptors[name] += len(open)
	}
	for _, d := range slices.Concat(c.masters, c.agents) {
		measure(d.name, d.process.Pid())
		info, err := os.Stat(d.logFile())
		require.NoError(c.t, err)
		traces.daemonLogs += int(info.Size())
	}
	for _, i := range c.containers() {
		traces.containers = append(traces.containers, i.container)
		switch info := c.inspect(i); i.service {
		case "quiet":
			measure("supervisors", info.State.Pid)
		case "loud":
			traces.loudLog = diskMiB("", filepath.Dir(info.LogPath))
			for _, m := range info.Mounts {
				if filepath.Base(m.Destination) == "journal" {
					traces.loudFiles = diskMiB("", filepath.Dir(m.Source))
				}
			}
		}
	}
	for _, size := range c.znodeSizes() {
		traces.znodes++
		traces.znodeBytes += size
	}
	traces.history = diskMiB("", c.masters[0].dataDir()+"/history")
	shown := traces
	shown.containers = nil
	c.t.Logf("with %d containers: %+v", len(traces.containers), shown)
	return traces
}

// awaitRestarts waits until each of so many instances has been restarted so often, and returns the sum.
// It fails if the slowest of them makes no progress, as it would not for long if its back-off had no cap.
func (c *cluster) awaitRestarts(instances, each int, poll time.Duration) (total int) {
	c.t.Helper()
	for progress, progressed := 0, time.Now(); ; time.Sleep(poll) {
		var counts []int
		services, err := read[[]api.ServiceStatus](c.operator, "service", "status")
		due := 0
		for _, s := range services {
			for _, i := range s.Status {
				counts = append(counts, i.Restarts)
				due += min(i.Restarts, each)
			}
		}
		if due == instances*each {
			for _, n := range counts {
				total += n
			}
			return total
		}
		if due > progress {
			progress, progressed = due, time.Now()
		}
		require.Less(c.t, time.Since(progressed), patience, "the restarts are %v (%v)", counts, err)
	}
}

// No instance can crash more than twice a minute for long, so it takes many to reach 10,000.
func TestFieldFailure18CrashLoopsAreSlowedAndLeaveNothingBehind(t *testing.T) {
	instances, restarts, poll := 5, 6, time.Second
	if long {
		instances, restarts, poll = 240, 42, 10*time.Second
	}
	c := startCluster(t, 1)
	c.masters[0].stop(syscall.SIGTERM)
	c.masters[0].start("--history-max-size", "16M")
	c.awaitWell()
	c.run("pool", "set-conn-timeout", domain.DefaultPool, "1h") // so many containers may starve an agent as they start
	began := time.Now()
	c.deploy("prod",
		c.service("quiet", instances-2, keys{"Command": "echo no database; exit 3"}),
		// By its sixth run it has said twice as much as may be kept.
		c.service("loud", 1, keys{"Command": "yes " + noise(8000) + " | head -c 7000000; exit 3"}),
		// It takes its whole container with it.
		c.service("fatal", 1, keys{"Command": c.script("kill 1")}))

	half := c.crashTraces(c.awaitRestarts(instances, restarts/2, poll))
	end := c.crashTraces(c.awaitRestarts(instances, restarts, poll))
	assert.Greater(t, time.Since(began), time.Duration(1+2+4+8+16+30*(restarts-6))*time.Second, "what the waits add up to")
	c.awaitReported("quiet", "in a crash loop, at the longest wait", func(i api.Instance) bool {
		return strings.Contains(i.Message, "crash loop") && strings.Contains(i.Message, "restarts after 30s")
	})

	assert.Len(t, end.containers, instances)
	assert.Equal(t, half.containers, end.containers)
	assert.LessOrEqual(t, end.znodes, half.znodes+1, "a receipt may linger")
	assert.Less(t, end.znodeBytes, half.znodeBytes*5/4)
	assert.InDelta(t, 15, end.loudLog, 6, "two files of 10 MB, of which one is full")
	assert.InDelta(t, 16, end.loudFiles, 1, "the ring")
	if !long {
		return // the daemons are still warming up
	}
	assert.GreaterOrEqual(t, end.crashes, 10_000)
	assert.InDelta(t, 16, end.history, 8, "the history, which is full")
	assert.Less(t, end.daemonLogs-half.daemonLogs, 10*(end.crashes-half.crashes), "no daemon may log each crash")
	for name := range end.memory {
		assert.Less(t, end.memory[name], half.memory[name]*5/4+4, "the memory of %s", name)
		assert.Less(t, end.descriptors[name], half.descriptors[name]*11/10+20, "the descriptors of %s", name)
	}
}
