// Package plan decides what runs where in one pool. It does no I/O and reads no clock: the same calls
// give the same plans. It is told of changes, so that a plan costs what the change costs.
//
// A slot is one index of one service. A run is an assignment that fills, or filled, a slot on a host.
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

// Service is what is wanted of a service.
type Service struct {
	ID           string
	App          string
	Revision     string
	Count        int // 0 while it is stopped
	Request      domain.Resources
	Runtime      domain.Runtime
	Strategy     string // empty for the pool's
	OnDisconnect domain.OnDisconnect
	FenceSeconds int
	Exclusive    bool
	Control      domain.Control
}

// Describe says what is wanted of a deployed service.
func Describe(appID, revision string, s *domain.Service, control domain.Control) Service {
	want := Service{
		ID: s.ID, App: appID, Revision: revision, Control: control, Count: control.Count(s),
		Request: s.Request(), Runtime: s.Runtime(), Strategy: s.HostPolicy, OnDisconnect: s.Disconnect(),
	}
	want.Exclusive = s.HasData() || want.OnDisconnect != domain.DisconnectReplace
	if want.OnDisconnect == domain.DisconnectFence {
		want.FenceSeconds = cmp.Or(s.FenceSeconds, domain.DefaultFenceSeconds)
	}
	return want
}

// Plan is what to write. The planner takes it as done; if it is not, call SetWork for each of its hosts.
type Plan struct {
	// Work is the new work of each host whose work changes.
	Work map[string]*domain.Work
	// Apps and Reports name the applications and the hosts' reports that must be
	// unchanged when the plan is written, or an exclusive instance might run twice.
	Apps, Reports []string
	// Drained hosts are being removed and have no work left.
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
	timeout    time.Duration // the coordinator's session timeout
	pool       domain.Pool
	graceUntil time.Time

	hosts    map[string]*host
	byName   []*host // nil when it must be sorted again
	services map[string]*service
	apps     map[string]set[string] // the IDs of each application's services
	frozen   map[string]bool        // applications that cannot be read

	silent   set[*host] // not alive, and not yet lost
	removing set[*host]
	dirty    set[*service]
	waiting  set[*service]
	alarms   map[*service]time.Time
	// moreRoom is set by whatever may let a waiting instance be placed, or changes why it cannot be.
	moreRoom, backlogStale bool

	now     time.Time // of the plan being made
	changed set[*host]
	guards  struct{ apps, reports set[string] }
}

type set[T comparable] map[T]struct{}

func (s set[T]) add(v T) { s[v] = struct{}{} }

type service struct {
	Service
	slots    map[int][]*run
	perHost  map[*host]int
	refusals map[*host]refusal
	rolling  bool // a rolling restart has instances yet to reach
	// unplaced says why no host fits; blocked says why single slots wait.
	unplaced string
	blocked  map[int]string
}

// New makes a planner for a pool whose leader was elected just now.
func New(pool domain.Pool, strategies strategy.Registry, sessionTimeout time.Duration, now time.Time) *Planner {
	p := &Planner{
		strategies: strategies, timeout: sessionTimeout, pool: pool, backlogStale: true,
		hosts: map[string]*host{}, services: map[string]*service{}, apps: map[string]set[string]{}, frozen: map[string]bool{},
		silent: set[*host]{}, removing: set[*host]{}, changed: set[*host]{},
		dirty: set[*service]{}, waiting: set[*service]{}, alarms: map[*service]time.Time{},
	}
	p.guards.apps, p.guards.reports = set[string]{}, set[string]{}
	p.Reconnected(now)
	return p
}

// SetPool changes the pool's settings.
func (p *Planner) SetPool(pool domain.Pool) {
	p.pool, p.backlogStale = pool, true
	p.reviewAll()
}

