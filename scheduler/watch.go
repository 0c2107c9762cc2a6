package scheduler

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"serviced/coordinator"
	"serviced/dao"
	"serviced/internal/await"
	"serviced/internal/jobs"
)

const (
	// lookPause gathers a burst of changes into one look.
	lookPause = 25 * time.Millisecond
	// longestSleep bounds how late a loop is after the date was set, or the machine was suspended.
	longestSleep = 30 * time.Second
)

// watch runs a leader's loop that looks at the cache afresh whenever that changes, or a time that it named has come.
type watch struct {
	always, whileWatchful dao.Topics
	// trouble is what to log when steps keep failing.
	trouble string
	// reconnected, if set, comes before the first step on each connection.
	reconnected func(context.Context) error
}

func (w watch) run(ctx context.Context, store *dao.Store, term *dao.Term, log *slog.Logger, step func(context.Context, *jobs.Clock) (watchful bool, err error)) {
	always, sometimes := store.Watch(w.always), store.Watch(w.whileWatchful)
	defer always.Close()
	defer sometimes.Close()
	var known coordinator.Link
	look := func(link coordinator.Link, clock *jobs.Clock) (watchful bool, err error) {
		if link != known && w.reconnected != nil {
			if err := w.reconnected(ctx); err != nil {
				return false, err
			}
		}
		known, clock.Now = link, time.Now().UTC()
		return step(ctx, clock)
	}
	for retry := lookPause; ; {
		link, linkChanged := term.Link()
		var news <-chan struct{}
		var alarm <-chan time.Time
		if link.Up {
			always.Take()
			sometimes.Take()
			var clock jobs.Clock
			watchful, err := look(link, &clock)
			switch {
			case ctx.Err() != nil, errors.Is(err, coordinator.ErrDeposed):
				return
			case err != nil:
				if retry < lastRetry && 2*retry >= lastRetry { // a conflict or two is routine
					log.Warn(w.trouble+"; trying on", "error", err)
				}
				alarm, retry = time.After(retry), min(2*retry, lastRetry)
			case clock.Recheck.IsZero():
				retry = lookPause
			default:
				alarm, retry = time.After(min(time.Until(clock.Recheck), longestSleep)), lookPause
			}
			if watchful {
				news = sometimes.Wake()
			}
		}
		select {
		case <-news:
			await.Pause(ctx, lookPause)
		case <-always.Wake():
			await.Pause(ctx, lookPause)
		case <-alarm:
		case <-linkChanged:
		case <-ctx.Done():
			return
		}
	}
}

// putApp makes one attempt to store an application.
func putApp(ctx context.Context, term *dao.Term, app *dao.App) error {
	return term.Update(ctx, func(tx *dao.Tx) error {
		tx.PutApp(app)
		return nil
	})
}
