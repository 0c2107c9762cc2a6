package zookeeper

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"regexp"
	"slices"
	"sync"
	"time"

	"serviced/coordinator"
)

const (
	inspectPatience = 4 * time.Second
	timedCommits    = 5
	maxStatusBytes  = 4 << 10
)

var modeLine = regexp.MustCompile(`(?m)^Mode: ([a-z-]+)`)

// Server is what one server showed of itself.
type Server struct {
	Address string
	// Failure says why it gave no session.
	Failure string
	// Asked is the session timeout that it was asked for, and Granted the one that it gave.
	Asked, Granted time.Duration
	// Expiries are as those of a Backend.
	Expiries map[string]time.Time

	// Only a thorough inspection finds the rest.

	// Mode is such as "leader", "follower" or "standalone", and empty if it does not tell.
	Mode string
	// Shortest is the least session timeout that it gives.
	Shortest time.Duration
	// Commit is the median time of a transaction.
	Commit time.Duration
}

// Inspect opens a session on each server, with one attempt. It changes no node.
func (b *Backend) Inspect(ctx context.Context, thorough bool) []Server {
	ctx, cancel := context.WithTimeout(ctx, 2*inspectPatience)
	defer cancel()
	e := b.ensemble.Load()
	servers := make([]Server, len(e.servers))
	var all sync.WaitGroup
	for i, address := range e.servers {
		all.Go(func() {
			servers[i] = Server{Address: address, Asked: b.timeout}
			if err := b.inspect(ctx, e.tls, &servers[i], thorough); err != nil {
				servers[i].Failure = withoutAddress(err).Error()
			}
		})
	}
	all.Wait()
	return servers
}

func (b *Backend) inspect(ctx context.Context, secure *tls.Config, server *Server, thorough bool) error {
	s, err := b.visit(ctx, secure, server.Address, b.timeout)
	if err != nil {
		return err
	}
	defer s.Close()
	server.Granted, server.Expiries = s.Timeout(), s.backend.Expiries()
	if !thorough {
		return nil
	}
	server.Mode = b.askMode(ctx, secure, server.Address)
	if brief, err := b.visit(ctx, secure, server.Address, minTimeout); err == nil {
		server.Shortest = brief.Timeout()
		brief.Close()
	}
	var took []time.Duration
	for range timedCommits {
		began := time.Now()
		err := s.Commit(ctx)
		if _, answered := errors.AsType[*coordinator.OpError](err); err != nil && !answered && ctx.Err() == nil {
			return err
		}
		if took = append(took, time.Since(began)); ctx.Err() != nil { // that it is so slow is the finding
			break
		}
	}
	slices.Sort(took)
	server.Commit = took[len(took)/2]
	return nil
}

// visit opens a session that knows only one server.
func (b *Backend) visit(ctx context.Context, secure *tls.Config, address string, timeout time.Duration) (*session, error) {
	alone, err := New(Config{Servers: []string{address}, TLS: secure, SessionTimeout: timeout, Dial: b.dial})
	if err != nil {
		return nil, err
	}
	s := newSession(alone, coordinator.Identity{Name: "inspection"})
	s.ensemble = alone.ensemble.Load()
	l, err := s.connectTo(ctx, address, inspectPatience)
	if err != nil {
		return nil, err
	}
	s.start(context.WithoutCancel(ctx), l)
	return s, nil
}

// askMode uses the one four-letter command that servers allow by default.
func (b *Backend) askMode(ctx context.Context, secure *tls.Config, address string) string {
	conn, err := b.dial(ctx, "tcp", address)
	if err != nil {
		return ""
	}
	if secure != nil {
		host, _, _ := net.SplitHostPort(address)
		conn = newSecureConn(conn, secure, host)
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(inspectPatience / 2))
	_, _ = io.WriteString(conn, "srvr") // any failure leaves no line to find
	reply, _ := io.ReadAll(io.LimitReader(conn, maxStatusBytes))
	if found := modeLine.FindSubmatch(reply); found != nil {
		return string(found[1])
	}
	return ""
}
