package docker

import (
	"context"
	"encoding/json"
	"os"
	"sync"
	"time"

	"github.com/docker/docker/api/types/container"
	"golang.org/x/sync/errgroup"

	"serviced/domain"
	"serviced/node/internal/meter"
)

// maxAsking bounds the calls that measuring has under way at the engine.
const maxAsking = 4

// Read implements driver.Metered. It asks the engine once where a container's cgroup is, and from then on reads
// that. Only where the agent cannot see the cgroup, as from a container of its own, does it ask for the figures.
func (d *Driver) Read(ctx context.Context, units map[string]string) map[string]meter.Reading {
	readings, cgroups := make(map[string]meter.Reading, len(units)), make(map[string]meter.Cgroup, len(units))
	unread := map[string]string{}
	for key, id := range units {
		if cgroup, known := d.cgroups[id]; known {
			if reading, err := cgroup.Read(); err == nil {
				readings[key], cgroups[id] = reading, cgroup
				continue
			}
		}
		unread[key] = id
	}
	d.cgroups = cgroups
	if len(unread) == 0 || d.agree(ctx) != nil {
		return readings
	}
	var mu sync.Mutex
	var calls errgroup.Group
	calls.SetLimit(maxAsking)
	for key, id := range unread {
		calls.Go(func() error {
			if reading, cgroup, ok := d.readAnew(ctx, id); ok {
				mu.Lock()
				defer mu.Unlock()
				if readings[key] = reading; cgroup != nil {
					cgroups[id] = *cgroup
				}
			}
			return nil
		})
	}
	_ = calls.Wait() // none fails
	return readings
}

// readAnew also gives the container's cgroup, if that can be read.
func (d *Driver) readAnew(ctx context.Context, id string) (_ meter.Reading, _ *meter.Cgroup, ok bool) {
	c, err := d.api().ContainerInspect(ctx, id)
	if err != nil || !c.State.Running {
		return meter.Reading{}, nil, false
	}
	if cgroup, err := meter.CgroupOf(os.DirFS("/"), c.State.Pid, id); err == nil {
		if reading, err := cgroup.Read(); err == nil {
			return reading, &cgroup, true
		}
	}
	reading, ok := d.askForReading(ctx, id)
	return reading, nil, ok
}

func (d *Driver) askForReading(ctx context.Context, id string) (meter.Reading, bool) {
	reply, err := d.api().ContainerStatsOneShot(ctx, id)
	if err != nil {
		return meter.Reading{}, false
	}
	defer reply.Body.Close()
	var stats container.StatsResponse
	if json.NewDecoder(reply.Body).Decode(&stats) != nil || stats.Read.IsZero() || len(stats.MemoryStats.Stats) == 0 {
		return meter.Reading{}, false
	}
	// The first two names are those of version 2 of cgroups. Of version 1, engines pass on no shared memory.
	memory := stats.MemoryStats.Stats
	used := memory["anon"] + memory["shmem"] + memory["total_rss"]
	return meter.Reading{At: stats.Read, CPU: time.Duration(stats.CPUStats.CPUUsage.TotalUsage), Memory: domain.Bytes(used)}, true
}
