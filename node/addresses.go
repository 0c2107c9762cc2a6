package node

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"time"

	"serviced/coordinator"
	"serviced/domain"
	"serviced/internal/await"
	"serviced/node/internal/vip"
)

// restartLinger is how long the cluster waits for an agent that has announced a restart.
const restartLinger = time.Minute

// addresses holds the virtual IPs that the host's work claims.
//
// The agent makes it with newAddresses and calls start as early as it can. It calls describe for every report,
// and reports again when changed wakes. It calls leave before it tells the cluster that it is leaving.
// After leave(ExitRestart), the gateway runs a keeper of its own, which must be stopped before the next start.
type addresses struct {
	uplink  *uplink
	keeper  *vip.Keeper
	changed await.Signal

	parts  sync.WaitGroup
	stop   context.CancelFunc
	linger time.Duration // set before stop is called
	left   sync.Once
}

// newAddresses takes whether the agent listens on loopback, and what to call before an address is given up, which may be nil.
func newAddresses(u *uplink, loopback bool, quiesce func(ctx context.Context, ip string) (resume func()), log *slog.Logger) *addresses {
	a := &addresses{uplink: u, changed: await.NewSignal()}
	a.keeper = vip.New(vip.Config{
		HostID: u.member.HostID, Loopback: loopback, Confirm: a.confirm, Quiesce: quiesce, Changed: a.changed.Wake, Log: log,
	})
	return a
}

// start holds the addresses until leave is called, even if ctx ends.
func (a *addresses) start(ctx context.Context) {
	ctx, a.stop = context.WithCancel(context.WithoutCancel(ctx))
	a.parts.Go(func() { a.keeper.Run(ctx, func() time.Duration { return a.linger }) })
	a.parts.Go(func() {
		for ctx.Err() == nil {
			work, version, changed := a.uplink.Work()
			if work != nil {
				a.keeper.SetClaims(work.Claims, version)
			}
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
	})
}

// leave returns once the addresses are released or, for ExitRestart, bound for a minute. Only the first call counts.
func (a *addresses) leave(how Exit) {
	a.left.Do(func() {
		if how == ExitRestart {
			a.linger = restartLinger
		}
		a.stop()
		a.parts.Wait()
	})
}

// describe fills in Interfaces, NoVirtualIPs and Held.
func (a *addresses) describe(network *domain.HostNetwork) {
	status := a.keeper.Status()
	network.Interfaces, network.NoVirtualIPs, network.Held = status.Interfaces, status.NoVirtualIPs, status.Held
}

// confirm is uplink.Confirm without its wait for old leases, which do not cover addresses.
func (a *addresses) confirm(ctx context.Context, version int32) error {
	a.uplink.mu.Lock()
	session, current := a.uplink.session, a.uplink.version
	a.uplink.mu.Unlock()
	if session == nil || current != version {
		return coordinator.ErrUnavailable
	}
	return session.Confirm(ctx, version)
}

// OwnAddrs is net.InterfaceAddrs without the virtual IPs, which may be on another machine at any moment.
func OwnAddrs() ([]net.Addr, error) { return vip.OwnAddrs() }
