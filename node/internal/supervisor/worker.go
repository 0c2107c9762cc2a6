package supervisor

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"serviced/domain"
	"serviced/internal/workerapi"
	"serviced/node/internal/instance"
	"serviced/node/internal/shift"
)

const (
	// lastWords is how long a worker that has exited, or is told to, stays registered so that its reports still count.
	lastWords = 3 * time.Second
	// slowRegistration is how long a worker may take to register before the message says so.
	slowRegistration = 10 * time.Second
)

// worker is the part of a run that serves the worker protocol.
type worker struct {
	shift *shift.Shift
	duty
}

// duty judges a worker from one look to the next.
type duty struct {
	// excused says that it was paused at the last look. Its silence counts from no earlier than since.
	excused bool
	since   time.Duration
	// endingAt is when the run was first seen to be ending, and overAt when nothing of it was left.
	endingAt, overAt time.Duration

	registered bool
	message    string
}

// startRun starts the command. A worker's gets an address and a token of its own, which no check, hook or file is given.
func (s *supervisor) startRun(now time.Duration) (*run, error) {
	if s.plan.Worker == nil {
		return s.program.start(now)
	}
	opened, err := shift.Open(shift.Config{
		Worker: *s.plan.Worker, Run: s.status.Runs + 1, Masters: shift.DialRelay(s.dir), Note: s.out.note, Changed: s.workerChanged.Wake,
	})
	if err != nil {
		return nil, err
	}
	told := *s.program
	told.env = lastWins(slices.Concat(told.env, opened.Env()))
	r, err := told.start(now)
	if err != nil {
		opened.Close()
		return nil, err
	}
	r.worker = &worker{shift: opened, duty: duty{since: now}}
	s.workerChanged.Wake() // for the first look
	return r, nil
}

// tendWorker follows tend, and amends its result. A worker's run is not over until its reports have had their time.
func (s *supervisor) tendWorker(wait time.Duration, over bool) (time.Duration, bool) {
	r, now := s.run, s.clock.Now()
	w := r.worker
	if w == nil {
		return wait, over
	}
	if r.exit == nil && !r.asked() {
		paused := s.quiet.holding || s.quiet.answer.Owed || r.phase != domain.InstanceStarted
		next := w.look(w.shift.State(), paused, now)
		if next <= 0 {
			r.condemn(fmt.Sprintf("it is a worker, and has made no call for %.0f s", workerapi.SilenceLimit.Seconds()), now)
		}
		return min(wait, next), false
	}
	w.shift.WindDown()
	next, done := w.lookAtEnd(w.shift.State(), over, now)
	if left := s.stopDeadline() - now; over { // past that, the agent would kill the supervisor
		next, done = min(next, left), done || left <= 0
	}
	switch {
	case done:
		if !w.shift.State().Flushed {
			s.out.note("no master took the worker's last reports in time, so that part of its shares goes to others")
		}
		w.shift.Close()
		return 0, true
	case over:
		return next, false
	default:
		return min(wait, next), false
	}
}

// stopDeadline is when a stop or the fence must be complete.
func (s *supervisor) stopDeadline() time.Duration {
	deadline := cmp.Or(s.run.killAt, math.MaxInt64)
	if s.plan.Lease > 0 {
		deadline = min(deadline, s.lease.deadline)
	}
	return deadline
}

// look judges a worker that should go on running. It returns how long nothing will be due, or 0 if it has been silent for too long.
func (d *duty) look(state shift.State, paused bool, now time.Duration) time.Duration {
	if paused || d.excused {
		d.since = now
	}
	d.excused, d.registered, d.message = paused, state.Registered, state.Problem
	switch awake := now - d.since; {
	case paused:
		return idle
	case state.Registered:
		return max(workerapi.SilenceLimit-min(state.Silence, awake), 0)
	case awake < slowRegistration:
		return slowRegistration - awake
	default:
		d.message = "it gets no work until its command registers, by POST $" + workerapi.URLVariable + workerapi.RegisterPath
		return idle
	}
}

// lookAtEnd judges a worker that has exited or was told to. It returns how long nothing will be due, and whether to wait no longer.
func (d *duty) lookAtEnd(state shift.State, over bool, now time.Duration) (wait time.Duration, done bool) {
	if d.endingAt == 0 {
		d.endingAt, d.message = now, ""
	}
	if over && d.overAt == 0 {
		d.overAt = now
	}
	wait = idle
	if over {
		wait = d.overAt + lastWords - now
	}
	done = over && (state.Flushed || wait <= 0)
	if d.registered = d.registered && now < d.endingAt+lastWords; d.registered {
		wait = min(wait, d.endingAt+lastWords-now)
	}
	return wait, done
}

// showWorker adds what the agent is to know of a worker.
func (s *supervisor) showWorker(status *instance.Status) {
	if s.run == nil || s.run.worker == nil {
		return
	}
	if s.run.worker.registered {
		status.Registered = status.Runs
	}
	status.Message = sentences(status.Message, s.run.worker.message)
}
