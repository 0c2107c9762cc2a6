package edge

import (
	"bufio"
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"serviced/internal/route"
	"serviced/node/internal/mesh"
)

// How long a link may have been idle, to be used again.
const (
	neverReuse = time.Duration(0)
	// brieflyIdle is for a request that cannot be sent twice. No server closes a connection so soon, so it does not cross the close.
	brieflyIdle = time.Second
	longIdle    = 30 * time.Second
)

const (
	maxIdleLinks = 256
	shunFor      = 5 * time.Second
)

var (
	errRemoved  = errors.New("the instance has gone")
	errTooMany  = errors.New("the edge has too many links")
	errLongHead = errors.New("the head of the response is too long")
)

// An upstream is one port of one instance, with the links to it.
type upstream struct {
	target       *target
	port         uint16
	backend      atomic.Pointer[route.Backend]
	shunnedUntil atomic.Pointer[time.Time]

	mu           sync.Mutex
	fit, removed bool
	// links has every open one, with what else to close if the instance goes.
	links map[*link]func()
	idle  []*link // oldest first, and none unless fit
	sweep *time.Timer
}

func newUpstream(t *target, port uint16) *upstream {
	return &upstream{target: t, port: port, links: map[*link]func(){}}
}

// update closes the idle links of an unfit instance. Its host waits for that before it stops it.
func (u *upstream) update(backend *route.Backend, fit bool) {
	u.backend.Store(backend)
	u.mu.Lock()
	defer u.mu.Unlock()
	if fit && !u.fit {
		u.shunnedUntil.Store(nil)
	}
	if u.fit = fit; !fit {
		u.dropIdle(len(u.idle))
	}
}

// remove cuts every link.
func (u *upstream) remove() {
	u.mu.Lock()
	u.fit, u.removed = false, true
	u.dropIdle(len(u.idle))
	busy := maps.Clone(u.links)
	u.mu.Unlock()
	for l, also := range busy {
		if l.close(); also != nil {
			also()
		}
	}
}

func (u *upstream) isRemoved() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.removed
}

func (u *upstream) inUse() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return len(u.links) > 0
}

// dropIdle closes the n oldest idle links, once the caller has let go of the lock.
func (u *upstream) dropIdle(n int) {
	for _, l := range u.idle[:n] {
		go l.close()
	}
	if u.idle = slices.Delete(u.idle, 0, n); len(u.idle) == 0 && u.sweep != nil {
		u.sweep.Stop()
		u.sweep = nil
	}
}

func (u *upstream) dropStale() {
	u.mu.Lock()
	defer u.mu.Unlock()
	stale := 0
	for stale < len(u.idle) && time.Since(u.idle[stale].idleSince) >= longIdle {
		stale++
	}
	if u.dropIdle(stale); u.sweep != nil {
		u.sweep.Reset(longIdle)
	}
}

func (u *upstream) shunned() bool {
	until := u.shunnedUntil.Load()
	return until != nil && time.Until(*until) > 0
}

// shun puts the instance last in line for a while.
func (u *upstream) shun(why error) {
	if u.shunnedUntil.Swap(new(time.Now().Add(shunFor))) == nil && !errors.Is(why, mesh.ErrLeaving) {
		b := u.backend.Load()
		u.target.log.Warn("cannot reach an instance", "service", u.target.name(), "instance", b.Index, "host", b.HostID, "port", u.port, "error", why)
	}
}

func (u *upstream) takeIdle(maxIdle time.Duration) *link {
	for {
		u.mu.Lock()
		last := len(u.idle) - 1
		if last < 0 || time.Since(u.idle[last].idleSince) >= maxIdle {
			u.mu.Unlock()
			return nil
		}
		l := u.idle[last]
		u.idle = slices.Delete(u.idle, last, last+1)
		u.mu.Unlock()
		if l.untouched() {
			return l
		}
		l.close()
	}
}

