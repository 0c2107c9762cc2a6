package embedded

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"serviced/coordinator"
	"serviced/coordinator/internal/rules"
	"serviced/internal/await"
)

// sessionTimeout never runs out, but callers derive their grace periods from it.
const sessionTimeout = 5 * time.Second

type session struct {
	tree *Tree
	who  digest
	done chan struct{}

	watching   map[watchKey]struct{} // guarded by tree.mu
	ephemerals map[string]struct{}   // guarded by tree.writing
}

func (s *session) Get(ctx context.Context, path string, watcher coordinator.Watcher) (coordinator.Node, error) {
	s.tree.mu.Lock()
	defer s.tree.mu.Unlock()
	n, err := s.read(ctx, path)
	if _, ifPresent := watcher.(coordinator.IfPresent); err == nil || (errors.Is(err, coordinator.ErrNoNode) && !ifPresent) {
		s.tree.watches.add(watchKey{path: path}, s, watcher)
	}
	if err != nil {
		return coordinator.Node{}, err
	}
	return n.Node, nil
}

func (s *session) Children(ctx context.Context, path string, watcher coordinator.Watcher) ([]string, error) {
	s.tree.mu.Lock()
	defer s.tree.mu.Unlock()
	n, err := s.read(ctx, path)
	if err != nil {
		return nil, err
	}
	s.tree.watches.add(watchKey{path: path, list: true}, s, watcher)
	return slices.AppendSeq(make([]string, 0, n.children), maps.Keys(s.tree.children[path])), nil
}

// read finds a node that the session may read. The caller holds tree.mu.
func (s *session) read(ctx context.Context, path string) (*node, error) {
	if err := s.usable(ctx); err != nil {
		return nil, err
	}
	if err := rules.Path(path); err != nil {
		return nil, err
	}
	n := s.tree.nodes[path]
	if err := n.access(s.who, coordinator.Read); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return n, nil
}

func (s *session) Commit(ctx context.Context, ops ...coordinator.Op) error {
	if err := s.usable(ctx); err != nil {
		return err
	}
	if _, err := rules.Commit(ops); err != nil {
		return err
	}
	c := &commit{session: s, ops: slices.Clone(ops), result: make(chan error, 1)}
	for i, op := range ops {
		c.ops[i].Data = append([]byte(nil), op.Data...)
	}
	select {
	case s.tree.commits <- c:
	case <-s.done:
		return coordinator.ErrSessionEnded
	case <-ctx.Done():
		return rules.Abandoned(ctx)
	}
	select {
	case err := <-c.result:
		return err
	case <-ctx.Done():
		return fmt.Errorf("%w: %w", coordinator.ErrUncertain, ctx.Err())
	}
}

func (s *session) Link() (coordinator.Link, <-chan struct{}) {
	if s.ended() {
		return coordinator.Link{Count: 1}, nil
	}
	return coordinator.Link{Up: true, Count: 1}, s.done
}

func (s *session) Timeout() time.Duration { return sessionTimeout }

func (s *session) Done() <-chan struct{} { return s.done }

func (s *session) Close() {
	t := s.tree
	t.mu.Lock()
	s.end()
	t.mu.Unlock()

	t.writing.Lock()
	defer t.writing.Unlock()
	d := newDraft(t.lookup)
	for path := range s.ephemerals {
		d.remove(path)
	}
	t.publish(d)
}

// end stops the session's calls and watches. The caller holds tree.mu.
func (s *session) end() {
	if s.ended() {
		return
	}
	close(s.done)
	s.tree.watches.drop(s)
	delete(s.tree.sessions, s)
}

func (s *session) ended() bool { return await.Closed(s.done) }

func (s *session) usable(ctx context.Context) error {
	if s.ended() {
		return coordinator.ErrSessionEnded
	}
	return rules.Abandoned(ctx)
}
