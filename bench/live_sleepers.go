package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/docker/docker/api/types/container"

	"serviced/internal/await"
	"serviced/internal/testbed"
)

const (
	// Every container's command.
	sleepProgram, sleepSeconds = "/bin/sleep", "1000000"
	sleepLine                  = sleepProgram + "\x00" + sleepSeconds + "\x00"

	// askEnginesEvery is no shorter, since the asking takes its time from the cores that start the containers.
	askEnginesEvery = 50 * time.Millisecond
	sleeperPatience = 3 * time.Minute
)

const sleeperTemplate = `
Name: bench
Services:
  - Name: app
    Services:
      - {Name: plain, ImageID: %[1]q, Command: %[2]s %[3]s, Instances: %[4]d}
`

const fencedService = `      - {Name: fenced, ImageID: %[1]q, Command: %[2]s %[3]s, Instances: %[5]d, OnDisconnect: fence}
`

// applySleepers deploys an application, and does not wait for it.
func (l *lab) applySleepers(plain, fenced int) error {
	template, file := sleeperTemplate, l.scratch.Path("bench.yaml")
	if fenced > 0 {
		template += fencedService
	}
	if err := os.WriteFile(file, fmt.Appendf(nil, template, testbed.BusyboxImage, sleepProgram, sleepSeconds, plain, fenced), 0o600); err != nil {
		return err
	}
	_, err := l.cli("apply", file)
	return err
}

// A sleeper is a container that its engine lists as running, and in which the kernel shows the command itself.
type sleeper struct {
	host      *host
	container string
	pid       int
}

// findSleepers fails unless the hosts run just count containers, each with its command.
func findSleepers(ctx context.Context, hosts []*host, count int) ([]sleeper, error) {
	var all []sleeper
	for _, h := range hosts {
		list, err := h.engine.Client().ContainerList(ctx, container.ListOptions{})
		if err != nil {
			return nil, err
		}
		for _, c := range list {
			all = append(all, sleeper{host: h, container: c.ID})
		}
	}
	if len(all) != count {
		return nil, fmt.Errorf("%d containers run, not %d", len(all), count)
	}
	for _, pid := range processesWith(sleepLine) {
		cgroups, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid)) // it may have ended
		if i := slices.IndexFunc(all, func(s sleeper) bool { return bytes.Contains(cgroups, []byte(s.container)) }); i >= 0 {
			all[i].pid = pid
		}
	}
	if i := slices.IndexFunc(all, func(s sleeper) bool { return s.pid == 0 }); i >= 0 {
		return nil, fmt.Errorf("container %.12s on %s does not run its command", all[i].container, all[i].host.name)
	}
	return all, nil
}

// awaitSleepers waits until the hosts run count of them, and none of those that are doomed.
func awaitSleepers(ctx context.Context, hosts []*host, count int, doomed ...sleeper) ([]sleeper, error) {
	for deadline := time.Now().Add(sleeperPatience); ; {
		all, err := findSleepers(ctx, hosts, count)
		if err == nil && countGone(doomed, all) < len(doomed) {
			err = errors.New("the container that was killed still runs")
		}
		switch {
		case err == nil:
			return all, nil
		case time.Now().After(deadline):
			return nil, fmt.Errorf("after %s: %w", sleeperPatience, err)
		case !await.Pause(ctx, askEnginesEvery):
			return nil, ctx.Err()
		}
	}
}

// countGone counts those whose process has ended, whether or not another took its place.
func countGone(before, now []sleeper) (gone int) {
	for _, s := range before {
		if !slices.Contains(now, s) {
			gone++
		}
	}
	return gone
}

// stayUndisturbed waits, and fails unless the same processes then run.
func stayUndisturbed(ctx context.Context, hosts []*host, before []sleeper, period time.Duration) error {
	if !await.Pause(ctx, period) {
		return ctx.Err()
	}
	now, err := findSleepers(ctx, hosts, len(before))
	if gone := countGone(before, now); err == nil && gone > 0 {
		err = fmt.Errorf("%d of %d commands were restarted", gone, len(before))
	}
	if err != nil {
		return fmt.Errorf("while nothing should happen: %w", err)
	}
	return nil
}

func sleepersOn(h *host, all []sleeper) []sleeper {
	return slices.DeleteFunc(slices.Clone(all), func(s sleeper) bool { return s.host != h })
}

// settleSleepers deploys an application, and returns once it has run for a while.
func (l *lab) settleSleepers(ctx context.Context, plain, fenced int, period time.Duration) ([]sleeper, error) {
	if err := l.applySleepers(plain, fenced); err != nil {
		return nil, err
	}
	running, err := awaitSleepers(ctx, l.hosts, plain+fenced)
	if err != nil {
		return nil, fmt.Errorf("start the containers: %w", err)
	}
	return running, stayUndisturbed(ctx, l.hosts, running, period)
}

// countEnded is countGone by the kernel alone, which holds whatever state the containers are in.
func countEnded(before []sleeper) (ended int) {
	pids := processesWith(sleepLine)
	for _, s := range before {
		if !slices.Contains(pids, s.pid) {
			ended++
		}
	}
	return ended
}
