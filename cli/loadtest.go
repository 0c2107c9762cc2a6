package cli

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"serviced/domain"
	"serviced/domain/api"
)

// stopPatience is how long an interrupted load test is given to stop and hand in its last figures.
const stopPatience = 20 * time.Second

func loadTestCommand() *cli.Command {
	return &cli.Command{
		Name: "loadtest", ArgsUsage: "SERVICE",
		Usage: "Send HTTP requests to a service's endpoint at a steady rate, and report how it coped",
		Description: "Workers start in the cluster, as many as the rate needs, and are gone afterwards. It exits 1 unless the test\n" +
			"succeeded; failed requests fail it only through a threshold. Ctrl-C stops the test, and prints what was measured.\n\n" +
			"Examples:\n" +
			"  serviced loadtest web --rate 500 --duration 30s\n" +
			"  serviced loadtest web --rate 3000 --duration 2m --threshold 'p99<200ms' --threshold 'success>=99.9%'\n" +
			"  serviced loadtest web --rate 200 --duration 1m --kill 1 --kill-at 20s\n" +
			"  serviced loadtest api --rate 50 --duration 10s --method POST --path /orders \\\n" +
			"      --header 'Content-Type: application/json' --body-file order.json",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "rate", Required: true, Usage: "send `N` requests a second; required"},
			&cli.StringFlag{Name: "duration", Required: true, Usage: "keep at it for this `DURATION`, such as 30s or 5m; required"},
			&cli.StringFlag{Name: "export", Usage: "the `NAME` of the endpoint to call, if the service exports several"},
			&cli.StringFlag{Name: "path", DefaultText: "/", Usage: "the request's `PATH`, which may have a query"},
			&cli.StringFlag{Name: "method", DefaultText: "GET", Usage: "the request's `METHOD`"},
			&cli.StringSliceFlag{Name: "header", KeepSpace: true, Usage: "add a header, as `'NAME: VALUE'`; may be repeated"},
			&cli.StringFlag{Name: "body-file", Usage: "send this `FILE` as the body, or standard input for -"},
			&cli.StringFlag{Name: "timeout", DefaultText: strconv.Itoa(domain.DefaultLoadTimeout) + "s", Usage: "give a request up after this `DURATION`"},
			&cli.BoolFlag{Name: "tls", Usage: "speak HTTPS, without verifying the certificate"},
			&cli.StringFlag{Name: "worker-capacity", DefaultText: strconv.Itoa(domain.DefaultLoadCapacity), Usage: "give one worker at most `N` requests a second"},
			&cli.StringFlag{Name: "max-workers", DefaultText: strconv.Itoa(domain.DefaultLoadWorkers), Usage: "start at most `N` workers"},
			&cli.StringFlag{Name: "kill", Usage: "kill `N` of the service's instances during the test"},
			&cli.StringFlag{Name: "kill-at", DefaultText: "half-way", Usage: "kill them this `DURATION` after the start"},
			&cli.StringSliceFlag{Name: "threshold", Usage: "fail unless this `BOUND` holds, such as 'p99<200ms'; may be repeated"},
			&cli.StringFlag{Name: "pool", Usage: "the `POOL` to run the workers in; by default the service's"},
			&cli.BoolFlag{Name: "detach", Usage: "print the job's ID, and do not wait"},
			jsonFlag(),
		},
		Action: remote(loadTest),
	}
}

func loadTest(s *session) error {
	run, err := s.loadTestRun()
	if err != nil {
		return err
	}
	target, err := s.findService(s.arg(0))
	if err != nil {
		return err
	}
	run.Service = target.ID
	submitted, err := s.cluster.RunLoadTest(s.ctx, run)
	if err != nil {
		return inLoadTestFlags(err)
	}
	if submitted.Job == nil || s.Bool("detach") {
		return s.printSubmitted(submitted)
	}
	s.warn(submitted.Warnings...)
	s.notef("The load test is job %s. Ctrl-C stops it.", submitted.Job.ID)
	follower := s.newJobFollower(submitted.Job.ID)
	if err = follower.await(); err != nil && s.ctx.Err() != nil {
		err = s.stopLoadTest(follower)
	}
	if err == nil {
		return s.concludeJob(follower.job, s.printLoadReport)
	}
	if follower.job.Measured != nil && !s.Bool("json") {
		s.printLoadReport(follower.job)
	}
	return err
}

// faultKey starts a line of a refusal, as "Rate: " or "Headers[1]: " does.
var faultKey = regexp.MustCompile(`^(\w+)(?:\[\d+\])?: `)

