// Package plan decides what runs where in one pool. It does no I/O and reads no clock: the same calls
// give the same plans. It is told of changes, so that a plan costs what the change costs.
//
// A slot is one index of one service. A run is an assignment that fills, filled or will fill a slot on a host.
// A plan has three phases. Settling ends the runs that are over. Reserving gives a host, as a run on hold, to every
// slot that needs one, and counts hosts as they will be once all changes are done. Advancing lets holds
// start and their predecessors stop as their gates open. So where things go never depends on how fast hosts act.
// Last, the virtual IPs are given to hosts, as claims in the same work.
package plan

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"time"

	"serviced/domain"
	"serviced/scheduler/strategy"
)

// Plan is what to write. The planner takes it as done; if it is not, call SetWork for each of its hosts.
type Plan struct {
	// Work is the new work of each host whose work changes.
	Work map[string]*domain.Work
	// Apps and Reports name the applications and the hosts' reports that must be unchanged when the plan
	// is written, or an exclusive instance might run twice, or any instance while its application's data is changed.
	Apps, Reports []string
	// Starts names the other applications that have an instance told to run.
	Starts []string
	// Data holds applications' records of their volumes, to be written after the work if they are as the planner was told.
	// Unlike work, it is not taken as done, and comes again until SetApp tells of it.
	Data map[string]*domain.Data
	// Drained hosts are being removed and have no assignment or claim left.
	Drained []string
	// Lost names the hosts that this plan gave up on.
	Lost []string
	// Backlog is nil if nothing in it can have changed.
	Backlog *domain.Backlog
	// Recheck is when to plan again even if nothing changes; zero for never.
	Recheck time.Time
}

// Planner holds one pool's state. It is not safe for concurrent use.
type Planner struct {
	strategies strategy.Registry
	mix        *mix          // nil until a strategy learns from it
	timeout    time.Duration // the coordinator's session timeout
	pool       domain.Pool
	graceUntil time.Time

	hosts    map[string]*host
	byName   []*host // nil when it must be sorted again
	board    *board  // nil when it must be made again
	services map[string]*service
	apps     map[string]*app
	frozen   map[string]bool // applications that cannot be read

	silent   set[*host] // not alive, and not yet lost
	removing set[*host]
	dirty    set[*service]
	// waiting holds the services that a change of room or of hosts may concern.
	waiting set[*service]
	alarms  map[*service]time.Time
	queue   queue
	// evicting holds the runs that the plan being made has evicted.
	evicting set[*run]
	// moreRoom is set by whatever may let a waiting instance go ahead, or changes why it cannot.
	moreRoom, backlogStale bool

	bands    map[string]*band
	gathered set[*band] // those that the plan being made has looked at
	gangs    gangs

	borrowing borrowing

	// unfilled holds the applications with a volume that is not known to exist, and entering the services that wait for one's entry.
	unfilled set[string]
	entering set[*service]

	addresses     map[string]*virtualIP
	claimants     set[*host]
	ingressChosen bool
	addressNotes  []string
	// The virtual IPs are looked at if addressesStale is set, and at addressAlarm.
	addressesStale bool
	addressAlarm   time.Time

	now     time.Time // of the plan being made
	changed set[*host]
	crowded bool // some hold waits for room
	guards  struct{ apps, reports, starts set[string] }
	data    map[string]*domain.Data
}

type set[T comparable] map[T]struct{}

func (s set[T]) add(v T) { s[v] = struct{}{} }

func (s set[T]) has(v T) bool {
	_, has := s[v]
	return has
}

// New makes a planner for a pool whose leader was elected just now.
func New(pool domain.Pool, strategies strategy.Registry, sessionTimeout time.Duration, now time.Time) *Planner {
	p := &Planner{
		strategies: strategies, timeout: sessionTimeout, pool: pool, backlogStale: true,
		hosts: map[string]*host{}, services: map[string]*service{}, apps: map[string]*app{}, frozen: map[string]bool{},
		silent: set[*host]{}, removing: set[*host]{}, changed: set[*host]{},
		dirty: set[*service]{}, waiting: set[*service]{}, alarms: map[*service]time.Time{},
		bands: map[string]*band{}, gathered: set[*band]{}, claimants: set[*host]{},
		unfilled: set[string]{}, entering: set[*service]{},
		queue: queue{ranked: set[string]{}, tickets: map[string]int{}}, evicting: set[*run]{},
	}
	p.borrowing.services = set[*service]{}
	p.setVirtualIPs()
	p.guards.apps, p.guards.reports, p.guards.starts = set[string]{}, set[string]{}, set[string]{}
	p.Reconnected(now)
	return p
}

