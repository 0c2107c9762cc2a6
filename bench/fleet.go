package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"serviced/domain"
	"serviced/internal/await"
	"serviced/internal/simhost"
)

const (
	statusRounds = 9
	// changeInstances is the size of the one change whose wakes are counted.
	changeInstances = 3
	// blip is a cut that sessions outlive.
	blip = time.Second
)

type fleetOptions struct {
	workload
	program string // built if empty
	drop    int
}

func defaultFleetOptions() fleetOptions { return fleetOptions{workload: defaultWorkload(), drop: 100} }

type fleetResult struct {
	RunningSeconds float64 `json:"running_seconds"`
	StatusMillis   float64 `json:"status_ms"`
	// HostsWoken is by one change, which gave work to just as many.
	HostsWoken int `json:"hosts_woken"`
	// DropSeconds is until the DropInstances of the dropped hosts ran elsewhere.
	DropSeconds           float64 `json:"drop_seconds"`
	DropInstances         int     `json:"drop_instances"`
	SessionTimeoutSeconds float64 `json:"session_timeout_seconds"`
	// Blip is a cut that the sessions outlive, and Outage one that they do not.
	Blip   reconnection `json:"blip"`
	Outage reconnection `json:"outage"`
}

// reconnection is what followed the end of a cut of all hosts.
type reconnection struct {
	BackSeconds float64 `json:"back_seconds"`
	// Disturbed counts the instances that were started again, on any host.
	Disturbed int `json:"disturbed"`
}

func (r reconnection) String() string {
	return fmt.Sprintf("all back in %.2f s, %d instances moved or restarted", r.BackSeconds, r.Disturbed)
}

// fleet times many simulated agents as they start instances, vanish and come back.
func fleet(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	flags := flag.NewFlagSet("fleet", flag.ContinueOnError)
	flags.SetOutput(stderr)
	o := defaultFleetOptions()
	flags.StringVar(&o.program, "program", "", programHelp)
	flags.IntVar(&o.drop, "drop", o.drop, "hosts to drop at once")
	if err := o.parse(flags, args); err != nil {
		return err
	}
	r, err := measureFleet(ctx, o, stderr)
	if err != nil {
		return err
	}
	fmt.Fprintf(stdout, "%d instances reported running on %d hosts: %.2f s\n", o.total(), o.hosts, r.RunningSeconds)
	fmt.Fprintf(stdout, "service status: %.0f ms\n", r.StatusMillis)
	fmt.Fprintf(stdout, "a service of %d instances woke %d hosts, and no others\n", changeInstances, r.HostsWoken)
	fmt.Fprintf(stdout, "%d hosts dropped: their %d instances ran elsewhere after %.2f s, with a session timeout of %g s\n",
		o.drop, r.DropInstances, r.DropSeconds, r.SessionTimeoutSeconds)
	fmt.Fprintf(stdout, "all hosts cut off for %s: %s\n", blip, r.Blip)
	fmt.Fprintf(stdout, "all hosts cut off until their sessions had expired: %s\n", r.Outage)
	return json.NewEncoder(stdout).Encode(r)
}

func (o fleetOptions) checkDrop() error {
	if o.drop < 1 || 2*o.drop > o.hosts {
		return errors.New("--drop must be at least 1, and at most half of --hosts: a leader holds back when more vanish together")
	}
	left := workload{hosts: o.hosts - o.drop, services: 1, instances: o.total() + changeInstances}
	if err := left.validate(); err != nil {
		return fmt.Errorf("after the drop, %w", err)
	}
	return nil
}

func measureFleet(ctx context.Context, o fleetOptions, progress io.Writer) (r fleetResult, err error) {
	if err := o.checkDrop(); err != nil {
		return r, err
	}
	err = simulate(ctx, o.program, o.hosts, progress, func(s *simulation) error {
		return s.whileObeying(ctx, func(ctx context.Context) error { return s.exercise(ctx, o, &r) })
	})
	return r, err
}

func (s *simulation) exercise(ctx context.Context, o fleetOptions, r *fleetResult) (err error) {
	r.SessionTimeoutSeconds = s.sessionTimeout().Seconds()
	if r.RunningSeconds, err = s.timeRunning(ctx, o.workload); err != nil {
		return fmt.Errorf("start the instances: %w", err)
	}
	if r.StatusMillis, err = s.timeStatus(ctx, o.total()); err != nil {
		return fmt.Errorf("time service status: %w", err)
	}
	total := o.total() + changeInstances
	if r.HostsWoken, err = s.countWakes(ctx, total); err != nil {
		return fmt.Errorf("make one change: %w", err)
	}
	if r.DropSeconds, r.DropInstances, err = s.timeDrop(ctx, o.drop, total); err != nil {
		return fmt.Errorf("drop hosts: %w", err)
	}
	if r.Blip, err = s.timeReconnection(ctx, total, func() error { await.Pause(ctx, blip); return ctx.Err() }); err != nil {
		return fmt.Errorf("cut all hosts off for a moment: %w", err)
	}
	if r.Outage, err = s.timeReconnection(ctx, total, func() error { return s.awaitHostsUp(ctx, 0) }); err != nil {
		return fmt.Errorf("cut all hosts off until their sessions expire: %w", err)
	}
	return audit(s.ensemble.Addrs(), s.hosts, total)
}

