//go:build sim

package sim

import (
	"fmt"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"serviced/domain"
	"serviced/node/internal/instance"
)

// This file has what must hold once faults have stopped.

const (
	// restPatience outlasts the longest wait that the product has, of ten minutes.
	restPatience = 15 * time.Minute
	restFor      = 4 * time.Second
)

// awaitRest waits until look has found nothing amiss for a while.
func (w *world) awaitRest(promise string, pause time.Duration, look func() string) {
	for began, unrest := time.Now(), time.Now(); ; w.run(pause) {
		amiss := look()
		if amiss == "" && time.Since(unrest) >= restFor {
			break
		}
		if amiss != "" {
			if unrest = time.Now(); time.Since(began) > restPatience {
				violated(promise, "%s after the last fault, %s", restPatience, amiss)
			}
		}
	}
	w.trace.note("", "the cluster is at rest")
}

// unrest says how the engines differ from what users have asked for.
func (w *world) unrest() string {
	if w.requests > 0 {
		return "a user's request has no answer"
	}
	for _, pool := range w.pools {
		// After an outage, the session of a leader that is gone holds the seat until it expires.
		if leader := w.record.leaders[pool]; leader == nil || !leader.flowing() || w.record.nodes[root+"leaders/"+pool] == nil {
			return "the pool " + pool + " has no leader"
		}
		if backlog := w.record.backlogs[pool]; backlog != nil {
			if i := slices.IndexFunc(backlog.Waits, w.endsByItself); i >= 0 {
				return fmt.Sprintf("%v have a wait that should end by itself: %s", backlog.Waits[i].Subjects, backlog.Waits[i].Reason)
			}
		}
	}
	for _, m := range w.masters {
		if !m.answers() || !m.store.Connected() {
			return m.name + " is not connected"
		}
		for _, app := range m.store.Apps() {
			if app.Current().Rolling() {
				return "the update of " + app.Tree.Path(app.ID) + " has not ended"
			}
		}
	}
	for _, h := range w.hosts {
		if amiss := w.hostUnrest(h); amiss != "" && !h.retired {
			return h.name + " " + amiss
		}
	}
	return w.servicesUnrest()
}

func (w *world) servicesUnrest() string {
	spare := w.running()
	for _, s := range w.record.services() {
		for index := range s.wanted() {
			slices.SortStableFunc(spare, func(a, b *container) int { return b.status.StartedAt.Compare(a.status.StartedAt) }) // the successor first
			var c *container
			if i := slices.IndexFunc(spare, func(c *container) bool { return c.spec.ServiceID == s.ID && c.spec.Index == index }); i >= 0 {
				c = spare[i]
				spare = slices.Delete(spare, i, i+1)
			}
			if amiss := w.instanceUnrest(s, index, c); amiss != "" {
				return fmt.Sprintf("%s/%d %s; its leader's reason is %q", s, index, amiss, w.record.reason(s, index))
			}
		}
	}
	for _, c := range spare {
		// A copy serves for as long as its successor is not healthy.
		if !slices.ContainsFunc(w.running(), func(other *container) bool {
			return other != c && other.spec.ServiceID == c.spec.ServiceID && other.spec.Index == c.spec.Index && imageOf(other.spec).broken != imageOf(c.spec).broken
		}) {
			return fmt.Sprintf("%s runs, and is one too many", c)
		}
	}
	return ""
}

// endsByItself leaves out the moves of volumes, which are for the snapshot loop, and all that may wait behind a broken image.
func (w *world) endsByItself(wait domain.Wait) bool {
	return strings.Contains(wait.Reason, "must lapse before another starts") ||
		wait.Routine && !strings.Contains(wait.Reason, "volume is being moved") && len(w.broken()) == 0
}

// broken lists the services that have, or run, an image that is never healthy.
func (w *world) broken() []service {
	return slices.DeleteFunc(w.record.services(), func(s service) bool {
		return !parseImage(s.ImageID).broken &&
			!slices.ContainsFunc(w.running(), func(c *container) bool { return c.spec.ServiceID == s.ID && imageOf(c.spec).broken })
	})
}

// stuck reports whether a service's change may wait for good: behind a broken image, or for an instance that has no place.
func (w *world) stuck(id string) bool {
	return len(w.broken()) > 0 || slices.ContainsFunc(w.record.services(), func(s service) bool {
		for index := range s.wanted() {
			if s.ID == id && strings.Contains(w.record.reason(s, index), "no host fits") {
				return true
			}
		}
		return false
	})
}

