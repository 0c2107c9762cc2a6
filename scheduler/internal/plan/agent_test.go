package plan

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"serviced/domain"
)

// machine is a host and its agent.
type machine struct {
	world *world
	name  string

	// The coordinator holds stored and work. The leader has heard of told.
	stored, told         Host
	version, toldVersion int // of the report
	work                 *domain.Work

	copies    map[string]*container // by assignment key
	fetched   set[string]           // the holds that are ready
	leaving   domain.Leaving
	noEngine  bool
	processes bool
	refusing  bool
	slow      bool // it reports, but nothing finishes starting or stopping
	warming   bool // what it starts gets no verdict on its health
	hung      bool // it has a session, and does nothing
	wasLost   bool
	unplugged bool // it lacks the interface of the virtual IPs
	noEdge    bool
	unbinding bool // it fails to bind any
	held      map[string]domain.Holding
	// pace, if set, says of each step that the agent could take whether it does.
	pace func() bool
}

// The revisions whose image cannot be pulled, and whose instances fail their checks.
const (
	missing = "missing"
	sick    = "sick"
)

type container struct {
	domain.Assignment
	leaseEnd time.Time
	health   domain.Health
	paused   bool
	// disowned is set if an operator has wrongly declared its host gone.
	disowned bool
}

func newMachine(w *world, name string, capacity domain.Resources) *machine {
	return &machine{
		world: w, name: name, work: &domain.Work{}, copies: map[string]*container{}, fetched: set[string]{},
		stored: Host{
			ID: name, Name: name, Standing: Standing{Capacity: capacity, Alive: true}, Runtimes: []domain.Runtime{domain.RuntimeDocker},
			Network: domain.HostNetwork{Interfaces: []domain.Interface{{Name: "eth0"}}},
		},
	}
}

func (c *container) running(now time.Time) bool {
	return c.OnDisconnect != domain.DisconnectFence || now.Before(c.leaseEnd)
}

// cut ends the agent's session. Its containers run on.
func (m *machine) cut() { m.stored.Alive, m.wasLost = false, true }

func (m *machine) powerOff() {
	m.cut()
	clear(m.copies)
	m.held = nil
}

func (m *machine) leave(how domain.Leaving) {
	m.leaving = how
	m.act()
}

// comeBack announces the host, and only then reads its work.
func (m *machine) comeBack() {
	m.leaving, m.hung = "", false
	m.stored.Alive, m.stored.Gone = true, false
	m.version++
	m.report()
}

func (m *machine) label(key, value string) {
	m.stored.Labels = map[string]string{key: value}
}

func (m *machine) drain()    { m.stored.Cordoned, m.stored.Draining = true, true }
func (m *machine) uncordon() { m.stored.Cordoned, m.stored.Draining = false, false }

func (m *machine) declareGone() {
	m.stored.Gone = true
	for _, c := range m.copies {
		c.disowned = c.OnDisconnect == domain.DisconnectWait
	}
}

func (m *machine) ending(a *domain.Assignment) bool {
	return a.Order == domain.OrderStop || m.refusing || m.leaving == domain.LeavingShutdown
}

// doomed reports whether a container is to be stopped.
func (m *machine) doomed(c *container) bool {
	return !slices.ContainsFunc(m.work.Assignments, func(a domain.Assignment) bool { return a.Serial == c.Serial && !m.ending(&a) })
}

// clearing reports whether one of a slot's runs, up to the given one, has yet to stop.
func (m *machine) clearing(a *domain.Assignment) bool {
	for _, c := range m.copies {
		if c.Service == a.Service && c.Index == a.Index && c.Serial <= a.Serial && m.doomed(c) {
			return true
		}
	}
	return false
}

func (m *machine) steps() bool { return !m.noEngine && !m.slow && (m.pace == nil || m.pace()) }