func (p *Planner) reviewAll() {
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
	wanted := make(set[string], len(services))
	for _, want := range services {
		wanted.add(want.ID)
		s := p.service(want.ID, appID)
		s.Revision = want.Revision // any edit changes it for all, and only new assignments use it
		if !reflect.DeepEqual(s.Service, want) {
			s.Service = want
			p.dirty.add(s)
		}
	}
	for id := range p.apps[appID] {
		if _, kept := wanted[id]; !kept {
			s := p.service(id, appID)
			s.Count = 0
			p.dirty.add(s)
		}
	}
	if p.apps[appID] = wanted; len(wanted) == 0 {
		delete(p.apps, appID)
	}
}

// FreezeApp leaves an application's instances as they are until the next SetApp.
func (p *Planner) FreezeApp(appID string) { p.frozen[appID] = true }

func (p *Planner) service(id, appID string) *service {
	s := p.services[id]
	if s == nil {
		s = &service{Service: Service{ID: id, App: appID}, slots: map[int][]*run{}, perHost: map[*host]int{}}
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
	// Everything is released before anything is placed, so that freed room counts.
	for s := range p.dirty {
		delete(p.alarms, s)
		p.settle(s)
	}
	if p.moreRoom {
		maps.Copy(p.dirty, p.waiting)
		p.moreRoom = false
	}
	for _, s := range slices.SortedFunc(maps.Keys(p.dirty), largestFirst) {
		p.staff(s)
	}
	clear(p.dirty)
	for _, at := range p.alarms {
		recheck = earliest(recheck, at)
	}
	if p.moreRoom && len(p.waiting) > 0 {
		recheck = now
	}
	plan := p.collect()
	plan.Lost, plan.Recheck = lost, recheck
	return plan
}

// largestFirst keeps small instances from taking a little of every host and leaving none for a large one.
func largestFirst(a, b *service) int {
	return cmp.Or(cmp.Compare(b.Request.Memory, a.Request.Memory), cmp.Compare(b.Request.Millicores, a.Request.Millicores), cmp.Compare(a.ID, b.ID))
}

// staff moves a service's rolling restart on and fills its vacant slots.
func (p *Planner) staff(s *service) {
	if p.frozen[s.App] {
		return
	}
	_, waited := p.waiting[s]
	s.unplaced, s.blocked = "", nil
	p.roll(s)
	p.fill(s)
	delete(p.waiting, s)
	waits := s.unplaced != "" || len(s.blocked) > 0
	if waits {
		p.waiting.add(s)
	}
	p.backlogStale = p.backlogStale || waited || waits
	if s.Count == 0 && len(s.slots) == 0 {
		delete(p.services, s.ID)
		delete(p.alarms, s)
	}
}

func (p *Planner) collect() Plan {
	plan := Plan{
		Work:    make(map[string]*domain.Work, len(p.changed)),
		Apps:    slices.Sorted(maps.Keys(p.guards.apps)),
		Reports: slices.Sorted(maps.Keys(p.guards.reports)),
	}
	for h := range p.changed {
		plan.Work[h.ID] = h.work()
	}
	for h := range p.removing {
		if len(h.runs) == 0 {
			plan.Drained = append(plan.Drained, h.ID)
		}
	}
	slices.Sort(plan.Drained)
	if p.backlogStale {
		plan.Backlog, p.backlogStale = p.backlog(), false
	}
	clear(p.changed)
	clear(p.guards.apps)
	clear(p.guards.reports)
	return plan
}

func (p *Planner) backlog() *domain.Backlog {
	subjects := map[string][]string{}
	for s := range p.waiting {
		if s.unplaced != "" {
			subjects[s.unplaced] = append(subjects[s.unplaced], s.ID)
		}
		for index, reason := range s.blocked {
			subjects[reason] = append(subjects[reason], domain.Slot(s.ID, index))
		}
	}
	backlog := &domain.Backlog{Notes: p.holdNotes()}
	for _, reason := range slices.Sorted(maps.Keys(subjects)) {
		slices.Sort(subjects[reason])
		backlog.Waits = append(backlog.Waits, domain.Wait{Reason: reason, Subjects: subjects[reason]})
	}
	return backlog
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
