//go:build sim

package sim

import (
	"context"
	"slices"
	"time"

	"serviced/coordinator"
	"serviced/node"
)

// longestFault is past every timeout but that for the loss of most hosts, and an agent's minute to restart.
const longestFault = 70 * time.Second

// span favours lengths near the session timeout and the leases.
func (w *world) span() time.Duration {
	return w.plot.between(0, pick(w.plot, time.Second, 8*time.Second, 12*time.Second, 25*time.Second, 40*time.Second, longestFault))
}

// impose raises a count of faults for a while.
func (w *world) impose(who, what string, span time.Duration, counts ...*int) {
	w.trace.note(who, "FAULT: %s for %.1fs", what, span.Seconds())
	for _, count := range counts {
		*count++
	}
	w.after(span, func() {
		w.trace.note(who, "is no longer %s", what)
		for _, count := range counts {
			*count--
		}
	})
}

// aim makes a fault now or, as often, at one of the machine's next writes.
func (w *world) aim(m *machine, fault func()) {
	if w.plot.oneIn(2) {
		w.setTrap(m, w.plot.oneIn(2), func(*session) { fault() })
	} else {
		fault()
	}
}

func (w *world) setTrap(m *machine, early bool, spring func(*session)) {
	m.trap = &trap{early: early, spring: spring}
	if slices.ContainsFunc(w.masters, func(other *master) bool { return &other.machine == m }) {
		m.trap.below = pick(w.plot, "", "work", "work", "apps", "leaders")
	}
}

// strike aims a fault at the machine's process, if it has one by then.
func (w *world) strike(m *machine, what string, span time.Duration, fault func(*process)) {
	w.aim(m, func() {
		if p := m.process; p != nil && !p.crashed() {
			w.trace.note(m.name, "FAULT: %s for %.1fs", what, span.Seconds())
			fault(p)
		}
	})
}

func (w *world) loseQuorum(span time.Duration) {
	for _, h := range w.hosts {
		h.leasesAtRisk = true
	}
	w.impose("zk", "down", span, &w.quorum.down)
	w.after(span, func() { w.quorum.upSince = time.Now() })
}

func (w *world) loseReply(m *machine) {
	w.setTrap(m, false, func(s *session) {
		w.trace.note(m.name, "FAULT: the reply is lost")
		s.disconnect()
	})
}

// unseat deletes a seat from under its leader, as an operator can. That is the one way to be deposed with a live session.
func (w *world) unseat(pool string) {
	s := w.backDoor()
	defer s.Close()
	if seat := root + "leaders/" + pool; s.Commit(context.Background(), coordinator.Delete(seat, coordinator.AnyVersion)) == nil {
		w.trace.note("zk", "FAULT: the seat of %s is deleted", pool)
		delete(w.record.nodes, seat)
		delete(w.record.owners, seat)
	}
}

// linkFault is one of those that any daemon can have.
func (w *world) linkFault(m *machine, span time.Duration) {
	switch w.plot.IntN(9) {
	case 0, 1:
		w.aim(m, func() { w.impose(m.name, "cut off", span, &m.cut, &m.isolated) })
	case 2:
		w.aim(m, func() { w.impose(m.name, "cut from ZooKeeper", span, &m.cut) })
	case 3:
		w.aim(m, func() { w.impose(m.name, "cut from the other daemons", span, &m.isolated) })
	case 4:
		w.impose(m.name, "slow", span, &m.slow)
	case 5:
		w.strike(m, "frozen", span, func(p *process) { p.freeze(span) })
	case 6:
		w.strike(m, "its session expires", 0, func(p *process) {
			for _, s := range w.sessions {
				if s.process == p {
					s.expire()
				}
			}
		})
	case 7:
		w.aim(m, func() { w.impose(m.name, "deaf to ZooKeeper", span, &m.deaf) })
	default:
		w.loseReply(m)
	}
}

// controlFault hits a master, most often a leader, or ZooKeeper.
func (w *world) controlFault(span time.Duration) {
	m, pool := pick(w.plot, w.masters...), pick(w.plot, w.pools...)
	if leader := w.record.leaders[pool]; w.plot.oneIn(2) && leader != nil {
		m = w.masters[slices.IndexFunc(w.masters, func(m *master) bool { return m.name == leader.name })]
	}
	switch w.plot.IntN(12) {
	case 0, 1:
		w.strike(&m.machine, "crashed", span, func(p *process) { m.downFor = span; p.crash() })
	case 2:
		w.strike(&m.machine, "stopped", span, func(p *process) { m.downFor = span; p.cancel() })
	case 3:
		w.aim(&m.machine, func() { w.loseQuorum(span) })
	case 4:
		if w.plot.oneIn(3) {
			w.unseat(pool)
			return
		}
		// It has decided on a write, and sends that once another has had time to take over.
		m.trap = &trap{below: "work", early: true, spring: func(s *session) {
			w.unseat(pool)
			s.freeze(min(span, sessionTimeout/2))
		}}
	case 5, 6:
		w.loseReply(&m.machine)
	default:
		w.linkFault(&m.machine, span)
	}
}

func (w *world) hostFault(span time.Duration) {
	h := pick(w.plot, w.hosts...)
	if running := w.running(); w.plot.oneIn(2) && len(running) > 0 {
		h = pick(w.chance, running...).host
	}
	switch w.plot.IntN(14) {
	case 0, 1:
		w.strike(&h.machine, "its agent is crashed", span, func(*process) { h.stopAgent(node.ExitCleanUp, span) })
	case 2:
		w.strike(&h.machine, "its agent restarts", span, func(*process) { h.stopAgent(node.ExitRestart, span) })
	case 3:
		w.strike(&h.machine, "shut down", span, func(*process) { h.stopAgent(node.ExitHandOver, span) })
	case 4:
		forGood := w.plot.oneIn(3) && !slices.ContainsFunc(w.hosts, func(h *host) bool { return h.retired })
		w.strike(&h.machine, "without power", span, func(*process) {
			h.downFor, h.retired = span, forGood
			if h.powerOff(); forGood {
				w.trace.note(h.name, "will never return")
				w.after(span, func() { w.submit(declareGone(h)) })
			}
		})
	case 5:
		w.impose(h.name, "without its engine", span, &h.down)
		w.after(span, h.news.Wake)
	case 6, 7:
		w.impose(h.name, "with a failing engine", span, &h.flaky)
	case 8:
		if len(h.containers) > 0 {
			pick(w.chance, h.containers...).die(137, "FAULT: it is killed")
		}
	default:
		w.linkFault(&h.machine, span)
	}
}

// disarm takes away the traps that have not been sprung.
func (w *world) disarm() {
	for _, m := range w.masters {
		m.trap = nil
	}
	for _, h := range w.hosts {
		h.trap = nil
	}
}
