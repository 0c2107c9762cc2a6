package scheduler

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/scheduler/strategy"
)

const sweepEvery = time.Minute

// lead runs a pool's loops until ctx or the term ends, or the pool is removed.
func lead(ctx context.Context, store *dao.Store, term *dao.Term, poolID string, strategies strategy.Registry, agents Agents, log *slog.Logger) {
	ctx, cancel := context.WithCancel(ctx)
	var loops sync.WaitGroup
	defer loops.Wait()
	defer cancel()
	loops.Go(func() {
		defer cancel()
		runServiceLoop(ctx, store, term, poolID, strategies, log)
	})
	loops.Go(func() { runUpdateLoop(ctx, store, term, poolID, agents, log) })
	if poolID == domain.DefaultPool { // it always exists, so the cluster has exactly one janitor
		loops.Go(func() { runJanitor(ctx, term.Janitor(), log) })
	}
	select {
	case <-term.Done():
	case <-ctx.Done():
	}
}

func runJanitor(ctx context.Context, janitor *dao.Janitor, log *slog.Logger) {
	for {
		select {
		case now := <-time.After(sweepEvery):
			if err := janitor.Sweep(ctx, now); err != nil && ctx.Err() == nil {
				log.Warn("cannot clear away unused records", "error", err)
			}
		case <-ctx.Done():
			return
		}
	}
}
