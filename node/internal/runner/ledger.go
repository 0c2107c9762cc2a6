package runner

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"serviced/domain"
	"serviced/internal/await"
	"serviced/node/internal/instance"
)

// user is an instance or a shell, from just before its first start until nothing of it runs. It does not change.
type user struct {
	id  slotID
	dir instance.Dir
	// retired is a task that has finished. It has its volumes mounted, and no part in later pauses.
	retired bool

	App, Service string
	// Name is for people.
	Name    string
	Shell   bool `json:",omitempty"`
	Hooked  bool `json:",omitempty"` // it has a Snapshot.Pause
	Volumes []use
}

type use struct {
	domain.Copy
	Writes bool `json:",omitempty"`
}

// userFile outlasts the spec, which a stop removes first.
func userFile(dir instance.Dir) string { return dir.Join("volumes.json") }

func newUser(id slotID, dir instance.Dir, spec *domain.InstanceSpec) *user {
	u := &user{id: id, dir: dir, App: spec.AppID, Service: spec.ServiceID, Name: fmt.Sprintf("%s/%d", spec.Path, spec.Index), Hooked: spec.Snapshot.Pause != ""}
	for _, m := range spec.Mounts {
		if v, ok := spec.Volumes[m.Name]; ok {
			u.Volumes = append(u.Volumes, use{Copy: v.Copy, Writes: !m.ReadOnly})
		}
	}
	return u
}

func (u *user) writes() bool {
	return !u.retired && slices.ContainsFunc(u.Volumes, func(v use) bool { return v.Writes })
}

// ledger knows who uses which volumes, and which applications are paused for a snapshot.
// It has a lock in place of the loop, since shells start outside that and a pause cannot wait for a pass.
type ledger struct {
	clock instance.Clock
	wake  await.Signal // the loop

	mu       sync.Mutex
	users    map[instance.Dir]*user
	releases map[instance.Dir]func()
	pauses   map[string]*pause // the last of each application
	// open is set while the ledger is complete: from when the runner has adopted what runs, until it ends.
	open bool
}

func newLedger(clock instance.Clock) *ledger {
	return &ledger{
		clock: clock, wake: await.NewSignal(),
		users: map[instance.Dir]*user{}, releases: map[instance.Dir]func(){}, pauses: map[string]*pause{},
	}
}

// Uses reports whether anything on the host may have a copy mounted. It is true until the runner has adopted what runs.
func (r *Runner) Uses(appID string, c domain.Copy) bool {
	g := r.ledger
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, u := range g.users {
		if u.App == appID && slices.ContainsFunc(u.Volumes, func(v use) bool { return v.Name == c.Name && v.Generation == c.Generation }) {
			return true
		}
	}
	return !g.open
}

// user is nil if the directory has none.
func (g *ledger) user(dir instance.Dir) *user {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.users[dir]
}

// obstacle says why a user may not start, and until when if that passes by itself.
func (g *ledger) obstacle(u *user) (why string, until time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.obstacleLocked(u)
}

func (g *ledger) obstacleLocked(u *user) (why string, until time.Duration) {
	if len(u.Volumes) == 0 {
		return "", 0
	}
	if p := g.pauses[u.App]; p.inForce(g.clock.Now()) {
		return "waiting for a snapshot's pause to end", p.deadline
	}
	for _, other := range g.users {
		for _, theirs := range other.Volumes {
			differs := func(v use) bool { return v.Name == theirs.Name && v.Generation != theirs.Generation }
			// The order keeps the message from changing at each pass.
			if other.App == u.App && other.dir != u.dir && slices.ContainsFunc(u.Volumes, differs) {
				why = max(why, fmt.Sprintf("waiting for %s to end, which has another copy of the volume %s", other.Name, theirs.Name))
			}
		}
	}
	return why, 0
}

// admit enters a user whose directory exists, unless there is an obstacle.
func (g *ledger) admit(u *user) (why string, until time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if why, until = g.obstacleLocked(u); why == "" {
		g.users[u.dir] = u
	}
	return why, until
}

// admitShell waits for a pause to end, but for nothing that may last.
func (g *ledger) admitShell(ctx context.Context, u *user) error {
	for {
		why, until := g.admit(u)
		switch {
		case why == "":
			return nil
		case until == 0:
			return domain.Errorf(domain.Conflict, "the volumes are being switched, so try again: the host is %s", why)
		case !await.Pause(ctx, pausePoll):
			return context.Cause(ctx)
		}
	}
}

// recall enters what an earlier agent left. A pause that it began is lifted, and can no longer succeed.
func (g *ledger) recall(id slotID, dir instance.Dir, spec *domain.InstanceSpec) {
	u := &user{id: id, dir: dir}
	if spec != nil {
		u = newUser(id, dir, spec)
	} else if instance.Load(userFile(dir), u) != nil {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.users[dir] = u
	if last, err := dir.ReadQuiet(g.clock); err == nil && last.Operation != "" {
		g.inherit(u, last)
	}
}

// keep holds a user's volumes in place of those of its last start.
func (g *ledger) keep(dir instance.Dir, release func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.release(dir)
	g.releases[dir] = release
}

func (g *ledger) release(dir instance.Dir) {
	if release := g.releases[dir]; release != nil {
		release()
		delete(g.releases, dir)
	}
}

// retire lets a finished task be removed without spoiling a pause that begins later.
func (g *ledger) retire(dir instance.Dir) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if u := g.users[dir]; u != nil {
		retired := *u
		retired.retired = true
		g.users[dir] = &retired
	}
}

// drop forgets a user once nothing of it runs.
func (g *ledger) drop(dir instance.Dir) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.release(dir)
	u := g.users[dir]
	if u == nil {
		return
	}
	delete(g.users, dir)
	if p := g.pauses[u.App]; p.inForce(g.clock.Now()) && (len(u.Volumes) > 0 && !u.retired || p.members[dir] != nil) {
		delete(p.members, dir)
		g.lift(p, fmt.Errorf("%s ended during the pause", u.Name))
	}
	maps.DeleteFunc(g.pauses, func(_ string, p *pause) bool { return g.clock.Now() > p.deadline+forgetPauseAfter })
	if len(u.Volumes) > 0 {
		g.wake.Wake()
	}
}

func (g *ledger) setOpen(open bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.open = open
}

// close lets go of the volumes. It lifts no pause: those lapse, as when an agent is killed.
func (g *ledger) close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.open = false
	for dir := range g.releases {
		g.release(dir)
	}
}
