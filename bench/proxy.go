package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"time"
)

// The far backend's ports are also published by Docker, for what goes round serviced.
const proxyTemplate = `
Name: bench
Services:
  - Name: app
    Services:
      - Name: nearby
        ImageID: %[1]s
        Command: exec bench backend
        Instances: 1
        Constraints: [host=near]
        HealthChecks: {port: {TCP: %[3]d, Interval: 1}}
        Endpoints:
          - {Name: web, Purpose: export, Application: nearby, PortNumber: %[3]d, VHostList: [{Name: near, Enabled: true}]}
      - Name: remote
        ImageID: %[1]s
        Command: exec bench backend
        Instances: 1
        Constraints: [host=far]
        HealthChecks: {port: {TCP: %[3]d, Interval: 1}}
        Endpoints:
          - {Name: web, Purpose: export, Application: remote, PortNumber: %[3]d, HostPort: {Port: %[3]d}, VHostList: [{Name: far, Enabled: true}]}
          - {Name: echo, Purpose: export, Application: echo, PortNumber: %[4]d, HostPort: {Port: %[4]d}}
          - {Name: sink, Purpose: export, Application: sink, PortNumber: %[5]d, HostPort: {Port: %[5]d}}
      - Name: importer
        ImageID: %[1]s
        Command: exec sleep 100000
        Instances: %[2]d
        Constraints: [host=near]
        Endpoints:
          - {Name: echo, Purpose: import, Application: echo}
          - {Name: sink, Purpose: import, Application: sink}
`

type proxyOptions struct{ seconds, rounds, connections, containers int }

func (o proxyOptions) span() time.Duration { return time.Duration(o.seconds) * time.Second }

type proxyResult struct {
	SameHost  vhostResult  `json:"vhost"`
	OtherHost vhostResult  `json:"vhost_across_hosts"`
	Import    importResult `json:"import"`
	Memory    memoryResult `json:"memory"`
}

type memoryResult struct {
	SupervisorMiB   float64 `json:"supervisor_mib"`
	GatewayMiB      float64 `json:"gateway_mib"`
	PerContainerMiB float64 `json:"per_container_mib"`
}

func proxy(ctx context.Context, args []string, stdout, stderr io.Writer) (err error) {
	var o proxyOptions
	flags := flag.NewFlagSet("proxy", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.IntVar(&o.seconds, "seconds", 5, "length of each measurement")
	flags.IntVar(&o.rounds, "rounds", 3, "measurements of each kind, of which the median counts")
	flags.IntVar(&o.connections, "connections", 64, "wrk's connections")
	flags.IntVar(&o.containers, "containers", 10, "containers on the host whose memory is measured")
	if err := parseFlags(flags, args); err != nil {
		return err
	}
	if min(o.seconds, o.rounds, o.connections, o.containers-1) < 1 {
		return errors.New("--seconds, --rounds and --connections must each be at least 1, and --containers at least 2")
	}
	peers, err := findPeers()
	if err != nil {
		return err
	}
	fmt.Fprintln(stderr, "starting two Docker hosts")
	l := &lab{}
	defer func() { err = errors.Join(err, l.close()) }()
	if err := l.start(ctx); err != nil {
		return err
	}
	result, err := l.measureProxy(ctx, o, peers, stdout)
	if err != nil {
		return fmt.Errorf("%w\n%s", err, l.logs())
	}
	return json.NewEncoder(stdout).Encode(result)
}

func (l *lab) measureProxy(ctx context.Context, o proxyOptions, peers peers, stdout io.Writer) (r proxyResult, err error) {
	file := l.scratch.Path("bench.yaml")
	if err := os.WriteFile(file, fmt.Appendf(nil, proxyTemplate, benchImage, o.containers-1, httpPort, echoPort, sinkPort), 0o600); err != nil {
		return r, err
	}
	if _, err := l.cli("apply", file, "--wait"); err != nil {
		return r, err
	}
	backends, backendsErr := l.near.instances(ctx, "nearby")
	importers, importersErr := l.near.instances(ctx, "importer")
	gateway, err := l.gateway(l.near)
	if err := errors.Join(backendsErr, importersErr, err); err != nil {
		return r, err
	}

	if r.SameHost, err = l.measureVHost(ctx, o, peers, "near", backends[0].ip); err != nil {
		return r, err
	}
	fmt.Fprintln(stdout, "virtual host, same host: ", r.SameHost)
	if r.OtherHost, err = l.measureVHost(ctx, o, peers, "far", l.far.ip); err != nil {
		return r, err
	}
	fmt.Fprintln(stdout, "virtual host, other host:", r.OtherHost)
	if r.Import, err = l.measureImport(ctx, o, importers); err != nil {
		return r, err
	}
	fmt.Fprintln(stdout, "import:", r.Import)
	if r.Memory, err = measureMemory(gateway, append(importers, backends...)); err != nil {
		return r, err
	}
	fmt.Fprintf(stdout, "memory: %.1f MiB per container: %.1f for the largest supervisor, and a share of the gateway's %.1f\n",
		r.Memory.PerContainerMiB, r.Memory.SupervisorMiB, r.Memory.GatewayMiB)
	return r, nil
}

func measureMemory(gateway int, instances []instance) (memoryResult, error) {
	shared, err := privateMiB(gateway)
	var largest float64
	for _, i := range instances {
		own, ownErr := privateMiB(i.supervisor)
		largest, err = max(largest, own), errors.Join(err, ownErr)
	}
	return memoryResult{round(largest, 1), round(shared, 1), round(largest+shared/float64(len(instances)), 1)}, err
}

var privateLines = regexp.MustCompile(`(?m)^Private_\w+:\s+(\d+) kB`)

func privateMiB(pid int) (float64, error) {
	rollup, err := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid))
	var total float64
	for _, match := range privateLines.FindAllSubmatch(rollup, -1) {
		kib, _ := strconv.ParseFloat(string(match[1]), 64)
		total += kib / 1024
	}
	return total, err
}

// medians takes the measurements in turn, round after round, so that a busy moment of the machine favours none.
func medians(ctx context.Context, rounds int, measurements ...func() (float64, error)) ([]float64, error) {
	samples := make([][]float64, len(measurements))
	for range rounds {
		for i, measure := range measurements {
			sample, err := measure()
			if err := errors.Join(err, ctx.Err()); err != nil {
				return nil, err
			}
			samples[i] = append(samples[i], sample)
		}
	}
	results := make([]float64, len(samples))
	for i := range samples {
		results[i] = median(samples[i])
	}
	return results, nil
}

func median(samples []float64) float64 {
	slices.Sort(samples)
	return (samples[(len(samples)-1)/2] + samples[len(samples)/2]) / 2
}

// whenReady repeats try until it works, or half a minute has passed.
func whenReady(ctx context.Context, try func() error) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	return poll(ctx, pollEvery, try)
}
