package edge

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"serviced/node/internal/mesh"
)

// maxHead bounds the head of a request or a response.
const maxHead = 64 << 10

// A client is one connection from outside.
type client struct {
	edge          *Edge
	listener      *listener
	tcp           *net.TCPConn
	local, remote netip.AddrPort
	// ctx ends when the connection is cut or forgotten.
	ctx    context.Context
	cancel context.CancelFunc
	// forwarded is the header lines that name the client.
	forwarded string
	dismissed atomic.Bool
	// joined is set once it carries mere bytes.
	joined atomic.Bool

	mu        sync.Mutex
	idleSince time.Time    // zero while it is busy, which plain TCP always is
	http2     *http.Server // until it has been told to send GOAWAY
	spoke     bool         // it has been busy, so its server knows of it
}

func newClient(l *listener, conn *net.TCPConn) *client {
	c := &client{edge: l.edge, listener: l, tcp: conn, local: addressOf(conn.LocalAddr()), remote: addressOf(conn.RemoteAddr())}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	if l.http {
		c.idleSince = time.Now()
	}
	return c
}

func addressOf(address net.Addr) netip.AddrPort {
	tcp, _ := address.(*net.TCPAddr)
	a := tcp.AddrPort()
	return netip.AddrPortFrom(a.Addr().Unmap().WithZone(""), a.Port())
}

func (c *client) serve() {
	var conn net.Conn = c.tcp
	if c.listener.http {
		conn = webConn{c.tcp, c}
	}
	scheme, http2 := "http", false
	if c.listener.tls {
		secure, err := c.handshake(conn)
		if err != nil {
			c.edge.cfg.Log.Debug("a TLS handshake failed", "client", c.remote, "error", err)
			c.forget()
			return
		}
		conn, scheme, http2 = secure, "https", secure.ConnectionState().NegotiatedProtocol == "h2"
	}
	if !c.listener.http {
		c.serveTCP(conn)
		return
	}
	ip := c.remote.Addr().String()
	c.forwarded = "X-Forwarded-For: " + ip + "\r\nX-Real-IP: " + ip + "\r\nX-Forwarded-Proto: " + scheme +
		"\r\nX-Forwarded-Port: " + strconv.Itoa(int(c.local.Port())) + "\r\n"
	c.serveHTTP(conn, http2)
}

func (c *client) handshake(plain net.Conn) (*tls.Conn, error) {
	conn := tls.Server(plain, c.edge.keyring.config(c.listener.http))
	ctx, cancel := context.WithTimeout(c.ctx, c.edge.patience.header)
	defer cancel()
	err := conn.HandshakeContext(ctx)
	if notTLS, ok := errors.AsType[tls.RecordHeaderError](err); ok && notTLS.Conn != nil && c.listener.http {
		_, _ = io.WriteString(c.tcp, "HTTP/1.0 400 Bad Request\r\n\r\nthis port speaks HTTPS\n")
	}
	return conn, err
}

func (c *client) serveTCP(conn net.Conn) {
	defer c.forget()
	site := c.listener.site.Load()
	link, err := site.find("", c.local.Addr()).target.connect(c.ctx, neverReuse, c.edge.patience.handover)
	if err != nil {
		c.abort() // a plain close would look like an empty answer
		return
	}
	defer link.close()
	if site.proxyHeader {
		if _, err := io.WriteString(link.conn, proxyHeader(c.remote, c.local)); err != nil {
			return
		}
	}
	c.join(conn, link)
}

// join carries bytes both ways until both sides are done, or either is cut.
func (c *client) join(conn net.Conn, l *link) {
	c.joined.Store(true)
	l.joined.Store(true)
	defer context.AfterFunc(c.ctx, l.close)()
	l.closeWith(c.cut)
	if web, ok := conn.(webConn); ok {
		conn = web.TCPConn // which can be spliced
	}
	mesh.Join(conn, l.conn)
}

// proxyHeader is version 1 of the PROXY protocol, which every receiver knows.
func proxyHeader(from, to netip.AddrPort) string {
	family := "TCP6"
	if from.Addr().Is4() {
		family = "TCP4"
	}
	return fmt.Sprintf("PROXY %s %s %s %d %d\r\n", family, from.Addr(), to.Addr(), from.Port(), to.Port())
}

// serveHTTP gives the connection a server of its own, since net/http sends GOAWAY only to all of a server's connections.
func (c *client) serveHTTP(conn net.Conn, http2 bool) {
	server := &http.Server{
		Handler:           c,
		ConnState:         c.track,
		BaseContext:       func(net.Listener) context.Context { return c.ctx },
		ReadHeaderTimeout: c.edge.patience.header,
		IdleTimeout:       c.edge.patience.idle,
		MaxHeaderBytes:    maxHead,
		ErrorLog:          slog.NewLogLogger(c.edge.cfg.Log.Handler(), slog.LevelDebug),
		Protocols:         new(http.Protocols),
	}
	server.Protocols.SetHTTP1(true)
	if http2 {
		server.Protocols.SetHTTP2(true)
		server.HTTP2 = &http.HTTP2Config{WriteByteTimeout: c.edge.patience.stall}
		c.mu.Lock()
		c.http2 = server
		c.mu.Unlock()
	}
	_ = server.Serve(&handoff{conn: conn, address: conn.LocalAddr()}) // returns at once, and leaves the connection running
}

// A webConn is a client's connection as net/http gets it.
type webConn struct {
	*net.TCPConn
	client *client
}

// Close keeps a dismissed client until it has its last response. If its address goes first, it can still be reset.
func (w webConn) Close() error {
	if w.client.dismissed.Load() && !w.client.joined.Load() {
		mesh.AwaitDelivery(w.TCPConn, w.client.edge.patience.stall)
	}
	return w.TCPConn.Close()
}

// A handoff is a listener that has one connection to give.
type handoff struct {
	conn    net.Conn
	address net.Addr
}

func (h *handoff) Accept() (net.Conn, error) {
	conn := h.conn
	if h.conn = nil; conn == nil {
		return nil, net.ErrClosed
	}
	return conn, nil
}

func (h *handoff) Close() error { return nil }

func (h *handoff) Addr() net.Addr { return h.address }

func (c *client) track(_ net.Conn, state http.ConnState) {
	if state == http.StateClosed {
		c.forget()
		return
	}
	var since time.Time
	if state == http.StateNew || state == http.StateIdle {
		since = time.Now()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.idleSince = since
	c.spoke = c.spoke || state == http.StateActive
}

// dismiss asks the client to go, and closes its connection if that has been idle for the lull. It is called until the client has gone.
func (c *client) dismiss(lull time.Duration) {
	c.dismissed.Store(true)
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.http2 != nil && c.spoke:
		server := c.http2
		go func() { _ = server.Shutdown(c.ctx) }()
		if c.http2 = nil; !c.idleSince.IsZero() {
			c.idleSince = time.Now() // the GOAWAY needs time to arrive
		}
	case !c.idleSince.IsZero() && time.Since(c.idleSince) >= lull && !mesh.Undelivered(c.tcp):
		c.cut()
	}
}

func (c *client) cut() {
	c.tcp.Close()
	c.cancel()
}

// abort is cut with a reset, which the client cannot take for the end of an answer.
func (c *client) abort() {
	mesh.Abort(c.tcp)
	c.cancel()
}

func (c *client) forget() {
	c.cut()
	c.edge.clients.remove(c)
}
