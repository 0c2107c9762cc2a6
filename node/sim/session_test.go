//go:build sim

package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"serviced/coordinator"
	"serviced/internal/await"
)

const (
	sessionTimeout = 5 * time.Second
	// pulse is how often sessions look at their timeouts.
	pulse = 250 * time.Millisecond
)

// quorum is the state of the ensemble. No session expires while it is down, and each gets a fresh timeout afterwards.
type quorum struct {
	down    int
	upSince time.Time
}

// backend is a process's way to the tree. It behaves as coordinator/zookeeper does.
type backend struct{ *process }

func (backend) String() string { return "the simulated ensemble" }

func (b backend) Connect(ctx context.Context, as coordinator.Identity) (coordinator.Session, error) {
	for {
		s, _ := call(context.WithoutCancel(ctx), b.process, func(reply func(*session, error)) { reply(b.open(as), nil) })
		if s != nil {
			return s, nil
		}
		if !await.Pause(ctx, 2*pulse) {
			return nil, fmt.Errorf("%w: no server answered", coordinator.ErrUnavailable)
		}
	}
}

func (m *machine) reachesQuorum() bool { return m.cut == 0 && m.w.quorum.down == 0 }

func (m *machine) hearsQuorum() bool { return m.reachesQuorum() && m.deaf == 0 }

func (b backend) open(as coordinator.Identity) *session {
	if !b.hearsQuorum() {
		return nil
	}
	s := &session{process: b.process, held: must(b.w.tree.Connect(context.Background(), as)), done: make(chan struct{}), changed: make(chan struct{})}
	s.reconnect()
	b.w.sessions = append(b.w.sessions, s)
	return s
}

// session is both ends of one.
type session struct {
	*process
	held              coordinator.Session // the server's end
	expired           bool
	heardAt, brokenAt time.Time
	newest            *connection

	mu      sync.Mutex
	current *connection // nil while the client has none
	count   int
	changed chan struct{}
	done    chan struct{}
}

// connection keeps messages in order, and holds them while they cannot get through.
type connection struct {
	*session
	requests, replies pipe
	broken            chan struct{}
	watches           []watch // as the client knows them
}

type pipe struct {
	open     func() bool
	messages []event
	stalled  bool
}

func (c *connection) send(p *pipe, deliver func()) {
	wait := c.latency()
	if n := len(p.messages); n > 0 {
		wait = max(wait, time.Until(p.messages[n-1].at))
	}
	p.messages = append(p.messages, event{at: time.Now().Add(wait), do: deliver})
	c.w.after(wait, p.pump)
}

func (p *pipe) pump() {
	if len(p.messages) == 0 || p.messages[0].at.After(time.Now()) {
		return
	}
	if !p.open() {
		p.stalled = true
		return
	}
	first := p.messages[0]
	p.messages = p.messages[1:]
	first.do()
}

func (c *connection) resume(p *pipe) {
	if p.stalled && p.open() {
		p.stalled = false
		for range p.messages {
			c.w.after(0, p.pump)
		}
	}
}

func (s *session) reconnect() {
	c := &connection{session: s, broken: make(chan struct{})}
	// What was sent may arrive after the client has given up on it, but not once the session has moved.
	c.requests.open = func() bool { return s.reachesQuorum() && !s.expired && s.newest == c }
	c.replies.open = func() bool { return s.hearsQuorum() && !s.frozen() && !await.Closed(c.broken) }
	if s.newest != nil {
		for _, w := range s.newest.watches {
			w.watcher.Notify(w.path)
		}
	}
	s.newest, s.heardAt = c, time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !await.Closed(s.done) {
		s.count++
		s.use(c)
	}
}

// use changes the client's connection. The caller holds s.mu.
func (s *session) use(c *connection) {
	if s.current != nil {
		close(s.current.broken)
	}
	s.current = c
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *session) connected() bool {
	link, _ := s.Link()
	return link.Up
}

func (s *session) disconnect() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current != nil {
		s.w.trace.note(s.name, "loses its connection")
		s.brokenAt = time.Now()
		s.use(nil)
	}
}

// end is the client's, and returns the connection that it had.
func (s *session) end() *connection {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := s.current
	if !await.Closed(s.done) {
		close(s.done)
		s.use(nil)
	}
	return last
}

func (s *session) expire() {
	if !s.expired {
		s.w.trace.note(s.name, "has its session ended")
		s.expired = true
		s.held.Close()
		s.w.record.sessionEnded(s)
	}
}

// flowing reports whether messages get through both ways.
func (s *session) flowing() bool {
	return s.connected() && s.hearsQuorum() && !s.expired && !s.frozen() && !s.crashed()
}

func (w *world) tendSessions() {
	for _, s := range w.sessions {
		s.tend()
	}
	w.sessions = slices.DeleteFunc(w.sessions, func(s *session) bool { return s.expired && await.Closed(s.done) })
}

