package filetree

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"serviced/internal/vault"
)

// bigFile is the least size that is worth copying before the pause.
const bigFile = 4 << 20

// The listings in Scratch. The first two have only files whose stamps vouch for stored data.
const (
	firstDraft  = "first"
	secondDraft = "second"
	takenList   = "taken"
)

// Source is a directory to capture.
type Source struct {
	// Scratch is a directory that the capture makes, replaces and removes. Unless it is on Dir's
	// file system, all data is copied during the pause.
	Dir, Scratch string
	// Parent is an earlier tree of the same directory, if there is one. It only saves time.
	Parent vault.Ref
	// Margin, if set, gives the space on a disk of some size that must stay free after a copy that only shortens the pause.
	Margin func(diskSize int64) int64
}

// Capture is a directory on its way into a vault. Its methods are for one goroutine at a time.
type Capture struct {
	dir     string
	writer  *vault.Writer
	scratch *scratch
	// began and fence are those of the first pass and of the latest.
	began, fence fence
	taken        bool

	mu    sync.Mutex
	meter meter
}

// Begin stores what it can of a directory that is in use. The Capture must be closed.
func Begin(ctx context.Context, repo *vault.Repo, w *vault.Writer, source Source, progress Progress) (*Capture, error) {
	if err := source.check(); err != nil {
		return nil, err
	}
	dir, st, err := openTop(source.Dir)
	if err != nil {
		return nil, failedAt("read", source.Dir, "", err)
	}
	defer dir.close()
	s, err := newScratch(source.Scratch, &st)
	if err != nil {
		return nil, failedAt("prepare", source.Scratch, "", err)
	}
	s.earlyMargin = source.Margin
	c := &Capture{dir: source.Dir, writer: w, scratch: s, meter: meter{report: progress}}
	if !s.stamps { // nothing that is read now would count
		return c, nil
	}
	parent, done := parentEntries(ctx, repo, source.Parent)
	defer done()
	if err := c.prepare(ctx, dir, parent); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (s Source) check() error {
	dir, dirErr := filepath.Abs(s.Dir)
	scratch, scratchErr := filepath.Abs(s.Scratch)
	if s.Dir == "" || s.Scratch == "" || dir == "/" || scratch == "/" || within(dir, scratch) || within(scratch, dir) {
		return fmt.Errorf("%q cannot be the scratch directory of %q", s.Scratch, s.Dir)
	}
	return errors.Join(dirErr, scratchErr)
}

// parentEntries gives the files of a tree that may be reused, as far as the tree can be read.
func parentEntries(ctx context.Context, repo *vault.Repo, parent vault.Ref) (_ entries, done func()) {
	if parent == "" {
		return noEntries, func() {}
	}
	next, done, err := openTree(ctx, repo, parent)
	if err != nil {
		return noEntries, func() {}
	}
	return func() (*entry, error) {
		for {
			e, _ := next()
			if e == nil {
				next = noEntries
				return nil, nil
			}
			// With whole seconds, a clock that was set back at any time since could have repeated the ctime.
			if e.stamp.ctime.nsec != 0 && !slices.ContainsFunc(e.blobs, func(id vault.ID) bool { return !repo.Has(id) }) {
				return e, nil
			}
		}
	}, done
}

// prepare makes two passes. The first may take hours, and the second catches up with what changed meanwhile.
func (c *Capture) prepare(ctx context.Context, dir descriptor, parent entries) (err error) {
	if c.meter.report != nil {
		if c.meter.total, err = survey(ctx, c.dir); err != nil {
			return err
		}
	}
	if c.began, err = c.scratch.raiseFence(ctx, dir); err != nil {
		return failedAt("read", c.dir, "", err)
	}
	c.fence = c.began
	first := &pass{Capture: c, known: finder{next: parent}, horizon: c.fence.clock, counts: true}
	if err := first.run(ctx, firstDraft); err != nil {
		return err
	}
	second := &pass{Capture: c, last: true}
	if c.fence, err = c.scratch.raiseFence(ctx, dir); err != nil {
		return failedAt("read", c.dir, "", err)
	}
	if second.horizon, err = c.scratch.horizon(c.began); err != nil {
		return err
	}
	return c.scratch.readListing(firstDraft, func(draft entries) error {
		second.known.next = draft
		return second.run(ctx, secondDraft)
	})
}

// survey estimates the data in a directory.
func survey(ctx context.Context, dir string) (total int64, err error) {
	names := firstNames{}
	err = (&walker{top: dir, visit: func(f *found) error {
		if f.kind == kindFile && names.of(f) == "" {
			total += f.estimate()
		}
		return nil
	}}).walk(ctx)
	return total, err
}

func (s *status) estimate() int64 { return min(s.size, s.allocated) }

// Take fixes what the directory holds now, while nothing writes to it. It uses no network, and fails
// if it sees a change. It may be called again, and then the last call counts.
func (c *Capture) Take(ctx context.Context) error {
	c.taken = false
	p := &pass{Capture: c, paused: true, known: finder{next: noEntries}}
	var err error
	if c.scratch.stamps {
		err = c.scratch.readListing(secondDraft, func(draft entries) error {
			if err := p.readClock(); err != nil {
				return err
			}
			p.known.next = draft
			return p.run(ctx, takenList)
		})
	} else {
		err = p.run(ctx, takenList)
	}
	c.taken = err == nil
	return err
}

// Finish stores what Take put aside, and returns the tree with the size of its data, less holes.
// The tree can be read once the Writer has been flushed.
func (c *Capture) Finish(ctx context.Context, progress Progress) (tree vault.Ref, size int64, err error) {
	if !c.taken {
		return "", 0, fmt.Errorf("no moment of %q has been taken", c.dir)
	}
	c.taken = false
	c.meter = meter{report: progress, total: c.meter.total}
	out := newTreeWriter(c.writer)
	defer out.close()
	err = c.scratch.readListing(takenList, func(taken entries) error {
		return runPipeline(ctx, out.add, func(p *pipeline) error {
			return taken.each(func(e *entry) error {
				if e.staged == (staging{}) {
					return p.add(e)
				}
				return p.start(func() (*entry, error) { return e, c.storeStaged(p.ctx, e) })
			})
		})
	})
	if err != nil {
		return "", 0, err
	}
	return out.finish()
}

func (c *Capture) storeStaged(ctx context.Context, e *entry) error {
	err := c.scratch.readStaged(e, func(file descriptor, extents []extent) (err error) {
		e.blobs, err = c.store(ctx, file, extents, c.count)
		return err
	})
	e.staged = staging{}
	return failedAt("store the copy of", c.dir, e.path, err)
}

func (c *Capture) store(ctx context.Context, file descriptor, extents []extent, count func(int64)) ([]vault.ID, error) {
	data := &dataReader{file: file, place: extentCursor{rest: extents}, tell: func(n int64) error {
		count(n)
		return context.Cause(ctx)
	}}
	ids, size, err := c.writer.Chunks(data)
	if err != nil && !data.failed {
		return nil, elsewhereError{fmt.Errorf("store it: %w", err)}
	}
	if want := sumExtents(extents); err == nil && size != want {
		err = fmt.Errorf("%d of its %d bytes were stored", size, want)
	}
	return ids, err
}

func (c *Capture) count(n int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.meter.add(n)
}

// Close removes Scratch.
func (c *Capture) Close() {
	if c.scratch != nil {
		c.scratch.remove()
		c.scratch, c.taken = nil, false
	}
}
