package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"time"

	"serviced/internal/await"
	"serviced/internal/testbed"
)

// saturatedPercent is how busy the machine must have been for a run to count.
const saturatedPercent = 98

type calmOptions struct {
	program          string
	minutes          float64
	containers, busy int
	settle           time.Duration
}

func defaultCalmOptions() calmOptions {
	return calmOptions{minutes: 10, containers: 30, busy: 4, settle: 15 * time.Second}
}

type calmResult struct {
	Minutes     float64 `json:"minutes"`
	BusyPercent float64 `json:"busy_percent"`
	// These three should be zero.
	SessionsEnded int `json:"sessions_ended"`
	WorkChanges   int `json:"work_changes"`
	Restarts      int `json:"restarts"`
}

func (r calmResult) falseAlarms() int { return r.SessionsEnded + r.WorkChanges + r.Restarts }

func (r calmResult) String() string {
	return fmt.Sprintf("%g minutes with the cores %.1f%% busy: %d sessions ended, %d changes of work, %d containers or commands restarted",
		r.Minutes, r.BusyPercent, r.SessionsEnded, r.WorkChanges, r.Restarts)
}

func calm(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	o := defaultCalmOptions()
	flags := flag.NewFlagSet("calm", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.StringVar(&o.program, "program", "", programHelp)
	flags.Float64Var(&o.minutes, "minutes", o.minutes, "how long the cores are saturated")
	flags.IntVar(&o.containers, "containers", o.containers, "containers on the three hosts together, of which a third are fenced")
	flags.IntVar(&o.busy, "busy", o.busy, "busy processes for each core")
	flags.DurationVar(&o.settle, "settle", o.settle, "rest before the load, and after it")
	if err := parseFlags(flags, args); err != nil {
		return err
	}
	result, err := measureCalm(ctx, o, stderr)
	if err != nil {
		return err
	}
	fmt.Fprintln(stdout, result)
	if err := json.NewEncoder(stdout).Encode(result); err != nil || result.falseAlarms() == 0 {
		return err
	}
	return errors.New("the cluster did not stay calm")
}

// measureCalm returns false alarms as figures, and tells progress what the daemons logged. An error means that the run itself went wrong.
func measureCalm(ctx context.Context, o calmOptions, progress io.Writer) (r calmResult, err error) {
	if !(o.minutes > 0) || o.busy < 1 || o.containers < liveHosts || o.settle < 0 {
		return r, fmt.Errorf("--minutes must be above 0, --busy at least 1, --containers at least %d, and --settle not negative", liveHosts)
	}
	err = withProgram(ctx, o.program, func(program string) error {
		return withLab(ctx, program, liveHosts, func(l *lab) (err error) {
			if r, err = l.watchCalm(ctx, o, progress); err == nil && r.falseAlarms() > 0 {
				fmt.Fprint(progress, l.logs())
			}
			return err
		})
	})
	if err != nil {
		return calmResult{}, err
	}
	return r, nil
}

func (l *lab) watchCalm(ctx context.Context, o calmOptions, progress io.Writer) (r calmResult, err error) {
	if err := l.startCluster(clusterOptions{}); err != nil {
		return r, err
	}
	fenced := o.containers / 3
	running, err := l.settleSleepers(ctx, o.containers-fenced, fenced, o.settle)
	if err != nil {
		return r, err
	}
	before, err := l.readStanding(ctx)
	if err != nil {
		return r, err
	}
	if want := len(l.hosts) + 1; len(before.sessions) != want || len(before.work) != len(l.hosts) {
		return r, fmt.Errorf("ZooKeeper has %d sessions and the work of %d hosts, for a master and %d hosts", len(before.sessions), len(before.work), len(l.hosts))
	}
	fmt.Fprintf(progress, "saturating %d cores for %g minutes\n", runtime.NumCPU(), o.minutes)
	r.Minutes = o.minutes
	if r.BusyPercent, err = l.saturate(ctx, o.busy*runtime.NumCPU(), time.Duration(o.minutes*float64(time.Minute))); err != nil {
		return r, err
	}
	if !await.Pause(ctx, o.settle) { // an alarm may be on its way
		return r, ctx.Err()
	}
	after, err := l.readStanding(ctx)
	if err != nil {
		return r, err
	}
	r.SessionsEnded, r.WorkChanges = after.since(before)
	r.Restarts = countEnded(running)
	if r.falseAlarms() > 0 {
		return r, nil
	}
	return r, stayUndisturbed(ctx, l.hosts, running, 0)
}

// saturate runs busy processes at the daemons' own priority, and returns how busy the machine was.
func (l *lab) saturate(ctx context.Context, processes int, period time.Duration) (percent float64, err error) {
	for range processes {
		spinner, err := testbed.Start(l.network, l.scratch.Command("sh", "-c", "while :; do :; done"))
		if err != nil {
			return 0, err
		}
		defer spinner.Kill()
	}
	idleBefore, allBefore, beforeErr := machineTicks()
	await.Pause(ctx, period)
	idleAfter, allAfter, err := machineTicks()
	if err := errors.Join(ctx.Err(), beforeErr, err); err != nil {
		return 0, err
	}
	percent = 100 - 100*(idleAfter-idleBefore)/max(allAfter-allBefore, 1)
	if percent < saturatedPercent {
		return 0, fmt.Errorf("the machine's cores were only %.0f%% busy", percent)
	}
	return round(percent, 1), nil
}

// machineTicks is the time that all cores have spent idle, and in all.
func machineTicks() (idle, all float64, err error) {
	const idleField, waitField, lastField = 4, 5, 8 // the later ones are counted twice
	stat, err := os.ReadFile("/proc/stat")
	line, _, _ := strings.Cut(string(stat), "\n")
	ticks := numbers(strings.Fields(line))
	if err != nil || len(ticks) <= lastField {
		return 0, 0, errors.Join(fmt.Errorf("/proc/stat begins with %q", line), err)
	}
	return ticks[idleField] + ticks[waitField], sumOf(ticks[1 : lastField+1]), nil
}
