//go:build sim

package sim

import (
	"slices"
	"strings"
	"time"

	"serviced/coordinator"
	"serviced/domain"
	"serviced/node"
)

// This file has what must hold at every step.

// judgeLeader goes by who last won the seat, whatever the write itself checked.
func (r *record) judgeLeader(s *session, ops []coordinator.Op) {
	for _, op := range ops {
		var pool string
		switch dir, name := split(op.Path); dir {
		case "leaders", "terms":
			continue
		case "work":
			pool = r.host(name).pool
		case "backlogs":
			pool = name
		case "apps":
			pool = r.revisions[r.apps[name].Revision][0].PoolID
		default:
			pool = r.w.pools[max(0, slices.IndexFunc(r.w.pools, func(id string) bool { return r.leaders[id] == s }))]
		}
		if r.leaders[pool] != s {
			violated(fencesLeaders, "%s wrote %s without leading the pool %s", s.name, op.Path, pool)
		}
	}
}

// judgeEdit lets a write change what its author asked for, all of it, and nothing else. A write from a stale read breaks that.
func (r *record) judgeEdit(author any, reverted bool) {
	before := r.facts
	changed := r.takeFacts()
	q, byUser := author.(*request)
	for _, name := range changed {
		r.w.trace.note("", "%s is %q", name, r.facts[name])
		switch {
		case byUser && q.mayChange(name, before[name]):
		case !byUser && reverted && !strings.HasSuffix(name, " run"):
		default:
			violated(keepsChanges, "%s went from %q to %q, which nobody asked for", name, before[name], r.facts[name])
		}
	}
	if !byUser {
		return
	}
	switch q.applied++; {
	case q.applied > 1:
		violated(keepsChanges, "%s was applied twice", q)
	case q.refused:
		violated(keepsChanges, "%s was applied after the user was told that it had failed", q)
	case !q.holds(r.facts):
		violated(keepsChanges, "%s was applied in part: %v", q, r.facts)
	}
}

func (r *record) judgeWork(h *host, work *domain.Work) {
	var given domain.Bytes
	for _, a := range work.Assignments {
		if a.Order != domain.OrderHold {
			given += a.Memory
		}
	}
	if given > h.memory {
		violated(keepsCapacity, "%s has %s, and is given %s", h.name, h.memory, given)
	}
}

func (w *world) judgeStart(h *host, key string) {
	if !w.record.started[[2]string{h.name, key}] {
		violated(onlyOwn, "%s starts %s, which no leader told it to run", h.name, key)
	}
}

// judgeRemoval lets an agent end only what the tree has ended, what has outstayed its lease, and all when its host shuts down.
func (w *world) judgeRemoval(h *host, key string) {
	if key == foreignKey {
		violated(onlyOwn, "%s removes a container that is not an instance", h.name)
	}
	a, c := w.record.assignment(h, key), h.container(key)
	switch {
	case c == nil, !c.running, c.quitting, a == nil, a.Order == domain.OrderStop, node.Exit(h.exit.Load()) == node.ExitHandOver:
	case c.lease > 0 && c.leaseLeft() <= 0:
	default:
		violated(keepsRunning, "the agent stops %s, which is still assigned to it", c)
	}
}

func exclusive(spec *domain.InstanceSpec) bool { return imageOf(spec).mode != domain.DisconnectReplace }

// disturbs reports whether a start or an end of the container breaks the promise that the control plane's failures cause none.
func (w *world) disturbs(c *container) bool {
	return w.sheltered && (imageOf(c.spec).mode != domain.DisconnectFence || !c.host.leasesAtRisk)
}

func (w *world) judgeRun(c *container) {
	if w.disturbs(c) {
		violated(keepsRunning, "%s was started, though only the control plane had failed", c)
	}
	var used domain.Bytes
	for _, other := range w.running() {
		if other != c && exclusive(c.spec) && other.spec.ServiceID == c.spec.ServiceID && other.spec.Index == c.spec.Index {
			violated(neverTwice, "%s runs beside %s", c, other)
		}
		if other.host == c.host && !w.givenUp(other) {
			used += imageOf(other.spec).memory
		}
	}
	if used > c.host.memory {
		violated(keepsCapacity, "%s has %s, and runs %s with %s", c.host.name, c.host.memory, used, c)
	}
}

// givenUp reports whether a leader may have dropped a container along with its host, after which it no longer counts as given.
func (w *world) givenUp(c *container) bool {
	return w.record.assignment(c.host, c.key) == nil && c.born.Sub(c.host.troubledAt) < longestFault
}

func (w *world) noteTroubles() {
	for _, h := range w.hosts {
		if h.down+h.flaky > 0 || !w.record.alive(h) {
			h.troubledAt = time.Now()
		}
	}
}

func (w *world) judgeEnd(c *container, why string) {
	if w.disturbs(c) {
		violated(keepsRunning, "%s ended, though only the control plane had failed: %s", c, why)
	}
}

func (w *world) running() (all []*container) {
	for _, h := range w.hosts {
		for _, c := range h.containers {
			if c.running {
				all = append(all, c)
			}
		}
	}
	return all
}

// reasonPatience is how long a leader that is in touch may take to place an instance, or say why it cannot.
const reasonPatience = 8 * time.Second

func (w *world) judgeWaits() {
	unexplained := map[string]time.Time{}
	for _, s := range w.record.services() {
		if leader := w.record.leaders[s.PoolID]; leader == nil || !leader.flowing() || leader.slow > 0 {
			continue
		}
		for index := range s.wanted() {
			if w.record.placed(s, index) || w.record.reason(s, index) != "" {
				continue
			}
			slot := domain.Slot(s.ID, index)
			since, known := w.unexplained[slot]
			if !known {
				since = time.Now()
			}
			if unexplained[slot] = since; time.Since(since) > reasonPatience {
				violated(saysWhy, "no host is told to run %s/%d, and for %s its leader has given no reason", s, index, time.Since(since))
			}
		}
	}
	w.unexplained = unexplained
}

func (r *record) placed(s service, index int) bool {
	return slices.ContainsFunc(r.w.hosts, func(h *host) bool {
		return slices.ContainsFunc(r.assignments(h), func(a domain.Assignment) bool {
			return a.Service == s.ID && a.Index == index && a.Order == domain.OrderRun
		})
	})
}
