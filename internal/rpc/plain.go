package rpc

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"
)

// tlsHandshake is the first byte that every TLS client sends, and no HTTP request starts with it.
const tlsHandshake = 0x16

// servePlain answers a request that came without TLS.
func (s *Server) servePlain(w http.ResponseWriter, r *http.Request) {
	if public, err := s.role(""); err == nil && s.browsers().PlainOnLoopback && staysOnMachine(r) {
		public.handler.ServeHTTP(w, r)
		return
	}
	if r.Host == "" {
		http.Error(w, "This port speaks HTTPS.", http.StatusBadRequest)
		return
	}
	// Not permanent: a browser would remember that, and a development cluster may have the port next.
	secure := url.URL{Scheme: "https", Host: r.Host, Path: r.URL.Path, RawPath: r.URL.RawPath, RawQuery: r.URL.RawQuery}
	w.Header().Set("Connection", "close")
	http.Redirect(w, r, secure.String(), http.StatusTemporaryRedirect)
}

// staysOnMachine checks the Host too, since any site can make its own name resolve to this machine.
func staysOnMachine(r *http.Request) bool {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	return peer.Addr().IsLoopback() && IsLoopback((&url.URL{Host: r.Host}).Hostname())
}

// IsLoopback reports whether a host, with no port, can only mean the machine that uses it.
func IsLoopback(host string) bool {
	address, _ := netip.ParseAddr(host)
	return address.IsLoopback() || strings.EqualFold(host, "localhost")
}

// sortingListener yields TLS connections and plain ones from one port, told apart by their first byte.
type sortingListener struct {
	net.Listener
	tls    *tls.Config
	sorted chan accepted
	open   context.Context
	close  context.CancelFunc
}

type accepted struct {
	conn net.Conn
	err  error
}

func sortConnections(ctx context.Context, listener net.Listener, config *tls.Config) net.Listener {
	l := &sortingListener{Listener: listener, tls: config, sorted: make(chan accepted)}
	l.open, l.close = context.WithCancel(context.WithoutCancel(ctx))
	go l.run()
	return l
}

func (l *sortingListener) run() {
	for {
		conn, err := l.Listener.Accept()
		if err == nil {
			go l.sort(conn) // a silent client holds up no other
		} else if !l.pass(accepted{err: err}) || errors.Is(err, net.ErrClosed) {
			return
		}
	}
}

func (l *sortingListener) sort(conn net.Conn) {
	stop := context.AfterFunc(l.open, func() { _ = conn.Close() })
	first := make([]byte, 1)
	_ = conn.SetReadDeadline(time.Now().Add(headerTimeout)) // it fails only if the read does
	_, err := io.ReadFull(conn, first)
	_ = conn.SetReadDeadline(time.Time{})
	stop()
	var sorted net.Conn = &peekedConn{Conn: conn, peeked: first}
	if first[0] == tlsHandshake {
		sorted = tls.Server(sorted, l.tls)
	}
	if err != nil || !l.pass(accepted{conn: sorted}) {
		_ = conn.Close()
	}
}

func (l *sortingListener) pass(next accepted) bool {
	select {
	case l.sorted <- next:
		return true
	case <-l.open.Done():
		return false
	}
}

func (l *sortingListener) Accept() (net.Conn, error) {
	select {
	case next := <-l.sorted:
		return next.conn, next.err
	case <-l.open.Done():
		return nil, net.ErrClosed
	}
}

func (l *sortingListener) Close() error {
	l.close()
	return l.Listener.Close()
}

// peekedConn gives back what was read of it early.
type peekedConn struct {
	net.Conn
	peeked []byte
}

// NetConn is the connection as it was accepted.
func (c *peekedConn) NetConn() net.Conn { return c.Conn }

func (c *peekedConn) Read(p []byte) (int, error) {
	if len(c.peeked) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.peeked)
	c.peeked = c.peeked[n:]
	return n, nil
}
