package plan

import (
	"fmt"
	"slices"
	"time"

	"serviced/domain"
)

const (
	restartGrace = time.Minute
	massLossHold = 5 * time.Minute
	// expirySlack allows for the coordinator rounding expiries up, and for the news to arrive.
	expirySlack = 500 * time.Millisecond
)

// Reconnected gives every host two session timeouts to show itself: what the leader missed, they may have too.
func (p *Planner) Reconnected(now time.Time) {
	p.graceUntil = now.Add(2 * p.timeout)
	p.reviewAddresses()
}

func (p *Planner) fellSilent(h *host, now time.Time) {
	h.silentSince = now
	p.silent.add(h)
}

func (p *Planner) endSilence(h *host) {
	p.backlogStale = p.backlogStale || !h.heldUntil.IsZero()
	h.heldUntil = time.Time{}
	delete(p.silent, h)
}

// judgeSilence gives up on the hosts whose time has come, and says when the next one's will.
func (p *Planner) judgeSilence() (lost []string, next time.Time) {
	p.holdMassLoss()
	for h := range p.silent {
		if at := p.lostAt(h); at.After(p.now) {
			next = earliest(next, at)
			continue
		}
		h.lost = true
		p.endSilence(h)
		p.noteStanding(h)
		lost = append(lost, h.Name)
	}
	slices.Sort(lost)
	return lost, next
}

func (p *Planner) lostAt(h *host) time.Time {
	if h.leaving() {
		return h.silentSince
	}
	// Hosts cut off at one moment expire up to a ping interval apart. Only after that can one loss be told from many.
	wait := max(p.pool.Patience(), p.timeout/3+expirySlack)
	if h.Leaving == domain.LeavingRestart {
		wait = max(wait, restartGrace)
	}
	return latest(h.silentSince.Add(wait), p.graceUntil, h.heldUntil)
}

// holdMassLoss holds back when most of the pool vanishes at once: the network is likelier at fault
// than the hosts, and moving everything would swamp the rest.
func (p *Planner) holdMassLoss() {
	var together []*host
	for h := range p.silent {
		if h.Leaving == "" && !h.leaving() && p.now.Sub(h.silentSince) <= 2*p.timeout {
			together = append(together, h)
		}
	}
	if len(together) < 2 {
		return
	}
	members := 0
	for _, h := range p.hosts {
		if !h.lost {
			members++
		}
	}
	if 2*len(together) <= members {
		return
	}
	for _, h := range together {
		if h.heldUntil.IsZero() {
			h.heldUntil, p.backlogStale = h.silentSince.Add(massLossHold), true
		}
	}
}

func (p *Planner) holdNotes() []string {
	held, until := 0, time.Time{}
	for h := range p.silent {
		if !h.heldUntil.IsZero() {
			held, until = held+1, latest(until, p.lostAt(h))
		}
	}
	if held == 0 {
		return nil
	}
	return []string{fmt.Sprintf("most of the pool's hosts vanished together, so the leader holds back: the instances of the %d still silent "+
		"are not moved until %s. Check the network, or run `serviced host declare-gone HOST` for each host that is really off",
		held, until.UTC().Format("15:04:05 UTC"))}
}
