package scheduler

import (
	"context"
	"log/slog"
	"time"

	"serviced/dao"
	"serviced/internal/await"
)

const (
	sweepEvery = time.Minute
	// sweepDelay keeps a sweep that is overdue out of the way of a new leader's first plans.
	sweepDelay = 5 * time.Second
)

// housekeeping outlasts a master's terms. Otherwise nothing would be collected while each is shorter than two sweeps.
type housekeeping struct {
	janitor *dao.Janitor
	due     time.Time
}

func (h *housekeeping) run(ctx context.Context, term *dao.Term, now func() time.Time, log *slog.Logger) {
	h.janitor = term.Janitor().Succeed(h.janitor)
	h.whenDue(ctx, func() {
		if err := h.janitor.Sweep(ctx, now()); err != nil && ctx.Err() == nil {
			log.Warn("cannot clear away unused records", "error", err)
		}
	})
}

func (h *housekeeping) whenDue(ctx context.Context, sweep func()) {
	if h.due.IsZero() {
		h.due = time.Now().Add(sweepEvery)
	}
	for await.Pause(ctx, max(time.Until(h.due), sweepDelay)) {
		sweep()
		h.due = time.Now().Add(sweepEvery)
	}
}
