package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/await"
	"serviced/internal/simhost"
)

const (
	// sampleGap keeps one sample's after-effects, such as the host's report, out of the next.
	sampleGap = 20 * time.Millisecond
	// quietPeriod is how long no host's work may change before the cluster counts as at rest.
	quietPeriod = time.Second
)

type fullOptions struct {
	placeOptions
	samples int
}

func defaultFullOptions() fullOptions {
	return fullOptions{placeOptions: placeOptions{workload: workload{hosts: 5000, services: 1000, instances: 100}}, samples: 300}
}

type fullResult struct {
	result
	OneMoreP50Millis      float64 `json:"one_more_p50_ms"`
	OneMoreP99Millis      float64 `json:"one_more_p99_ms"`
	HandoverSeconds       float64 `json:"handover_seconds"`
	FailoverSeconds       float64 `json:"failover_seconds"`
	SessionTimeoutSeconds float64 `json:"session_timeout_seconds"`
	// RunningMasterMiB is the first master's peak once every instance is also reported as running, and the samples are taken.
	RunningMasterMiB int `json:"running_master_mib"`
	// SuccessorMiB is the second master's peak once it has taken over.
	SuccessorMiB int `json:"successor_mib"`
}

// full fills a large cluster, and then times one more instance and a change of leader in it.
func full(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	flags := flag.NewFlagSet("full", flag.ContinueOnError)
	flags.SetOutput(stderr)
	o := defaultFullOptions()
	flags.IntVar(&o.samples, "samples", o.samples, "single instances to time in the full cluster")
	if err := o.parse(flags, args); err != nil {
		return err
	}
	r, err := measureFull(ctx, o, stderr)
	if err != nil {
		return err
	}
	r.print(stdout, o.workload)
	fmt.Fprintf(stdout, "one more instance, submit to agent notified: p50 %.1f ms, p99 %.1f ms\n", r.OneMoreP50Millis, r.OneMoreP99Millis)
	fmt.Fprintf(stdout, "the master's peak with all reported running: %d MiB, and its successor's: %d MiB\n", r.RunningMasterMiB, r.SuccessorMiB)
	fmt.Fprintf(stdout, "a new leader's first placement: %.2f s after SIGTERM, %.2f s after SIGKILL with a session timeout of %g s\n",
		r.HandoverSeconds, r.FailoverSeconds, r.SessionTimeoutSeconds)
	return json.NewEncoder(stdout).Encode(r)
}

func measureFull(ctx context.Context, o fullOptions, progress io.Writer) (r fullResult, err error) {
	const changesOfLeader = 2
	if spare := o.hosts*instancesPerHost - o.total() - changesOfLeader; o.samples < 1 || o.samples > spare {
		return r, fmt.Errorf("--samples must be at least 1, and the hosts have cores for %d more instances", max(spare, 0))
	}
	notices := make(chan notice, 1)
	listener := simhost.WithListener(func(a domain.Assignment) {
		select {
		case notices <- notice{app: a.App, at: time.Now()}:
		default:
		}
	})
	err = simulate(ctx, o.program, o.hosts, progress, func(s *simulation) error {
		placed, err := s.placeAndAudit(ctx, o.workload)
		if err != nil {
			return err
		}
		fmt.Fprintln(progress, "placed", placed.describe(o.workload))
		r.result, r.SessionTimeoutSeconds = *placed, s.sessionTimeout().Seconds()
		return s.whileObeying(ctx, func(ctx context.Context) error {
			return (&fullCluster{simulation: s, notices: notices, total: o.total()}).measure(ctx, o.samples, &r)
		})
	}, listener, simhost.WithoutSpecs())
	if err != nil {
		return r, err
	}
	return r, r.addNomad(ctx, o.placeOptions)
}

func (s *simulation) sessionTimeout() time.Duration {
	return time.Duration(s.hosts[0].Directory.SessionTimeoutMillis) * time.Millisecond
}

// notice is a host's reading of a new assignment.
type notice struct {
	app string
	at  time.Time
}

// fullCluster is a simulation whose hosts obey.
type fullCluster struct {
	*simulation
	notices chan notice
	total   int // of instances
}

