package supervisor

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"serviced/domain"
	"serviced/node/internal/backoff"
	"serviced/node/internal/instance"
)

// resumeBeforeStop is how long a stop that ends a snapshot's pause waits for Snapshot.Resume.
const resumeBeforeStop = 2 * time.Second

// quiet is the state of the pause for a snapshot, which unlike an operator's is not reported as a state.
type quiet struct {
	orders  <-chan instance.Quiet
	answers *board[instance.Answer]
	order   instance.Quiet
	answer  instance.Answer

	holding bool
	begun   bool // the hook or the freeze has
	endedAt time.Duration
	freezer *freezer // nil unless it is frozen
	// cancel is set while the freeze or a hook is under way. The next waits for it.
	cancel context.CancelFunc

	restingSince time.Duration // 0 while the checks run
	retryAt      time.Duration // of Snapshot.Resume; 0 before its first try
	attempts     backoff.Counter
	failure      string
}

// openQuiet comes before anything is started: see instance.Quiet.
func openQuiet(dir instance.Dir, clock instance.Clock, out *output) (*quiet, error) {
	bell, err := dir.Listen()
	if err != nil {
		return nil, err
	}
	orders := make(chan instance.Quiet)
	last, _ := dir.ReadAnswer() // the first finds none
	q := &quiet{orders: orders, answers: openBoard(dir.WriteAnswer, out), answer: instance.Answer{Supervisor: rand.Text(), Owed: last.Owed}}
	q.answers.last = q.answer
	for range 3 { // a read may overlap a write
		if q.order, err = dir.ReadQuiet(clock); err == nil || errors.Is(err, fs.ErrNotExist) {
			break
		}
		time.Sleep(sweepInterval)
	}
	go func() {
		for rings := make([]byte, 64); ; {
			if _, err := bell.Read(rings); err != nil {
				return
			}
			if order, err := dir.ReadQuiet(clock); err == nil { // a write that it overlaps brings another ring
				orders <- order
			}
		}
	}()
	return q, nil
}

// follow ends and begins pauses as the order and the time say.
func (q *quiet) follow(now time.Duration) {
	switch {
	case !q.holding:
	case q.order.ID != q.answer.ID, q.order.Deadline == 0:
		q.end(now, "")
	case now >= q.order.Deadline:
		q.end(now, "its pause lapsed")
	}
	if q.order.ID != q.answer.ID && now < q.order.Deadline && q.cancel == nil {
		q.answer = instance.Answer{ID: q.order.ID, Supervisor: q.answer.Supervisor, Owed: q.answer.Owed}
		q.holding, q.begun = true, false
	}
}

func (q *quiet) spoil(problem string) { q.answer.Problem = cmp.Or(q.answer.Problem, problem) }

func (q *quiet) end(now time.Duration, problem string) {
	q.spoil(problem)
	if q.cancel != nil {
		q.cancel()
	}
	if q.freezer != nil {
		if q.answer.Still && q.answer.Problem == "" {
			if err := q.freezer.check(); err != nil {
				q.spoil(err.Error())
			}
		}
		q.freezer.thaw()
	}
	q.holding, q.freezer, q.endedAt = false, nil, now
	q.answer.Over = q.cancel == nil // or else settle has the last word
}

// wait is how long nothing more will be due. Timers do not count the time that the machine slept.
func (q *quiet) wait(now time.Duration) time.Duration {
	switch {
	case q.holding:
		return min(q.order.Deadline-now, leaseInterval)
	case q.answer.Owed:
		return leaseInterval
	default:
		return idle
	}
}

// try runs work in the background, and sends its owner the function that takes in the result.
func (q *quiet) try(news chan<- func(), work func(context.Context) error, done func(error)) {
	ctx, cancel := context.WithCancel(context.Background())
	q.cancel = cancel
	go func() {
		err := work(ctx)
		cancel()
		news <- func() {
			q.cancel = nil
			done(err)
		}
	}()
}

// settle takes in the result of the hook or the freeze. Its failure says more than the lapse that may have caused it.
func (q *quiet) settle(err error) {
	if q.answer.Still, q.answer.Over = err == nil && q.holding, !q.holding; err != nil {
		q.answer.Problem = err.Error()
	}
}

func (q *quiet) freeze(news chan<- func(), spared int) {
	q.begun, q.freezer = true, &freezer{spared: spared}
	q.try(news, q.freezer.freeze, q.settle)
}