func (s *session) tend() {
	if s.flowing() && time.Since(s.heardAt) >= sessionTimeout/3 {
		s.heardAt = time.Now()
	}
	if q := s.w.quorum; q.down == 0 && min(time.Since(s.heardAt), time.Since(q.upSince)) > sessionTimeout {
		s.expire()
	}
	s.newest.resume(&s.newest.requests)
	s.newest.resume(&s.newest.replies)
	switch {
	case s.crashed():
		s.end()
	case s.frozen(), await.Closed(s.done):
	case s.connected():
		if s.w.quorum.down > 0 || s.expired && s.hearsQuorum() || time.Since(s.heardAt) > sessionTimeout*2/3 {
			s.disconnect()
		}
	case s.expired && s.hearsQuorum(), time.Since(s.brokenAt) > 3*sessionTimeout:
		s.end()
	case s.hearsQuorum() && s.w.chance.oneIn(2):
		s.w.trace.note(s.name, "reconnects")
		s.reconnect()
	}
}

func (s *session) Link() (coordinator.Link, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return coordinator.Link{Up: s.current != nil, Count: s.count}, s.changed
}

func (s *session) Timeout() time.Duration { return sessionTimeout }

func (s *session) Done() <-chan struct{} { return s.done }

func (s *session) Close() {
	s.awake()
	if c := s.end(); c != nil && !s.crashed() {
		s.w.after(0, func() { c.send(&c.requests, s.expire) })
	}
}

// ask makes one request. The server's end runs serve, and the client's the function that it returns. Lost is the error for a lost reply.
func (s *session) ask(ctx context.Context, lost error, serve func(*connection) (arrive func() error)) error {
	s.awake()
	defer s.awake()
	s.mu.Lock()
	c := s.current
	s.mu.Unlock()
	switch {
	case await.Closed(s.done), s.crashed():
		s.end()
		return coordinator.ErrSessionEnded
	case c == nil, ctx.Err() != nil:
		return errors.Join(coordinator.ErrUnavailable, ctx.Err())
	}
	replies := make(chan error, 1)
	s.w.after(0, func() {
		c.send(&c.requests, func() {
			arrive := serve(c)
			c.send(&c.replies, func() { replies <- arrive() })
		})
	})
	select {
	case err := <-replies:
		return err
	case <-c.broken:
	case <-s.killed:
	case <-ctx.Done():
	}
	return errors.Join(lost, ctx.Err())
}

// watch is a client's watcher, as the tree holds it.
type watch struct {
	on      *connection
	path    string
	list    bool
	watcher coordinator.Watcher
}

// Notify is called only within the world's own calls of the tree.
func (w watch) Notify(string) {
	w.on.send(&w.on.replies, func() {
		w.on.watches = slices.DeleteFunc(w.on.watches, func(other watch) bool { return other == w })
		w.watcher.Notify(w.path)
	})
}

func (w watch) forTree() coordinator.Watcher {
	switch w.watcher.(type) {
	case nil:
		return nil
	case coordinator.IfPresent:
		return coordinator.IfPresent{Watcher: w}
	default:
		return w
	}
}

// arrival notes the watch that a read with this outcome has set.
func (w watch) arrival(err error) func() error {
	_, ifPresent := w.watcher.(coordinator.IfPresent)
	set := w.watcher != nil && (err == nil || errors.Is(err, coordinator.ErrNoNode) && !w.list && !ifPresent)
	return func() error {
		if set && !slices.Contains(w.on.watches, w) {
			w.on.watches = append(w.on.watches, w)
		}
		return err
	}
}

func (s *session) Get(ctx context.Context, path string, watcher coordinator.Watcher) (coordinator.Node, error) {
	var node coordinator.Node
	if err := s.ask(ctx, coordinator.ErrUnavailable, func(c *connection) func() error {
		w := watch{on: c, path: path, watcher: watcher}
		var err error
		node, err = s.held.Get(context.Background(), path, w.forTree())
		return w.arrival(err)
	}); err != nil {
		return coordinator.Node{}, err
	}
	return node, nil
}

func (s *session) Children(ctx context.Context, path string, watcher coordinator.Watcher) ([]string, error) {
	var names []string
	if err := s.ask(ctx, coordinator.ErrUnavailable, func(c *connection) func() error {
		w := watch{on: c, path: path, list: true, watcher: watcher}
		var err error
		names, err = s.held.Children(context.Background(), path, w.forTree())
		return w.arrival(err)
	}); err != nil {
		return nil, err
	}
	return names, nil
}

func (s *session) Commit(ctx context.Context, ops ...coordinator.Op) error {
	ops = slices.Clone(ops)
	for i := range ops {
		ops[i].Data = slices.Clone(ops[i].Data)
		ops[i] = weakened(ops[i])
	}
	if slices.ContainsFunc(ops, isWrite) {
		_, _ = call(context.WithoutCancel(ctx), s.process, func(reply func(struct{}, error)) { // ask notices a crash
			s.springTrap(ops, true)
			reply(struct{}{}, nil)
		})
	}
	return s.ask(ctx, coordinator.ErrUncertain, func(*connection) func() error {
		err := s.held.Commit(context.Background(), ops...)
		if err == nil && slices.ContainsFunc(ops, isWrite) {
			s.w.record.accepted(s, ctx.Value(authorKey{}), ops)
			s.springTrap(ops, false)
		}
		return func() error { return err }
	})
}

func (s *session) springTrap(ops []coordinator.Op, early bool) {
	if t := s.trap; t != nil && t.early == early && slices.ContainsFunc(ops, func(op coordinator.Op) bool { return strings.HasPrefix(op.Path, root+t.below) }) {
		s.trap = nil
		s.w.trace.note(s.name, "FAULT: at this write")
		t.spring(s)
	}
}

func isWrite(op coordinator.Op) bool { return op.Kind != coordinator.OpCheck }
