package supervisor

import (
	"context"
	"time"

	"serviced/node/internal/instance"
)

// keepQuiet freezes an operator's command for each snapshot, until ctx ends. Meanwhile its tasks' gate is shut.
func (e *errand) keepQuiet(ctx context.Context, dir instance.Dir) error {
	clock, err := instance.NewClock()
	if err != nil {
		return err
	}
	q, err := openQuiet(dir, clock, &output{})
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
