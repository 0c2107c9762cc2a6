package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"serviced/domain"
)

const (
	// refusalMemory is how long a service avoids a host that refused it.
	refusalMemory = time.Minute
	// engineGrace is how long a host may be without its runtime before its instances are replaced.
	engineGrace = time.Minute
)

type refusal struct {
	until  time.Time
	reason string
}

// settle brings the runs that a service has into line: it stops, revokes, reinstates and releases them.
func (p *Planner) settle(s *service) {
	if p.frozen[s.App] {
		return
	}
	for index, runs := range s.slots {
		for _, r := range slices.Backward(runs) { // a run may be released on the way
			p.settleRun(r)
		}
		if runs = s.slots[index]; len(runs) > 1 || (len(runs) == 1 && runs[0].Order == domain.OrderRevoked) {
			p.settleRivals(slices.Clone(runs))
		}
	}
	maps.DeleteFunc(s.refusals, func(_ *host, refused refusal) bool { return p.reached(s, refused.until) })
}

func (p *Planner) settleRun(r *run) {
	s := r.service
	if r.unwritten {
		r.withdrawn, r.unwritten = p.now, false
	}
	switch {
	case r.state == domain.InstanceRefused:
		p.noteRefusal(r)
		p.order(r, domain.OrderStop)
	case r.Index >= s.Count || s.Control.Replaces(&r.Assignment) || r.host.draining():
		p.order(r, domain.OrderStop)
	case r.Order == domain.OrderRun && r.OnDisconnect != domain.DisconnectWait && p.lost(r):
		p.order(r, domain.OrderRevoked)
	}
	if r.Order == domain.OrderStop && p.over(r) {
		p.release(r)
	}
}

func (p *Planner) noteRefusal(r *run) {
	s := r.service
	if s.refusals == nil {
		s.refusals = map[*host]refusal{}
	}
	refused := refusal{until: p.now.Add(refusalMemory), reason: r.host.Instances[r.Key()].Message}
	if old := s.refusals[r.host]; old.until.Equal(refused.until) {
		refused.reason = max(refused.reason, old.reason) // slots are settled in no order
	}
	s.refusals[r.host] = refused
}

// settleRivals leaves a slot at most one run with OrderRun. A host that returns keeps
// its instance, unless a successor has started or, for an exclusive one, may have.
func (p *Planner) settleRivals(runs []*run) {
	slices.SortFunc(runs, betterFirst)
	contested := len(runs) > 1 && slices.ContainsFunc(runs, func(r *run) bool { return r.Exclusive })
	var active *run
	for _, r := range runs {
		switch {
		case r.Order == domain.OrderStop:
		case r.Order == domain.OrderRun && active == nil:
			active = r
		case r.Order == domain.OrderRun:
			p.order(r, domain.OrderStop)
		case !r.reachable():
			if active != nil && (active.started() || r.Exclusive) {
				p.release(r)
			}
		case contested, active != nil && active.started():
			p.order(r, domain.OrderStop)
		default:
			if active != nil {
				p.order(active, domain.OrderStop)
			}
			p.order(r, domain.OrderRun)
			active = r
		}
	}
}

func betterFirst(a, b *run) int {
	first := func(x, y bool) int {
		switch {
		case x == y:
			return 0
		case x:
			return -1
		default:
			return 1
		}
	}
	return cmp.Or(first(a.Order == domain.OrderRun, b.Order == domain.OrderRun), first(a.started(), b.started()),
		first(a.reachable(), b.reachable()), cmp.Compare(a.host.ID, b.host.ID), cmp.Compare(a.Serial, b.Serial))
}

func (r *run) reachable() bool { return r.host.Alive && r.host.offers(r.Runtime) }

func (r *run) started() bool { return r.host.Alive && r.state == domain.InstanceStarted }

// lost reports whether the leader has given up on a run's host, or on its runtime there.
func (p *Planner) lost(r *run) bool {
	h := r.host
	if !h.Alive || h.offers(r.Runtime) {
		return h.lost
	}
	return p.reached(r.service, h.runtimesSince.Add(max(engineGrace, p.pool.Patience())))
}

// over reports whether a run that was told to stop need be waited for no longer.
func (p *Planner) over(r *run) bool {
	exclusive := r.Exclusive || r.service.Exclusive
	if exclusive && r.unwritten {
		// Were its successor written and this order not, a host that came back would start it again.
		p.alarm(r.service, p.now)
		return false
	}
	h := r.host
	switch {
	case r.state == domain.InstanceStopped && h.Leaving != domain.LeavingShutdown:
		return true
	case r.state == domain.InstanceStopped, r.state == domain.InstanceRefused, r.OnDisconnect == domain.DisconnectWait && h.Gone:
		if exclusive {
			// That is no answer to the order: the agent may have come back, and started it, before the order was stored.
			p.guards.reports.add(h.ID)
		}
		return true
	case r.OnDisconnect == domain.DisconnectFence:
		return p.leaseLapsed(r)
	default:
		return r.OnDisconnect != domain.DisconnectWait && p.lost(r)
	}
}

func (p *Planner) leaseLapsed(r *run) bool {
	if r.unwritten {
		p.alarm(r.service, p.now)
		return false
	}
	return p.reached(r.service, r.withdrawn.Add(r.LeaseWithMargin()))
}

func (p *Planner) order(r *run, order domain.Order) {
	if r.Order == order || r.Order == domain.OrderStop {
		return
	}
	r.unwritten = order != domain.OrderRun && (r.unwritten || r.Order == domain.OrderRun)
	r.Order = order
	p.changed.add(r.host)
	if order == domain.OrderStop && (!r.host.Alive || r.OnDisconnect == domain.DisconnectFence) {
		p.alarm(r.service, p.now) // no report may come to prompt the next look
	}
}

func (p *Planner) release(r *run) {
	p.detach(r)
	p.changed.add(r.host)
	p.moreRoom = true
}

func (s *service) active(index int) *run {
	for _, r := range s.slots[index] {
		if r.Order == domain.OrderRun {
			return r
		}
	}
	return nil
}

// blocker says what a vacant slot must wait for before it is filled, or nothing.
func (p *Planner) blocker(s *service, index int) string {
	for _, r := range s.slots[index] {
		h := r.host
		switch {
		case r.OnDisconnect == domain.DisconnectFence && (r.Order == domain.OrderRevoked || !h.Alive):
			if !p.leaseLapsed(r) {
				return fmt.Sprintf("the copy on host %s, which is out of reach, is fenced: its lease of %s must lapse before another starts", h.Name, r.Lease())
			}
		case r.Order == domain.OrderRevoked:
		case h.Alive && (r.Exclusive || s.Exclusive || !h.draining()):
			if !r.reachable() {
				return fmt.Sprintf("the copy on host %s must stop first, but that host's %s runtime does not answer; see `serviced status`", h.Name, r.Runtime)
			}
			return fmt.Sprintf("the copy on host %s must stop first", h.Name)
		case r.Exclusive || s.Exclusive:
			return fmt.Sprintf("the copy on host %s must stop first, but that host is silent; if it is off, run `serviced host declare-gone %s`", h.Name, h.ID)
		}
	}
	return ""
}

func (s *service) block(index int, reason string) {
	if s.blocked == nil {
		s.blocked = map[int]string{}
	}
	s.blocked[index] = reason
}