func (s *simulation) timeRunning(ctx context.Context, load workload) (float64, error) {
	fmt.Fprintf(s.progress, "starting %d instances\n", load.total())
	s.deployed = load.services
	began := time.Now()
	if err := inParallel(ctx, load.services, s.submitter(load)); err != nil {
		return 0, err
	}
	if err := s.awaitRunning(ctx, s.hosts, load.total()); err != nil {
		return 0, err
	}
	return round(time.Since(began).Seconds(), 2), s.checkStarts(load.total())
}

// timeStatus gives the median milliseconds of the whole command.
func (s *simulation) timeStatus(ctx context.Context, total int) (float64, error) {
	fmt.Fprintln(s.progress, "timing service status")
	if err := s.awaitQuiet(ctx); err != nil {
		return 0, err
	}
	millis := make([]float64, statusRounds)
	for i := range millis {
		began := time.Now()
		table, err := output(nil, exec.CommandContext(ctx, s.program, "--config-file", filepath.Join(s.leader.dataDir, "admin.conf"), "service", "status"))
		if err != nil {
			return 0, err
		}
		millis[i] = time.Since(began).Seconds() * 1000
		if rows := strings.Count(table, " "+string(domain.Healthy)+" "); rows != total {
			return 0, fmt.Errorf("it shows %d healthy instances, not %d", rows, total)
		}
	}
	return round(median(millis), 0), nil
}

func (s *simulation) countWakes(ctx context.Context, total int) (int, error) {
	before := takeTallies(s.hosts)
	if _, err := s.deployOne(ctx, changeInstances); err != nil {
		return 0, err
	}
	if err := s.awaitRunning(ctx, s.hosts, total); err != nil {
		return 0, err
	}
	if err := s.awaitQuiet(ctx); err != nil {
		return 0, err
	}
	return takeTallies(s.hosts).wokenSince(before)
}

// wokenSince counts the hosts that were woken, and fails if any of them had nothing to start.
func (all tallies) wokenSince(before tallies) (woken int, err error) {
	idly := 0
	for i, now := range all {
		if now.Wakes > before[i].Wakes {
			if woken++; now.Starts == before[i].Starts {
				idly++
			}
		}
	}
	if idly > 0 {
		return 0, fmt.Errorf("it woke %d hosts, of which %d had nothing to start", woken, idly)
	}
	return woken, nil
}

// timeDrop unplugs some hosts until the others run everything, and then lets them back.
func (s *simulation) timeDrop(ctx context.Context, count, total int) (seconds float64, moved int, err error) {
	// A new leader declares nobody lost for two session timeouts.
	await.Pause(ctx, time.Until(s.leader.began.Add(2*s.sessionTimeout())))
	fmt.Fprintf(s.progress, "dropping %d hosts\n", count)
	dropped, left := s.hosts[:count], s.hosts[count:]
	moved, starts := takeTallies(dropped).sum().Running, takeTallies(s.hosts).sum().Starts
	if moved == 0 {
		return 0, 0, errors.New("they run nothing; give more instances")
	}
	began := time.Now()
	each(dropped, (*simhost.Host).Unplug)
	if err := s.awaitRunning(ctx, left, total); err != nil {
		return 0, 0, err
	}
	seconds = round(time.Since(began).Seconds(), 2)
	each(dropped, (*simhost.Host).Plug)
	if err := errors.Join(s.awaitBack(ctx, total), s.awaitQuiet(ctx)); err != nil {
		return 0, 0, err
	}
	return seconds, moved, s.checkStarts(starts + moved)
}

// timeReconnection unplugs every host for as long as cut takes, and times from its end.
func (s *simulation) timeReconnection(ctx context.Context, total int, cut func() error) (r reconnection, err error) {
	fmt.Fprintln(s.progress, "cutting off all hosts")
	starts := takeTallies(s.hosts).sum().Starts
	each(s.hosts, (*simhost.Host).Unplug)
	if err := cut(); err != nil {
		return r, err
	}
	began := time.Now()
	each(s.hosts, (*simhost.Host).Plug)
	if err := s.awaitBack(ctx, total); err != nil {
		return r, err
	}
	r.BackSeconds = round(time.Since(began).Seconds(), 2)
	err = s.awaitQuiet(ctx)
	r.Disturbed = takeTallies(s.hosts).sum().Starts - starts
	return r, err
}

func (s *simulation) awaitBack(ctx context.Context, total int) error {
	if err := awaitHosts(ctx, s.hosts, "the hosts are back", allInTouch); err != nil {
		return err
	}
	if err := s.awaitHostsUp(ctx, len(s.hosts)); err != nil {
		return err
	}
	return s.awaitRunning(ctx, s.hosts, total)
}

func (s *simulation) awaitHostsUp(ctx context.Context, count int) error {
	return poll(ctx, 5*pollEvery, func() error {
		pool, err := s.leader.rest.Pool(ctx, domain.DefaultPool)
		if err == nil && pool.HostsUp != count {
			err = fmt.Errorf("%d hosts are up, not %d", pool.HostsUp, count)
		}
		return err
	})
}

func each(hosts []*simhost.Host, do func(*simhost.Host)) {
	for _, host := range hosts {
		do(host)
	}
}
