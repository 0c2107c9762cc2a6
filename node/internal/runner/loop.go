package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"serviced/domain"
	"serviced/internal/await"
	"serviced/internal/route"
	"serviced/node/internal/instance"
)

const (
	// adoptionPatience is how long the first report waits for a runtime to list its units.
	adoptionPatience = 1500 * time.Millisecond
	// workPatience is how long a new agent waits for the coordinator before it revives anything
	// from its cache. After a long absence most of that has moved elsewhere.
	workPatience = 3 * time.Second
	// overdueAfter is how long past a lease's deadline the agent leaves the fence to the supervisor.
	overdueAfter = time.Second
	// passInterval gathers the news that comes in bursts, and bounds what a noisy container can cost.
	passInterval = 10 * time.Millisecond
	idle         = time.Hour
)

// loop is the state of Run. Only Run's goroutine touches it; others send it functions to call.
type loop struct {
	*Runner
	news  chan func()
	tasks sync.WaitGroup

	began     time.Duration
	workKnown bool
	slots     map[slotID]*slot
	runtimes  map[domain.Runtime]*runtimeState
	statuses  *statusWatch
	round     int // of the survey that began last
	starting  int // the count of starts under way
	specTurns chan struct{}

	// locals are what the network was last told, if listed.
	locals []route.Local
	listed bool

	// writers are the instances with volumes, as a pass gathers them for watchDisks.
	writers    []*user
	newWriters chan []*user
	anyStarved atomic.Bool

	roomProblems []string
	cacheProblem string
	leaseProblem string
	leaving      domain.Leaving
	waiting      []farewell
}

func newLoop(r *Runner) *loop {
	return &loop{
		Runner: r, began: r.clock.Now(),
		news:       make(chan func(), 256),
		slots:      map[slotID]*slot{},
		runtimes:   map[domain.Runtime]*runtimeState{},
		newWriters: make(chan []*user, 1),
		specTurns:  make(chan struct{}, maxSpecCalls),
	}
}

// tell has the loop call f, unless it is ending.
func (l *loop) tell(ctx context.Context, f func()) {
	select {
	case l.news <- f:
	case <-ctx.Done():
	}
}

func (l *loop) run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer l.tasks.Wait()
	defer cancel()

	l.statuses = l.watchStatuses(ctx)
	if err := l.recall(); err != nil {
		return err
	}
	l.watchRuntimes(ctx)
	l.tasks.Go(func() { l.cacheWork(ctx) })
	l.tasks.Go(func() { l.renewLeases(ctx) })
	l.tasks.Go(func() { l.switchboard.run(ctx, func() { l.tell(ctx, func() {}) }) })
	l.tasks.Go(func() { l.watchDisks(ctx) })
	l.tasks.Go(func() { l.watchRoom(ctx) })
	l.tasks.Go(func() { l.cards.Run(ctx, func() { l.tell(ctx, func() {}) }) })
	l.tasks.Go(l.installSupervisor)
	l.tasks.Go(l.shellSweeper(ctx))

	timer := time.NewTimer(idle)
	defer timer.Stop()
	var changed <-chan struct{}
	for ctx.Err() == nil {
		if changed == nil || await.Closed(changed) {
			var work *domain.Work
			work, _, changed = l.up.Work()
			if l.workKnown = work != nil; l.workKnown {
				l.assign(work)
			}
		}
		timer.Reset(l.pass(ctx))
		select {
		case f := <-l.news:
			f()
			l.gather()
		case request := <-l.farewells:
			if l.leaving != domain.LeavingShutdown {
				l.leaving = request.how
			}
			l.waiting = append(l.waiting, request)
		case <-changed:
		case <-l.ledger.wake:
		case <-timer.C:
		case <-ctx.Done():
		}
	}
	return nil
}

func (l *loop) gather() {
	for enough := time.After(passInterval); ; {
		select {
		case f := <-l.news:
			f()
		case <-enough:
			return
		}
	}
}

func (l *loop) slot(id slotID) *slot {
	s := l.slots[id]
	if s == nil {
		s = newSlot(id)
		l.slots[id] = s
	}
	return s
}

// forget drops a slot that has neither an assignment nor remains. A cached work may lack a task that is still assigned.
func (l *loop) forget(s *slot) {
	if s.result != nil {
		if !l.workKnown {
			return
		}
		l.forgetResult(s.slotID)
	}
	delete(l.slots, s.slotID)
}

func (l *loop) assign(work *domain.Work) {
	for _, s := range l.slots {
		s.assignment = nil
	}
	for _, a := range work.Assignments {
		l.slot(slotID{runtime: a.Runtime, key: a.Key()}).assignment = &a
	}
}

