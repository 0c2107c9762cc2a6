package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"text/tabwriter"
	"time"

	"serviced/internal/testbed"
)

type idleOptions struct {
	program                    string
	seconds, instances, starts int
	settle                     time.Duration
}

func defaultIdleOptions() idleOptions {
	return idleOptions{seconds: 60, instances: 100, starts: 5, settle: 30 * time.Second}
}

type idleResult struct {
	Master  footprint `json:"master"`
	Agent   footprint `json:"agent"`
	Gateway footprint `json:"gateway"`
	// Supervisor is the mean of them all.
	Supervisor footprint `json:"supervisor"`
	// Engine and ZooKeeper show any work that the daemons merely pass on.
	Engine     footprint `json:"engine"`
	ZooKeeper  footprint `json:"zookeeper"`
	DevSeconds float64   `json:"dev_ready_seconds"`
}

func idle(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	o := defaultIdleOptions()
	flags := flag.NewFlagSet("idle", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.StringVar(&o.program, "program", "", programHelp)
	flags.IntVar(&o.seconds, "seconds", o.seconds, "length of the measurement")
	flags.IntVar(&o.instances, "instances", o.instances, "containers, all on the one agent")
	flags.IntVar(&o.starts, "starts", o.starts, "starts of serviced dev, of which the median counts")
	flags.DurationVar(&o.settle, "settle", o.settle, "rest between the last container's start and the measurement")
	if err := parseFlags(flags, args); err != nil {
		return err
	}
	result, err := measureIdle(ctx, o, stderr)
	if err != nil {
		return err
	}
	if err := result.print(stdout, o); err != nil {
		return err
	}
	return json.NewEncoder(stdout).Encode(result)
}

func (r idleResult) print(out io.Writer, o idleOptions) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "idle with %d instances\t%% of a core\tMiB resident\tof which anonymous\n", o.instances)
	row := func(name string, f footprint) {
		fmt.Fprintf(table, "%s\t%.2f\t%.1f\t%.1f\n", name, f.CorePercent, f.ResidentMiB, f.AnonymousMiB)
	}
	row("master", r.Master)
	row("agent", r.Agent)
	row("gateway", r.Gateway)
	row("each supervisor", r.Supervisor)
	row("Docker engine", r.Engine)
	row("ZooKeeper", r.ZooKeeper)
	fmt.Fprintf(table, "serviced dev answers %.3f s after its start.\n", r.DevSeconds)
	return table.Flush()
}

func measureIdle(ctx context.Context, o idleOptions, progress io.Writer) (r idleResult, err error) {
	if min(o.seconds, o.instances, o.starts) < 1 || o.settle < 0 {
		return r, errors.New("--seconds, --instances and --starts must each be at least 1, and --settle not negative")
	}
	err = withProgram(ctx, o.program, func(program string) error {
		return withLab(ctx, program, 2, func(l *lab) error {
			dev, err := medians(ctx, o.starts, l.timeDev)
			if err != nil {
				return fmt.Errorf("start serviced dev: %w", err)
			}
			fmt.Fprintf(progress, "starting %d containers, to watch them for %d s\n", o.instances, o.seconds)
			r, err = l.watchIdle(ctx, o)
			r.DevSeconds = round(dev[0], 3)
			return err
		})
	})
	if err != nil {
		return idleResult{}, err
	}
	return r, nil
}

// timeDev times from the start of `serviced dev`, on a new directory, to the end of the first call that succeeds.
func (l *lab) timeDev() (float64, error) {
	dir, err := os.MkdirTemp(l.scratch.Path(), "dev-")
	if err != nil {
		return 0, err
	}
	var dev *testbed.Process
	seconds, err := timed(func() (err error) {
		if dev, err = testbed.StartLogged(l.near.network, l.daemonCommand(l.near, "dev", "--data-dir", dir), dir+".log"); err != nil {
			return err
		}
		return dev.Await(func() error {
			config := filepath.Join(dir, "admin.conf")
			if _, err := os.Stat(config); err != nil { // calls that are bound to fail would only slow it down
				return err
			}
			_, err := output(l.near.network, l.scratch.Command(l.program, "--config-file", config, "status"))
			return err
		})
	})
	if dev.Running() {
		err = errors.Join(err, dev.Stop(syscall.SIGTERM))
	}
	if err != nil {
		return 0, fmt.Errorf("%w\n%s", err, testbed.Tail(dir+".log", 20))
	}
	return seconds, nil
}

func (l *lab) watchIdle(ctx context.Context, o idleOptions) (r idleResult, err error) {
	if err := l.startCluster(clusterOptions{noAgent: true}); err != nil {
		return r, err
	}
	running, err := l.settleSleepers(ctx, o.instances, 0, o.settle)
	if err != nil {
		return r, err
	}
	instances, instancesErr := l.far.instances(ctx, "plain")
	gateway, err := l.gateway(l.far)
	if err := errors.Join(instancesErr, err); err != nil {
		return r, err
	}
	var supervisors []int
	for _, i := range instances {
		supervisors = append(supervisors, i.supervisor)
	}
	err = takeFootprints(ctx, o.seconds, map[*footprint][]int{
		&r.Master: {l.near.daemon.Pid()}, &r.Agent: {l.far.daemon.Pid()}, &r.Gateway: {gateway}, &r.Supervisor: supervisors,
		&r.Engine: {l.far.engine.Pid()}, &r.ZooKeeper: {l.ensemble.Pid(0)},
	})
	if err != nil {
		return r, err
	}
	// An agent that has lost its cluster would be cheap too.
	return r, errors.Join(stayUndisturbed(ctx, l.hosts, running, 0), l.hasHostsUp(1))
}
