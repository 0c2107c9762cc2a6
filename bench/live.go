package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"serviced/internal/await"
)

const liveHosts = 3

type liveOptions struct {
	program            string
	nomad, only        string
	rounds, containers int
	// settle is the rest after the containers have started. The other rests are a quarter of it.
	settle time.Duration
}

func defaultLiveOptions() liveOptions {
	return liveOptions{rounds: 3, containers: 30, settle: 20 * time.Second}
}

// liveTimes are in seconds.
type liveTimes struct {
	Start  float64 `json:"start_seconds"`
	Killed float64 `json:"killed_seconds"`
	CutOff float64 `json:"cut_off_seconds"`
	// Moved is how many containers the host had when it was cut off.
	Moved float64 `json:"moved"`
}

func (t liveTimes) String() string {
	return fmt.Sprintf("all running in %.2f s, a killed one again in %.2f s, a cut-off host's %g elsewhere in %.2f s", t.Start, t.Killed, t.Moved, t.CutOff)
}

// liveResult has the medians of each contestant that ran: "engines", "swarm", "nomad" and "serviced".
type liveResult map[string]liveTimes

func live(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	o := defaultLiveOptions()
	flags := flag.NewFlagSet("live", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.StringVar(&o.program, "program", "", programHelp)
	flags.StringVar(&o.nomad, "nomad", "", "also measure this Nomad `program`")
	flags.StringVar(&o.only, "only", "", "measure only this `name`: engines, swarm, nomad or serviced")
	flags.IntVar(&o.rounds, "rounds", o.rounds, "runs of each, of which the median counts")
	flags.IntVar(&o.containers, "containers", o.containers, "containers on the three hosts together")
	flags.DurationVar(&o.settle, "settle", o.settle, "rest between the start and the kill; the other rests are a quarter of it")
	if err := parseFlags(flags, args); err != nil {
		return err
	}
	result, err := measureLive(ctx, o, stderr)
	if err != nil {
		return err
	}
	for _, c := range orchestrators(o.nomad) {
		if times, ran := result[c.name]; ran {
			fmt.Fprintf(stdout, "%-9s %s\n", c.name+":", times)
		}
	}
	return json.NewEncoder(stdout).Encode(result)
}

func (o liveOptions) contestants() ([]orchestrator, error) {
	if o.rounds < 1 || o.containers < liveHosts || o.settle < 0 {
		return nil, fmt.Errorf("--rounds must be at least 1, --containers at least %d, and --settle not negative", liveHosts)
	}
	chosen := slices.DeleteFunc(orchestrators(o.nomad), func(c orchestrator) bool { return o.only != "" && c.name != o.only })
	if len(chosen) == 0 {
		return nil, fmt.Errorf("--only is %q, but must be engines, swarm, serviced or, with --nomad, nomad", o.only)
	}
	if o.nomad != "" {
		if _, err := exec.LookPath(o.nomad); err != nil {
			return nil, fmt.Errorf("--nomad: %w", err)
		}
	}
	return chosen, nil
}

// measureLive has the contestants take turns, each time on new engines.
func measureLive(ctx context.Context, o liveOptions, progress io.Writer) (liveResult, error) {
	contestants, err := o.contestants()
	if err != nil {
		return nil, err
	}
	runs := map[string][]liveTimes{}
	err = withProgram(ctx, o.program, func(program string) error {
		for i := range o.rounds {
			for _, c := range contestants {
				err := withLab(ctx, program, liveHosts, func(l *lab) error {
					times, err := l.timeLive(ctx, c, o)
					if err == nil {
						runs[c.name] = append(runs[c.name], times)
						fmt.Fprintf(progress, "round %d of %d, %s: %s\n", i+1, o.rounds, c.name, times)
					}
					return err
				})
				if err != nil {
					return fmt.Errorf("measure %s: %w", c.name, err)
				}
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	result := liveResult{}
	for name, times := range runs {
		result[name] = medianTimes(times)
	}
	return result, nil
}

func medianTimes(runs []liveTimes) liveTimes {
	var start, killed, cutOff, moved []float64
	for _, t := range runs {
		start, killed, cutOff, moved = append(start, t.Start), append(killed, t.Killed), append(cutOff, t.CutOff), append(moved, t.Moved)
	}
	return liveTimes{round(median(start), 3), round(median(killed), 3), round(median(cutOff), 3), median(moved)}
}

func (l *lab) timeLive(ctx context.Context, c orchestrator, o liveOptions) (t liveTimes, err error) {
	if err := c.form(ctx, l); err != nil {
		return t, fmt.Errorf("form the cluster: %w", err)
	}
	rest := o.settle / 4
	if !await.Pause(ctx, rest) {
		return t, ctx.Err()
	}
	var running []sleeper
	if running, t.Start, err = timeSleepers(ctx, l.hosts, o.containers, nil, func() error { return c.deploy(ctx, l, o.containers) }); err != nil {
		return t, fmt.Errorf("start the containers: %w", err)
	}
	if err := stayUndisturbed(ctx, l.hosts, running, o.settle); err != nil {
		return t, err
	}
	if running, t.Killed, err = l.timeKill(ctx, c, running); err != nil {
		return t, fmt.Errorf("kill a container: %w", err)
	}
	// At a fixed time the cut would meet the heartbeats at the same point in every round.
	if err := stayUndisturbed(ctx, l.hosts, running, rest+rand.N(rest+1)); err != nil {
		return t, err
	}
	if t.CutOff, t.Moved, err = l.timeCutOff(ctx, c, running); err != nil {
		return t, fmt.Errorf("cut a host off: %w", err)
	}
	return t, nil
}

func (l *lab) timeKill(ctx context.Context, c orchestrator, before []sleeper) (after []sleeper, seconds float64, err error) {
	victims := sleepersOn(l.far, before)
	if len(victims) == 0 {
		return nil, 0, fmt.Errorf("%s has none", l.far.name)
	}
	after, seconds, err = timeSleepers(ctx, l.hosts, len(before), victims[:1], func() error {
		if err := l.far.engine.Client().ContainerKill(ctx, victims[0].container, "KILL"); err != nil || c.replace == nil {
			return err
		}
		return c.replace(ctx, []*host{l.far}, 1)
	})
	if gone := countGone(before, after); err == nil && gone != 1 {
		err = fmt.Errorf("%d others were restarted too", gone-1)
	}
	return after, seconds, err
}

// timeCutOff takes the last host's link down at the switch.
func (l *lab) timeCutOff(ctx context.Context, c orchestrator, before []sleeper) (seconds, moved float64, err error) {
	others, lost := l.hosts[:len(l.hosts)-1], l.hosts[len(l.hosts)-1]
	count := len(sleepersOn(lost, before))
	if count == 0 {
		return 0, 0, fmt.Errorf("%s has no containers", lost.name)
	}
	after, seconds, err := timeSleepers(ctx, others, len(before), nil, func() error {
		if err := l.network.IP("link set dev " + lost.name + " down"); err != nil || c.replace == nil {
			return err
		}
		return c.replace(ctx, others, count)
	})
	if gone := countGone(before, after); err == nil && gone != count {
		err = fmt.Errorf("%d containers of the other hosts were restarted too", gone-count)
	}
	return seconds, float64(count), err
}

// timeSleepers times from the start of act until awaitSleepers returns. It polls meanwhile, so that all contestants bear the same load.
func timeSleepers(ctx context.Context, hosts []*host, count int, doomed []sleeper, act func() error) (running []sleeper, seconds float64, err error) {
	syscall.Sync() // so that nobody pays for writing out what came before
	group, ctx := errgroup.WithContext(ctx)
	began := time.Now()
	group.Go(act)
	group.Go(func() (err error) {
		running, err = awaitSleepers(ctx, hosts, count, doomed...)
		seconds = time.Since(began).Seconds()
		return err
	})
	err = group.Wait()
	return running, seconds, err
}
