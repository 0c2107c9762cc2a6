package coordinator

import (
	"context"
	"errors"
	"hash/maphash"
	"path"
	"slices"
)

// followedDir is what a Mirror knows of a Dir.
type followedDir struct {
	Dir
	mirror   *Mirror
	listing  task
	listings uint64 // counts the lists taken in
	children map[string]*followedChild
}

// followedChild is what a Mirror knows of one child.
type followedChild struct {
	task
	name     string
	listedIn uint64 // the latest of the dir's listings that had it
	childState
}

// childState is the outcome of a child's latest read.
type childState struct {
	watched bool        // the read found it, and so left a watch
	offered bool        // Apply has been given an entry, and has not since taken its removal
	applied fingerprint // of the entry that Apply holds; zero after a failure
}

// fingerprint tells entries apart. It covers the content because a restored backup repeats versions.
type fingerprint struct {
	known   bool
	version int32
	created int64
	content uint64
}

func newFollowedDir(m *Mirror, dir Dir) *followedDir {
	d := &followedDir{Dir: dir, mirror: m, children: map[string]*followedChild{}}
	d.listing.dir = d
	return d
}

type listWatcher struct{ dir *followedDir }

func (w listWatcher) Notify(string) {
	m := w.dir.mirror
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.pass != nil {
		m.pass.request(&w.dir.listing)
	}
}

type childWatcher struct{ dir *followedDir }

func (w childWatcher) Notify(changed string) {
	m := w.dir.mirror
	m.mu.Lock()
	defer m.mu.Unlock()
	if c := w.dir.children[path.Base(changed)]; c != nil && m.pass != nil {
		m.pass.request(&c.task)
	}
}

// takeList records the dir's list, and requests every child whose state no watch vouches for.
// The requests inherit the list's ticket, so a Settle that waited for the list waits for them too.
func (d *followedDir) takeList(names []string, b *backlog) {
	d.listings++
	for _, name := range names {
		c := d.children[name]
		if c == nil {
			c = &followedChild{name: name}
			c.task = task{dir: d, child: c}
			d.children[name] = c
		}
		c.listedIn = d.listings
		// A read in progress may have missed a child that has since been made again.
		if !c.watched || c.serving != 0 {
			b.request(&c.task, d.listing.serving)
		}
	}
	if len(d.children) == len(names) {
		return
	}
	for _, c := range d.children {
		if !c.listed() {
			b.request(&c.task, d.listing.serving)
		}
	}
}

func (c *followedChild) listed() bool { return c.listedIn == c.dir.listings }

// refresh reads a child, applies any difference from the state given, and returns the new state.
// A missing child is removed only once a list has left it out, which shows that the dir is still there.
func (d *followedDir) refresh(ctx context.Context, s Session, name string, state childState, listed bool) (childState, error) {
	entry, err := d.read(ctx, s, name)
	state.watched = err == nil
	switch {
	case err == nil:
		latest := d.fingerprint(entry)
		if latest == state.applied {
			return state, nil
		}
		state.offered, state.applied = true, fingerprint{}
		if err = d.Apply(ctx, s, name, entry); err == nil {
			state.applied = latest
		} else if errors.Is(err, ErrOutdated) {
			return d.refresh(ctx, s, name, state, listed)
		}
		return state, err
	case !errors.Is(err, ErrNoNode):
		return state, err
	case listed || !state.offered:
		return state, nil
	}
	err = d.Apply(ctx, s, name, nil)
	return childState{offered: err != nil}, err
}

func (d *followedDir) read(ctx context.Context, s Session, name string) (*Entry, error) {
	if d.Lists {
		names, err := s.Children(ctx, path.Join(d.Path, name), childWatcher{d})
		slices.Sort(names)
		return &Entry{Children: names}, err
	}
	node, err := s.Get(ctx, path.Join(d.Path, name), IfPresent{childWatcher{d}})
	return &Entry{Node: node}, err
}

func (d *followedDir) fingerprint(e *Entry) fingerprint {
	var h maphash.Hash
	h.SetSeed(d.mirror.seed)
	_, _ = h.Write(e.Data) // a hash never fails
	for _, name := range e.Children {
		maphash.WriteComparable(&h, name)
	}
	return fingerprint{known: true, version: e.Version, created: e.Created, content: h.Sum64()}
}
