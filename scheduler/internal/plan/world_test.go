package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/template"
	"serviced/scheduler/strategy"
)

const (
	gib     = domain.Bytes(1 << 30)
	appID   = "app"
	timeout = 6 * time.Second
	// gather is how long a silence lasts before it counts, and fenceWait how long a default lease is waited out.
	gather    = 2500 * time.Millisecond
	fenceWait = 32600 * time.Millisecond
	instant   = time.Millisecond
)

type tester interface {
	require.TestingT
	Helper()
	Logf(format string, args ...any)
}

// world is a pool: what the coordinator stores, the agents that act on it, and a leader that
// plans only when it hears of a change or its Recheck is due. It checks the promises as it goes.
type world struct {
	t        tester
	now      time.Time
	pool     domain.Pool
	services map[string]Service
	// generation is the highest so far. A service that is removed and added again goes on from it.
	generation int64
	frozen     bool
	machines   []*machine
	// squatted holds the virtual IPs that a machine outside the pool answers for.
	squatted set[string]
	removed  []*machine // what they run may run on
	storage
	meters meters

	planner *Planner
	twin    *Planner // if set, it is told the same, and must plan the same
	woken   bool
	last    Plan
	backlog *domain.Backlog
	// watch, if set, is called whenever a plan was written or the agents have acted.
	watch func()
}

// newWorld has hosts of 4 cores and 8G, and a leader whose grace is over.
func newWorld(t tester, hosts ...string) *world {
	w := &world{t: t, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), services: map[string]Service{}, squatted: set[string]{}}
	w.pool = domain.NewPool(domain.DefaultPool, w.now)
	w.elect()
	for _, name := range hosts {
		w.join(name, 4, 8*gib)
	}
	w.pass(time.Minute)
	return w
}

func (w *world) tell(news func(*Planner)) {
	news(w.planner)
	if w.twin != nil {
		news(w.twin)
	}
	w.woken = true
}

// elect replaces the leader by one that knows only what is stored.
func (w *world) elect() {
	w.planner = New(w.pool, strategy.Builtin(), timeout, w.now)
	if w.twin != nil {
		w.twin = New(w.pool, strategy.Builtin(), timeout, w.now)
	}
	for _, m := range w.machines {
		w.introduce(m)
	}
	w.tellApp()
	w.tell(func(p *Planner) { p.Recall(w.backlog) })
}

func (w *world) introduce(m *machine) {
	m.told, m.toldVersion = m.stored, m.version
	w.tell(func(p *Planner) { p.AddHost(m.told, m.work, w.now) })
}

func (w *world) join(name string, cores int64, memory domain.Bytes) {
	m := newMachine(w, name, domain.Resources{Millicores: cores * 1000, Memory: memory})
	w.machines = append(w.machines, m)
	w.introduce(m)
}

func (w *world) host(name string) *machine {
	return w.machines[slices.IndexFunc(w.machines, func(m *machine) bool { return m.name == name })]
}

func (w *world) setPool(change func(*domain.Pool)) {
	change(&w.pool)
	w.tell(func(p *Planner) { p.SetPool(w.pool) })
}

func (w *world) tellApp() {
	w.toldVersion = w.dataVersion
	w.tell(func(p *Planner) {
		if w.frozen {
			p.FreezeApp(appID)
		} else {
			p.SetApp(appID, w.wanted())
		}
	})
}

type option func(*Service)

func count(n int) option                  { return func(s *Service) { s.Count = n } }
func memory(m domain.Bytes) option        { return func(s *Service) { s.Request.Memory = m } }
func cores(n int64) option                { return func(s *Service) { s.Request.Millicores = n * 1000 } }
func policy(name string) option           { return func(s *Service) { s.Strategy = name } }
func order(o domain.UpdateOrder) option   { return func(s *Service) { s.Order = o } }
func batches(n int) option                { return func(s *Service) { s.BatchSize = n } }
func level(n uint) option                 { return func(s *Service) { s.Level = n } }
func dependsOn(ids ...string) option      { return func(s *Service) { s.DependsOn = ids } }
func together(how string) option          { return func(s *Service) { s.Together = how } }
func spread(label string) option          { return func(s *Service) { s.Spread = label } }
func only(on ...domain.Constraint) option { return func(s *Service) { s.Constraints = on } }
func everyHost(on bool) option            { return func(s *Service) { s.EveryHost = on } }
func paused(on bool) option               { return func(s *Service) { s.Control.Paused = on } }
func canary(n int) option                 { return func(s *Service) { s.Control.Canary = n } }
func halted(s *Service)                   { s.Control.Halted = true }
func stopped(s *Service)                  { s.Count, s.Control = 0, s.Control.Stopped() }

