package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"serviced/domain"
	"serviced/domain/api"
)

// logRun is one run of an instance, or an instance that waits for a host.
type logRun struct {
	api.Instance
	serviceID string
	name      string // as web/1, with the path from the service that was asked for
	container bool
}

// mayHaveOutput is false before anything of the run has started, and once it is removed.
func (r *logRun) mayHaveOutput() bool {
	return !slices.Contains([]domain.InstanceState{
		domain.InstanceWaiting, domain.InstanceAssigned, domain.InstancePulling, domain.InstanceReady, domain.InstanceRefused, domain.InstanceStopped,
	}, r.State)
}

// listRuns lists the runs of a service and of those below it, or of the one instance that the target names.
func (s *session) listRuns(target api.Match) ([]logRun, error) {
	services, err := s.cluster.ServiceStatus(s.ctx, target.ID)
	if err != nil {
		return nil, err
	}
	var runs []logRun
	below := map[string]bool{}
	for _, service := range services {
		name := service.Name
		if service.ID != target.ID {
			if !below[service.ParentServiceID] || target.Index != nil {
				continue
			}
			name = strings.TrimPrefix(service.Path, target.Path+"/")
		}
		below[service.ID] = true
		for _, instance := range service.Status {
			if target.Index == nil || *target.Index == instance.Index {
				runs = append(runs, logRun{instance, service.ID, fmt.Sprintf("%s/%d", name, instance.Index), service.ImageID != ""})
			}
		}
	}
	return runs, nil
}

// readLines hands a run's output to each. A line that a failure cuts short is held back.
func (s *session) readLines(ctx context.Context, run logRun, options domain.LogOptions, each func(logLine) error) error {
	lines := lineSplitter{stampedParts: run.container, each: func(line logLine) error {
		line.instance = run.name
		return each(line)
	}}
	options.Timestamps = true
	if err := s.cluster.RunLogs(ctx, run.serviceID, run.Instance, options, lines.add); err != nil {
		return err
	}
	return lines.flush()
}

// logSource is a run's output as it is being merged.
type logSource struct {
	run   logRun
	lines chan logLine
	next  logLine
	err   error // set before lines closes
}

func (s *session) openSource(ctx context.Context, run logRun, options domain.LogOptions) *logSource {
	source := &logSource{run: run, lines: make(chan logLine, 16)}
	go func() {
		defer close(source.lines)
		if !run.mayHaveOutput() {
			source.err = errors.New(strings.TrimSuffix(fmt.Sprintf("it is %s: %s", run.State, run.Message), ": "))
			return
		}
		source.err = s.readLines(ctx, run, options, func(line logLine) error {
			select {
			case source.lines <- line:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	}()
	return source
}

// mergeLogs prints the runs' output in order of time, holding only a few lines of each.
func (s *session) mergeLogs(runs []logRun, options domain.LogOptions) error {
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	var sources, queue []*logSource // the queue is in order of their next lines
	for _, run := range runs {
		sources = append(sources, s.openSource(ctx, run, options))
	}
	failures := 0
	advance := func(source *logSource) {
		var more bool
		if source.next, more = <-source.lines; more {
			at, _ := slices.BinarySearchFunc(queue, source, func(a, b *logSource) int { return a.next.at.Compare(b.next.at) })
			queue = slices.Insert(queue, at, source)
		} else if source.err != nil && ctx.Err() == nil {
			failures++
			s.warn(fmt.Sprintf("cannot read %s: %v", source.run.name, source.err))
		}
	}
	for _, source := range sources {
		advance(source)
	}
	for len(queue) > 0 {
		first := queue[0]
		if err := s.printLine(first.next, true); err != nil {
			return err
		}
		queue = slices.Delete(queue, 0, 1)
		advance(first)
	}
	if failures == len(runs) {
		return errors.New("the output of no instance could be read")
	}
	return ctx.Err()
}
