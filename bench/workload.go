package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"regexp"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
)

// What every contestant is given.
const (
	clients            = 8
	hostCores          = 64
	hostMiB            = 256 << 10
	instanceMillicores = 500
	instanceMiB        = 512
	instancesPerHost   = hostCores * 1000 / instanceMillicores

	pollEvery = 20 * time.Millisecond
	patience  = 10 * time.Minute
)

type workload struct{ hosts, services, instances int }

func defaultWorkload() workload { return workload{hosts: 1000, services: 100, instances: 100} }

// parse adds the workload's flags to the others, with its values as their defaults, and reads them all.
func (w *workload) parse(flags *flag.FlagSet, args []string) error {
	flags.IntVar(&w.hosts, "hosts", w.hosts, "simulated hosts")
	flags.IntVar(&w.services, "services", w.services, "services, each submitted on its own")
	flags.IntVar(&w.instances, "instances", w.instances, "instances of each service")
	if err := parseFlags(flags, args); err != nil {
		return err
	}
	return w.validate()
}

func (w workload) total() int { return w.services * w.instances }

func (w workload) validate() error {
	if min(w.hosts, w.services, w.instances) < 1 {
		return errors.New("--hosts, --services and --instances must each be at least 1")
	}
	if room := w.hosts * instancesPerHost; w.total() > room {
		return fmt.Errorf("%d hosts have cores for %d instances, not for %d", w.hosts, room, w.total())
	}
	return nil
}

type result struct {
	Seconds    float64 `json:"seconds"`
	PerSecond  float64 `json:"per_second"`
	PeakMiB    int     `json:"peak_mib"`
	MasterMiB  int     `json:"master_mib,omitempty"`
	Nomad      *result `json:"nomad,omitempty"`
	Kube       *result `json:"kube_scheduler,omitempty"`
	TimesNomad float64 `json:"times_nomad,omitempty"`
}

func (r *result) describe(w workload) string {
	return fmt.Sprintf("%d instances on %d hosts in %.3f s = %.0f/s, peak %d MiB", w.total(), w.hosts, r.Seconds, r.PerSecond, r.PeakMiB)
}

// measure times from the first submission until the contestant says that all is placed.
func (w workload) measure(ctx context.Context, submit func(ctx context.Context, service int) error, placed func(context.Context) (int, error)) (*result, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	began := time.Now()
	if err := inParallel(ctx, w.services, submit); err != nil {
		return nil, fmt.Errorf("submit: %w", err)
	}
	for {
		count, err := placed(ctx)
		if err != nil {
			return nil, fmt.Errorf("ask what is placed: %w", err)
		}
		if count >= w.total() {
			seconds := time.Since(began).Seconds()
			return &result{Seconds: round(seconds, 3), PerSecond: round(float64(w.total())/seconds, 0)}, nil
		}
		time.Sleep(pollPause(time.Since(began)))
	}
}

// pollPause is a twentieth of the time so far, within bounds. So a quick contestant is not charged for the wait, nor a slow one for the asking.
func pollPause(elapsed time.Duration) time.Duration {
	return min(max(elapsed/20, 5*time.Millisecond), 100*time.Millisecond)
}

func inParallel(ctx context.Context, count int, do func(ctx context.Context, i int) error) error {
	return atOnce(ctx, clients, count, do)
}

func atOnce(ctx context.Context, limit, count int, do func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(limit)
	for i := range count {
		if err := ctx.Err(); err != nil {
			return cmp.Or(group.Wait(), err)
		}
		group.Go(func() error { return do(ctx, i) })
	}
	return group.Wait()
}

func round(value float64, digits int) float64 {
	scale := math.Pow10(digits)
	return math.Round(value*scale) / scale
}

var highWater = regexp.MustCompile(`VmHWM:\s+(\d+)`)

// peakMiB is the most memory that a process has had resident.
func peakMiB(pid int) (int, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	match := highWater.FindSubmatch(status)
	if match == nil {
		return 0, fmt.Errorf("process %d reports no peak memory", pid)
	}
	kib, err := strconv.Atoi(string(match[1]))
	return kib >> 10, err
}