func updated(revision string) option {
	return func(s *Service) { s.Revision, s.Control = revision, s.Control.Updating(0) }
}

func restarted(s *Service)       { s.Control = s.Control.Restarted() }
func afresh(s *Service)          { s.Control = s.Control.Stopped().Started() }
func replacing(index int) option { return func(s *Service) { s.Control = s.Control.Replacing(index) } }

func mode(onDisconnect domain.OnDisconnect, volumes ...domain.Volume) option {
	return func(s *Service) {
		want := describe(domain.Service{Settings: domain.Settings{OnDisconnect: onDisconnect, Volumes: volumes}}, domain.Control{})
		s.OnDisconnect, s.FenceSeconds, s.Exclusive, s.HasData = want.OnDisconnect, want.FenceSeconds, want.Exclusive, want.HasData
	}
}

func describe(s domain.Service, control domain.Control) Service {
	return Describe(appID, "r1", template.NewTree([]domain.Service{s}), &s, control)
}

// shape is the same for all indexes.
type shape string

func (s shape) Shape(string, int) string { return string(s) }

// edit changes a service, which starts out as one instance that asks for 1G.
func (w *world) edit(id string, options ...option) {
	s, known := w.services[id]
	if !known {
		s = Service{
			ID: id, App: appID, Path: id, Revision: "v1", Count: 1, Request: domain.Resources{Memory: gib},
			Runtime: domain.RuntimeDocker, OnDisconnect: domain.DisconnectReplace, Control: domain.Control{Run: true, Generation: w.generation},
		}
	}
	for _, change := range options {
		change(&s)
	}
	ports := slices.DeleteFunc(s.Ports.List(), func(port domain.HostPort) bool { return port.IP != "" })
	if s.Elastic {
		s.Count, s.EveryHost, s.Instances = min(s.Count, len(s.Control.Slots)), false, sparseEnd
		s.Control.Slots = s.Control.Slots[:s.Count]
	} else if s.Count > 0 {
		s.Instances = s.Count
	}
	s.Shapes = shape(fmt.Sprint(s.Revision, s.Request, s.Estimate, s.Runtime, s.OnDisconnect, s.HasData, s.Volumes, s.NeedsAddress, ports, s.GPU.Terms()))
	if s.NeedsAddress && s.Control.Address.IP != "" {
		ports = append(ports, domain.HostPort{IP: s.Control.Address.IP, Port: 5000 + uint16(id[len(id)-1])})
	}
	s.Ports = domain.JoinPorts(ports)
	w.services[id], w.generation = s, max(w.generation, s.Control.Generation)
	w.tellApp()
}

// apply edits a service and lets all happen that takes no time.
func (w *world) apply(id string, options ...option) {
	w.t.Helper()
	w.edit(id, options...)
	w.pass(0)
}

// hear passes on to the leader what is stored about hosts.
func (w *world) hear(machines ...*machine) {
	for _, m := range machines {
		if m.told.Standing != m.stored.Standing || !maps.Equal(m.told.Labels, m.stored.Labels) || m.toldVersion != m.version {
			m.told, m.toldVersion = m.stored, m.version
			w.tell(func(p *Planner) { p.SetHost(m.told, w.now) })
		}
	}
}