// inLoadTestFlags words a master's refusal, which names the keys of a job's file, by the flags that set those.
func inLoadTestFlags(err error) error {
	flags := map[string]string{
		"Rate": "--rate", "Duration": "--duration", "Endpoint": "--export", "Method": "--method", "Path": "--path", "Headers": "--header",
		"Body": "--body-file", "Timeout": "--timeout", "Capacity": "--worker-capacity", "MaxWorkers": "--max-workers",
		"Kill": "--kill", "KillAt": "--kill-at", "Thresholds": "--threshold",
	}
	// Only these faults mention other keys, and they quote nothing that the user wrote.
	mentions := map[string][]string{"Rate": {"MaxWorkers", "Capacity"}, "KillAt": {"Duration", "Kill"}}
	lines, changed := strings.Split(err.Error(), "\n"), false
	for i, line := range lines {
		key := faultKey.FindStringSubmatch(line)
		if key == nil || flags[key[1]] == "" {
			continue
		}
		line = strings.TrimPrefix(line, key[0])
		for _, other := range mentions[key[1]] {
			line = strings.ReplaceAll(line, other, flags[other])
		}
		lines[i], changed = flags[key[1]]+": "+line, true
	}
	if !changed {
		return err
	}
	return domain.Errorf(domain.KindOf(err), "%s", strings.Join(lines, "\n"))
}

// stopLoadTest goes on after the interrupt. A second one ends the process.
func (s *session) stopLoadTest(follower *jobFollower) error {
	var cancel context.CancelFunc
	s.ctx, cancel = context.WithTimeout(context.WithoutCancel(s.ctx), stopPatience)
	defer cancel()
	s.notef("Stopping the load test.")
	if _, err := s.cluster.StopJob(s.ctx, follower.name); err != nil && domain.KindOf(err) != domain.Conflict { // it has just ended
		return fmt.Errorf("%w\nThe load test may still run. Stop it with: serviced job stop %s", err, follower.name)
	}
	follower.carriesOn = "the load test has yet to stop. See its last figures with: serviced job status " + follower.name
	return follower.await()
}

// loadTestRun reads the flags. What they may be is for a master to judge.
func (s *session) loadTestRun() (api.LoadTestRun, error) {
	faults := []error{s.checkChangeFlags("export", "path", "method", "body-file", "pool")}
	number := func(flag string, parse func(string) (int, error)) int {
		if n := optional(s, flag, parse, &faults); n != nil {
			return *n
		}
		return 0
	}
	run := api.LoadTestRun{
		Rate: number("rate", parsePositive), DurationSeconds: number("duration", parseWholeSeconds),
		Thresholds: s.StringSlice("threshold"), PoolID: s.String("pool"),
		LoadTest: domain.LoadTest{
			Endpoint: s.String("export"), Capacity: number("worker-capacity", parsePositive), MaxWorkers: number("max-workers", parsePositive),
			Kill: number("kill", parseCount), KillAtSeconds: number("kill-at", parseWholeSeconds),
		},
		Request: domain.LoadRequest{Method: s.String("method"), Path: s.String("path"), Headers: s.StringSlice("header"), TLS: s.Bool("tls")},
	}
	if timeout := optional(s, "timeout", parseSpan, &faults); timeout != nil {
		run.Request.TimeoutSeconds = timeout.Seconds()
	}
	if s.IsSet("kill-at") && !s.IsSet("kill") {
		faults = append(faults, usageErrorf("--kill-at needs --kill, which says how many instances"))
	}
	for _, threshold := range run.Thresholds {
		if _, err := domain.ParseThreshold(threshold); err != nil {
			faults = append(faults, usageErrorf("--threshold: %w", err))
		}
	}
	if err := errors.Join(faults...); err != nil || !s.IsSet("body-file") {
		return run, err
	}
	body, err := s.readDocument(s.String("body-file"))
	run.Request.Body = body.Content
	return run, err
}

func parsePositive(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		return 0, fmt.Errorf("%q is not a whole number of 1 or more", text)
	}
	return n, nil
}

// parseSpan takes a bare number as seconds, as a job's file does.
func parseSpan(text string) (time.Duration, error) {
	span, err := time.ParseDuration(text)
	if _, bare := parseAmount(text); bare == nil {
		span, err = time.ParseDuration(text + "s")
	}
	if err != nil || span <= 0 {
		return 0, fmt.Errorf("%q is not a duration above zero, such as 30s or 5m", text)
	}
	return span, nil
}

func parseWholeSeconds(text string) (int, error) {
	span, err := parseSpan(text)
	if err == nil && span%time.Second != 0 {
		err = fmt.Errorf("%q is not a whole number of seconds", text)
	}
	return int(span / time.Second), err
}