// keepQuiet does the supervisor's part in a snapshot.
func (s *supervisor) keepQuiet(now time.Duration) {
	q, r := s.quiet, s.run
	q.follow(now)
	switch {
	case !q.holding:
	case s.quitting, r != nil && (r.asked() || r.condemned != "" || s.leaseLeft(now) <= 0):
		q.end(now, "it is being stopped")
	case r != nil && r.exit != nil:
		q.spoil("its command exited")
	case !q.begun:
		s.hush(now)
	}
	switch {
	case q.holding, q.cancel != nil, !q.answer.Owed, now < q.retryAt, r == nil, r.exit != nil, r.asked():
	case r.phase == domain.InstanceStarted:
		s.resume()
	default: // an operator's pause has come since, and will be resumed
		q.answer.Owed, q.failure = false, ""
	}
}

// hush begins the hook or the freeze, once no operator's hook is under way.
func (s *supervisor) hush(now time.Duration) {
	q, r, spared := s.quiet, s.run, 0
	if r != nil && (r.phase == domain.InstancePausing || r.phase == domain.InstanceResuming) {
		q.spoil(r.hookFailure)
		return
	}
	s.callOff()
	if r != nil && r.guard != nil {
		spared = r.guard.pid
	}
	if r != nil && r.phase == domain.InstanceStarted {
		q.restingSince = cmp.Or(q.restingSince, now)
	}
	switch {
	case q.order.Freeze, r == nil: // with no command for a hook to talk to, a prereq may still have left something
		q.freeze(s.news, spared)
	case r.phase == domain.InstancePaused:
		q.begun, q.answer.Still = true, true
	default:
		q.begun, q.answer.Owed, q.retryAt, q.attempts = true, true, 0, backoff.Counter{}
		q.answers.post(q.answer)
		q.try(s.news, s.hook("Pause", s.plan.Hooks.Pause), q.settle)
	}
}

func (s *supervisor) resume() {
	q := s.quiet
	q.try(s.news, s.hook("Resume", s.plan.Hooks.Resume), func(err error) {
		if err == nil {
			q.answer.Owed, q.failure = false, ""
			return
		}
		if q.failure == "" {
			q.failure = err.Error() + "; it is tried again"
			s.out.note(q.failure)
		}
		q.retryAt = s.clock.Now() + q.attempts.Failed()
	})
}

func (s *supervisor) hook(name, text string) func(context.Context) error {
	return func(ctx context.Context) error {
		if text == "" {
			return nil
		}
		s.hookTurn.Lock()
		defer s.hookTurn.Unlock()
		o := within(ctx, hookTimeout, func(ctx context.Context) outcome { return s.perform(ctx, task{argv: script(text)}) })
		if o.ok() {
			return nil
		}
		if ctx.Err() != nil {
			o.what = "it had not ended when its time was up"
		}
		return fmt.Errorf("its Snapshot.%s failed: %s", name, o)
	}
}

// resting reports whether a snapshot keeps the command from being judged, and takes that up again once it does not.
func (s *supervisor) resting(now time.Duration) bool {
	q := s.quiet
	if q.holding || q.cancel != nil && q.retryAt == 0 {
		return true
	}
	if q.restingSince != 0 {
		s.run.health.postpone(now - q.restingSince)
		s.watch()
	}
	return false
}

// leaving reports whether it is time to stop the command for good.
func (s *supervisor) leaving(now time.Duration) bool {
	q := s.quiet
	return s.quitting && (!q.answer.Owed || q.retryAt != 0 || now >= q.endedAt+resumeBeforeStop)
}

// keepQuiet freezes a shell for each snapshot, until ctx ends. Meanwhile its tasks' gate is shut.
func (e *errand) keepQuiet(ctx context.Context) error {
	clock, err := instance.NewClock()
	if err != nil {
		return err
	}
	q, err := openQuiet(e.Dir(), clock, &output{})
	if err != nil {
		return err
	}
	news, shut := make(chan func(), 1), false
	step := func() {
		if q.follow(clock.Now()); q.holding && ctx.Err() != nil {
			q.end(clock.Now(), "it was ended")
		}
		if q.holding && !shut {
			e.tasks.gate.Lock()
		} else if !q.holding && shut {
			e.tasks.gate.Unlock()
		}
		if shut = q.holding; shut && !q.begun {
			q.freeze(news, 0)
		}
		q.answers.post(q.answer)
	}
	step()
	go func() {
		for ended := false; !ended; step() {
			select {
			case q.order = <-q.orders:
			case f := <-news:
				f()
			case <-time.After(q.wait(clock.Now())):
			case <-ctx.Done():
				ended = true
			}
		}
	}()
	return nil
}
