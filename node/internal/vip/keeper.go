// Package vip holds a host's virtual IPs: it binds them, announces them by ARP, and lets go when they belong elsewhere.
package vip

import (
	"context"
	"log/slog"
	"maps"
	"reflect"
	"sync"
	"time"

	"serviced/domain"
	"serviced/internal/await"
)

const (
	confirmEvery = 600 * time.Millisecond
	surveyEvery  = 5 * time.Second
)

// Config is what a Keeper needs. Its functions may be slow, since none is called on the way to a renewal.
type Config struct {
	// HostID marks the addresses as this host's, since two agents may share a machine.
	HostID string
	// Loopback says that the agent listens on loopback, so that the machine's interfaces are none of its business.
	Loopback bool
	// Confirm succeeds only if that version of the work was current when it was called.
	Confirm func(ctx context.Context, version int32) error
	// Quiesce is called before an address is given up, and resume after. It may be nil.
	Quiesce func(ctx context.Context, ip string) (resume func())
	// Changed is called when Status has.
	Changed func()
	Log     *slog.Logger
}

// Status is the keeper's part of domain.HostNetwork. It must not be modified.
type Status struct {
	Interfaces   []domain.Interface
	NoVirtualIPs string
	Held         map[string]domain.Holding
}

// Keeper holds the addresses that a host is told to.
type Keeper struct {
	cfg    Config
	kernel kernel

	stepDue, confirmDue, tellDue await.Signal

	mu sync.Mutex
	// claims is nil until the work is first known. It and confirmed are replaced, never modified.
	claims    map[string]domain.Claim
	version   int32
	confirmed map[domain.VirtualIP]time.Time
	status    Status
	ownMACs   map[string]bool
}

// New makes a keeper, which changes nothing until it runs. Its Status already has the addresses that it will adopt.
func New(cfg Config) *Keeper { return newKeeper(cfg, newKernel(cfg.HostID)) }

func newKeeper(cfg Config, machine kernel) *Keeper {
	k := &Keeper{cfg: cfg, kernel: machine, stepDue: await.NewSignal(), confirmDue: await.NewSignal(), tellDue: await.NewSignal()}
	if cfg.Loopback {
		k.status.NoVirtualIPs = "its agent listens on loopback only, so it leaves the machine's interfaces alone"
		return k
	}
	k.survey()
	if k.status.NoVirtualIPs = unable(); k.status.NoVirtualIPs != "" {
		return k
	}
	bindings, _ := k.kernel.bindings() // Run looks again, and reports a failure
	for _, b := range bindings {
		if b.ours {
			if k.status.Held == nil {
				k.status.Held = map[string]domain.Holding{}
			}
			k.status.Held[b.ip.String()] = domain.Holding{Bound: true}
		}
	}
	return k
}

// SetClaims gives the claims of a version of the host's work. They stand until the next call.
func (k *Keeper) SetClaims(claims []domain.Claim, version int32) {
	k.mu.Lock()
	defer k.mu.Unlock()
	confirmed := map[domain.VirtualIP]time.Time{}
	k.claims, k.version = map[string]domain.Claim{}, version
	for _, claim := range claims {
		k.claims[claim.IP], confirmed[claim.VirtualIP] = claim, k.confirmed[claim.VirtualIP]
	}
	k.confirmed = confirmed
	k.stepDue.Wake()
	k.confirmDue.Wake()
}

// Status says how things stand.
func (k *Keeper) Status() Status {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.status
}

// Run adopts the addresses that an earlier agent left bound, and follows the claims until ctx ends.
// One that is never given claims keeps what it adopted, and yields to any machine that claims it.
// At the end it leaves the addresses bound for as long as linger says, or releases them if that is 0.
func (k *Keeper) Run(ctx context.Context, linger func() time.Duration) {
	lasting, stop := context.WithCancel(context.WithoutCancel(ctx))
	var parts sync.WaitGroup
	defer parts.Wait()
	defer stop()
	first := k.Status()
	parts.Go(func() { k.tell(lasting, first) })
	if first.NoVirtualIPs == "" {
		parts.Go(func() { k.confirm(lasting) })
	}
	if !k.cfg.Loopback {
		parts.Go(func() {
			for await.Pause(lasting, surveyEvery) {
				k.survey()
			}
		})
	}
	newLoop(k, first.NoVirtualIPs).run(ctx, linger)
}

func (k *Keeper) confirm(ctx context.Context) {
	for ctx.Err() == nil {
		k.mu.Lock()
		claims, version := k.claims, k.version
		k.mu.Unlock()
		var again <-chan time.Time
		if len(claims) > 0 {
			again = time.After(confirmEvery)
			sent := time.Now()
			call, cancel := context.WithTimeout(ctx, freshFor)
			// The uplink says why the coordinator is away.
			if k.cfg.Confirm(call, version) == nil {
				k.noteConfirmed(claims, sent)
			}
			cancel()
		}
		select {
		case <-again:
		case <-k.confirmDue:
		case <-ctx.Done():
		}
	}
}

func (k *Keeper) noteConfirmed(claims map[string]domain.Claim, sent time.Time) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.confirmed = maps.Clone(k.confirmed)
	for _, claim := range claims {
		if _, stands := k.confirmed[claim.VirtualIP]; stands {
			k.confirmed[claim.VirtualIP] = sent
		}
	}
	k.stepDue.Wake()
}

func (k *Keeper) survey() {
	interfaces, macs, err := k.kernel.survey()
	if err != nil {
		k.cfg.Log.Debug("cannot list the network interfaces, so the last list stands", "error", err)
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.status.Interfaces, k.ownMACs = interfaces, macs
	k.tellDue.Wake()
}

func (k *Keeper) setHeld(held map[string]domain.Holding) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if !maps.Equal(held, k.status.Held) {
		k.status.Held = held
		k.tellDue.Wake()
	}
}

// tell passes on and logs each change of the status, the last one included.
func (k *Keeper) tell(ctx context.Context, told Status) {
	for last := false; !last; {
		select {
		case <-k.tellDue:
		case <-ctx.Done():
			last = true
		}
		if status := k.Status(); !reflect.DeepEqual(status, told) {
			k.cfg.Changed()
			logChanges(k.cfg.Log, told.Held, status.Held)
			told = status
		}
	}
}

func logChanges(log *slog.Logger, before, after map[string]domain.Holding) {
	for ip, was := range before {
		if was.Bound && !after[ip].Bound {
			log.Info("let go of a virtual IP", "ip", ip)
		}
	}
	for ip, is := range after {
		if is.Bound && !before[ip].Bound {
			log.Info("holding a virtual IP", "ip", ip)
		}
		if is.Problem != "" && is.Problem != before[ip].Problem {
			log.Warn("a virtual IP has a problem", "ip", ip, "problem", is.Problem)
		}
	}
}
