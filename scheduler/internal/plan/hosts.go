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
	ID         string
	Name       string
	Labels     map[string]string
	Taints     []domain.Taint
	Memory     domain.Bytes // the machine's, whatever limit it was given
	Runtimes   []domain.Runtime
	Network    domain.HostNetwork
	Stock      *domain.Stock // may be nil
	Cards      []domain.Card
	CardStates map[string]domain.CardState
	// Instances is what it last reported, by assignment key.
	Instances map[string]domain.InstanceReport
}

// Standing decides whether a host may be given work, and how much.
type Standing struct {
	Capacity domain.Resources
	CPUClass int
	Alive    bool
	Leaving  domain.Leaving
	Gone     bool
	Removing bool
	Cordoned bool
	Draining bool
}

type host struct {
	Host
	lender
	planner    *Planner
	labels     map[string]string // with its name
	rank       int               // its place in the order of names
	lastSerial int64
	runs       []*run // in order of Serial
	// planned sums the runs that are not leaving, running those that are not on hold, and occupied all.
	planned, running, occupied domain.Resources
	staying                    int       // counts the first
	listeners                  set[*run] // those that have ports
	claims                     []domain.Claim
	volumeBytes                int
	deck                       deck

	// evicted is as in its work, and justEvicted is what the plan being made adds.
	evicted, justEvicted []domain.Eviction

	upSince       time.Time
	silentSince   time.Time
	heldUntil     time.Time // set if it vanished together with most of the pool
	lost          bool
	runtimesSince time.Time
}

func (h *host) up() bool { return h.Alive && h.Leaving == "" }

// leaving reports whether a host's instances must stop at once, without waiting for successors.
func (h *host) leaving() bool { return h.Removing || h.Gone || h.Leaving == domain.LeavingShutdown }

func (h *host) relabel() { h.labels = withName(h.Name, h.Labels) }

func withName(name string, labels map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, labels)
	all[domain.HostLabel] = name
	return all
}

func meets(constraints []domain.Constraint, labels map[string]string) bool {
	return !slices.ContainsFunc(constraints, func(c domain.Constraint) bool { return !c.Allows(labels) })
}

// Allows reports whether a host with a name and some labels meets all constraints.
func Allows(constraints []domain.Constraint, name string, labels map[string]string) bool {
	return len(constraints) == 0 || meets(constraints, withName(name, labels))
}

func (h *host) offers(runtime domain.Runtime) bool { return slices.Contains(h.Runtimes, runtime) }

func (h *host) work() *domain.Work {
	work := &domain.Work{LastSerial: h.lastSerial, Claims: h.claims, Evicted: h.traces(), Assignments: make([]domain.Assignment, len(h.runs))}
	for i, r := range h.runs {
		work.Assignments[i] = r.Assignment
	}
	return work
}

// AddHost adds a host with the work that it has.
func (p *Planner) AddHost(facts Host, work *domain.Work, now time.Time) {
	// A host that is found silent may have been so for long. Unless its work
	// shows otherwise it counts as lost, and so as no part of a mass loss.
	h := &host{Host: facts, planner: p, listeners: set[*run]{}, upSince: now, runtimesSince: now, silentSince: now, lost: !facts.Alive}
	h.relabel()
	h.dealCards()
	p.hosts[h.ID], p.byName, p.board = h, nil, nil
	p.SetWork(h.ID, work, now)
	p.noteFailures(h, now)
	p.noteStanding(h)
}

// SetHost updates what is known of a host that was added.
func (p *Planner) SetHost(facts Host, now time.Time) {
	h := p.hosts[facts.ID]
	old, trouble := h.Host, p.diskTrouble(h)
	if !facts.Alive && old.Leaving == domain.LeavingRestart && facts.Leaving == "" {
		facts.Leaving = old.Leaving // a returning agent writes its report and its session at once, but the report may be heard of first
	}
	h.Host, h.outlook = facts, nil
	p.board.spoil(h)
	if old.Name != h.Name || !maps.Equal(old.Labels, h.Labels) {
		p.byName, p.board = nil, nil
		h.relabel()
		p.noteStanding(h)
	}
	if !slices.Equal(old.Cards, h.Cards) || !maps.Equal(old.CardStates, h.CardStates) {
		h.dealCards()
		p.noteStanding(h)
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
	if !old.Alive || old.Leaving != "" {
		h.upSince = now
	}
	p.noteNetwork(h, &old, now)
	if !sameRuntimes || old.Standing != h.Standing || !slices.Equal(old.Taints, h.Taints) || trouble != p.diskTrouble(h) {
		p.noteStanding(h)
	}
	for _, r := range h.runs {
		if !r.observe() {
			continue
		}
		if p.awaits(r) {
			p.dirty.add(r.service)
		}
		// One more that is available may let another be evicted.
		p.moreRoom = p.moreRoom || (p.pool.Preemption && (r.service.MinAvailable > 0 || r.service.gang != nil))
	}
}

// awaits reports whether any decision hangs on a run's state. Most reports then cost nothing, however large the service.
func (p *Planner) awaits(r *run) bool {
	s := r.service
	if a := p.apps[s.App]; a != nil && (a.ordered || len(a.peers) > 0) {
		return true
	}
	return s.band != nil || r.Order != domain.OrderRun || r.state == domain.InstanceRefused || len(s.gated) > 0 || len(s.slots[r.Index]) > 1
}

func (p *Planner) noteStanding(h *host) {
	p.moreRoom = true
	p.reviewAddresses()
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
		r.detach()
	}
	p.setClaims(h, work.Claims)
	p.reviewAddresses()
	h.lastSerial, h.evicted = max(h.lastSerial, work.LastSerial), work.Evicted
	for _, a := range work.Assignments {
		r := &run{Assignment: a, host: h, service: p.service(a.Service, a.App), found: new(a.Order), begun: now, withdrawn: now}
		r.observe()
		r.carries = a.Order == domain.OrderHold
		if old := before[a.Serial]; old != nil {
			r.begun, r.heir, r.carries, r.outlasting = old.begun, old.heir, old.carries, old.outlasting
			if old.Order != domain.OrderRun && old.Order != domain.OrderHold && !old.unwritten {
				r.withdrawn = old.withdrawn
			}
		}
		r.attach()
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
	p.forgetHost(h)
	delete(p.hosts, hostID)
	delete(p.removing, h)
	p.byName, p.board = nil, nil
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
