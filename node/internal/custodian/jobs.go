package custodian

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"serviced/domain"
	"serviced/internal/await"
	"serviced/internal/rpc"
)

const (
	expireAfter = 3 * time.Minute
	// forgetAfter is how long an attempt is remembered, which is far longer than a deposed leader goes on.
	forgetAfter    = 24 * time.Hour
	resumePatience = 30 * time.Second
	clearPatience  = 2 * time.Minute
	stopPatience   = 3 * time.Second
)

// app is an application that leaders have given orders for.
type app struct {
	attempt int64 // the latest
	heard   time.Time
	job     *job
	// cleared closes once the jobs before that one have left nothing behind.
	cleared chan struct{}
}

// job is all that one Order does on the host.
type job struct {
	order  rpc.Order
	ctx    context.Context
	cancel context.CancelCauseFunc
	calls  sync.WaitGroup
	paused atomic.Bool
	save   atomic.Pointer[save]

	active int // calls
	heard  time.Time
}

// role says whether a call may be an Order's first.
type role bool

const (
	opening   role = true
	following role = false
)

// admit ends what earlier attempts began. It needs the lock.
func (c *Custodian) admit(order rpc.Order) (*app, error) {
	if order.App == "" || order.Operation == "" {
		return nil, domain.Errorf(domain.Invalid, "the order names no application or no operation")
	}
	if c.stopped {
		return nil, errStopping()
	}
	a := c.apps[order.App]
	if a == nil {
		a = &app{attempt: order.Attempt, cleared: make(chan struct{})}
		close(a.cleared)
		c.apps[order.App] = a
	}
	if order.Attempt < a.attempt {
		return nil, errSuperseded()
	}
	if order.Attempt > a.attempt {
		c.end(a, errSuperseded())
	}
	a.attempt, a.heard = order.Attempt, time.Now()
	return a, nil
}

func errStopping() error { return domain.Errorf(domain.Unavailable, "the agent is stopping") }

func errSuperseded() error {
	return domain.Errorf(domain.Conflict, "a later leader has taken over the application's operations")
}

func errNotBegun() error {
	return domain.Errorf(domain.Conflict, "the host has no such snapshot under way: its agent has restarted, or the snapshot was given up")
}

func (c *Custodian) enter(order rpc.Order, first role) (_ *job, cleared <-chan struct{}, _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	a, err := c.admit(order)
	if err != nil {
		return nil, nil, err
	}
	if a.job != nil && a.job.order != order {
		if !first {
			return nil, nil, errNotBegun()
		}
		c.end(a, domain.Errorf(domain.Conflict, "the application's next operation has begun"))
	}
	if a.job == nil {
		a.job = &job{order: order}
		a.job.ctx, a.job.cancel = context.WithCancelCause(context.Background())
	}
	a.job.active++
	a.job.calls.Add(1)
	return a.job, a.cleared, nil
}

// call runs do as part of the order's job, until that ends or the caller goes away.
func (c *Custodian) call(ctx context.Context, order rpc.Order, first role, do func(context.Context, *job) error) error {
	j, cleared, err := c.enter(order, first)
	if err != nil {
		return err
	}
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		j.active--
		j.heard = time.Now()
		j.calls.Done()
	}()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(j.ctx, func() { cancel(context.Cause(j.ctx)) })()
	if err = awaitCleared(ctx, cleared); err == nil {
		err = do(ctx, j)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// end cancels an application's job, if it has one, and clears up in the background. It needs the lock.
func (c *Custodian) end(a *app, why error) {
	j, before, cleared := a.job, a.cleared, make(chan struct{})
	if j == nil {
		return
	}
	j.cancel(why)
	a.job, a.cleared = nil, cleared
	go func() {
		defer close(cleared)
		c.resume(j) // at once, since a call may hang on its disk
		<-before
		j.calls.Wait()
		c.resume(j)
		j.save.Swap(nil).close()
	}()
}

func (c *Custodian) resume(j *job) {
	if !j.paused.Load() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), resumePatience)
	defer cancel()
	if err := c.cfg.Runner.Resume(ctx, j.order); err != nil {
		c.cfg.Log.Debug("the pause of a snapshot that was given up did not hold", "application", j.order.App, "reason", err)
	}
}

// Abandon implements rpc.Custodian.
func (c *Custodian) Abandon(ctx context.Context, order rpc.Order) error {
	c.mu.Lock()
	a, err := c.admit(order)
	if err != nil {
		c.mu.Unlock()
		return err
	}
	if a.job != nil && a.job.order == order {
		c.end(a, domain.Errorf(domain.Conflict, "the operation was given up"))
	}
	cleared := a.cleared
	c.mu.Unlock()
	return awaitCleared(ctx, cleared)
}

func awaitCleared(ctx context.Context, cleared <-chan struct{}) error {
	select {
	case <-cleared:
		return nil
	case <-time.After(clearPatience):
		return domain.Errorf(domain.Conflict, "earlier work on the application's volumes has not stopped after %s; check whether a disk or a mount hangs", clearPatience)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Run drops what leaders have left unfinished, until ctx ends. It then ends every call, and resumes what is paused.
func (c *Custodian) Run(ctx context.Context) {
	for await.Pause(ctx, c.expireAfter/4) {
		for _, j := range c.silent() {
			// A host that has begun waits for the slowest, which may take hours.
			wanted := j.save.Load().wanted(ctx)
			c.mu.Lock()
			switch a := c.apps[j.order.App]; {
			case wanted:
				j.heard = time.Now()
			case a.job == j && c.expired(j):
				c.end(a, errNotBegun())
			}
			c.mu.Unlock()
		}
	}
	c.stop()
}

// expired needs the lock.
func (c *Custodian) expired(j *job) bool { return j.active == 0 && time.Since(j.heard) > c.expireAfter }

func (c *Custodian) silent() (jobs []*job) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, a := range c.apps {
		switch {
		case a.job == nil && time.Since(a.heard) > forgetAfter:
			delete(c.apps, id)
		case a.job != nil && c.expired(a.job):
			jobs = append(jobs, a.job)
		}
	}
	return jobs
}

func (c *Custodian) stop() {
	var clearing []chan struct{}
	c.mu.Lock()
	c.stopped = true
	for _, a := range c.apps {
		c.end(a, errStopping())
		clearing = append(clearing, a.cleared)
	}
	c.mu.Unlock()
	late := time.After(stopPatience)
	for _, cleared := range clearing {
		select {
		case <-cleared:
		case <-late: // the next start sweeps up
			return
		}
	}
}
