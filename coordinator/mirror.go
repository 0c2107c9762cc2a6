package coordinator

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"sync"

	"serviced/internal/await"
)

// Entry is a child as a Mirror read it: its Node or, in a Dir with Lists, its sorted Children.
type Entry struct {
	Node
	Children []string
}

// ErrOutdated is for an Apply that finds that its entry has changed again. That is no failure: the child is read once more.
var ErrOutdated = errors.New("the entry is outdated")

// Dir is a node whose children a Mirror follows.
type Dir struct {
	Path string
	// Lists follows each child's own list of children instead of its data.
	Lists bool
	// Apply is given each child that is new or changed, and a nil entry for one that is gone.
	// Calls for one name come in order, and may skip states; calls for different names may be
	// concurrent. It may read through s, but must not wait for Settle. After a failure it is called again.
	Apply func(ctx context.Context, s Session, name string, e *Entry) error
}

// Mirror feeds a cache from watches. It is safe for concurrent use.
type Mirror struct {
	seed maphash.Seed
	dirs []*followedDir

	// mu guards what follows, and the state of every dir and child. Watchers take it
	// while the session holds its own lock, so the session is never called under it.
	mu      sync.Mutex
	session Session // that of the latest Run
	running bool
	stopped error // why the latest Run returned
	pass    *pass // nil unless a live connection is being followed
	// progress closes, and is replaced, when a Settle may have something new to see.
	progress chan struct{}
}

// NewMirror returns a mirror of the dirs that knows nothing yet.
func NewMirror(dirs ...Dir) *Mirror {
	m := &Mirror{seed: maphash.MakeSeed(), progress: make(chan struct{})}
	for _, dir := range dirs {
		m.dirs = append(m.dirs, newFollowedDir(m, dir))
	}
	return m
}

// Run follows the dirs until ctx or the session ends, and reads everything again after each reconnect.
// No Apply outlasts it. It may then be called with another session, and applies only what differs.
// If a dir is missing it fails with ErrNoNode, and does not take that as the removal of its children.
func (m *Mirror) Run(ctx context.Context, s Session) error {
	m.mu.Lock()
	if m.running {
		m.mu.Unlock()
		return fmt.Errorf("%w: the mirror is already running", ErrInvalid)
	}
	m.session, m.running = s, true
	m.announce()
	m.mu.Unlock()

	var err error
	for err == nil {
		err = m.followLink(ctx, s)
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	m.running, m.stopped = false, err
	m.announce()
	return err
}

// followLink follows the dirs, or waits, for as long as the link stays as it is.
func (m *Mirror) followLink(ctx context.Context, s Session) error {
	link, changed := s.Link()
	var fatal <-chan error
	if link.Up && ctx.Err() == nil {
		p := m.startPass(ctx, s, link)
		defer p.stop()
		fatal = p.fatal
	}
	select {
	case <-changed:
		return nil
	case err := <-fatal:
		return err
	case <-s.Done():
		return ErrSessionEnded
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Settle returns once the first load is done and every change that the session was told of before
// the call has been applied. After a Commit on that session, that is every change before the commit.
//
// It waits for the first Run. It fails promptly with ErrUnavailable while the link is down, with
// ErrSessionEnded between sessions, and with the error of any child that is yet to be tried again.
func (m *Mirror) Settle(ctx context.Context) error {
	var (
		followed *pass
		ticket   uint64
	)
	for {
		m.mu.Lock()
		s, running, stopped, progress := m.session, m.running, m.stopped, m.progress
		if m.pass != followed {
			if followed = m.pass; followed != nil {
				ticket = followed.backlog.cut()
			}
		}
		settled := followed != nil && followed.backlog.clearedThrough(ticket)
		var failure error
		if settled {
			failure = followed.failure()
		}
		m.mu.Unlock()

		var changed, done <-chan struct{}
		if s != nil {
			var link Link
			link, changed = s.Link()
			done = s.Done()
			switch {
			case await.Closed(done):
				return ErrSessionEnded
			case !running && errors.Is(stopped, ErrNoNode):
				return stopped
			case !running:
				return fmt.Errorf("%w: the mirror has stopped: %w", ErrUnavailable, stopped)
			case !link.Up:
				return ErrUnavailable
			case settled && link == followed.link:
				return failure
			}
		}
		select {
		case <-progress:
		case <-changed:
		case <-done:
		case <-ctx.Done():
			return fmt.Errorf("%w: the mirror has not caught up: %w", ErrUnavailable, ctx.Err())
		}
	}
}

// announce wakes every Settle. The caller holds m.mu.
func (m *Mirror) announce() {
	close(m.progress)
	m.progress = make(chan struct{})
}
