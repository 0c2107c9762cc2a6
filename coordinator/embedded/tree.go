// Package embedded is a coordinator for one process. It reads from memory and keeps its tree in one file.
package embedded

import (
	"context"
	"errors"
	"fmt"
	"path"
	"sync"

	"serviced/coordinator"
	"serviced/coordinator/internal/rules"
)

// maxGroup bounds the commits that share one write to disk.
const maxGroup = 256

var errClosed = errors.New("the embedded coordinator is closed")

// Tree is a durable coordinator.Backend.
type Tree struct {
	store   *store // nil if it is in memory
	commits chan *commit
	quit    chan struct{}
	stopped chan struct{}
	close   func() error

	// writing is held by whoever changes nodes, from the first look at them until the change is published.
	// Its holder may read nodes without mu, so readers never wait for the disk.
	writing sync.Mutex
	serial  int64 // of the latest commit; guarded by writing

	mu       sync.Mutex
	nodes    map[string]*node
	children map[string]map[string]struct{}
	watches  watches
	sessions map[*session]struct{}
	refusal  error // why no session can be opened any more
}

// commit is a call of Commit on its way to the writer.
type commit struct {
	session *session
	ops     []coordinator.Op
	result  chan error
}

// Open opens the tree kept in dir, and creates it if there is none. One Tree can have a dir open at a time.
func Open(dir string) (*Tree, error) {
	store, content, err := openStore(dir)
	if err != nil {
		return nil, fmt.Errorf("open the embedded coordinator in %s: %w", dir, err)
	}
	return newTree(store, content), nil
}

func newTree(store *store, content content) *Tree {
	t := &Tree{
		store:    store,
		commits:  make(chan *commit),
		quit:     make(chan struct{}),
		stopped:  make(chan struct{}),
		serial:   content.serial,
		nodes:    content.nodes,
		children: map[string]map[string]struct{}{},
		watches:  watches{},
		sessions: map[*session]struct{}{},
	}
	for at := range t.nodes {
		if at != "/" {
			t.link(at)
		}
	}
	t.close = sync.OnceValue(func() error {
		t.shutDown(errClosed)
		close(t.quit)
		<-t.stopped
		if store == nil {
			return nil
		}
		return store.close()
	})
	go t.write()
	return t
}

// String names the backend in messages.
func (t *Tree) String() string { return "embedded" }

// Close ends every session and releases the directory. It is idempotent.
func (t *Tree) Close() error { return t.close() }

// Connect opens a session. It fails only if ctx has ended or the tree is closed.
func (t *Tree) Connect(ctx context.Context, as coordinator.Identity) (coordinator.Session, error) {
	if err := rules.Abandoned(ctx); err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.refusal != nil {
		return nil, fmt.Errorf("%w: %w", coordinator.ErrUnavailable, t.refusal)
	}
	s := &session{
		tree:       t,
		who:        digestOf(as),
		done:       make(chan struct{}),
		watching:   map[watchKey]struct{}{},
		ephemerals: map[string]struct{}{},
	}
	t.sessions[s] = struct{}{}
	return s, nil
}

func (t *Tree) shutDown(why error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.refusal = why
	for s := range t.sessions {
		s.end()
	}
}

// write applies commits in order. Those that arrive during one write to disk share the next.
func (t *Tree) write() {
	defer close(t.stopped)
	for {
		select {
		case first := <-t.commits:
			t.apply(t.gather(first))
		case <-t.quit:
			return
		}
	}
}

func (t *Tree) gather(first *commit) []*commit {
	group := []*commit{first}
	for len(group) < maxGroup {
		select {
		case next := <-t.commits:
			group = append(group, next)
		default:
			return group
		}
	}
	return group
}

func (t *Tree) apply(group []*commit) {
	t.writing.Lock()
	defer t.writing.Unlock()
	accepted := newDraft(t.lookup)
	results := make([]error, len(group))
	for i, c := range group {
		if c.session.ended() {
			results[i] = coordinator.ErrSessionEnded
			continue
		}
		t.serial++
		d := newDraft(accepted.lookup)
		if results[i] = d.commit(c.session, t.serial, c.ops); results[i] == nil {
			accepted.absorb(d)
		}
	}
	var err error
	if t.store != nil {
		err = t.store.save(accepted, t.serial)
	}
	switch {
	case err == nil:
		t.publish(accepted)
	case errors.Is(err, coordinator.ErrUncertain):
		t.shutDown(fmt.Errorf("restart after checking the disk: %s", err.Error()))
	}
	for i, c := range group {
		if err != nil {
			results[i] = err // a refusal too may rest on a change that was not saved
		}
		c.result <- results[i]
	}
}

func (t *Tree) lookup(at string) *node { return t.nodes[at] }

// publish shows a draft to readers and tells the watchers. The caller holds t.writing.
func (t *Tree) publish(d *draft) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for at, n := range d.nodes {
		if old := t.nodes[at]; old != nil && old.owner != nil {
			delete(old.owner.ephemerals, at)
		}
		if n == nil {
			delete(t.nodes, at)
			continue
		}
		t.nodes[at] = n
		if n.owner != nil {
			n.owner.ephemerals[at] = struct{}{}
		}
	}
	for _, c := range d.changes {
		t.watches.fire(watchKey{path: c.path})
		switch c.kind {
		case coordinator.OpCreate:
			t.link(c.path)
		case coordinator.OpDelete:
			t.unlink(c.path)
			t.watches.fire(watchKey{path: c.path, list: true})
		case coordinator.OpSet, coordinator.OpCheck:
			continue
		}
		t.watches.fire(watchKey{path: path.Dir(c.path), list: true})
	}
}

func (t *Tree) link(at string) {
	parent := path.Dir(at)
	if t.children[parent] == nil {
		t.children[parent] = map[string]struct{}{}
	}
	t.children[parent][path.Base(at)] = struct{}{}
}

func (t *Tree) unlink(at string) {
	parent := path.Dir(at)
	delete(t.children[parent], path.Base(at))
	if len(t.children[parent]) == 0 {
		delete(t.children, parent)
	}
}
