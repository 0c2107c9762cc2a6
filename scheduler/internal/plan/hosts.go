package plan

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"serviced/domain"
)

// Host is what is known of a host.
type Host struct {
	Standing
	ID       string
	Name     string
	Runtimes []domain.Runtime
	// Instances is what it last reported, by assignment key.
	Instances map[string]domain.InstanceReport
}

// Standing decides whether a host may be given work, and how much.
type Standing struct {
	Capacity domain.Resources
	Alive    bool
	Leaving  domain.Leaving
	Gone     bool
	Removing bool
}

type host struct {
	Host
	rank       int // its place in the order of names
	lastSerial int64
	runs       []*run // in order of Serial
	committed  domain.Resources

	silentSince   time.Time
	heldUntil     time.Time // set if it vanished together with most of the pool
	lost          bool
	runtimesSince time.Time
}

type run struct {
	domain.Assignment
	host    *host
	service *service
	state   domain.InstanceState
	placed  time.Time // or first seen
	// withdrawn is a time by which an order other than OrderRun was surely stored. The lease counts from it.
	withdrawn time.Time
	// unwritten is set while such an order is only planned.
	unwritten bool
}

func (h *host) up() bool { return h.Alive && h.Leaving == "" }

func (h *host) draining() bool { return h.Removing || h.Gone || h.Leaving == domain.LeavingShutdown }

func (h *host) offers(runtime domain.Runtime) bool { return slices.Contains(h.Runtimes, runtime) }

func (h *host) work() *domain.Work {
	work := &domain.Work{LastSerial: h.lastSerial, Assignments: make([]domain.Assignment, len(h.runs))}
	for i, r := range h.runs {
		work.Assignments[i] = r.Assignment
	}
	return work
}

// AddHost adds a host with the work that it has.
func (p *Planner) AddHost(facts Host, work *domain.Work, now time.Time) {
	// A host that is found silent may have been so for long. Unless its work
	// shows otherwise it counts as lost, and so as no part of a mass loss.
	h := &host{Host: facts, runtimesSince: now, silentSince: now, lost: !facts.Alive}
	p.hosts[h.ID], p.byName = h, nil
	p.SetWork(h.ID, work, now)
	p.noteStanding(h)
}

// SetHost updates what is known of a host that was added.
func (p *Planner) SetHost(facts Host, now time.Time) {
	h := p.hosts[facts.ID]
	old := h.Host
	h.Host = facts
	if old.Name != h.Name {
		p.byName = nil
	}
	sameRuntimes := slices.Equal(old.Runtimes, h.Runtimes)
	if !sameRuntimes {
		h.runtimesSince = now
	}
	switch {
	case old.Alive && !h.Alive:
		p.fellSilent(h, now)
	case !old.Alive && h.Alive:
		p.endSilence(h)
		h.lost = false
	}
	if !sameRuntimes || old.Standing != h.Standing {
		p.noteStanding(h)
	}
	for _, r := range h.runs {
		if state := h.Instances[r.Key()].State; state != r.state {
			r.state = state
			if r.awaited() {
				p.dirty.add(r.service)
			}
		}
	}
}

// awaited reports whether any decision hangs on a run's state. Most reports then cost nothing, however large the service.
func (r *run) awaited() bool {
	return r.Order != domain.OrderRun || r.state == domain.InstanceRefused || r.service.rolling || len(r.service.slots[r.Index]) > 1
}

func (p *Planner) noteStanding(h *host) {
	p.moreRoom = true
	if h.Removing {
		p.removing.add(h)
	}
	for _, r := range h.runs {
		p.dirty.add(r.service)
	}
}

// SetWork replaces a host's work by what is really stored.
func (p *Planner) SetWork(hostID string, work *domain.Work, now time.Time) {
	h := p.hosts[hostID]
	before := make(map[int64]*run, len(h.runs))
	for _, r := range slices.Clone(h.runs) {
		before[r.Serial] = r
		p.dirty.add(r.service)
		p.detach(r)
	}
	h.lastSerial = max(h.lastSerial, work.LastSerial)
	for _, a := range work.Assignments {
		r := &run{Assignment: a, host: h, service: p.service(a.Service, a.App), state: h.Instances[a.Key()].State, placed: now, withdrawn: now}
		if old := before[a.Serial]; old != nil {
			r.placed = old.placed
			if old.Order != domain.OrderRun && !old.unwritten {
				r.withdrawn = old.withdrawn
			}
		}
		p.attach(r)
		p.dirty.add(r.service)
		if h.lost && a.Order != domain.OrderRevoked && a.OnDisconnect != domain.DisconnectWait {
			// Its loss was never written, so it is judged again, with any grace that has begun since.
			h.lost = false
			p.silent.add(h)
		}
	}
	p.moreRoom = true
}

// RemoveHost forgets a host and its work.
func (p *Planner) RemoveHost(hostID string) {
	h := p.hosts[hostID]
	p.SetWork(hostID, &domain.Work{}, time.Time{})
	p.endSilence(h)
	delete(p.hosts, hostID)
	delete(p.removing, h)
	p.byName = nil
}

func (p *Planner) attach(r *run) {
	r.host.runs = append(r.host.runs, r)
	r.host.committed = r.host.committed.Plus(r.Resources)
	r.service.slots[r.Index] = append(r.service.slots[r.Index], r)
	r.service.perHost[r.host]++
}

func (p *Planner) detach(r *run) {
	h, s := r.host, r.service
	is := func(other *run) bool { return other == r }
	h.runs = slices.DeleteFunc(h.runs, is)
	h.committed = h.committed.Minus(r.Resources)
	if s.slots[r.Index] = slices.DeleteFunc(s.slots[r.Index], is); len(s.slots[r.Index]) == 0 {
		delete(s.slots, r.Index)
	}
	if s.perHost[h]--; s.perHost[h] == 0 {
		delete(s.perHost, h)
	}
}

func (p *Planner) hostsByName() []*host {
	if p.byName == nil {
		p.byName = slices.SortedFunc(maps.Values(p.hosts), func(a, b *host) int {
			return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID))
		})
		for i, h := range p.byName {
			h.rank = i
		}
	}
	return p.byName
}
