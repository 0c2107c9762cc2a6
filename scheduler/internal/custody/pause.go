package custody

import (
	"context"
	"slices"
	"sync"
	"time"

	"serviced/internal/await"
	"serviced/internal/rpc"
)

const (
	pauseLease = 10 * time.Second
	renewEvery = pauseLease / 4
	// hookPatience is for one round of hooks, takePatience for the capture of what changed, and resumePatience for being heard.
	hookPatience, takePatience, resumePatience = 5 * time.Minute, 10 * time.Minute, pauseLease
)

func (c *capture) pauseAndTake(ctx context.Context, stages []stage) error {
	var all []string
	for _, stage := range stages {
		all = union(all, sortedKeys(stage.services))
	}
	if err := c.enlist(ctx, "", all); err != nil {
		return err
	}
	// A host with volumes and no writer may yet have a shell on them, which any pause freezes.
	idle := stage{services: map[string][]string{}}
	for _, hostID := range without(c.keepers(), all) {
		idle.services[hostID] = nil
	}
	c.step(stepPausing)
	began, lease := time.Now(), &lease{capture: c, over: make(chan struct{})}
	err := c.pause(ctx, append(stages, idle), lease)
	if err == nil {
		err = c.take(ctx)
	}
	lease.end()
	c.step(stepResuming)
	resuming, cancel := within(context.WithoutCancel(ctx), resumePatience)
	defer cancel()
	broke := c.callEvery(resuming, lease.hosts, "vouch for the pause", func(ctx context.Context, host rpc.Custodian) error { return host.Resume(ctx, c.order) })
	if len(stages) > 0 {
		c.paused = time.Since(began)
	}
	if err == nil && broke != nil {
		return voidError{broke}
	}
	return err
}

func (c *capture) pause(ctx context.Context, stages []stage, lease *lease) error {
	for _, stage := range stages {
		hostIDs := sortedKeys(stage.services)
		lease.keep(ctx, hostIDs)
		ctx, cancel := within(ctx, hookPatience)
		err := c.callAll(ctx, hostIDs, "pause its instances", func(ctx context.Context, hostID string, host rpc.Custodian) error {
			order := rpc.PauseOrder{Order: c.order, Lease: pauseLease, Freeze: stage.services[hostID]}
			if stage.hooks {
				order.Hooks, order.Freeze = order.Freeze, nil
			}
			return host.Pause(ctx, order)
		})
		if cancel(); err != nil {
			return err
		}
	}
	return nil
}

// lease keeps a pause from lapsing. Whether it did is for Resume to say.
type lease struct {
	capture  *capture
	hosts    []string
	over     chan struct{}
	renewers sync.WaitGroup
}

func (l *lease) keep(ctx context.Context, hostIDs []string) {
	for _, hostID := range hostIDs {
		if !slices.Contains(l.hosts, hostID) {
			l.hosts = append(l.hosts, hostID)
			l.renewers.Go(func() { l.renew(ctx, hostID) })
		}
	}
}

func (l *lease) renew(ctx context.Context, hostID string) {
	ticker := time.NewTicker(renewEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-l.over:
		}
		if await.Closed(l.over) || ctx.Err() != nil {
			return
		}
		ctx, cancel := context.WithTimeout(ctx, renewEvery)
		_ = l.capture.call(ctx, hostID, "extend the pause", func(ctx context.Context, host rpc.Custodian) error {
			return host.Pause(ctx, rpc.PauseOrder{Order: l.capture.order, Lease: pauseLease})
		})
		cancel()
	}
}

// end waits for the renewals that are on their way, which must not come after Resume.
func (l *lease) end() {
	close(l.over)
	l.renewers.Wait()
}
