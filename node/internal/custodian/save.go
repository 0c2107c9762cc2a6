package custodian

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"serviced/domain"
	"serviced/internal/filetree"
	"serviced/internal/rpc"
	"serviced/internal/vault"
	"serviced/node/internal/volume"
)

const (
	maxTakes     = 4
	askPatience  = 20 * time.Second
	absentObject = "packs/00/00"
)

// save is a host's part of a snapshot, from Begin to Finish.
type save struct {
	volumes *volume.Store
	appID   string
	backend vault.Backend
	abort   context.CancelCauseFunc // the writer

	mu     sync.Mutex // held by a step
	closed bool
	repo   *vault.Repo
	writer *vault.Writer
	parts  []*part
	taken  bool
	saved  rpc.Saved
}

// part is one copy in a save. It has no capture if the copy is yet to be made.
type part struct {
	rpc.SavedCopy
	capture *filetree.Capture
	undo    []func()
}

func openRepo(ctx context.Context, backend vault.Backend, shelf rpc.Shelf) (*vault.Repo, error) {
	repo, err := vault.Open(ctx, backend, shelf.Access)
	if err != nil {
		return nil, fmt.Errorf("open snapshot store %s: %w", shelf.Store, err)
	}
	return repo, nil
}

// Begin implements rpc.Custodian. It replaces what the Order has begun before.
func (c *Custodian) Begin(ctx context.Context, order rpc.SaveOrder, progress rpc.Progress) error {
	return c.call(ctx, order.Order, opening, func(ctx context.Context, j *job) error {
		j.save.Swap(nil).close()
		writing, abort := context.WithCancelCause(j.ctx)
		s := &save{volumes: c.cfg.Volumes, appID: order.App, backend: c.cfg.Shelf(order.Order, order.Shelf), abort: abort}
		err := inTurn(ctx, c.transfers, func() (err error) {
			if s.repo, err = openRepo(ctx, s.backend, order.Shelf); err != nil {
				return err
			}
			s.writer = s.repo.NewWriter(writing)
			return s.step(ctx, func() error { return s.begin(ctx, order.Copies, progress) })
		})
		if err != nil {
			s.close()
			return err
		}
		j.save.Swap(s).close()
		return nil
	})
}

// Take implements rpc.Custodian.
func (c *Custodian) Take(ctx context.Context, order rpc.Order) error {
	return c.call(ctx, order, following, func(ctx context.Context, j *job) error {
		s := j.save.Load()
		return s.step(ctx, func() error { return s.take(ctx) })
	})
}

// Finish implements rpc.Custodian.
func (c *Custodian) Finish(ctx context.Context, order rpc.Order, progress rpc.Progress) (saved *rpc.Saved, _ error) {
	err := c.call(ctx, order, following, func(ctx context.Context, j *job) error {
		s := j.save.Swap(nil)
		defer s.close()
		return s.step(ctx, func() error {
			saved = &s.saved
			return inTurn(ctx, c.finishes, func() error { return s.finish(ctx, progress) })
		})
	})
	if err != nil {
		return nil, err
	}
	return saved, nil
}

// step runs one at a time. A caller that goes away takes the writer with it, since that may be what the step waits for.
func (s *save) step(ctx context.Context, do func() error) error {
	if s == nil {
		return errNotBegun()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errNotBegun()
	}
	defer context.AfterFunc(ctx, func() { s.abort(context.Cause(ctx)) })()
	return do()
}

func (s *save) begin(ctx context.Context, copies []rpc.SavedCopy, progress rpc.Progress) error {
	meter := &meter{report: progress}
	for _, one := range copies {
		p := &part{SavedCopy: one}
		s.parts = append(s.parts, p)
		if err := s.open(ctx, p, meter.next()); err != nil {
			return err
		}
	}
	// No upload then competes with the pause, and a store that cannot be written to costs none.
	return s.flush()
}

func (s *save) open(ctx context.Context, p *part, progress filetree.Progress) error {
	dir, release, err := s.volumes.Hold(ctx, s.appID, p.Copy)
	if errors.Is(err, volume.ErrMissing) && !p.Filled {
		return nil
	} else if err != nil {
		return err
	}
	p.undo = append(p.undo, release)
	scratch, drop, err := s.volumes.Scratch(ctx, p.Copy)
	if err != nil {
		return p.fail(err)
	}
	p.undo = append(p.undo, drop)
	return p.fail(s.volumes.Guard(ctx, p.Copy, func(ctx context.Context, _ func(int64)) (err error) {
		source := filetree.Source{Dir: dir, Scratch: filepath.Join(scratch, "capture"), Parent: p.Tree, Margin: s.earlyMargin}
		p.capture, err = filetree.Begin(ctx, s.repo, s.writer, source, progress)
		return err
	}))
}

// earlyMargin is half as much again as the floor of the emergency stop. Guard fails a snapshot at a quarter above it.
func (s *save) earlyMargin(diskSize int64) int64 { return s.volumes.Floor(diskSize) * 3 / 2 }

func (p *part) fail(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("volume %s: %w", p.Name, err)
}

func (s *save) take(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxTakes)
	for _, p := range s.parts {
		group.Go(func() error {
			if p.capture == nil { // its first instance may have started since
				if err := s.open(ctx, p, nil); err != nil || p.capture == nil {
					return err
				}
			}
			return p.fail(s.volumes.Guard(ctx, p.Copy, func(ctx context.Context, _ func(int64)) error { return p.capture.Take(ctx) }))
		})
	}
	err := group.Wait()
	s.taken = err == nil
	return err
}

func (s *save) finish(ctx context.Context, progress rpc.Progress) error {
	if !s.taken {
		return domain.Errorf(domain.Conflict, "no moment of the volumes has been taken")
	}
	meter := &meter{report: progress}
	for _, p := range s.parts {
		done := rpc.SavedCopy{Copy: p.Copy}
		if p.capture != nil {
			tree, size, err := p.capture.Finish(ctx, meter.next())
			if err != nil {
				return p.fail(err)
			}
			done.Tree, done.Size, done.Filled = tree, domain.Bytes(size), true
		}
		s.saved.Copies = append(s.saved.Copies, done)
	}
	return s.flush()
}

func (s *save) flush() error { return flush(s.writer, &s.saved) }

func flush(writer *vault.Writer, saved *rpc.Saved) error {
	index, added, err := writer.Flush()
	if err != nil {
		return fmt.Errorf("write to the snapshot store: %w", err)
	}
	if saved.Added += domain.Bytes(added); index != "" {
		saved.Indexes = append(saved.Indexes, index)
	}
	return nil
}

// wanted reports whether the Order still stands, which it does for as long as masters serve the store under it.
func (s *save) wanted(ctx context.Context) bool {
	if s == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, askPatience)
	defer cancel()
	_, err := s.backend.Get(ctx, absentObject, 0, 1)
	return errors.Is(err, fs.ErrNotExist)
}

func (s *save) close() {
	if s == nil {
		return
	}
	s.abort(errNotBegun())
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	if s.writer != nil {
		s.writer.Close()
	}
	for _, p := range s.parts {
		if p.capture != nil {
			p.capture.Close()
		}
		for _, undo := range p.undo {
			undo()
		}
	}
}

// meter adds up the progress of parts that run one after another.
type meter struct {
	report          rpc.Progress
	before, current int64
}

func (m *meter) next() filetree.Progress {
	if m.report == nil {
		return nil
	}
	m.before, m.current = m.before+m.current, 0
	return func(done, total int64) {
		m.current = max(done, total)
		m.report(m.before+done, m.before+m.current)
	}
}
