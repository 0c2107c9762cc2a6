package runner

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"serviced/domain"
	"serviced/internal/await"
	"serviced/internal/rpc"
	"serviced/node/internal/instance"
)

const (
	// pausePoll is how often an operator's command that waits for a pause looks again.
	pausePoll        = 20 * time.Millisecond
	forgetPauseAfter = time.Hour
)

// pause is one application's pause for a snapshot. The ledger's lock guards it.
type pause struct {
	rpc.Order
	id       string
	deadline time.Duration
	members  map[instance.Dir]*member
	// writers are those that ran when it began. Each must become a member.
	writers []*user
	// lifted means that the members have been let go, and closed that the leader has been told how it went.
	lifted, closed bool
	broken         error
}

// member is a user that has been told to keep still.
type member struct {
	*user
	freeze bool
	// supervisor is the one that obeyed, and is empty if there was none.
	supervisor string
}

func (p *pause) inForce(now time.Duration) bool { return p != nil && !p.lifted && now < p.deadline }

func (g *ledger) tell(m *member, order instance.Quiet) error {
	err := m.dir.WriteQuiet(g.clock, order)
	if err == nil {
		_, err = m.dir.Ring()
	}
	if err != nil {
		return fmt.Errorf("the agent cannot reach the supervisor of %s: %w", m.Name, err)
	}
	return nil
}

// lift lets the members go. With a cause, the pause counts as broken.
func (g *ledger) lift(p *pause, cause error) {
	p.broken = cmp.Or(p.broken, cause)
	order := instance.Quiet{ID: p.id}
	if !p.closed { // whichever agent gets the rest of this attempt must refuse it
		order.Operation, order.Attempt = p.Operation, p.Attempt
	}
	for _, m := range p.members {
		p.broken = cmp.Or(p.broken, g.tell(m, order)) // a pause that cannot be lifted lapses
	}
	p.lifted = true
	g.wake.Wake()
}

// inherit takes over a pause that an earlier agent did not see to its end.
func (g *ledger) inherit(u *user, last instance.Quiet) {
	m, order := &member{user: u}, rpc.Order{App: u.App, Operation: last.Operation, Attempt: last.Attempt}
	last.Deadline = 0
	_ = g.tell(m, last) // or else it lapses
	p := g.pauses[u.App]
	if p == nil || p.Attempt < order.Attempt {
		p = &pause{
			Order: order, id: last.ID, deadline: g.clock.Now(), members: map[instance.Dir]*member{},
			lifted: true, broken: errors.New("the agent was restarted during the pause"),
		}
		g.pauses[u.App] = p
	}
	p.members[u.dir] = m
}

// current returns the pause that an order belongs to, if that has begun. It ends one of an earlier attempt.
func (g *ledger) current(order rpc.Order) (*pause, error) {
	p := g.pauses[order.App]
	switch {
	case !g.open:
		return nil, domain.Errorf(domain.Unavailable, "the agent is starting or stopping")
	case p == nil:
		return nil, nil
	case order.Attempt < p.Attempt:
		return nil, domain.Errorf(domain.Conflict, "a later leader has taken over the application's snapshots")
	case order.Attempt > p.Attempt:
		g.supersede(p)
		p.Order = order
	case p.Order == order && !p.closed:
		if !p.lifted && !p.inForce(g.clock.Now()) {
			g.lift(p, errors.New("the pause lapsed"))
		}
		return p, nil
	}
	return nil, nil
}

func (g *ledger) supersede(p *pause) {
	if !p.closed {
		p.closed = true
		g.lift(p, errors.New("a later snapshot ended the pause"))
	}
}

