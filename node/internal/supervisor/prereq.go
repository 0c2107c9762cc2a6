package supervisor

import (
	"context"
	"fmt"
	"time"

	"serviced/domain"
	"serviced/internal/await"
)

const prereqRetry = time.Second

// awaitPrereqs runs the whole list until it passes, for as long as that takes. It is not for the loop.
func (s *supervisor) awaitPrereqs(ctx context.Context) {
	say := func(message string) { s.tell(ctx, func() { s.become(domain.InstanceStarting, message) }) }
	reached, lastFailure := 0, ""
	for i := 0; i < len(s.plan.Prereqs); {
		prereq := s.plan.Prereqs[i]
		waiting := fmt.Sprintf("waiting for the prereq %q", prereq.Name)
		if i++; i > reached {
			reached = i
			say(waiting)
		}
		o := s.perform(ctx, task{argv: script(prereq.Script)})
		if o.ok() {
			continue
		}
		if failure := waiting + o.what; failure != lastFailure && ctx.Err() == nil {
			lastFailure = failure
			say(waiting + ": " + o.String())
			s.out.note(waiting + ": " + o.String())
		}
		if i = 0; !await.Pause(ctx, prereqRetry) {
			return
		}
	}
	s.tell(ctx, func() { s.prereqsMet = true })
}
