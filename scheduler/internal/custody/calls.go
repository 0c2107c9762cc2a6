package custody

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"serviced/internal/await"
	"serviced/internal/rpc"
)

// silencePatience is how long a call outlasts its host's session. A machine that has died closes no connection.
const silencePatience = 10 * time.Second

var errSilent = errors.New("it has gone silent")

// call asks one host to do something, which completes "host H cannot".
func (l *loop) call(ctx context.Context, hostID, what string, do func(context.Context, rpc.Custodian) error) error {
	host := l.Store.Host(hostID)
	if host == nil {
		return fmt.Errorf("host %s cannot %s: it was removed", hostID, what)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		for heard := time.Now(); await.Pause(ctx, time.Second); {
			if standingOf(l.Store, hostID) == alive {
				heard = time.Now()
			} else if time.Since(heard) >= silencePatience {
				cancel(errSilent)
			}
		}
	}()
	err := do(ctx, l.Custodians.Custodian(hostID, host.Report.Address))
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return fmt.Errorf("host %s cannot %s: %w", hostName(l.Store, hostID), what, err)
}

// callAll asks several at once. The first failure ends the other calls.
func (l *loop) callAll(ctx context.Context, hostIDs []string, what string, do func(context.Context, string, rpc.Custodian) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, hostID := range hostIDs {
		group.Go(func() error {
			return l.call(ctx, hostID, what, func(ctx context.Context, c rpc.Custodian) error { return do(ctx, hostID, c) })
		})
	}
	return group.Wait()
}

// callEvery is callAll for what each host must hear, whatever becomes of the others.
func (l *loop) callEvery(ctx context.Context, hostIDs []string, what string, do func(context.Context, rpc.Custodian) error) error {
	var group errgroup.Group
	for _, hostID := range hostIDs {
		group.Go(func() error { return l.call(ctx, hostID, what, do) })
	}
	return group.Wait()
}

func within(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, d, fmt.Errorf("it took more than %s", d))
}
