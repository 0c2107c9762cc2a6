package supervisor

import (
	"context"
	"fmt"
	"time"

	"serviced/domain"
	"serviced/internal/await"
	"serviced/node/internal/backoff"
	"serviced/node/internal/instance"
)

const (
	// pauseInterval is how often the agent's wish is read with no ring of the bell, in case a reading failed or the agent is older.
	pauseInterval = 15 * time.Second
	hookTimeout   = 5 * time.Minute
)

// watchPause tells the loop whenever the agent's wish changes, for as long as the process lives.
func (s *supervisor) watchPause(dir instance.Dir, known bool) {
	for ticks := time.Tick(pauseInterval); ; {
		select {
		case <-s.quiet.rung:
		case <-ticks:
		}
		if asked, err := dir.PauseAsked(); err == nil && asked != known {
			known = asked
			s.news <- func() { s.pauseAsked = asked }
		}
	}
}

// followPause starts the hook that the agent's wish calls for. A pause that is cut short may
// have had some effect, so it is resumed too. A resumption is left to finish, unless it fails.
func (s *supervisor) followPause() {
	r := s.run
	paused := r.phase == domain.InstancePausing || r.phase == domain.InstancePaused
	switch {
	case s.pauseAsked && (r.phase == domain.InstanceStarted || r.phase == domain.InstanceResuming && r.hookFailure != ""):
		r.phase = domain.InstancePausing
		s.runHook("Pause", s.plan.Hooks.Pause, func() { r.phase, r.hookFailure = domain.InstancePaused, "" })
	case !s.pauseAsked && paused:
		r.phase = domain.InstanceResuming
		s.runHook("Resume", s.plan.Hooks.Resume, s.monitor)
	}
}

// runHook tries a script until it succeeds, and then has the loop call done.
func (s *supervisor) runHook(name, text string, done func()) {
	ctx, r := s.newWork(), s.run
	r.hookFailure = ""
	if text == "" {
		done()
		return
	}
	go func() {
		s.hookTurn.Lock()
		defer s.hookTurn.Unlock()
		var attempts backoff.Counter
		for last := ""; ; {
			o := within(ctx, hookTimeout, func(ctx context.Context) outcome { return s.perform(ctx, task{argv: script(text)}) })
			if o.ok() {
				s.tell(ctx, done)
				return
			}
			if o.what != last {
				last = o.what
				s.tell(ctx, func() {
					r.hookFailure = fmt.Sprintf("Snapshot.%s fails, and is tried again: %s", name, o)
					s.out.note(r.hookFailure)
				})
			}
			if !await.Pause(ctx, attempts.Failed()) {
				return
			}
		}
	}()
}
