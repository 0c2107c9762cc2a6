package scheduler

import (
	"context"
	"log/slog"
	"sync"

	"serviced/dao"
	"serviced/domain"
	"serviced/scheduler/internal/custody"
)

// lead runs a pool's loops until ctx or the term ends, or the pool is removed.
func (c *contender) lead(ctx context.Context, term *dao.Term, poolID string, log *slog.Logger) {
	ctx, cancel := context.WithCancel(ctx)
	var loops sync.WaitGroup
	defer loops.Wait()
	defer cancel()
	loops.Go(func() {
		defer cancel()
		runServiceLoop(ctx, c.store, term, poolID, c.strategies, c.timings, log)
	})
	loops.Go(func() { runUpdateLoop(ctx, c.store, term, poolID, c.agents, log) })
	loops.Go(func() { runEmergencyLoop(ctx, c.store, term, poolID, log) })
	loops.Go(func() { runGroupLoop(ctx, c.store, term, poolID, c.agents, log) })
	loops.Go(func() { runScheduleLoop(ctx, c.store, term, poolID, log) })
	if c.custodians != nil {
		loops.Go(func() {
			custody.Run(ctx, custody.Config{Store: c.store, Term: term, PoolID: poolID, Custodians: c.custodians, Placer: c.placer(), Log: log})
		})
	}
	if poolID == domain.DefaultPool { // it always exists, so the cluster has exactly one janitor
		loops.Go(func() { c.housekeeping.run(ctx, term, c.store.AgeTime, log) })
	}
	select {
	case <-term.Done():
	case <-ctx.Done():
	}
}

func (c *contender) placer() custody.Placer {
	return custody.Placer{
		Companions: Companions,
		HostFor: func(h *dao.Holdings, services []*domain.Service, names []string, avoid ...string) (string, error) {
			return HostForVolumes(c.store, c.strategies, h, services, names, avoid...)
		},
		CheckHost: func(h *dao.Holdings, services []*domain.Service, names []string, hostID string) error {
			return checkHostForVolumes(c.store, c.strategies, h, services, names, hostID)
		},
	}
}