func (u *upstream) connect(ctx context.Context, maxIdle time.Duration) (*link, error) {
	// The idle links of a shunned instance may lead to a host that is cut off. Only a dial would tell.
	if !u.shunned() {
		if l := u.takeIdle(maxIdle); l != nil {
			return l, nil
		}
	}
	if !u.target.quota.Take() {
		return nil, errTooMany
	}
	conn, err := u.target.dial(ctx, u.backend.Load(), u.port)
	if err != nil {
		u.target.quota.Give()
		if !errors.Is(ctx.Err(), context.Canceled) {
			u.shun(err)
		}
		return nil, err
	}
	u.shunnedUntil.Store(nil)
	l := &link{upstream: u, conn: conn}
	u.mu.Lock()
	u.links[l] = nil
	u.mu.Unlock()
	if u.isRemoved() {
		l.close()
		return nil, errRemoved
	}
	return l, nil
}

// A link is a connection to an upstream. Whoever holds it closes or releases it.
type link struct {
	upstream  *upstream
	conn      net.Conn
	closed    atomic.Bool
	joined    atomic.Bool // it carries mere bytes, whose end only a reset tells from a break
	idleSince time.Time   // zero until it has been released

	// The rest is for HTTP.
	reader *bufio.Reader
	// headLeft is how much more may be read while waiting is nil.
	headLeft int
	// waiting is set while a body is read, and is told before each read that may block.
	waiting interface{ flush() error }
	socket  syscall.RawConn
	peek    func(fd uintptr)
	silent  bool
}

func (l *link) Read(p []byte) (int, error) {
	if l.waiting != nil {
		if err := l.waiting.flush(); err != nil {
			return 0, err
		}
		n, err := l.conn.Read(p)
		if errors.Is(err, io.EOF) && mesh.WasReset(l.conn) {
			err = syscall.ECONNRESET
		}
		return n, err
	}
	if l.headLeft <= 0 {
		return 0, errLongHead
	}
	n, err := l.conn.Read(p)
	l.headLeft -= n
	return n, err
}

// untouched reports whether the instance has neither closed an idle link nor sent anything on it.
func (l *link) untouched() bool {
	if l.peek == nil {
		l.socket = socketOf(l.conn)
		l.peek = func(fd uintptr) {
			var one [1]byte
			_, err := syscall.Read(int(fd), one[:]) // never blocks, and a link that yields anything is not used again
			l.silent = errors.Is(err, syscall.EAGAIN)
		}
	}
	return l.socket == nil || (l.socket.Control(l.peek) == nil && l.silent)
}

func socketOf(conn net.Conn) syscall.RawConn {
	for {
		switch c := conn.(type) {
		case syscall.Conn:
			raw, _ := c.SyscallConn()
			return raw
		case interface{ NetConn() net.Conn }:
			conn = c.NetConn()
		default:
			return nil
		}
	}
}

// closeWith has also called if the instance leaves the table.
func (l *link) closeWith(also func()) {
	u := l.upstream
	u.mu.Lock()
	defer u.mu.Unlock()
	if _, open := u.links[l]; open {
		u.links[l] = also
	}
}

// release keeps the link for another request, if its instance is to get any.
func (l *link) release() {
	u := l.upstream
	u.mu.Lock()
	keep := u.fit && len(u.idle) < maxIdleLinks
	if keep {
		l.idleSince = time.Now()
		if u.idle = append(u.idle, l); u.sweep == nil {
			u.sweep = time.AfterFunc(longIdle, u.dropStale)
		}
	}
	u.mu.Unlock()
	if !keep {
		l.close()
	}
}

// close may be called by anyone, and does not block.
func (l *link) close() {
	if l.closed.Swap(true) {
		return
	}
	l.upstream.mu.Lock()
	delete(l.upstream.links, l)
	l.upstream.mu.Unlock()
	l.upstream.target.quota.Give()
	if l.joined.Load() {
		mesh.Cut(l.conn)
		return
	}
	go l.conn.Close() // TLS says goodbye first, which can take seconds
}
