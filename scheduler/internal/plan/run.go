package plan

import (
	"slices"
	"time"

	"serviced/domain"
)

type run struct {
	domain.Assignment
	host    *host
	service *service
	// found is the order that it had when it was read from its host's work; nil if this planner made it.
	found *domain.Order

	state     domain.InstanceState
	health    domain.Health
	contained bool // it has a container
	// refusal is its host's reason for one, which is kept when the host goes on to report it stopped.
	refusal string

	// leaving is set if it will be gone once all changes are done, and superseded if its successor runs already.
	leaving, superseded bool
	// heir is set on a hold whose predecessor was stopped for it. Its room is kept from all others.
	heir bool
	// carries is set on a hold that takes no edit, as it is for a move.
	carries bool

	judged footing

	// astray is set if its group is on another host, or cannot be on this one.
	astray bool
	// outlying is set if its host is outside the topology that its gang requires.
	outlying bool
	// outranked is set if another of its Apart group had the better right to its host when the group was last looked at.
	outranked bool
	// escorts is set while its group moves, and another of the group has yet to get a successor ready or healthy.
	escorts bool

	begun time.Time // when it was told to run, or first seen
	// withdrawn is a time by which its revocation or stop was surely stored. The lease counts from it.
	withdrawn time.Time
	// unwritten is set while that is only planned.
	unwritten bool
	// outlasting is since when it has been kept only for its virtual IP.
	outlasting time.Time
}

// observe takes in the host's last report, and says whether that is news.
func (r *run) observe() bool {
	report := r.host.Instances[r.Key()]
	news := r.state != report.State || r.health != report.Health || r.contained != (report.ContainerID != "")
	r.state, r.health, r.contained = report.State, report.Health, report.ContainerID != ""
	return news
}

func (r *run) reachable() bool { return r.host.Alive && r.host.offers(r.Runtime) }

func (r *run) started() bool { return r.host.Alive && r.state == domain.InstanceStarted }

func (r *run) healthy() bool { return r.started() && r.health == domain.Healthy }

// serving reports whether stopping a run might cost anything. One with no verdict, as in a pause, gets the benefit of the doubt.
func (r *run) serving() bool {
	switch r.state {
	case domain.InstanceStarted, domain.InstancePausing, domain.InstancePaused, domain.InstanceResuming:
		return r.host.Alive && r.health != domain.Unhealthy
	default:
		return false
	}
}

// count adds a run to its host's and its service's sums, or with -1 takes it out.
func (r *run) count(sign int) {
	h, amount := r.host, r.Resources
	if sign < 0 {
		amount = domain.Resources{}.Minus(amount)
	}
	h.occupied, h.outlook = h.occupied.Plus(amount), nil
	h.planner.board.spoil(h)
	if r.BestEffort {
		r.countBorrowed(sign)
	}
	if r.Ports != "" && sign > 0 {
		h.listeners.add(r)
	} else if r.Ports != "" {
		delete(h.listeners, r)
	}
	if size := sign * volumeBytes(&r.Assignment); size != 0 {
		h.volumeBytes += size
		r.service.volumeBytes += size
	}
	if r.Order != domain.OrderHold {
		h.running = h.running.Plus(amount)
	}
	if !r.leaving && r.Cards.IDs != "" {
		r.countCards(sign)
	}
	if !r.leaving {
		r.service.usage.count(r, sign)
		h.planned, h.staying = h.planned.Plus(amount), h.staying+sign
		if r.service.staying[h] += sign; r.service.staying[h] == 0 {
			delete(r.service.staying, h)
		}
	}
}

func (r *run) attach() {
	r.host.runs = append(r.host.runs, r)
	r.service.slots[r.Index] = append(r.service.slots[r.Index], r)
	r.count(1)
}

func (r *run) detach() {
	h, s := r.host, r.service
	is := func(other *run) bool { return other == r }
	h.runs = slices.DeleteFunc(h.runs, is)
	if s.slots[r.Index] = slices.DeleteFunc(s.slots[r.Index], is); len(s.slots[r.Index]) == 0 {
		delete(s.slots, r.Index)
	}
	r.count(-1)
}

func (r *run) setLeaving(leaving bool) {
	if r.leaving != leaving {
		r.count(-1)
		r.leaving = leaving
		r.count(1)
	}
}

// order changes what is wanted of a run. A hold that is stopped is simply dropped, as nothing of it ever ran.
func (p *Planner) order(r *run, order domain.Order) {
	switch {
	case r.Order == order || r.Order == domain.OrderStop:
		return
	case r.Order == domain.OrderHold && order != domain.OrderRun:
		p.release(r)
		return
	case r.Order == domain.OrderHold:
		r.begun = p.now
		if slices.ContainsFunc(r.service.slots[r.Index], func(other *run) bool { return other.Order == domain.OrderRevoked }) {
			p.alarm(r.service, p.now) // that may end the other's claim to the slot
		}
	}
	if order == domain.OrderRun {
		p.guard(r)
	}
	r.unwritten = order != domain.OrderRun && (r.unwritten || r.Order == domain.OrderRun)
	r.count(-1)
	r.Order, r.leaving = order, order != domain.OrderRun
	r.count(1)
	p.changed.add(r.host)
	p.addressesStale = p.addressesStale || r.Address != ""
	if order == domain.OrderStop && (!r.reachable() || r.OnDisconnect == domain.DisconnectFence) {
		p.alarm(r.service, p.now) // no report may come to prompt the next look
	}
}

// guard keeps a run from starting if its application has since been halted, or stopped and moved to another pool.
func (p *Planner) guard(r *run) {
	if l := r.service.ledger; r.Exclusive || (l != nil && len(l.Volumes)+len(l.kin) > 0) {
		p.guards.apps.add(r.App)
	} else {
		p.guards.starts.add(r.App)
	}
}

func (p *Planner) release(r *run) {
	if s := r.service; !s.EveryHost && s.spares(&r.Assignment) && !r.unwanted() {
		if s.former == nil {
			s.former = map[int]domain.Assignment{}
		}
		s.former[r.Index] = r.Assignment
	}
	if s := r.service; r.Order == domain.OrderHold && r.carries {
		if s.dropped == nil {
			s.dropped = map[int]*run{}
		}
		s.dropped[r.Index] = r
	}
	r.detach()
	r.leaveTrace()
	p.changed.add(r.host)
	p.moreRoom = true
}
