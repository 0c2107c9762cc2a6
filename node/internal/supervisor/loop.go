package supervisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	"serviced/domain"
	"serviced/internal/await"
	"serviced/node/internal/backoff"
	"serviced/node/internal/imports"
	"serviced/node/internal/instance"
)

const (
	// killLead is how long before a lease's deadline the killing begins, so that it is over by then.
	killLead = 250 * time.Millisecond
	// sweepInterval paces the looks at processes that have been told to go.
	sweepInterval = 20 * time.Millisecond
	idle          = time.Hour
)

// supervisor is the state of the loop. Times are on clock.
type supervisor struct {
	dir    instance.Dir
	plan   *instance.Plan
	clock  instance.Clock
	out    *output
	quoter instance.Quoter
	tasks  *tasks
	record *record
	// hookTurn makes a hook wait for the death of one that was cut short. The loop never takes it.
	hookTurn sync.Mutex

	leases  <-chan leaseNews // nil unless the instance is fenced
	targets chan target
	news    chan func() // from the work in the background

	names          *imports.Redirect
	imports        *imports.Proxy // nil while program is
	importsChanged await.Signal
	workerChanged  await.Signal
	stopLogs       func() // nil while program is

	status    instance.Status
	lease     leaseNews
	program   *program // nil until the files are written and the command is resolved
	run       *run     // nil between runs
	backoff   backoff.Counter
	notBefore time.Duration
	quitting  bool

	work       context.Context // nil while there is none in the background
	cancelWork context.CancelFunc
	prereqsMet bool
	pauseAsked bool
	quiet      *quiet
	// lastKill says why the last run was ended, if it was for its health or its memory.
	lastKill string
}

func (s *supervisor) loop(signals, exits <-chan os.Signal, board *board[instance.Status]) {
	timer := time.NewTimer(idle)
	for {
		s.reap()
		s.keepQuiet(s.clock.Now())
		wait := min(s.step(), s.quiet.wait(s.clock.Now()))
		s.quiet.answers.post(s.quiet.answer)
		if s.quitting && s.run == nil {
			s.clearUp()
			if s.imports != nil {
				s.imports.Close()
			}
			if s.stopLogs != nil {
				s.stopLogs()
			}
			s.excuse()
			s.become(domain.InstanceStopped, "")
			board.post(s.status)
			return
		}
		board.post(s.shown())
		timer.Reset(wait)
		select {
		case sig := <-signals:
			if sig == syscall.SIGTERM || sig == syscall.SIGINT {
				s.quitting = true
			} else if number, ok := sig.(syscall.Signal); ok && s.run != nil {
				s.signal(number)
			}
		case t := <-s.targets:
			if t.run == s.run {
				s.deliver(t)
			}
		case news := <-s.leases:
			// A torn read must not take away a lease that was given.
			s.lease = leaseNews{deadline: max(s.lease.deadline, news.deadline), err: news.err}
		case s.quiet.order = <-s.quiet.orders:
		case f := <-s.news:
			f()
		case <-s.importsChanged:
		case <-s.workerChanged:
		case <-s.record.synced:
		case <-exits:
		case <-timer.C:
		}
	}
}

// reap collects every dead child, orphans included.
func (s *supervisor) reap() {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if errors.Is(err, syscall.EINTR) {
			continue
		}
		if pid <= 0 {
			return
		}
		if s.run != nil && pid == s.run.pid && s.run.exit == nil {
			s.run.exited(status)
		} else {
			s.tasks.reaped(pid, status)
		}
	}
}

// clearUp ends what prereqs have started, when there is no run to be swept away with.
func (s *supervisor) clearUp() {
	s.callOff()
	s.tasks.killAll()
	for giveUp := s.clock.Now() + time.Second; killChildren(nil) && s.clock.Now() < giveUp; s.reap() {
		time.Sleep(sweepInterval)
	}
}

// step does what is due, and returns how long nothing more will be.
func (s *supervisor) step() time.Duration {
	if s.run != nil {
		if wait, over := s.tendWorker(s.tend(s.clock.Now())); !over {
			return wait
		}
		s.finish()
	}
	if s.quitting || s.quiet.holding || s.status.Outcome != nil {
		return idle
	}
	return s.begin()
}

// leaseLeft is how long the lease lets the command run undisturbed.
func (s *supervisor) leaseLeft(now time.Duration) time.Duration {
	if s.plan.Lease == 0 {
		return idle
	}
	return instance.WindDown(s.lease.deadline, s.plan.Lease) - now
}

// tend moves the current run toward its end, if it should end. It is over once nothing of it is left.
func (s *supervisor) tend(now time.Duration) (wait time.Duration, over bool) {
	r := s.run
	if r.exit == nil && !r.asked() {
		if left := s.leaseLeft(now); left > 0 && !s.leaving(now) && r.condemned == "" {
			return min(left, s.attend(now)), false
		}
		s.askToStop(now)
	}
	s.callOff()
	s.status.Health = ""
	killAt := r.killAt
	if s.plan.Lease > 0 {
		killAt = min(killAt, s.lease.deadline-killLead)
	}
	switch {
	case now >= killAt:
	case r.exit == nil:
		return killAt - now, false
	case s.program.script && r.groupAlive():
		// The shell is gone, but the programs that it started were asked too, and get their time.
		return min(killAt-now, sweepInterval), false
	}
	return sweepInterval, r.sweep()
}

