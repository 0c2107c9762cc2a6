package cli

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"serviced/domain"
	"serviced/domain/api"
)

const (
	// runPoll is how often the instances are listed while their output is followed.
	runPoll = time.Second
	// rereadAfter is the wait before output that has ended is read again, unless its instance has changed.
	rereadAfter = 10 * time.Second
)

// follower prints the output of whichever instances a service has.
type follower struct {
	*session
	tail    int // for the runs that are found next
	runs    map[runID]*followedRun
	readers sync.WaitGroup
	fail    context.CancelCauseFunc
	// outage is when the masters last failed to answer, which explains any reading that broke before.
	outage time.Time

	mu    sync.Mutex // for printing, and for names
	names map[string]bool
}

type runID struct {
	service, host string
	serial        int64
	index         int
}

// followedRun belongs to its reader until done closes.
type followedRun struct {
	done    chan struct{}
	seen    logRun // as it was when the reading began
	tail    int
	mark    logMark
	err     error
	endedAt time.Time
	warned  bool
}

func (s *session) followLogs(target api.Match, options domain.LogOptions) error {
	runs, err := s.listRuns(target)
	switch {
	case err != nil:
		return err
	case len(runs) == 0 && target.Index != nil:
		return domain.Errorf(domain.NotFound, "%s has no instance %d", target.Path, *target.Index)
	case !slices.ContainsFunc(runs, func(run logRun) bool { return run.mayHaveOutput() }):
		s.notef("Waiting for %s to start.", target.Path)
	}
	ctx, fail := context.WithCancelCause(s.ctx)
	f := &follower{session: s, tail: options.Tail, runs: map[runID]*followedRun{}, names: map[string]bool{}, fail: fail}
	defer f.readers.Wait()
	defer fail(nil)
	for {
		f.follow(ctx, runs)
		f.tail = -1 // all that a later run says is new
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(runPoll):
		}
		failedBefore := err != nil
		runs, err = s.listRuns(target)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil && domain.KindOf(err) != domain.Unavailable:
			return err
		case err != nil:
			if f.outage = time.Now(); !failedBefore {
				f.warnf("cannot list the instances, and will keep trying: %v", err)
			}
		}
	}
}

func (f *follower) warnf(format string, args ...any) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.notef("warning: %s", fmt.Sprintf(format, args...))
}

// follow starts a reader for each run that lacks one.
func (f *follower) follow(ctx context.Context, runs []logRun) {
	f.mu.Lock()
	for _, run := range runs {
		f.names[run.name] = true
	}
	f.mu.Unlock()
	for _, run := range runs {
		if !run.mayHaveOutput() {
			continue
		}
		id := runID{run.serviceID, run.HostID, run.Serial, run.Index}
		r := f.runs[id]
		if r == nil {
			r = &followedRun{tail: f.tail}
			f.runs[id] = r
		} else if !f.review(r, run) {
			continue
		}
		r.seen, r.done = run, make(chan struct{})
		f.readers.Go(func() {
			defer close(r.done)
			r.err = f.read(ctx, r)
			r.endedAt = time.Now()
		})
	}
}

// review reports whether a run should be read again. It warns of a failure, unless the run was starting or stopping.
func (f *follower) review(r *followedRun, now logRun) bool {
	select {
	case <-r.done:
	default:
		return false
	}
	if r.err == nil {
		return now.State != r.seen.State || !now.StartedAt.Equal(r.seen.StartedAt) || time.Since(r.endedAt) > rereadAfter
	}
	settled := func(run logRun) bool {
		return run.State == domain.InstanceStarted || run.State == domain.InstanceUnknown
	}
	if !r.warned && r.endedAt.After(f.outage) && settled(r.seen) && settled(now) {
		r.warned = true
		f.warnf("cannot read %s, and will keep trying: %v", now.name, r.err)
	}
	return true
}

// read follows a run's output from where the last reading broke off.
func (f *follower) read(ctx context.Context, r *followedRun) error {
	tail := r.tail
	if tail == 0 {
		// The last line is not printed, but shows where to go on from.
		err := f.readLines(ctx, r.seen, domain.LogOptions{Tail: 1}, func(line logLine) error {
			r.mark.floor = line.at.Add(time.Nanosecond)
			return nil
		})
		if err != nil {
			return err
		}
		r.tail = -1
	}
	isNew := r.mark.filter()
	return f.readLines(ctx, r.seen, domain.LogOptions{Follow: true, Tail: tail}, func(line logLine) error {
		if r.tail > 0 {
			r.tail, r.mark.floor = -1, line.at
		}
		if r.warned = false; !isNew(line) {
			return nil
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		err := f.printLine(line, len(f.names) > 1)
		if err != nil {
			f.fail(err)
		}
		return err
	})
}
