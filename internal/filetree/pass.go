package filetree

import (
	"context"
)

// pass is one walk of a capture, which writes a listing to Scratch.
type pass struct {
	*Capture
	// known is what has been stored already. Its stamps count if they are before horizon.
	known   finder
	horizon instant
	// counts marks the pass that reports progress, last the last before the pause, and paused the one during it.
	counts, last, paused bool
	// pausedAt is the file system's clock at the start of the pause, or zero if there is none to trust.
	pausedAt instant

	names firstNames
	out   *pipeline
}

func (p *pass) run(ctx context.Context, listing string) error {
	p.names = firstNames{}
	return p.scratch.writeListing(listing, func(sink func(*entry) error) error {
		visit := p.visitLive
		if p.paused {
			visit, p.meter = p.visitPaused, meter{}
			write := sink
			sink = func(e *entry) error {
				if e.staged != (staging{}) {
					p.meter.total += e.dataSize() // for Finish
				}
				return write(e)
			}
		}
		return runPipeline(ctx, sink, func(out *pipeline) error {
			p.out = out
			return (&walker{top: p.dir, strict: p.paused, visit: visit}).walk(out.ctx)
		})
	})
}

func (p *pass) progress(n int64) {
	if p.counts {
		p.count(n)
	}
}

// visitLive stores a file if it is at rest.
func (p *pass) visitLive(f *found) error {
	if f.kind != kindFile || p.names.of(f) != "" {
		return nil
	}
	known, err := p.known.find(f.path)
	if err != nil {
		return err
	}
	if known.vouches(&f.status, p.horizon) {
		p.progress(f.estimate())
		return p.out.add(known)
	}
	atRest := f.stamp.ctime.before(p.fence.clock)
	// One that has changed since the capture began is likely to change again before the pause.
	busy := f.estimate() >= bigFile && !f.stamp.ctime.before(p.began.clock)
	if busy && p.last && !p.scratch.reflinks {
		if err := p.withFile(f, p.copyEarly); err != nil {
			return err
		}
	}
	if !atRest || busy && p.scratch.reflinks {
		p.progress(f.estimate())
		return nil
	}
	return p.withFile(f, func(pinned descriptor, st *status, path string) (*entry, error) {
		return readFile(pinned, st, path, func(file descriptor, e *entry) (err error) {
			e.stamp = st.stamp
			e.blobs, err = p.store(p.out.ctx, file, e.extents, p.progress)
			return err
		})
	})
}

func (p *pass) copyEarly(pinned descriptor, was *status, _ string) (*entry, error) {
	st, err := pinned.stat("")
	if err != nil || st.kind != kindFile || st.id() != was.id() {
		return nil, err
	}
	file, err := pinned.openPinned()
	if err != nil {
		return nil, err
	}
	defer file.close()
	p.scratch.copyEarly(p.out.ctx, file, st.id(), st.size)
	return nil, nil
}

// withFile pins a file now, while its directory is open, and leaves the work to another goroutine.
func (p *pass) withFile(f *found, work func(pinned descriptor, st *status, path string) (*entry, error)) error {
	pinned, err := f.dir.pin(f.name)
	if err != nil {
		return err
	}
	st, path := f.status, f.path
	return p.out.start(func() (*entry, error) {
		defer pinned.close()
		e, err := work(pinned, &st, path)
		if err != nil {
			return nil, judge(p.paused, p.dir, path, err)
		}
		return e, nil
	})
}

// readClock starts the pause.
func (p *pass) readClock() error {
	if p.scratch.remote { // so that earlier writes get their ctimes now, and not when they are looked at
		if err := p.scratch.dir.syncFileSystem(); err != nil {
			return failedAt("read", p.dir, "", err)
		}
	}
	now, err := p.scratch.readClock()
	if err != nil {
		return err
	}
	p.pausedAt = now.clock
	p.horizon, err = p.scratch.horizon(p.fence)
	return err
}

// checkStill fails if something has changed since the pause began. What changes after its visit does no
// harm, since all the rest is then as it was at that beginning too.
func (p *pass) checkStill(f *found) error {
	if p.pausedAt == (instant{}) || f.covered || !p.pausedAt.before(f.stamp.ctime) {
		return nil
	}
	now, err := p.scratch.readClock()
	if err == nil && !now.clock.before(f.stamp.ctime) { // a later ctime is from before the clock was set back
		return errChanged
	}
	return err
}

// visitPaused lists anything, and stages a file's data unless it is stored.
func (p *pass) visitPaused(f *found) error {
	if err := p.checkStill(f); err != nil {
		return err
	}
	if first := p.names.of(f); first != "" {
		return p.out.add(&entry{path: f.path, kind: kindHardLink, target: first})
	}
	if f.kind != kindFile {
		e, err := f.describe()
		if err != nil {
			return err
		}
		return p.out.add(e)
	}
	known, err := p.known.find(f.path)
	if err != nil {
		return err
	}
	if known.vouches(&f.status, p.horizon) {
		return p.out.add(known)
	}
	return p.withFile(f, func(pinned descriptor, st *status, path string) (*entry, error) {
		return readFile(pinned, st, path, func(file descriptor, e *entry) error {
			if p.scratch.stamps && st.stamp.ctime.before(p.horizon) {
				e.stamp = st.stamp
			}
			return p.scratch.stage(p.out.ctx, file, st.id(), e)
		})
	})
}