func (c *fullCluster) measure(ctx context.Context, samples int, r *fullResult) (err error) {
	if err := c.awaitRest(ctx); err != nil {
		return err
	}
	<-c.notices // of the first instances
	if r.OneMoreP50Millis, r.OneMoreP99Millis, err = c.timeOneMore(ctx, samples); err != nil {
		return fmt.Errorf("time one more instance: %w", err)
	}
	if r.RunningMasterMiB, err = peakMiB(c.leader.Pid()); err != nil {
		return err
	}
	if r.HandoverSeconds, err = c.timeSuccessor(ctx, "second", syscall.SIGTERM); err != nil {
		return fmt.Errorf("time a handover: %w", err)
	}
	if r.SuccessorMiB, err = peakMiB(c.leader.Pid()); err != nil {
		return err
	}
	if r.FailoverSeconds, err = c.timeSuccessor(ctx, "third", syscall.SIGKILL); err != nil {
		return fmt.Errorf("time a failover: %w", err)
	}
	if err := c.awaitRest(ctx); err != nil {
		return err
	}
	return errors.Join(c.checkStarts(c.total), audit(c.ensemble.Addrs(), c.hosts, c.total))
}

func (c *fullCluster) awaitRest(ctx context.Context) error {
	if err := c.awaitRunning(ctx, c.hosts, c.total); err != nil {
		return err
	}
	return c.awaitQuiet(ctx)
}

func (c *fullCluster) timeOneMore(ctx context.Context, samples int) (p50, p99 float64, err error) {
	fmt.Fprintf(c.progress, "timing %d single instances\n", samples)
	// This process holds thousands of hosts, and a collection of its heap would be taken for the cluster's slowness.
	runtime.GC()
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	millis := make([]float64, samples)
	for i := range millis {
		began := time.Now()
		heard, err := c.addOne(ctx)
		if err != nil {
			return 0, 0, err
		}
		millis[i] = heard.Sub(began).Seconds() * 1000
		await.Pause(ctx, sampleGap)
	}
	return round(percentile(millis, 50), 1), round(percentile(millis, 99), 1), nil
}

// percentile is the least sample that so many in a hundred do not exceed.
func percentile(samples []float64, percent float64) float64 {
	slices.Sort(samples)
	return samples[int(math.Ceil(percent*float64(len(samples))/100))-1]
}

// addOne submits a service of one instance, and says when its host had read the assignment.
func (c *fullCluster) addOne(ctx context.Context) (time.Time, error) {
	deployed, err := c.deployOne(ctx, 1)
	if err != nil {
		return time.Time{}, err
	}
	c.total++
	select {
	case heard := <-c.notices:
		if !slices.Contains(deployed.IDs, heard.app) {
			return time.Time{}, fmt.Errorf("a host was given an instance of %s, which had all of its own", heard.app)
		}
		return heard.at, nil
	case <-time.After(patience):
		return time.Time{}, errors.New("no host was given the instance")
	case <-ctx.Done():
		return time.Time{}, ctx.Err()
	}
}

// timeSuccessor joins a master, signals the leader, and times until a host has an instance that the new one placed.
func (c *fullCluster) timeSuccessor(ctx context.Context, name string, signal syscall.Signal) (float64, error) {
	fmt.Fprintf(c.progress, "joining a %s master\n", name)
	token, err := c.leader.rest.HostToken(ctx, api.TokenRequest{Master: true})
	if err != nil {
		return 0, err
	}
	successor, err := c.startMaster(ctx, name, "--join", token.Token)
	if err != nil {
		return 0, err
	}
	old := c.leader
	defer old.close()
	c.leader = successor
	if err := c.awaitRest(ctx); err != nil { // every host is told of the new master
		return 0, err
	}
	if successor.checkLeads() == nil {
		return 0, errors.New("the new master took the pool unasked")
	}

	fmt.Fprintf(c.progress, "the leader is %s\n", signal)
	began := time.Now()
	if err := old.Signal(signal); err != nil {
		return 0, err
	}
	// Anything submitted sooner might still be placed by the old leader.
	if err := poll(ctx, 2*time.Millisecond, successor.checkLeads); err != nil {
		return 0, err
	}
	seated := time.Since(began)
	heard, err := c.addOne(ctx)
	if err != nil {
		return 0, err
	}
	fmt.Fprintf(c.progress, "its successor had the seat after %.2f s, and had placed after %.2f s\n", seated.Seconds(), heard.Sub(began).Seconds())
	return round(heard.Sub(began).Seconds(), 2), nil
}

// checkLeads reads the log, as asking the API so often would slow the master.
func (m *master) checkLeads() error {
	log, err := os.ReadFile(m.logPath())
	if err == nil && !strings.Contains(string(log), "leading the pool") {
		err = errors.New("the new master does not lead the pool")
	}
	return err
}
