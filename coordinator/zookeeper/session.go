package zookeeper

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"serviced/coordinator"
	"serviced/coordinator/internal/rules"
)

// giveUpAfter is how many timeouts a session lasts without a connection. Only a server can say that it
// has expired, and one that has lost its data never does: it hangs up on a client that has seen more.
const giveUpAfter = 3

// session is one ZooKeeper session, over a series of links.
type session struct {
	backend  *Backend
	identity coordinator.Identity
	timeout  atomic.Int64
	cancel   context.CancelFunc
	done     chan struct{}
	released chan struct{} // closes when it has no connection left
	spare    sync.Pool     // of buffers for large commits

	// Only whoever is connecting uses these.
	ticket   ticket
	ensemble *ensemble
	server   int

	mu      sync.Mutex
	current *link // nil while there is no connection
	count   int
	changed chan struct{}
	ended   error
}

func newSession(b *Backend, as coordinator.Identity) *session {
	return &session{
		backend:  b,
		identity: as,
		done:     make(chan struct{}),
		released: make(chan struct{}),
		ticket:   ticket{timeout: b.timeout},
		server:   rand.N(len(b.ensemble.Load().servers)),
		changed:  make(chan struct{}),
	}
}

func (s *session) start(ctx context.Context, first *link) {
	ctx, s.cancel = context.WithCancel(ctx)
	s.adopt(first, nil)
	go s.keep(ctx, first)
}

// keep replaces each link that breaks, until the session ends.
func (s *session) keep(ctx context.Context, l *link) {
	defer close(s.released)
	log := s.backend.log
	for {
		select {
		case <-ctx.Done():
			l.closeSession()
			return
		case <-l.broken:
			log.WarnContext(ctx, "lost the connection to ZooKeeper", "server", s.ensemble.servers[s.server], "cause", l.cause)
		case <-s.ensemble.left:
		}
		l.retire()
		next, err := s.reconnect(ctx, l)
		if err != nil {
			if s.end(fmt.Errorf("%w: %s", coordinator.ErrSessionEnded, err.Error())) {
				log.WarnContext(ctx, "the ZooKeeper session has ended", "cause", err)
			}
			return
		}
		s.adopt(next, l)
		l = next
		log.InfoContext(ctx, "reconnected to ZooKeeper", "server", s.ensemble.servers[s.server])
	}
}

func (s *session) reconnect(ctx context.Context, old *link) (*link, error) {
	limit := giveUpAfter * s.Timeout()
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	pause(ctx, minPause)
	s.ticket.lastSeen = max(s.ticket.lastSeen, old.wire.lastSeen.Load())
	l, err := s.connect(ctx)
	if err != nil && !errors.Is(err, errExpired) {
		return nil, fmt.Errorf("it was given up after %s: %w", limit, err)
	}
	return l, err
}

// adopt puts a link in use. The old link's watchers are told under the same lock, so they
// hear before any call succeeds on the new one, and find it up when they read again.
func (s *session) adopt(l, old *link) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended != nil {
		return
	}
	if old != nil {
		old.watches.fireAll()
	}
	select {
	case <-l.broken: // lose may already have come and gone
	default:
		s.count++
		s.use(l)
	}
}

func (s *session) lose(l *link) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == l {
		s.use(nil)
	}
}

// use changes the link. The caller holds s.mu.
func (s *session) use(l *link) {
	s.current = l
	close(s.changed)
	s.changed = make(chan struct{})
}

// end reports whether this is what ended the session.
func (s *session) end(why error) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended != nil {
		return false
	}
	s.ended = why
	close(s.done)
	s.use(nil)
	s.cancel()
	return true
}

// acquire returns the link for a call.
func (s *session) acquire(ctx context.Context) (*link, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.ended != nil:
		return nil, s.ended
	case s.current == nil:
		return nil, s.noLink()
	}
	return s.current, rules.Abandoned(ctx)
}

// distrust drops a link that failed a call; the next handshake finds out whether the session lives.
// If the session has ended, it says why, and leaves the link to carry the request to close it.
func (s *session) distrust(l *link, cause error) error {
	s.mu.Lock()
	ended := s.ended
	s.mu.Unlock()
	if ended == nil {
		l.fail(cause)
	}
	return ended
}

func (s *session) noLink() error {
	return fmt.Errorf("%w: no connection to ZooKeeper at %s", coordinator.ErrUnavailable, s.backend)
}

func (s *session) Link() (coordinator.Link, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return coordinator.Link{Up: s.current != nil, Count: s.count}, s.changed
}

func (s *session) Timeout() time.Duration { return time.Duration(s.timeout.Load()) }

func (s *session) Done() <-chan struct{} { return s.done }

func (s *session) Close() {
	s.end(coordinator.ErrSessionEnded)
	<-s.released
}
