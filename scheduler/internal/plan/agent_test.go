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

	copies   map[string]*container // by assignment key
	leaving  domain.Leaving
	noEngine bool
	refusing bool
	slow     bool // it reports, but nothing finishes starting or stopping
	hung     bool // it has a session, and does nothing
	wasLost  bool
}

type container struct {
	domain.Assignment
	leaseEnd time.Time
	// disowned is set if an operator has wrongly declared its host gone.
	disowned bool
}

func newMachine(w *world, name string, capacity domain.Resources) *machine {
	return &machine{
		world: w, name: name, work: &domain.Work{}, copies: map[string]*container{},
		stored: Host{ID: name, Name: name, Standing: Standing{Capacity: capacity, Alive: true}, Runtimes: []domain.Runtime{domain.RuntimeDocker}},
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

func (m *machine) declareGone() {
	m.stored.Gone = true
	for _, c := range m.copies {
		c.disowned = c.OnDisconnect == domain.DisconnectWait
	}
}

func (m *machine) ending(a *domain.Assignment) bool {
	return a.Order == domain.OrderStop || m.refusing || m.leaving == domain.LeavingShutdown
}

// holds reports whether anything is left of a slot's runs up to the given one.
func (m *machine) holds(a *domain.Assignment) bool {
	for _, c := range m.copies {
		if c.Service == a.Service && c.Index == a.Index && c.Serial <= a.Serial {
			return true
		}
	}
	return false
}

// act has the agent read its work, follow it, and report.
func (m *machine) act() {
	if !m.stored.Alive || m.hung {
		return
	}
	able := !m.noEngine && !m.slow
	m.wasLost = m.wasLost || m.noEngine
	maps.DeleteFunc(m.copies, func(_ string, c *container) bool {
		return able && !slices.ContainsFunc(m.work.Assignments, func(a domain.Assignment) bool { return a.Serial == c.Serial && !m.ending(&a) })
	})
	for _, a := range m.work.Assignments {
		if a.Order != domain.OrderRun {
			continue
		}
		if able && !m.ending(&a) && !m.holds(&a) {
			m.copies[a.Key()] = &container{Assignment: a}
		}
		if c := m.copies[a.Key()]; c != nil {
			c.leaseEnd = m.world.now.Add(a.Lease())
			m.checkAlone(c)
		}
	}
	m.report()
}

func (m *machine) report() {
	next := m.stored
	next.Leaving, next.Runtimes, next.Instances = m.leaving, nil, map[string]domain.InstanceReport{}
	if !m.noEngine {
		next.Runtimes = []domain.Runtime{domain.RuntimeDocker}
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
	case m.ending(a) && m.holds(a):
		return domain.InstanceReport{State: domain.InstanceStopping}
	case m.refusing && a.Order != domain.OrderStop:
		return domain.InstanceReport{State: domain.InstanceRefused, Message: "not here"}
	case m.ending(a):
		return domain.InstanceReport{State: domain.InstanceStopped}
	case c == nil:
		return domain.InstanceReport{State: domain.InstanceStarting}
	case !c.running(m.world.now):
		return domain.InstanceReport{State: domain.InstanceFenced}
	default:
		return domain.InstanceReport{State: domain.InstanceStarted}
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
			allowed := !c.Exclusive || !rival.Exclusive || c.disowned || rival.disowned || replaceable && (m.wasLost || other.wasLost)
			require.True(w.t, allowed, "%s runs on both %s (%s) and %s (%s)",
				domain.Slot(c.Service, c.Index), m.name, c.OnDisconnect, other.name, rival.OnDisconnect)
		}
	}
}
