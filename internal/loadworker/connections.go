package loadworker

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const maxReplyHeaderBytes = 64 << 10

// errAbandoned is that of a request that was given up because its share ended. It says nothing of the target.
var errAbandoned = errors.New("abandoned")

// spreader is an http.RoundTripper that takes many connections in turn, and renews them. An import chooses an instance
// for each connection, so with net/http's one pool, which reuses the latest, a single instance would get nearly everything.
type spreader struct {
	// fewest is how many connections are taken in turn, even if one would do.
	fewest  int
	renewal time.Duration
	target  string
	tls     *tls.Config
	timeout time.Duration
	// alive ends the requests in flight when it ends.
	alive context.Context
	// bytesIn counts the bytes of bodies, of which none is kept.
	bytesIn atomic.Int64

	mu sync.Mutex
	// idle has the longest unused first, and lanes also counts those in use.
	idle  []lane
	lanes int
}

// connectionsFor spreads a rate widely, while keeping the requests that wait for a new connection to about 1 in 100.
func connectionsFor(rate int) int { return min(max(rate/25, 8), 64) }

// lane is one connection, which is made again if the target closes it.
type lane struct {
	*http.Transport
	until time.Time
}

// RoundTrip reads the whole reply, and returns only its status.
func (s *spreader) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithTimeout(s.alive, s.timeout)
	defer cancel()
	l := s.take()
	response, err := l.RoundTrip(request.WithContext(ctx))
	if err == nil {
		err = s.drain(response)
	}
	s.release(l, err == nil)
	switch {
	case err == nil:
		return &http.Response{Status: response.Status, StatusCode: response.StatusCode, Body: http.NoBody}, nil
	case s.alive.Err() != nil:
		return nil, errAbandoned
	case ctx.Err() != nil:
		return nil, fmt.Errorf("timeout: no whole reply within %s", s.timeout)
	case errors.Is(err, io.EOF):
		return nil, errors.New("the connection was closed with no reply")
	default:
		return nil, err
	}
}

func (s *spreader) drain(response *http.Response) error {
	defer response.Body.Close()
	if response.StatusCode == http.StatusSwitchingProtocols { // its body is the connection, which no timeout would end
		return nil
	}
	n, err := io.Copy(io.Discard, response.Body)
	s.bytesIn.Add(n)
	return err
}

func (s *spreader) take() lane {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	for len(s.idle) > 0 && s.lanes >= s.fewest {
		l := s.idle[0]
		if s.idle[0], s.idle = (lane{}), s.idle[1:]; now.Before(l.until) {
			return l
		}
		s.lanes--
		l.CloseIdleConnections()
	}
	s.lanes++
	dialer := net.Dialer{Timeout: s.timeout}
	return lane{until: now.Add(s.renewal + rand.N(s.renewal)), Transport: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return dialer.DialContext(ctx, "tcp", s.target)
		},
		TLSClientConfig: s.tls, MaxConnsPerHost: 1, DisableCompression: true, MaxResponseHeaderBytes: maxReplyHeaderBytes,
	}}
}

func (s *spreader) release(l lane, sound bool) {
	if !sound {
		l.CloseIdleConnections() // which also ends a dial or a handshake that hangs
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if sound {
		s.idle = append(s.idle, l)
	} else {
		s.lanes--
	}
}

// close is for when no request is in flight.
func (s *spreader) close() {
	for _, l := range s.idle {
		l.CloseIdleConnections()
	}
}

// awaitListener waits until an address takes a connection.
func awaitListener(ctx context.Context, address string, patience time.Duration) error {
	const pause = 50 * time.Millisecond
	dialer, deadline := net.Dialer{Timeout: patience}, time.Now().Add(patience)
	for {
		conn, err := dialer.DialContext(ctx, "tcp", address)
		switch {
		case err == nil:
			_ = conn.Close()
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case time.Now().After(deadline):
			return fmt.Errorf("the worker's import of the target did not open within %s: %w", patience, err)
		}
		time.Sleep(pause)
	}
}
