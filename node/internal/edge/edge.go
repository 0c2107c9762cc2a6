// Package edge serves the virtual hosts and public ports of a route.Table.
//
// A table becomes a plan of sites, each with a listener. A site leads to targets, one for each published export,
// and a target to upstreams, one for each instance. A client is a connection from outside, and a link is one to an upstream.
package edge

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"serviced/internal/route"
	"serviced/node/internal/mesh"
)

const (
	rebindEvery = 250 * time.Millisecond
	// withdrawnGrace is how long the connections of a port outlast its removal from the table.
	withdrawnGrace = 10 * time.Second
)

// Config describes an Edge.
type Config struct {
	// BindIP is where to listen; "" is everywhere. If it is a loopback address, nothing else is bound.
	BindIP string
	// HTTPPort and HTTPSPort are those of the virtual hosts; 0 is off.
	HTTPPort, HTTPSPort uint16
	// Dir keeps the self-signed certificate.
	Dir string
	// Dial connects to a port of a backend. After an error, nothing has reached the backend.
	// A connection that wraps a socket should give it up through NetConn, as a tls.Conn does.
	Dial func(ctx context.Context, b *route.Backend, port uint16) (net.Conn, error)
	// Inherit gives up a socket that already listens on an address, whose IP is zero for all, or nil. It may be nil.
	Inherit func(netip.AddrPort) *net.TCPListener
	// Changed is called when Problems has changed.
	Changed func()
	Log     *slog.Logger
}

// Edge serves what a table publishes.
type Edge struct {
	cfg      Config
	patience patience
	clients  clients
	keyring  keyring
	running  sync.WaitGroup

	mu        sync.Mutex
	targets   targets
	plan      plan
	listeners map[socket]*listener
	rebind    *time.Timer
	problems  []string
	shut      bool
}

// patience is how long the edge waits for others.
type patience struct {
	header   time.Duration // for a TLS handshake, and for the head of a request
	idle     time.Duration // for the next request
	stall    time.Duration // for a client to send or take any more of a body
	handover time.Duration // for a table that names the successor of a leaving instance
}

// New makes an Edge that serves nothing yet.
func New(cfg Config) *Edge {
	if cfg.Log == nil {
		cfg.Log = slog.New(slog.DiscardHandler)
	}
	return &Edge{
		cfg:       cfg,
		patience:  patience{header: 15 * time.Second, idle: 2 * time.Minute, stall: time.Minute, handover: 3 * time.Second},
		keyring:   keyring{dir: cfg.Dir},
		targets:   targets{dial: cfg.Dial, log: cfg.Log, quota: mesh.NewQuota("public requests", mesh.LinkShare, cfg.Log)},
		clients:   clients{quota: mesh.NewQuota("clients", mesh.ClientShare, cfg.Log)},
		listeners: map[socket]*listener{},
	}
}

// Update serves Table.Served. When it returns, the ports are bound or among the Problems.
func (e *Edge) Update(table *route.Table) {
	if table == nil {
		table = &route.Table{}
	}
	e.change(func() {
		e.targets.update(table)
		if e.shut {
			return // the connections that remain still follow the instances
		}
		e.plan = makePlan(e.cfg, table, e.targets.byExport)
		if e.plan.usesTLS() {
			e.plan.problems = append(e.plan.problems, e.keyring.update(table.Certificates, time.Now())...)
		}
		e.bind()
	})
}

// Problems says what cannot be served, and why. A port that is taken is tried again.
func (e *Edge) Problems() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.problems)
}

// change runs do under the lock, and then reports any change that it made to the problems.
func (e *Edge) change(do func()) {
	e.mu.Lock()
	before := e.problems
	do()
	after := e.problems
	e.mu.Unlock()
	for _, problem := range after {
		if !slices.Contains(before, problem) {
			e.cfg.Log.Warn("cannot serve everything that is published", "problem", problem)
		}
	}
	if !slices.Equal(before, after) && e.cfg.Changed != nil {
		e.cfg.Changed()
	}
}

// bind makes the listeners match the plan.
func (e *Edge) bind() {
	for s, l := range e.listeners {
		if e.plan.sites[s] == nil {
			delete(e.listeners, s)
			l.close()
			e.running.Go(func() {
				ctx, cancel := context.WithTimeout(context.Background(), withdrawnGrace)
				defer cancel()
				e.clients.dismiss(ctx, func(c *client) bool { return c.listener == l })
			})
		}
	}
	var unbound []string
	for s, site := range e.plan.sites {
		if l := e.listeners[s]; l != nil {
			l.site.Store(site)
		} else if l, err := e.listen(s, site); err == nil {
			e.listeners[s] = l
		} else {
			unbound = append(unbound, fmt.Sprintf("cannot listen on %s for %s: %s", s, site.owner, explainBind(err)))
		}
	}
	e.problems = slices.Sorted(slices.Values(slices.Concat(e.plan.problems, unbound)))
	if len(unbound) > 0 && e.rebind == nil {
		e.rebind = time.AfterFunc(rebindEvery, func() {
			e.change(func() {
				if e.rebind = nil; !e.shut {
					e.bind()
				}
			})
		})
	}
}

// Quiesce gets clients off a local address, before the host lets go of it. New connections to it go unanswered, so that
// their clients try again and reach its next holder. Requests are answered, and their connections then closed.
// What is still open when ctx ends is reset, while its client can yet be told. resume accepts connections again.
func (e *Edge) Quiesce(ctx context.Context, ip string) (resume func()) {
	address, err := netip.ParseAddr(ip)
	if err != nil {
		e.cfg.Log.Warn("cannot get clients off an address", "error", err)
		return func() {}
	}
	address = address.Unmap()
	if e.setQuiet(address, true) {
		e.clients.dismiss(ctx, func(c *client) bool { return c.local.Addr() == address })
	}
	return sync.OnceFunc(func() { e.setQuiet(address, false) })
}

// setQuiet reports whether the address may have any clients.
func (e *Edge) setQuiet(address netip.Addr, quiet bool) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.clients.setQuiet(address, quiet)
	for _, l := range e.listeners {
		l.filter()
	}
	return len(e.listeners) > 0 || len(e.clients.all()) > 0
}

// StopListening closes the listeners for good. It first shows them to bequeath, which may pass copies on.
func (e *Edge) StopListening(bequeath func([]*net.TCPListener)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	var sockets []*net.TCPListener
	for _, l := range e.listeners {
		sockets = append(sockets, l.tcp)
	}
	bequeath(sockets)
	e.shut = true
	if e.rebind != nil {
		e.rebind.Stop()
	}
	for _, l := range e.listeners {
		l.close()
	}
	clear(e.listeners)
}

// Shutdown closes the listeners at once, and returns when the connections have ended, or ctx has and they are cut.
func (e *Edge) Shutdown(ctx context.Context) {
	e.StopListening(func([]*net.TCPListener) {})
	e.clients.dismiss(ctx, func(*client) bool { return true })
	e.mu.Lock()
	e.targets.update(&route.Table{})
	e.mu.Unlock()
	e.running.Wait()
}