// plan makes a plan and writes it, but for the work of the hosts named.
func (w *world) plan(unwritten ...string) {
	w.t.Helper()
	w.measure(w.planner)
	w.measure(w.twin)
	w.last, w.woken = w.planner.Plan(w.now), false
	if w.twin != nil {
		require.Equal(w.t, w.last, w.twin.Plan(w.now), "equal input must give equal plans")
	}
	if w.last.Backlog != nil {
		w.backlog = w.last.Backlog
	}
	overtaken := slices.ContainsFunc(w.last.Reports, func(id string) bool { return w.host(id).version != w.host(id).toldVersion })
	overtaken = overtaken || (len(w.last.Apps)+len(w.last.Starts) > 0 && w.toldVersion != w.dataVersion)
	whole := true
	for id, work := range w.last.Work {
		if overtaken || slices.Contains(unwritten, id) {
			whole = false
		} else {
			w.checkWork(w.host(id), work)
			w.host(id).work = work
		}
	}
	if len(w.last.Work) > 0 {
		w.t.Logf("%s %s", w.now.Format(time.TimeOnly), w)
	}
	if !whole {
		for id := range w.last.Work {
			w.tell(func(p *Planner) { p.SetWork(id, w.host(id).work, w.now) })
		}
		return
	}
	heard := w.toldVersion == w.dataVersion
	if !w.writeData() {
		return
	}
	if heard {
		w.checkBacklog()
	}
	w.checkClaims()
	w.look()
	for _, id := range w.last.Drained {
		m := w.host(id)
		require.Empty(w.t, m.work.Assignments)
		require.Empty(w.t, m.work.Claims)
		w.machines, w.removed = slices.DeleteFunc(w.machines, func(other *machine) bool { return other == m }), append(w.removed, m)
		w.tell(func(p *Planner) { p.RemoveHost(id) })
	}
}

// pass lets time go by, with agents and leader acting at once on all that they learn.
func (w *world) pass(d time.Duration) {
	w.t.Helper()
	end := w.now.Add(d)
	for turns := 0; ; turns++ {
		require.Less(w.t, turns, 5000, "the pool never comes to rest")
		for _, m := range w.machines {
			m.act()
			w.look()
		}
		w.hear(w.machines...)
		w.hearData()
		switch recheck := w.last.Recheck; {
		case w.woken || !recheck.IsZero() && !recheck.After(w.now):
			w.plan()
		case !recheck.IsZero() && !recheck.After(end):
			w.now = recheck
		case w.now.Before(end):
			w.now = end
		default:
			return
		}
	}
}

func (w *world) look() {
	if w.watch != nil {
		w.watch()
	}
}

// rehearse is what a dry run uses: a planner that is loaded from what is stored, told of a change, and has planned once.
func (w *world) rehearse(change func()) *Planner {
	p := New(w.pool, strategy.Builtin(), timeout, w.now)
	for _, m := range w.machines {
		p.AddHost(m.stored, m.work, w.now)
	}
	p.SetApp(appID, w.wanted())
	p.Recall(w.backlog)
	change()
	p.SetApp(appID, w.wanted())
	for _, m := range w.machines {
		p.SetHost(m.stored, w.now)
	}
	w.measure(p)
	p.Plan(w.now)
	return p
}

func (w *world) rebalance() (moves Moves, final bool) {
	moves, final = w.rehearse(func() {}).Rebalance()
	for id, hostIDs := range moves {
		w.edit(id, func(s *Service) { s.Control = s.Control.Moving(hostIDs) })
	}
	return moves, final
}

// healthy counts a service's slots that have a healthy container which is not told to stop.
func (w *world) healthy(id string) int {
	slots := set[int]{}
	for _, m := range w.machines {
		for _, c := range m.copies {
			if c.Service == id && c.health == domain.Healthy && !m.doomed(c) {
				slots.add(c.Index)
			}
		}
	}
	return len(slots)
}

