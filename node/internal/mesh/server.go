package mesh

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"serviced/internal/pki"
	"serviced/internal/route"
	"serviced/internal/rpc"
)

const (
	handshakeTimeout = 5 * time.Second
	// maxHandshakes bounds what callers who have proven nothing can hold. Others wait in the kernel's queue.
	maxHandshakes = 1024
	acceptPause   = 50 * time.Millisecond
)

var errFull = errors.New("the host has all the public connections that its limit on open files allows")

// Server connects callers to the instances of one host.
type Server struct {
	hostID  string
	tls     *tls.Config
	drained func()
	log     *slog.Logger
	quota   *Quota

	mu      sync.Mutex
	table   *route.Table
	locals  map[string]*route.Local
	public  map[string]int // connections by key
	horizon time.Time
}

// NewServer makes a server that refuses everyone until Update. It calls drained, which
// must not block, when the last public connection to an instance that is Leaving has ended.
func NewServer(creds *pki.Credentials, hostID string, drained func(), log *slog.Logger) *Server {
	return &Server{
		hostID: hostID, tls: serverTLS(creds), drained: drained, log: log, table: &route.Table{}, public: map[string]int{},
		quota: NewQuota("public connections to this host's instances", arrivalShare, log),
	}
}

// Update says who may call, and what runs on the host. Connections that are up stay up.
func (s *Server) Update(table *route.Table, locals []route.Local) {
	byKey := make(map[string]*route.Local, len(locals))
	for i := range locals {
		byKey[locals[i].Key] = &locals[i]
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.table, s.locals = table, byKey
}

// SetHorizon refuses new connections from callers whose certificates ended before that time.
func (s *Server) SetHorizon(horizon time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.horizon = horizon
}

func (s *Server) checkDates(caller *x509.Certificate) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if caller.NotAfter.Before(s.horizon) {
		return errors.New("the caller's certificate lapsed long ago; check that the agent on its host runs and reaches a master")
	}
	return nil
}

// Drained are the keys of the instances that are Leaving and have no public connection, in order.
func (s *Server) Drained() (keys []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key := range s.locals {
		if s.leaving(key) && s.public[key] == 0 {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

func (s *Server) leaving(key string) bool {
	return s.locals[key] != nil && s.locals[key].Standing >= route.Leaving
}

// Serve answers until the listener is closed, and returns once its connections have ended. The end of ctx cuts them.
func (s *Server) Serve(ctx context.Context, listener *net.TCPListener) {
	var conns sync.WaitGroup
	defer conns.Wait()
	handshakes := make(chan struct{}, maxHandshakes)
	for failing := false; ; {
		tcp, err := listener.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			if !failing {
				s.log.Warn("cannot accept connections from other hosts", "error", err)
			}
			failing = true
			time.Sleep(acceptPause)
			continue
		}
		failing = false
		handshakes <- struct{}{}
		conns.Go(func() {
			defer tcp.Close()
			defer context.AfterFunc(ctx, func() { _ = tcp.Close() })()
			conn := tls.Server(newLink(tcp, silence), s.tls)
			_ = conn.SetDeadline(time.Now().Add(handshakeTimeout))
			err := conn.HandshakeContext(context.WithoutCancel(ctx))
			<-handshakes
			if err == nil {
				err = s.attend(ctx, conn)
			}
			if err != nil {
				s.log.Debug("refused a connection", "from", tcp.RemoteAddr(), "error", err)
			}
		})
	}
}

func (s *Server) attend(ctx context.Context, conn *tls.Conn) error {
	var from caller
	cert := conn.ConnectionState().PeerCertificates[0]
	if names := cert.DNSNames; len(names) == 1 {
		from.app, from.hostID = rpc.Bearer(names[0])
	}
	var request Request
	var instance net.Conn
	err := receive(conn, &request)
	if err == nil {
		err = s.checkDates(cert)
	}
	if err == nil {
		instance, err = s.connect(ctx, from, request)
	}
	sendErr := send(conn, answerFor(err))
	if err != nil {
		return err
	}
	if sendErr != nil {
		return errors.Join(sendErr, instance.Close())
	}
	defer context.AfterFunc(ctx, func() { _ = instance.Close() })()
	Join(conn, instance)
	return nil
}

// DialPublic connects the host's own edge to one of its instances, under the rules for any other edge.
func (s *Server) DialPublic(ctx context.Context, r Request) (net.Conn, error) {
	return s.connect(ctx, caller{hostID: s.hostID}, r)
}

func (s *Server) connect(ctx context.Context, from caller, r Request) (net.Conn, error) {
	// Counting under the same lock means that an instance that was seen to be drained gets nothing more.
	s.mu.Lock()
	instance := s.locals[r.Key]
	err := admit(s.table, instance, from, r.Port)
	if err == nil && from.public() {
		if s.quota.Take() {
			s.public[r.Key]++
		} else {
			err = errFull
		}
	}
	s.mu.Unlock()
	if err != nil {
		return nil, err
	}
	tcp, err := DialInstance(ctx, instance.IP, r.Port)
	switch {
	case err != nil:
		if from.public() {
			s.release(r.Key)
		}
		return nil, err
	case from.public():
		return &countedConn{TCPConn: tcp, release: sync.OnceFunc(func() { s.release(r.Key) })}, nil
	default:
		return tcp, nil
	}
}

func (s *Server) release(key string) {
	s.quota.Give()
	s.mu.Lock()
	s.public[key]--
	last := s.public[key] == 0
	if last {
		delete(s.public, key)
	}
	drained := last && s.leaving(key)
	s.mu.Unlock()
	if drained {
		s.drained()
	}
}

// countedConn is a public connection to an instance.
type countedConn struct {
	*net.TCPConn
	release func()
}

func (c *countedConn) Close() error {
	defer c.release()
	return c.TCPConn.Close()
}