// pass starts every step that is due and publishes the report. It returns how long nothing more will be due.
func (l *loop) pass(ctx context.Context) time.Duration {
	now := l.clock.Now()
	wait := idle
	wakeAt := func(times ...time.Duration) {
		for _, t := range times {
			if t > now {
				wait = min(wait, t-now)
			}
		}
	}
	wakeAt(l.began+adoptionPatience, l.began+workPatience)
	l.survey(ctx)

	places := map[string][]*slot{}
	for _, s := range l.slots {
		if s.assignment == nil && !s.traces() && s.doing == actionNone {
			l.forget(s)
			continue
		}
		l.noticeResult(s)
		places[s.place] = append(places[s.place], s)
	}
	instances := map[slotID]domain.InstanceReport{}
	var locals []route.Local
	var leaving []*slot
	starved := false
	for _, s := range l.slots {
		wakeAt(l.withhold(s))
		starved = starved || s.starved != ""
		l.advance(ctx, s, l.situation(s, places[s.place], now))
		at := l.situation(s, places[s.place], now)
		report := s.withResult(l.describe(s, at, now))
		if s.assignment != nil {
			instances[s.slotID] = report
		}
		if local, ok := s.local(at, report); ok {
			locals = append(locals, local)
		}
		if s.doing == actionNone && decide(at) == actionDrain {
			leaving = append(leaving, s)
		}
		wakeAt(s.startAt, s.removeAt, s.routesBy, s.drainingAt)
		if s.fenced() {
			wakeAt(instance.WindDown(s.deadline, leaseOf(s.assignment)), s.deadline+overdueAfter)
		}
	}
	l.postWriters(starved)
	if l.adopted() || now >= l.began+adoptionPatience {
		l.list(locals)
		for _, s := range leaving {
			l.drain(ctx, s)
			wakeAt(s.drainingAt)
		}
		l.publish(instances)
		l.answerFarewells()
	}
	return wait
}

func (l *loop) situation(s *slot, neighbours []*slot, now time.Duration) situation {
	at := situation{
		workKnown:    l.workKnown,
		awaitingWork: now < l.began+workPatience,
		shuttingDown: l.leaving == domain.LeavingShutdown,
		surveyed:     true, // a runtime with no driver has never had a unit
		traces:       s.traces(),
		launched:     s.launched,
		ready:        s.spec != nil && (s.fetched || s.unit != nil && s.failure == ""),
		unfilled:     s.spec != nil && unfilled(s.spec),
		starved:      s.starved != "",
		finished:     s.finished(),
		hopeless:     s.hopeless() != "",
		running:      s.running(),
		serving:      l.cfg.Network != nil && !s.drained,
		resting:      now < s.startAt || l.awaitsRoutes(s, now) || s.withheld != "",
		stuck:        now < s.removeAt,
	}
	if rt := l.runtimes[s.runtime]; rt != nil {
		at.surveyed, at.reachable, at.usable = rt.surveyed, rt.reachable, rt.usable
	}
	if s.assignment != nil {
		at.assigned, at.order, at.refused = true, s.assignment.Order, l.refusal(s) != ""
	}
	if s.fenced() {
		at.unleased = now >= instance.WindDown(s.deadline, leaseOf(s.assignment))
		at.overdue = now >= s.deadline+overdueAfter && !s.status.StartedAt.IsZero() && s.status.Life != s.deadLife
	}
	for _, other := range neighbours {
		at.blocked = at.blocked || other.precedes(s)
	}
	return at
}

// refusal says why this host will never run an assignment, and is empty if it will.
func (l *loop) refusal(s *slot) string {
	switch {
	case !validKey(s.key):
		return fmt.Sprintf("%q is not a service ID that this agent can use", s.assignment.Service)
	case l.allows(s.runtime):
		return s.refusal
	case s.runtime == domain.RuntimeProcess:
		return "this host does not allow processes: give the service an ImageID, or allow the process runtime on the host"
	default:
		return fmt.Sprintf("this host does not use the runtime %q", s.runtime)
	}
}

// answerFarewells releases the callers of Leave once the published report says all that it can.
func (l *loop) answerFarewells() {
	var failures []error
	if l.leaving == domain.LeavingShutdown {
		if !l.adopted() {
			return
		}
		for _, s := range l.slots {
			switch rt := l.runtimes[s.runtime]; {
			case !s.traces():
			case s.doing != actionNone:
				return
			default:
				failures = append(failures, fmt.Errorf("%s may still be running: %s", s.key, cmp.Or(rt.problem, s.failure)))
			}
		}
	}
	for _, request := range l.waiting {
		request.done <- errors.Join(failures...)
	}
	l.waiting = nil
}