// SetPool changes the pool's settings.
func (p *Planner) SetPool(pool domain.Pool) {
	p.pool, p.backlogStale, p.board = pool, true, nil
	p.setVirtualIPs()
	p.renewLedgers()
	for _, a := range p.apps {
		p.meter(a)
	}
	p.reviewAll()
}

func (p *Planner) reviewAll() {
	p.addressesStale = true
	for _, s := range p.services {
		p.dirty.add(s)
	}
}

// SetApp replaces an application's services in this pool. With none, whatever it runs here is stopped.
func (p *Planner) SetApp(appID string, services []Service) {
	if p.frozen[appID] {
		delete(p.frozen, appID)
		p.reviewAll()
	}
	// What waits takes its turn among what changes, as it does in a planner that was loaded for a dry run.
	p.moreRoom = true
	next := &app{wants: make(map[string]Service, len(services))}
	p.setLedger(appID, next, services)
	for _, want := range services {
		want.Data = domain.Data{} // the ledger has it
		next.wants[want.ID] = want
		next.noteApart(&want)
		next.ordered = next.ordered || want.Level != 0 || len(want.DependsOn) > 0
		s := p.service(want.ID, appID)
		// Any edit changes these two for all services, and only what is yet to start or to be updated uses them.
		reshaped := s.Revision != want.Revision && want.Control.Update > 0
		s.Revision, s.Shapes, s.Volumes = want.Revision, want.Shapes, want.Volumes
		s.ledger = next.ledger
		if s.Control.Generation != want.Control.Generation || s.Control.Paused != want.Control.Paused {
			s.gatedSince = time.Time{} // a new request has its own patience
		}
		if reshaped || s.usesVolumes() || p.waiting.has(s) || !reflect.DeepEqual(s.Service, want) {
			s.Service = want
			p.dirty.add(s)
		}
	}
	if old := p.apps[appID]; old != nil {
		next.peers = old.peers
		for id := range old.wants {
			if _, kept := next.wants[id]; !kept {
				s := p.service(id, appID)
				s.Count, s.ledger = 0, next.ledger
				p.dirty.add(s)
			}
		}
	}
	p.mix.count(p.apps[appID], -1)
	p.mix.count(next, 1)
	if p.mix != nil {
		p.board = nil // a strategy may now rank otherwise
	}
	p.queue.noteRanks(appID, services)
	if p.pool.AppQuota != (domain.Quota{}) {
		p.meter(next)
	}
	if p.apps[appID] = next; len(services) == 0 {
		delete(p.apps, appID)
	}
}

// FreezeApp leaves an application's instances as they are until the next SetApp.
func (p *Planner) FreezeApp(appID string) { p.frozen[appID] = true }

func (p *Planner) service(id, appID string) *service {
	s := p.services[id]
	if s == nil {
		s = &service{Service: Service{ID: id, App: appID}, slots: map[int][]*run{}, staying: map[*host]int{}, addressless: true}
		if a := p.apps[appID]; a != nil {
			if s.ledger = a.ledger; a.wants[id].ID != "" {
				s.Service, s.usage = a.wants[id], a.usage
			}
		}
		p.services[id] = s
		p.dirty.add(s)
	}
	return s
}

// Plan decides what to do now. Each call also means that the plan before it was written, or undone with SetWork.
func (p *Planner) Plan(now time.Time) Plan {
	p.now = now
	lost, recheck := p.judgeSilence()
	for s, at := range p.alarms {
		if !at.After(now) {
			p.dirty.add(s)
		}
	}
	if !p.addressAlarm.IsZero() && !p.addressAlarm.After(now) {
		p.reviewAddresses()
	}
	maps.Copy(p.dirty, p.entering)
	clear(p.entering)
	p.advanceAll(p.reserveAll())
	p.reviewUnfilled()
	if p.crowded {
		p.crowded = false
		p.breakCircles()
	}
	p.claimAll()
	p.closeGangs()
	p.closeBands()
	clear(p.dirty)
	if !p.addressAlarm.IsZero() {
		recheck = earliest(recheck, p.addressAlarm)
	}
	for _, at := range p.alarms {
		recheck = earliest(recheck, at)
	}
	if p.moreRoom && len(p.waiting) > 0 {
		recheck = now
	}
	plan := p.collect()
	plan.Lost, plan.Recheck = lost, p.nextMeasure(recheck)
	return plan
}

