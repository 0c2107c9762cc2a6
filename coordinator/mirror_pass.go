package coordinator

import (
	"context"
	"fmt"
	"path"
	"sync"
	"time"
)

const (
	// maxWorkers bounds the reads in flight, which ZooKeeper serves faster the more there are. Workers exist only while there is work.
	maxWorkers = 256
	minBackoff = 100 * time.Millisecond
	maxBackoff = 5 * time.Second
)

// pass follows a Mirror's dirs over one connection. Mirror.mu guards its state.
type pass struct {
	mirror  *Mirror
	session Session
	link    Link
	fatal   chan error
	cancel  context.CancelFunc
	spawn   func() // starts a worker
	wg      sync.WaitGroup

	backlog backlog
	workers int
	failed  map[*task]*failure
	// unlisted is the dirs that have yet to be found, and held the children's tasks that wait for them.
	// So a tree that has lost any dir causes no removal.
	unlisted map[*followedDir]bool
	held     []*task
}

// failure is why a task waits to be tried again.
type failure struct {
	err     error
	backoff time.Duration
	retry   *time.Timer
}

// startPass begins a full load.
func (m *Mirror) startPass(ctx context.Context, s Session, link Link) *pass {
	ctx, cancel := context.WithCancel(ctx)
	p := &pass{
		mirror: m, session: s, link: link, fatal: make(chan error, 1), cancel: cancel,
		backlog: newBacklog(), failed: map[*task]*failure{}, unlisted: map[*followedDir]bool{},
	}
	p.spawn = func() { p.wg.Go(func() { p.work(ctx) }) }

	m.mu.Lock()
	defer m.mu.Unlock()
	m.pass = p
	for _, d := range m.dirs {
		for _, c := range d.children {
			c.wanted, c.serving, c.watched = 0, 0, false
		}
		d.listing.wanted, d.listing.serving = 0, 0
		p.unlisted[d] = true
		p.request(&d.listing)
	}
	m.announce()
	return p
}

// stop returns once no Apply is running.
func (p *pass) stop() {
	p.cancel()
	p.mirror.mu.Lock()
	p.mirror.pass = nil
	for _, f := range p.failed {
		f.retry.Stop()
	}
	p.mirror.mu.Unlock()
	p.wg.Wait()
}

func (p *pass) request(t *task) {
	p.backlog.request(t, p.backlog.ticket)
	p.hire()
}

// hire starts a worker if a task is waiting. Each worker hires the next, up to the bound.
func (p *pass) hire() {
	if len(p.backlog.queue) > 0 && p.workers < maxWorkers {
		p.workers++
		p.spawn()
	}
}

// work runs tasks until there are none. It holds the lock except while a task reads and applies.
func (p *pass) work(ctx context.Context) {
	m := p.mirror
	m.mu.Lock()
	defer m.mu.Unlock()
	defer func() { p.workers-- }()
	for ctx.Err() == nil {
		t := p.backlog.begin()
		if t == nil {
			return
		}
		p.hire()
		var err error
		switch {
		case t.child == nil:
			err = p.list(ctx, t.dir)
		case len(p.unlisted) > 0:
			p.held = append(p.held, t)
			continue
		default:
			err = p.refresh(ctx, t.child)
		}
		if ctx.Err() != nil {
			return // unfinished, so that no Settle takes it as done
		}
		p.record(t, err)
		if p.backlog.finish(t) {
			m.announce()
		}
	}
}

func (p *pass) list(ctx context.Context, d *followedDir) error {
	p.mirror.mu.Unlock()
	names, err := p.session.Children(ctx, d.Path, listWatcher{d})
	p.mirror.mu.Lock()
	if err != nil {
		err = fmt.Errorf("list a mirrored dir: %w", err)
		if !Unanswered(err) && ctx.Err() == nil {
			p.cancel()
			p.fatal <- err
		}
		return err
	}
	d.takeList(names, &p.backlog)
	delete(p.unlisted, d)
	if len(p.unlisted) == 0 {
		for _, t := range p.held {
			p.backlog.request(t, t.serving)
			p.backlog.finish(t)
		}
		p.held = nil
	}
	return nil
}

func (p *pass) refresh(ctx context.Context, c *followedChild) error {
	d, state, listed := c.dir, c.childState, c.listed()
	p.mirror.mu.Unlock()
	state, err := d.refresh(ctx, p.session, c.name, state, listed)
	p.mirror.mu.Lock()
	c.childState = state
	if err != nil {
		return fmt.Errorf("load %s: %w", path.Join(d.Path, c.name), err)
	}
	if !c.offered && !c.listed() && c.wanted == 0 {
		delete(d.children, c.name)
	}
	return nil
}

// record notes how a task ended, and arranges another try if it failed.
func (p *pass) record(t *task, err error) {
	backoff := minBackoff
	if earlier := p.failed[t]; earlier != nil {
		earlier.retry.Stop()
		backoff = min(2*earlier.backoff, maxBackoff)
		delete(p.failed, t)
	}
	if err == nil {
		return
	}
	f := &failure{err: err, backoff: backoff}
	f.retry = time.AfterFunc(backoff, func() {
		p.mirror.mu.Lock()
		defer p.mirror.mu.Unlock()
		if p.mirror.pass == p && p.failed[t] == f {
			p.request(t)
		}
	})
	p.failed[t] = f
}

// failure picks the same one of the current failures each time, so that a report of it holds still.
func (p *pass) failure() error {
	var first error
	for _, f := range p.failed {
		if first == nil || f.err.Error() < first.Error() {
			first = f.err
		}
	}
	if others := len(p.failed) - 1; others > 0 {
		return fmt.Errorf("%w (and %d more)", first, others)
	}
	return first
}