// order begins or extends a pause, and returns the members that must have obeyed before it is answered.
func (g *ledger) order(order rpc.PauseOrder) (*pause, []*member, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	p, err := g.current(order.Order)
	switch {
	case err != nil:
		return nil, nil, err
	case p == nil:
		p = g.begin(order.Order)
	case p.broken != nil:
		return nil, nil, domain.Errorf(domain.Conflict, "%v", p.broken)
	}
	p.deadline = max(p.deadline, g.clock.Now()+order.Lease)
	var named []*member
	for dir, u := range g.users {
		if u.App != order.App {
			continue
		}
		m := p.members[dir]
		if freeze, concerned := treatment(u, order); concerned && (m == nil || !u.Shell) {
			m = cmp.Or(m, &member{user: u, freeze: freeze})
			p.members[dir], named = m, append(named, m)
		}
		if m == nil {
			continue
		}
		if err := g.tell(m, instance.Quiet{ID: p.id, Freeze: m.freeze, Deadline: p.deadline, Operation: p.Operation, Attempt: p.Attempt}); err != nil {
			g.lift(p, err)
			return nil, nil, err
		}
	}
	return p, named, nil
}

// treatment says whether an order concerns a user, and how. An instance of an earlier revision may lack its service's hook.
func treatment(u *user, order rpc.PauseOrder) (freeze, concerned bool) {
	switch {
	case u.retired:
		return false, false
	case u.Shell:
		return true, u.writes()
	case slices.Contains(order.Hooks, u.Service):
		return !u.Hooked, u.Hooked || u.writes()
	default:
		return true, slices.Contains(order.Freeze, u.Service)
	}
}

func (g *ledger) begin(order rpc.Order) *pause {
	if last := g.pauses[order.App]; last != nil {
		g.supersede(last)
	}
	p := &pause{Order: order, id: rand.Text(), members: map[instance.Dir]*member{}}
	p.writers, g.pauses[order.App] = g.liveWriters(order.App), p
	return p
}

func (g *ledger) liveWriters(app string) (writers []*user) {
	for _, u := range g.users {
		if u.App == app && u.writes() {
			if heard, err := u.dir.Ring(); heard || err != nil {
				writers = append(writers, u)
			}
		}
	}
	return writers
}

// conclude lifts a pause for good, and returns the members whose word is still needed that it held.
func (g *ledger) conclude(order rpc.Order) (id string, members []member, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	p, err := g.current(order)
	if p == nil {
		return "", nil, cmp.Or(err, domain.Errorf(domain.Conflict, "nothing is paused for this snapshot, as after a restart of the agent"))
	}
	var missed error
	for _, u := range slices.Concat(p.writers, g.liveWriters(order.App)) {
		if p.members[u.dir] == nil {
			missed = fmt.Errorf("%s can write to a volume, and was not paused", u.Name)
		}
	}
	p.closed = true
	if g.lift(p, missed); p.broken != nil {
		return "", nil, domain.Errorf(domain.Conflict, "%v", p.broken)
	}
	for m := range maps.Values(p.members) {
		members = append(members, *m)
	}
	return p.id, members, nil
}

// standing returns why a pause is no longer in force.
func (g *ledger) standing(p *pause) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case p.inForce(g.clock.Now()):
		return nil
	case p.lifted:
		return cmp.Or(p.broken, errors.New("the pause was lifted"))
	default:
		return errors.New("the pause lapsed")
	}
}

// abort lets the members go at once, since the snapshot cannot succeed.
func (g *ledger) abort(p *pause, cause error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !p.lifted {
		g.lift(p, cause)
	}
}

func (g *ledger) obeyed(m *member, supervisor string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	m.supervisor = cmp.Or(m.supervisor, supervisor)
}

// awaitThaw keeps an operator's command out of an instance that is frozen.
func (g *ledger) awaitThaw(ctx context.Context, dir instance.Dir) {
	frozen := func() bool {
		g.mu.Lock()
		defer g.mu.Unlock()
		u := g.users[dir]
		if u == nil {
			return false
		}
		p := g.pauses[u.App]
		return p.inForce(g.clock.Now()) && p.members[dir] != nil && p.members[dir].freeze
	}
	for frozen() && await.Pause(ctx, pausePoll) {
		continue
	}
}