// act has the agent read its work, follow it, and report.
func (m *machine) act() {
	if !m.stored.Alive || m.hung {
		return
	}
	m.wasLost = m.wasLost || m.noEngine
	for _, key := range slices.Sorted(maps.Keys(m.copies)) {
		if m.doomed(m.copies[key]) && m.steps() {
			delete(m.copies, key)
		}
	}
	for _, a := range m.work.Assignments {
		switch {
		case a.Revision == missing:
		case a.Order == domain.OrderHold && !m.fetched.has(a.Key()) && m.steps():
			m.fetched.add(a.Key())
		case a.Order == domain.OrderRun:
			m.run(&a)
		}
	}
	m.answerClaims()
	m.report()
}

func (m *machine) run(a *domain.Assignment) {
	if m.copies[a.Key()] == nil && !m.ending(a) && !m.clearing(a) && m.steps() {
		m.copies[a.Key()] = &container{Assignment: *a}
	}
	c := m.copies[a.Key()]
	if c == nil {
		return
	}
	c.leaseEnd = m.world.now.Add(a.Lease())
	m.checkAlone(c)
	if c.health == "" && !m.warming && m.steps() {
		if c.health = domain.Healthy; a.Revision == sick {
			c.health = domain.Unhealthy
		}
	}
	if c.paused != a.Paused && m.steps() {
		c.paused = a.Paused
	}
}

func (m *machine) report() {
	next := m.stored
	next.Leaving, next.Runtimes, next.Instances = m.leaving, nil, map[string]domain.InstanceReport{}
	if !m.noEngine {
		next.Runtimes = []domain.Runtime{domain.RuntimeDocker}
	}
	if next.Network = (domain.HostNetwork{Held: m.held, NoEdge: m.noEdge}); !m.unplugged {
		next.Network.Interfaces = []domain.Interface{{Name: "eth0"}}
	}
	if m.processes {
		next.Runtimes = append(next.Runtimes, domain.RuntimeProcess)
	}
	for _, a := range m.work.Assignments {
		next.Instances[a.Key()] = m.describe(&a)
	}
	if !reflect.DeepEqual(next, m.stored) {
		m.stored = next
		m.version++
	}
}

func (m *machine) describe(a *domain.Assignment) domain.InstanceReport {
	switch c := m.copies[a.Key()]; {
	case m.ending(a) && m.clearing(a):
		return domain.InstanceReport{State: domain.InstanceStopping}
	case m.refusing && a.Order != domain.OrderStop:
		return domain.InstanceReport{State: domain.InstanceRefused, Message: "not here"}
	case m.ending(a):
		return domain.InstanceReport{State: domain.InstanceStopped}
	case a.Order == domain.OrderHold && m.fetched.has(a.Key()):
		return domain.InstanceReport{State: domain.InstanceReady}
	case a.Revision == missing:
		return domain.InstanceReport{State: domain.InstanceFailed, Message: "no such image"}
	case a.Order == domain.OrderHold:
		return domain.InstanceReport{State: domain.InstancePulling}
	case c == nil:
		return domain.InstanceReport{State: domain.InstanceStarting}
	case !c.running(m.world.now):
		return domain.InstanceReport{State: domain.InstanceFenced}
	case c.paused && a.Paused:
		return domain.InstanceReport{State: domain.InstancePaused}
	case c.paused:
		return domain.InstanceReport{State: domain.InstanceResuming}
	case a.Paused:
		return domain.InstanceReport{State: domain.InstancePausing}
	default:
		return domain.InstanceReport{State: domain.InstanceStarted, Health: c.health}
	}
}

// checkAlone fails if an exclusive instance runs twice, other than as its owner allowed.
func (m *machine) checkAlone(c *container) {
	w := m.world
	for _, other := range slices.Concat(w.machines, w.removed) {
		for _, rival := range other.copies {
			if rival == c || rival.Service != c.Service || rival.Index != c.Index || !rival.running(w.now) {
				continue
			}
			replaceable := c.OnDisconnect == domain.DisconnectReplace || rival.OnDisconnect == domain.DisconnectReplace
			clash := c.Exclusive && rival.Exclusive || c.Once && rival.Once
			allowed := !clash || c.disowned || rival.disowned || replaceable && (m.wasLost || other.wasLost)
			require.True(w.t, allowed, "%s runs on both %s (%s) and %s (%s)",
				domain.Slot(c.Service, c.Index), m.name, c.OnDisconnect, other.name, rival.OnDisconnect)
		}
	}
}