func (w *world) checkWork(m *machine, work *domain.Work) {
	w.t.Helper()
	var total domain.Resources
	for _, a := range work.Assignments {
		if a.Order != domain.OrderHold {
			total = total.Plus(a.Resources)
		}
	}
	w.checkPorts(m, work)
	w.checkCards(m, work)
	facts := m.told
	for _, a := range work.Assignments {
		if i := slices.IndexFunc(m.work.Assignments, func(old domain.Assignment) bool { return old.Serial == a.Serial }); i >= 0 {
			was := m.work.Assignments[i].Order
			require.False(w.t, was == domain.OrderStop && a.Order != domain.OrderStop, "a stop is final")
			require.False(w.t, was != domain.OrderHold && a.Order == domain.OrderHold, "only a new assignment is on hold")
			if was == domain.OrderRevoked && a.Order == domain.OrderRun {
				w.checkVolumes(m, &a)
			}
			if was != domain.OrderHold {
				continue
			}
		} else {
			require.Greater(w.t, a.Serial, m.work.LastSerial, "a serial is used once")
			require.True(w.t, facts.Alive && facts.Leaving == "" && (a.Volumes != "" || !facts.Removing && !facts.Draining) && len(facts.Runtimes) > 0, "host %s cannot take work", m.name)
		}
		if a.Order == domain.OrderHold {
			continue
		}
		require.Equal(w.t, domain.OrderRun, a.Order, "a hold runs or is dropped")
		w.checkVolumes(m, &a)
		require.True(w.t, facts.Alive && facts.Leaving == "" && (a.Volumes != "" || !facts.Removing) && len(facts.Runtimes) > 0, "host %s cannot start work", m.name)
		if a.Memory > 0 {
			require.LessOrEqual(w.t, float64(total.Memory), float64(facts.Capacity.Memory)*w.pool.MemoryRatio, "host %s is given too much memory", m.name)
		}
		if a.Millicores > 0 && w.pool.CPURatio > 0 {
			require.LessOrEqual(w.t, float64(total.Millicores), float64(facts.Capacity.Millicores)*w.pool.CPURatio, "host %s is given too many cores", m.name)
		}
	}
}

func (w *world) checkBacklog() {
	w.t.Helper()
	if w.frozen {
		return
	}
	filled := w.filled()
	for id, s := range w.services {
		for index := range s.wanted() {
			slot := domain.Slot(id, index)
			runs := slices.DeleteFunc(filled[slot], func(a domain.Assignment) bool { return s.Control.Replaces(&a) })
			overlap := len(runs) == 2 && !runs[0].Exclusive && !runs[1].Exclusive
			require.True(w.t, s.EveryHost || len(runs) <= 1 || overlap, "%s is ordered to run %d times", slot, len(runs))
			require.True(w.t, s.EveryHost || len(runs) > 0 || w.reason(slot) != "" || w.reason(id) != "", "%s waits without a reason", slot)
		}
	}
}

// why is the reason that an operator is shown for a slot.
func (w *world) why(id string, index int) string {
	return cmp.Or(w.reason(domain.Slot(id, index)), w.reason(id))
}

// filled holds the stored orders to run, by slot.
func (w *world) filled() map[string][]domain.Assignment {
	filled := map[string][]domain.Assignment{}
	for _, m := range w.machines {
		for _, a := range m.work.Assignments {
			if slot := domain.Slot(a.Service, a.Index); a.Order == domain.OrderRun {
				filled[slot] = append(filled[slot], a)
			}
		}
	}
	return filled
}

func (w *world) reason(subject string) string {
	for _, wait := range w.backlog.Waits {
		if slices.Contains(wait.Subjects, subject) {
			return wait.Reason
		}
	}
	return ""
}

// expect compares the stored work with a text such as "a: web/0 web/1(stop); b: web/2".
func (w *world) expect(want string) {
	w.t.Helper()
	require.Equal(w.t, want, w.String())
}

func (w *world) String() string {
	var hosts []string
	for _, m := range w.machines {
		var slots []string
		for _, a := range m.work.Assignments {
			slots = append(slots, strings.TrimSuffix(fmt.Sprintf("%s(%s)", domain.Slot(a.Service, a.Index), a.Order), "()"))
		}
		if slices.Sort(slots); len(slots) > 0 {
			hosts = append(hosts, m.name+": "+strings.Join(slots, " "))
		}
	}
	slices.Sort(hosts)
	return strings.Join(hosts, "; ")
}

// expectAfter expects the work to stay as it is for exactly that long, and then to change.
func (w *world) expectAfter(d time.Duration, before, after string) {
	w.t.Helper()
	w.pass(d - instant)
	w.expect(before)
	w.pass(instant)
	w.expect(after)
}