// reserveAll goes round again whenever one service's change has made room for another. It returns those that it looked at.
func (p *Planner) reserveAll() []*service {
	settled := set[*service]{}
	for {
		if p.moreRoom {
			maps.Copy(p.dirty, p.waiting)
			p.moreRoom = false
		}
		p.addGated()
		p.addSharers()
		p.addGangs(settled)
		p.addBands(settled)
		// Everything is released before anything is placed, so that freed room counts.
		for s := range p.dirty {
			if !settled.has(s) {
				settled.add(s)
				delete(p.alarms, s)
				p.settle(s)
			}
		}
		if p.reviewGangs(); p.moreRoom {
			continue
		}
		maps.DeleteFunc(p.dirty, func(s *service, _ struct{}) bool { return p.frozen[s.App] })
		services := p.sideBySide(slices.SortedFunc(maps.Keys(p.dirty), p.queue.inTurn))
		p.reserveInTurn(services)
		p.moveGangs()
		if p.shedAll(); !p.moreRoom {
			return services
		}
	}
}

// largestFirst keeps small instances from taking a little of every host and leaving none for a large one.
// Those that have no choice of host come before all. Paths come before IDs, which a dry run does not know.
func largestFirst(a, b *service) int {
	return cmp.Or(first(a.EveryHost, b.EveryHost), cmp.Compare(b.Request.Memory, a.Request.Memory), cmp.Compare(b.Request.Millicores, a.Request.Millicores),
		cmp.Compare(a.Path, b.Path), cmp.Compare(a.ID, b.ID))
}

func (p *Planner) advanceAll(services []*service) {
	p.judgeGangs()
	orders := map[string]*ordering{}
	for _, s := range services {
		if _, known := orders[s.App]; !known {
			orders[s.App] = p.ordering(s.App)
		}
	}
	for _, s := range services {
		p.advance(s, orders[s.App])
		s.blameEvictions()
		p.lineUp(s)
		delete(p.waiting, s)
		if s.waits() || (s.EveryHost && len(s.slots)+s.Count > 0) {
			p.waiting.add(s)
		}
		p.backlogStale = p.backlogStale || s.waits()
		if s.Count == 0 && len(s.slots) == 0 {
			p.dismiss(s)
			p.discharge(s)
			p.board.forget(s)
			delete(p.services, s.ID)
			delete(p.alarms, s)
		}
	}
}

func (p *Planner) collect() Plan {
	plan := Plan{
		Work:    make(map[string]*domain.Work, len(p.changed)),
		Apps:    slices.Sorted(maps.Keys(p.guards.apps)),
		Reports: slices.Sorted(maps.Keys(p.guards.reports)),
		Starts:  slices.Sorted(maps.Keys(p.guards.starts)),
		Data:    p.data,
	}
	for h := range p.changed {
		plan.Work[h.ID] = h.work()
	}
	for h := range p.removing {
		if len(h.runs) == 0 && len(h.claims) == 0 && !p.releasing(h) {
			plan.Drained = append(plan.Drained, h.ID)
		}
	}
	slices.Sort(plan.Drained)
	if p.backlogStale {
		plan.Backlog, p.backlogStale = p.backlog(), false
	}
	clear(p.changed)
	clear(p.evicting)
	clear(p.guards.apps)
	clear(p.guards.reports)
	clear(p.guards.starts)
	p.data = nil
	return plan
}

// reached reports whether a moment has come, and otherwise has the service looked at again when it does.
func (p *Planner) reached(s *service, at time.Time) bool {
	if !at.After(p.now) {
		return true
	}
	p.alarm(s, at)
	return false
}

func (p *Planner) alarm(s *service, at time.Time) { p.alarms[s] = earliest(p.alarms[s], at) }

func earliest(a, b time.Time) time.Time {
	if a.IsZero() || b.Before(a) {
		return b
	}
	return a
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
