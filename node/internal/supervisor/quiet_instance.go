package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"serviced/domain"
	"serviced/node/internal/backoff"
)

// resumeBeforeStop is how long a stop that ends a snapshot's pause waits for Snapshot.Resume.
const resumeBeforeStop = 2 * time.Second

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
