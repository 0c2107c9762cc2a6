package edge

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync/atomic"
	"syscall"
	"time"

	"serviced/node/internal/mesh"
)

// acceptPause lets descriptors come free after the process has run out of them.
const acceptPause = 100 * time.Millisecond

type listener struct {
	socket
	edge    *Edge
	tcp     *net.TCPListener
	site    atomic.Pointer[site]
	stopped chan struct{}
}

func (e *Edge) listen(s socket, first *site) (*listener, error) {
	tcp, err := e.open(s)
	if err != nil {
		return nil, err
	}
	l := &listener{socket: s, edge: e, tcp: tcp, stopped: make(chan struct{})}
	l.site.Store(first)
	l.filter()
	go l.accept()
	return l, nil
}

func (e *Edge) open(s socket) (*net.TCPListener, error) {
	if e.cfg.Inherit != nil {
		if tcp := e.cfg.Inherit(netip.AddrPortFrom(s.ip, s.port)); tcp != nil {
			return tcp, nil
		}
	}
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) error { return allowAnyAddress(raw) }}
	config.SetMultipathTCP(false) // such a socket takes no filter
	bound, err := config.Listen(context.Background(), "tcp", s.String())
	tcp, _ := bound.(*net.TCPListener)
	return tcp, err
}

func explainBind(err error) string {
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return "another program has the port"
	case errors.Is(err, syscall.EACCES):
		return "the port needs root or CAP_NET_BIND_SERVICE"
	}
	return err.Error()
}

// filter leaves new connections to the quiet addresses unanswered.
func (l *listener) filter() {
	raw, err := l.tcp.SyscallConn()
	if err == nil {
		err = ignoreSYNs(raw, l.edge.clients.quietAddresses())
	}
	if err != nil {
		l.edge.cfg.Log.Warn("cannot hold off new connections to a moving address", "listener", l.String(), "error", err)
	}
}

func (l *listener) accept() {
	defer close(l.stopped)
	for failing := false; ; {
		conn, err := l.tcp.AcceptTCP()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			if !failing {
				l.edge.cfg.Log.Warn("cannot accept connections", "listener", l.String(), "error", err)
			}
			time.Sleep(acceptPause)
		case !l.edge.clients.quota.Take():
			mesh.Abort(conn)
		default:
			c := newClient(l, conn)
			l.edge.clients.add(c)
			go c.serve()
		}
		failing = err != nil
	}
}

// close returns once the port is free, and all who came through it are among the clients.
func (l *listener) close() {
	l.tcp.Close()
	<-l.stopped
}
