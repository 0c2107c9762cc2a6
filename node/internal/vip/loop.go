package vip

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"time"

	"serviced/domain"
)

const (
	tick = 50 * time.Millisecond
	// QuiescePatience is how long a parting address stays bound for Quiesce. It is within the leader's wait for a release.
	QuiescePatience = 650 * time.Millisecond
)

// loop carries out the addresses' decisions. One goroutine owns it, and waits for nothing but the kernel.
type loop struct {
	*Keeper
	unable  string
	entries map[string]*entry
	wires   *wires
	view    view
}

type entry struct {
	address
	// inKernel is set while the address may be bound, which outlasts address.bound if unbinding fails.
	inKernel bool
	// parting is set from when the claim goes until the entry does.
	parting *parting
}

func newLoop(k *Keeper, unable string) *loop {
	return &loop{Keeper: k, unable: unable, entries: map[string]*entry{}, wires: newWires(k.kernel)}
}

func (l *loop) run(ctx context.Context, linger func() time.Duration) {
	defer l.wires.close()
	if l.unable == "" {
		l.adopt()
	}
	var heard sighting
	for ctx.Err() == nil {
		l.mu.Lock()
		claims := l.claims
		l.mu.Unlock()
		l.step(claims, heard)
		heard = l.wait(ctx.Done())
	}
	if d := linger(); d > 0 {
		l.leaveBound(d)
	}
	if len(l.entries) == 0 {
		return
	}
	// What cannot be unbound has lapsed by the deadline.
	for deadline := time.Now().Add(lifetime); time.Now().Before(deadline); l.wait(nil) {
		if l.step(map[string]domain.Claim{}, sighting{}); len(l.entries) == 0 {
			return
		}
	}
}

func (l *loop) wait(done <-chan struct{}) (heard sighting) {
	var next <-chan time.Time
	if len(l.entries) > 0 && l.unable == "" {
		next = time.After(tick)
	}
	select {
	case heard = <-l.wires.heard:
	case <-l.stepDue:
	case <-next:
	case <-done:
	}
	return heard
}

func (l *loop) adopt() {
	claims, err := l.kernel.claims()
	if err == nil {
		err = l.kernel.sweepRoutes()
	}
	if err != nil {
		go l.cfg.Log.Warn("cannot take stock of the virtual IPs that the last agent left", "error", err)
	}
	for _, claim := range claims {
		l.entries[claim.IP] = &entry{address: adopted(claim, time.Now()), inKernel: true}
	}
}

// leaveBound forgets the addresses that the host holds, after giving them a last, long lifetime.
func (l *loop) leaveBound(d time.Duration) {
	for ip, e := range l.entries {
		stays := e.bound && e.parting == nil && time.Since(e.renewed) < lifetime
		if stays && l.kernel.bind(l.view.site(e.claim), d) == nil {
			delete(l.entries, ip)
		}
	}
}

// step takes every address one step further. With nil claims, the work is unknown and all stay.
func (l *loop) step(claims map[string]domain.Claim, heard sighting) {
	if claims != nil {
		l.follow(claims)
	}
	l.look()
	l.mu.Lock()
	confirmed, own := l.confirmed, l.ownMACs[heard.mac]
	l.mu.Unlock()
	var held map[string]domain.Holding
	for ip, e := range l.entries {
		s := l.view.site(e.claim)
		f := facts{now: time.Now(), confirmed: confirmed[e.claim.VirtualIP], obstacle: s.obstacle, jitter: rand.N(maxJitter)}
		if !own && heard.ip == s.ip && heard.link == s.link.index {
			f.rival = heard.mac
		}
		if e.parting != nil {
			f.confirmed = time.Time{}
		}
		if e.parting == nil || e.bound {
			l.carryOut(e, s, f)
		}
		if held == nil {
			held = map[string]domain.Holding{}
		}
		var holding domain.Holding
		if e.parting == nil {
			holding = e.holding()
		}
		holding.Bound = e.inKernel
		held[ip] = holding
	}
	l.setHeld(held)
}

func (l *loop) carryOut(e *entry, s site, f facts) {
	do := e.step(f)
	if do.bind {
		if err := l.kernel.bind(s, lifetime); err != nil {
			e.failed(f.now, fmt.Errorf("cannot bind %s on %s: %w", e.claim.IP, e.claim.BindInterface, err))
			do = actions{}
		} else if time.Since(f.now) >= lifetime-renewEvery {
			// The process was frozen after it decided, and the address may have moved meanwhile.
			e.bound, do = false, actions{}
		}
		e.inKernel = true
	}
	if do.unbind || !e.bound {
		l.unbind(e)
	}
	if do.announce {
		_ = l.wires.announce(s.link, s.ip) // like any lost packet, it is made up for by the next
	}
	if do.probe {
		if err := l.wires.probe(s.link, s.ip); err != nil && !e.bound {
			e.failed(f.now, fmt.Errorf("cannot ask on %s whether %s is in use: %w", e.claim.BindInterface, e.claim.IP, err))
		}
	}
}

func (l *loop) unbind(e *entry) {
	if e.inKernel {
		e.inKernel = l.kernel.unbind(netip.MustParseAddr(e.claim.IP)) != nil
	}
}

// follow makes the entries match the claims, as far as it can without waiting.
func (l *loop) follow(claims map[string]domain.Claim) {
	for ip, e := range l.entries {
		claim, claimed := claims[ip]
		if claimed && claim.BindInterface == e.claim.BindInterface && e.parting == nil {
			e.claim = claim
		} else if l.part(e) {
			delete(l.entries, ip)
			l.view.at = time.Time{}
		}
	}
	for ip, claim := range claims {
		if l.entries[ip] == nil {
			l.entries[ip] = &entry{address: address{claim: claim}}
			l.view.at = time.Time{}
		}
	}
}

// part takes the release of an address as far as it can, and reports whether it is over.
func (l *loop) part(e *entry) bool {
	if e.parting == nil {
		if !e.inKernel {
			return true
		}
		e.parting = beginParting(e.claim.IP, l.cfg.Quiesce, l.stepDue)
	}
	if !e.parting.quiet() {
		return false
	}
	e.bound = false
	l.unbind(e)
	return !e.inKernel && e.parting.resumed()
}

// look refreshes the view of the kernel, and listens wherever there is an address to hear of.
func (l *loop) look() {
	if time.Since(l.view.at) < renewEvery {
		return
	}
	if l.unable != "" || len(l.entries) == 0 {
		l.view = view{unable: l.unable}
		l.wires.listen(nil)
		return
	}
	var claims []domain.Claim
	for _, e := range l.entries {
		claims = append(claims, e.claim)
	}
	l.view = l.view.refreshed(l.kernel, l.wires, claims)
}
