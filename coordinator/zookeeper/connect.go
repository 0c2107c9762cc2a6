package zookeeper

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strings"
	"time"

	"serviced/coordinator"
)

const (
	minPatience = 500 * time.Millisecond
	maxPatience = 15 * time.Second
	minPause    = 50 * time.Millisecond
	maxPause    = time.Second
)

// connect tries the servers in turn, starting after the one last used, until one opens or resumes
// the session. It fails with errExpired, or with ErrUnavailable when ctx ends.
func (s *session) connect(ctx context.Context) (*link, error) {
	s.ensemble = s.backend.ensemble.Load()
	servers := s.ensemble.servers
	failures := make([]error, len(servers))
	// A frozen server must not use up the time in which another could save the session.
	patience := max(s.ticket.timeout/3, minPatience)
	for wait := minPause; ctx.Err() == nil; wait = min(2*wait, s.ticket.timeout/5, maxPause) {
		for range servers {
			s.server = (s.server + 1) % len(servers)
			l, err := s.connectTo(ctx, servers[s.server], patience)
			if err == nil || (errors.Is(err, errExpired) && s.ticket.id != 0) {
				return l, err
			}
			if ctx.Err() == nil || failures[s.server] == nil {
				failures[s.server] = err
			}
			if ctx.Err() != nil {
				break
			}
		}
		if s.ticket.id == 0 {
			// With no session at stake, a slow name server or disk is worth waiting for.
			patience = min(patience*3/2, max(patience, maxPatience))
		}
		pause(ctx, wait)
	}
	return nil, unreachable(servers, failures)
}

func unreachable(servers []string, failures []error) error {
	reasons := make([]string, len(servers))
	for i, err := range failures {
		if err == nil {
			err = errors.New("there was no time to try it")
		}
		reasons[i] = servers[i] + ": " + withoutAddress(err).Error()
	}
	return fmt.Errorf("%w: ZooKeeper at %s", coordinator.ErrUnavailable, strings.Join(reasons, "; at "))
}

// withoutAddress is for an error that is shown beside its server's address.
func withoutAddress(err error) error {
	if dial, ok := errors.AsType[*net.OpError](err); ok {
		return dial.Err
	}
	return err
}

// connectTo tries each address of a server, since one name may stand for a whole ensemble.
func (s *session) connectTo(ctx context.Context, server string, patience time.Duration) (*link, error) {
	host, port, err := net.SplitHostPort(server)
	if err != nil {
		return nil, err
	}
	lookup, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	addresses, err := net.DefaultResolver.LookupHost(lookup, host)
	for _, i := range rand.Perm(len(addresses)) {
		l, failure := s.open(ctx, host, net.JoinHostPort(addresses[i], port), patience)
		if failure == nil || errors.Is(failure, errExpired) {
			return l, failure
		}
		// What a server answered says more than an address at which there is none.
		if _, unanswered := errors.AsType[*net.OpError](failure); err == nil || !unanswered {
			err = failure
		}
	}
	return nil, err
}

// open makes a link that is ready for calls.
func (s *session) open(ctx context.Context, host, address string, patience time.Duration) (*link, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	conn, err := s.backend.dial(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	explain := explainPlain
	if s.ensemble.tls != nil {
		secure := newSecureConn(conn, s.ensemble.tls, host)
		conn, explain = secure, secure.explain
	}
	granted, welcome, err := handshake(ctx, conn, s.ticket)
	if err != nil {
		_ = conn.Close()
		return nil, explain(err)
	}
	l, err := newLink(conn, welcome, s.backend.log, s.lose)
	if err != nil {
		return nil, err
	}
	if err := l.logIn(ctx, s.identity); err != nil {
		l.retire()
		return nil, err
	}
	if secure, ok := conn.(*secureConn); ok {
		s.backend.expiries.Store(new(secure.expiries(s.ensemble.tls)))
	}
	s.ticket = granted
	s.timeout.Store(int64(granted.timeout))
	return l, nil
}

// pause waits for about d, with jitter, so that the clients of a failed server do not return in step.
func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d/2 + rand.N(d/2)):
	case <-ctx.Done():
	}
}
