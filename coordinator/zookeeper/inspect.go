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
	// stallPatience is far more than a transaction takes on a leader that works.
	stallPatience  = 3 * time.Second
	timedCommits   = 5
	maxStatusBytes = 4 << 10
)

var statusLine = regexp.MustCompile(`(?m)^(Mode|Zxid|Outstanding): ([a-z0-9-]+)`)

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
	// Stalled is set for a leader that has requests in hand, and gets no further.
	Stalled bool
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
		servers[i] = Server{Address: address, Asked: b.timeout}
		if thorough {
			all.Go(func() { servers[i].Mode, servers[i].Stalled = b.watchProgress(ctx, e.tls, address) })
		}
		all.Go(func() {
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

func (b *Backend) watchProgress(ctx context.Context, secure *tls.Config, address string) (mode string, stalled bool) {
	busy := func(status map[string]string) bool { return status["Mode"] == "leader" && status["Outstanding"] != "0" }
	first := b.askStatus(ctx, secure, address)
	if !busy(first) {
		return first["Mode"], false
	}
	for end := time.Now().Add(stallPatience); time.Now().Before(end); {
		pause(ctx, maxPause/2)
		if next := b.askStatus(ctx, secure, address); !busy(next) || next["Zxid"] != first["Zxid"] {
			return first["Mode"], false
		}
	}
	return first["Mode"], true
}

// askStatus uses the one four-letter command that servers allow by default. It is empty after any failure.
func (b *Backend) askStatus(ctx context.Context, secure *tls.Config, address string) map[string]string {
	ctx, cancel := context.WithTimeout(ctx, inspectPatience)
	defer cancel()
	conn, err := b.dial(ctx, "tcp", address)
	if err != nil {
		return nil
	}
	if secure != nil {
		host, _, _ := net.SplitHostPort(address)
		conn = newSecureConn(conn, secure, host)
	}
	defer conn.Close()
	deadline, _ := ctx.Deadline()
	_ = conn.SetDeadline(deadline)
	_, _ = io.WriteString(conn, "srvr")
	reply, _ := io.ReadAll(io.LimitReader(conn, maxStatusBytes))
	status := map[string]string{}
	for _, line := range statusLine.FindAllStringSubmatch(string(reply), -1) {
		status[line[1]] = line[2]
	}
	return status
}