func (w *world) hostUnrest(h *host) string {
	if !slices.ContainsFunc(w.sessions, func(s *session) bool { return s.process == h.process && s.flowing() }) || !w.record.alive(h) {
		return "is not alive"
	}
	for _, c := range h.containers {
		if a := w.record.assignment(h, c.key); a == nil || a.Order != domain.OrderRun || !c.running || c.status.Health == "" {
			return fmt.Sprintf("has %s, which is not both assigned and running", c)
		}
	}
	for _, a := range w.record.assignments(h) {
		if h.container(a.Key()) == nil && (a.Order != domain.OrderHold || !w.stuck(a.Service)) {
			return fmt.Sprintf("has no container for %s, whose order is %q", short(a.Key()), a.Order)
		}
	}
	return ""
}

func (r *record) alive(h *host) bool {
	for node, owner := range r.owners {
		if owner.process == h.process && strings.HasPrefix(node, root+"alive/") {
			return true
		}
	}
	return false
}

// instanceUnrest accepts an instance that is not as it should be only for a reason that is both given and true.
func (w *world) instanceUnrest(s service, index int, c *container) string {
	var amiss string
	switch {
	case c == nil:
		amiss = "does not run"
	case c.spec.Image != s.ImageID && !s.app.Controls[s.ID].Halted:
		amiss = "runs " + c.spec.Image + " in place of " + s.ImageID
	case w.record.hostRecord(c.host).Draining && len(s.Volumes) == 0:
		amiss = "runs on " + c.host.name + ", which is drained"
	default:
		return ""
	}
	if w.record.reason(s, index) == "" {
		return amiss
	}
	if h := w.roomFor(s, c); h != nil && (c == nil || !w.heldUp(s)) {
		return amiss + ", though " + h.name + " has room"
	}
	return ""
}

// heldUp reports whether a service has an instance that is not healthy, behind which a change of the others may wait.
func (w *world) heldUp(s service) bool {
	healthy := 0
	for _, c := range w.running() {
		if c.spec.ServiceID == s.ID && !imageOf(c.spec).broken {
			healthy++
		}
	}
	return healthy < s.wanted() || parseImage(s.ImageID).broken
}

// roomFor finds a host that could start an instance of the service, beside all that it has been given.
func (w *world) roomFor(s service, old *container) *host {
	need := parseImage(s.ImageID).memory
	if old != nil {
		need = max(need, imageOf(old.spec).memory)
	}
	for _, h := range w.hosts {
		free := h.memory
		for _, a := range w.record.assignments(h) {
			free -= a.Memory
		}
		fits := h.pool == s.PoolID && !w.record.hostRecord(h).Cordoned
		if volume, placed := s.app.Data.Volumes["data"]; placed && len(s.Volumes) > 0 {
			fits = volume.HostID == w.record.hostIDs[h.name]
		}
		if fits && !h.retired && free >= need {
			return h
		}
	}
	return nil
}

// footprint counts all that could leak.
func (w *world) footprint() map[string]int {
	counts := map[string]int{"goroutines": runtime.NumGoroutine(), "sessions": len(w.sessions)}
	for node := range w.record.nodes {
		// A removed application's volumes wait for the snapshot loop, which does not run here.
		if dir, _ := split(node); dir != "remains" {
			counts["nodes in "+dir]++
		}
	}
	for _, s := range w.sessions {
		for _, watch := range s.newest.watches {
			if dir, _ := split(watch.path); dir != "remains" {
				counts["watches in "+dir]++
			}
		}
	}
	for _, h := range w.hosts {
		if !h.retired {
			counts["containers"] += len(h.containers)
			counts["watched files"] += h.files.count()
			counts["instance directories"] += len(must(instance.List(filepath.Join(h.dataDir(), "instances", string(domain.RuntimeDocker)))))
		}
		counts["assignments"] += len(w.record.assignments(h))
	}
	return counts
}

// growth says what there is more of than in an earlier footprint.
func (w *world) growth(before map[string]int) string {
	now := w.footprint()
	for _, what := range slices.Sorted(maps.Keys(now)) {
		if now[what] > before[what] {
			return fmt.Sprintf("with every application removed there are %d %s, where there were %d at first", now[what], what, before[what])
		}
	}
	return ""
}