func (s *supervisor) askToStop(now time.Duration) {
	r := s.run
	if s.quiet.holding {
		s.quiet.end(now, "it is being stopped")
	}
	r.killAt = now + instance.Grace(s.plan.StopSeconds)
	if r.condemned == "" {
		s.excuse()
	}
	s.signal(s.program.stopSignal)
	if r.phase != domain.InstanceStarted || s.quiet.answer.Owed {
		r.signalGroup(syscall.SIGCONT) // a hook may have paused it with SIGSTOP
	}
	switch {
	case s.quitting:
		s.become(domain.InstanceStopping, "")
	case r.condemned != "" && s.plan.Once:
		s.become(domain.InstanceStopping, "stopping the command, because "+r.condemned)
	case r.condemned != "":
		s.become(domain.InstanceRestarting, "stopping the command, because "+r.condemned)
		s.out.note(s.status.Message)
	default:
		s.become(domain.InstanceStopping, "its lease is running out")
		s.out.note("stopping the command, because its lease is running out")
	}
}

// finish records the run that has just ended, and sets the time of the next.
func (s *supervisor) finish() {
	r, now := s.run, s.clock.Now()
	s.run, s.status.LastExit, s.status.StartedAt, s.lastKill = nil, r.exit, time.Time{}, ""
	lasted, cause := now-r.began, describeExit(r.exit)
	switch {
	case r.condemned != "":
		lasted, cause = r.condemnedAt-r.began, "the command was stopped because "+r.condemned
	case r.asked():
		s.status.Crashes = instance.Crashes{}
		return
	}
	if s.plan.Once {
		s.conclude(failureOf(r, cause))
		return
	}
	if r.condemned != "" || r.exit.OutOfMemory {
		s.lastKill = fmt.Sprintf("at %s %s", r.exit.At.Format(time.RFC3339), cause)
	}
	wait := s.backoff.Ended(lasted)
	s.notBefore = now + wait
	looping, next := "", "it restarts at once"
	if s.status.Crashes = s.status.Crashes.After(lasted); s.status.Crashes.Looping() {
		looping = crashLoop(s.status.Crashes)
	}
	if wait > 0 {
		next = fmt.Sprint("it restarts after ", wait)
	}
	s.become(domain.InstanceRestarting, sentences(looping, cause, next))
	s.out.note(s.status.Message)
}

// begin starts a run if one may start.
func (s *supervisor) begin() time.Duration {
	now := s.clock.Now()
	if s.leaseLeft(now) <= 0 {
		s.callOff()
		s.excuse()
		s.become(domain.InstanceFenced, s.lease.lapse())
		s.notBefore = 0
		return idle
	}
	if now < s.notBefore {
		return s.notBefore - now
	}
	if s.program != nil && len(s.plan.Prereqs) > 0 && !s.prereqsMet {
		if s.work == nil {
			go s.awaitPrereqs(s.newWork())
		}
		return s.leaseLeft(now)
	}
	if s.program != nil && !s.mayStart() {
		return s.leaseLeft(now)
	}
	var err error
	if s.program == nil {
		// This may be slow, so the lease and the signals are looked at again before the start.
		if s.program, err = prepare(s.plan, s.out); err == nil {
			s.imports = startImports(s.plan, imports.Config{Dir: s.dir, Names: s.names, Note: s.out.note, Changed: s.importsChanged.Wake})
			s.stopLogs = s.program.followLogs(s.plan.Logs)
			return 0
		}
	} else if s.run, err = s.startRun(now); err == nil {
		s.status.Runs++
		s.status.StartedAt = time.Now().UTC()
		s.monitor()
		return min(s.leaseLeft(now), s.attend(s.clock.Now()))
	}
	if s.plan.Once {
		s.conclude(err.Error())
		return idle
	}
	wait := s.backoff.Failed()
	s.notBefore = now + wait
	s.become(domain.InstanceFailed, err.Error())
	s.out.note(err.Error())
	return wait
}

func (s *supervisor) become(state domain.InstanceState, message string) {
	s.status.State, s.status.Message, s.status.Health, s.status.Checks = state, message, "", nil
	s.status.ResumeFailed = state == domain.InstanceStarted && s.quiet.failure != ""
}

func describeExit(exit *domain.Exit) string {
	switch {
	case exit.OutOfMemory:
		return "the command ran out of memory and was killed"
	case exit.Code == 126:
		return "the command exited with status 126, as when a program cannot be executed"
	case exit.Code == 127:
		return "the command exited with status 127, as when a program is not found"
	default:
		return fmt.Sprintf("the command exited with status %d", exit.Code)
	}
}
