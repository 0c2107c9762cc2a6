package imports

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"serviced/internal/await"
	"serviced/node/internal/mesh"
)

const (
	// headStart is how long a dial has to itself before the next begins beside it.
	headStart = 300 * time.Millisecond
	// unreadyWait is that time before an unready peer, which must not win merely by being nearer.
	unreadyWait = time.Second
	dialTimeout = 5 * time.Second
	// successorWait is how long a client is held for the successor of a peer that is leaving.
	successorWait = 2 * time.Second
	successorPoll = 25 * time.Millisecond
)

var errNowhere = errors.New("no instance runs that could take it")

// connect reaches a peer for a client, and says which.
func (p *Proxy) connect(to destination) (net.Conn, string, error) {
	var holdUntil time.Time
	for wiring := p.follow(false); ; {
		candidates, leaving := to.candidates(wiring)
		won, failures := p.race(p.balancer.order(to, candidates))
		if won.conn != nil {
			return won.conn, won.leg.Peer, nil
		}
		leaving = leaving || slices.ContainsFunc(failures, func(err error) bool { return errors.Is(err, mesh.ErrLeaving) })
		if holdUntil.IsZero() {
			if holdUntil = time.Now(); leaving {
				holdUntil = holdUntil.Add(successorWait)
			}
		} else if time.Now().After(holdUntil) {
			return nil, "", explain(failures, leaving)
		}
		// Even with nobody leaving, a dial that hung may have outlasted the wiring.
		tried := wiring
		for wiring = p.follow(false); wiring == tried; wiring = p.follow(false) {
			if !time.Now().Before(holdUntil) || !await.Pause(p.ctx, successorPoll) {
				return nil, "", explain(failures, leaving)
			}
		}
	}
}

func explain(failures []error, leaving bool) error {
	switch {
	case len(failures) > 1:
		return fmt.Errorf("%d instances failed, the first being %w", len(failures), failures[0])
	case len(failures) == 1:
		return failures[0]
	case leaving:
		return errors.New("every instance that could take it is stopping")
	}
	return errNowhere
}

type attempt struct {
	candidate
	conn net.Conn
	err  error
}

// race dials the candidates in order, each as soon as the one before has failed or has had its head start,
// and returns the first to answer. Nothing is sent to a loser.
func (p *Proxy) race(candidates []candidate) (won attempt, failures []error) {
	ctx, cancel := context.WithTimeout(p.ctx, dialTimeout)
	defer cancel()
	ended, decided := make(chan attempt), make(chan struct{})
	defer close(decided)
	for started := 0; len(failures) < len(candidates); {
		if started < len(candidates) {
			go p.try(ctx, candidates[started], ended, decided)
			started++
		}
		var impatient <-chan time.Time
		if started < len(candidates) {
			impatient = time.After(lead(candidates[started-1], candidates[started]))
		}
		select {
		case a := <-ended:
			if a.err == nil {
				// Those before it have failed or hang.
				for _, c := range candidates[:slices.Index(candidates, a.candidate)] {
					p.balancer.failed(c, time.Now())
				}
				p.balancer.answered(a.candidate)
				return a, nil
			}
			p.balancer.failed(a.candidate, time.Now())
			failures = append(failures, fmt.Errorf("%s on host %s: %w", a.peer.Key, a.peer.HostID, a.err))
		case <-impatient:
		}
		if ctx.Err() != nil {
			candidates = candidates[:started] // the rest have done nothing wrong, and come first next time
		}
	}
	return attempt{}, failures
}

func lead(current, next candidate) time.Duration {
	if next.lastResort() && !current.lastResort() {
		return unreadyWait
	}
	return headStart
}

func (p *Proxy) try(ctx context.Context, c candidate, ended chan<- attempt, decided <-chan struct{}) {
	conn, err := p.dial(ctx, c.peer, c.leg.Port)
	select {
	case ended <- attempt{c, conn, err}:
	case <-decided:
		if err == nil {
			_ = conn.Close()
		}
	}
}
