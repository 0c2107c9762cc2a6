//go:build e2e && linux

package e2e

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/stretchr/testify/require"

	"serviced/domain"
)

// An instance is a container that serviced made, as its engine and the kernel show it.
type instance struct {
	service   string
	index     int
	host      string
	container string
	ip        string // on its host's bridge, while it runs
	pid       int    // of the service's own command, or 0 if that is not running
}

func (i instance) String() string {
	return fmt.Sprintf("%s/%d on %s in %.12s as %d", i.service, i.index, i.host, i.container, i.pid)
}

type instances []instance

func (all instances) where(keep func(instance) bool) instances {
	return slices.DeleteFunc(slices.Clone(all), func(i instance) bool { return !keep(i) })
}

func (all instances) of(service string) instances {
	return all.where(func(i instance) bool { return i.service == service })
}

func (all instances) on(host string) instances {
	return all.where(func(i instance) bool { return i.host == host })
}

func (all instances) off(host string) instances {
	return all.where(func(i instance) bool { return i.host != host })
}

func (all instances) running() instances {
	return all.where(func(i instance) bool { return i.pid != 0 })
}

func (all instances) perHost() map[string]int {
	counts := map[string]int{}
	for _, i := range all {
		counts[i.host]++
	}
	return counts
}

// are checks for exactly one running copy of each index below n, and nothing else.
func (all instances) are(n int) error {
	whole := len(all) == n
	for index, i := range all {
		whole = whole && i.index == index && i.pid != 0
	}
	return expect(whole, "want %d running, but have %v", n, all)
}

// processes returns the IDs of the live processes for whose directory in /proc match holds.
func processes(match func(dir string) bool) []int {
	var pids []int
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && match("/proc/"+entry.Name()) {
			pids = append(pids, pid)
		}
	}
	return pids
}

// sleepers returns the processes of the operator's services, in containers or not.
func (o *operator) sleepers() []int { return processes(o.isSleeper) }

func (o *operator) isSleeper(dir string) bool {
	command, _ := os.ReadFile(dir + "/cmdline")
	return string(command) == "/bin/sleep\x00"+o.nap+"\x00"
}

// containersOn lists serviced's containers on a host, running or not.
func (o *operator) containersOn(host *machine) (instances, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	list, err := host.engine.Client().ContainerList(ctx, container.ListOptions{All: true, Filters: filters.NewArgs(filters.Arg("label", "serviced.service"))})
	if err != nil {
		return nil, err
	}
	var all instances
	for _, c := range list {
		index, err := strconv.Atoi(c.Labels["serviced.index"])
		if err != nil {
			return nil, fmt.Errorf("container %s: %w", c.ID, err)
		}
		i := instance{service: path.Base(c.Labels["serviced.path"]), index: index, host: host.name, container: c.ID}
		if bridge := c.NetworkSettings.Networks["bridge"]; bridge != nil {
			i.ip = bridge.IPAddress
		}
		all = append(all, i)
	}
	for _, pid := range o.sleepers() {
		cgroups, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid))
		if i := slices.IndexFunc(all, func(i instance) bool { return strings.Contains(string(cgroups), i.container) }); i >= 0 {
			all[i].pid = pid
		}
	}
	return all, nil
}

// containers lists those of all hosts, in order of service and index.
func (c *cluster) containers() instances {
	c.t.Helper()
	all, err := c.listContainers()
	require.NoError(c.t, err)
	return all
}

func (c *cluster) listContainers() (instances, error) {
	var all instances
	for _, host := range c.lab.hosts {
		found, err := c.containersOn(host)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	slices.SortStableFunc(all, func(a, b instance) int {
		return cmp.Or(cmp.Compare(a.service, b.service), cmp.Compare(a.index, b.index), cmp.Compare(a.container, b.container))
	})
	return all, nil
}

// awaitRunning waits until a service has n containers and no more, each runs
// its command, and serviced reports just those.
func (c *cluster) awaitRunning(service string, n int) (actual instances) {
	c.t.Helper()
	eventually(c.t, fmt.Sprintf("%s runs %d", service, n), func() error {
		actual = c.containers().of(service)
		if err := actual.are(n); err != nil {
			return err
		}
		reported, err := c.reported(service)
		truthful := len(reported) == n
		for i := 0; truthful && i < n; i++ {
			r := reported[i]
			// An engine lists a container's address a moment after its process has started.
			truthful = actual[i].ip != "" && r.State == domain.InstanceStarted && r.HostName == actual[i].host && r.ContainerID == actual[i].container
		}
		return errors.Join(err, expect(truthful, "the engines run %v, but the report is %+v", actual, reported))
	})
	return actual
}

// awaitElsewhere waits until all n instances of a service run on hosts other than the given one.
func (c *cluster) awaitElsewhere(service string, n int, host *daemon) (moved instances) {
	c.t.Helper()
	eventually(c.t, service+" runs away from "+host.name, func() error {
		moved = c.containers().of(service).off(host.name)
		return moved.are(n)
	})
	return moved
}

func (c *cluster) inspect(i instance) container.InspectResponse {
	c.t.Helper()
	info, err := c.named(i.host).engine.Client().ContainerInspect(c.t.Context(), i.container)
	require.NoError(c.t, err)
	return info
}

// A snapshot is what ran at one moment.
type snapshot struct {
	taken time.Time
	instances
}

func (c *cluster) snapshot() snapshot {
	c.t.Helper()
	s := snapshot{time.Now(), c.containers()}
	require.NotEmpty(c.t, s.running(), "a snapshot of nothing proves nothing")
	return s
}

// requireUndisturbed requires that, from the snapshot until a period from now,
// the same processes run in the same containers and no other comes and goes.
func (c *cluster) requireUndisturbed(before snapshot, period time.Duration) {
	c.t.Helper()
	throughout(c.t, period, "nothing may start or stop", func() error {
		now := c.containers()
		return expect(slices.Equal(now, before.instances), "there were %v, and now there are %v", before.instances, now)
	})
	require.Empty(c.t, c.eventsSince(before.taken), "what the engines did")
}

// watchForTwins looks for two live processes of one instance, until the
// function that it returns is called. That gives the services that had any.
func (c *cluster) watchForTwins() func() []string {
	ctx, stop := context.WithCancel(c.t.Context())
	done := make(chan error, 1)
	var services []string
	go func() {
		for ctx.Err() == nil {
			all, err := c.listContainers()
			if err != nil {
				done <- err
				return
			}
			all = all.running()
			for n := 1; n < len(all); n++ {
				a, b := all[n-1], all[n]
				// Both were seen earlier, so if both still live they lived at once.
				if a.service == b.service && a.index == b.index && !slices.Contains(services, a.service) &&
					c.isSleeper(fmt.Sprint("/proc/", a.pid)) && c.isSleeper(fmt.Sprint("/proc/", b.pid)) {
					services = append(services, a.service)
				}
			}
			time.Sleep(50 * time.Millisecond)
		}
		done <- nil
	}()
	return func() []string {
		c.t.Helper()
		stop()
		require.NoError(c.t, <-done)
		return services
	}
}

// touch makes a file in a container, once that runs.
func (c *cluster) touch(i instance, file string) {
	c.t.Helper()
	eventually(c.t, fmt.Sprintf("%s/%d has %s", i.service, i.index, file), func() error {
		return os.WriteFile(fmt.Sprintf("/proc/%d/root%s", c.inspect(i).State.Pid, file), nil, 0o644)
	})
}
