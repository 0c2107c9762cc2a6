// Package zookeeper is a coordinator on a ZooKeeper ensemble.
//
// Left to itself, the client library replaces an expired session in silence and sends queued calls in
// the new one. So this package makes each connection and its handshake, and lends the library one
// connection at a time: a call is sent on the connection that it was made on, or not at all.
package zookeeper

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"serviced/coordinator"
)

const (
	defaultPort    = "2181"
	defaultTimeout = 5 * time.Second
	minTimeout     = 100 * time.Millisecond
	maxTimeout     = time.Hour
)

var hostName = regexp.MustCompile(`^\w[\w.-]*$`)

// Config says how to reach an ensemble.
type Config struct {
	// Servers are HOST or HOST:PORT. Names are resolved at each attempt to connect.
	Servers []string
	// TLS is nil for none. With it nothing is ever sent in the clear, and each server must prove the name that it has in Servers.
	TLS *tls.Config
	// SessionTimeout is what sessions ask for, 5 s if zero. A server grants between 2 and 20 of its ticks.
	SessionTimeout time.Duration
	// Log hears of lost and regained connections. It may be nil.
	Log *slog.Logger
	// Dial makes each connection. If nil, that is a net.Dialer.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// Backend is a coordinator.Backend. It holds no connection of its own.
type Backend struct {
	ensemble atomic.Pointer[ensemble]
	expiries atomic.Pointer[map[string]time.Time]
	timeout  time.Duration
	log      *slog.Logger
	dial     func(ctx context.Context, network, address string) (net.Conn, error)
	warned   atomic.Bool // of a timeout that was not granted
}

// ensemble is where the servers are, and how they are spoken to.
type ensemble struct {
	servers []string
	tls     *tls.Config
	// left closes when the backend has moved to another.
	left chan struct{}
}

// New checks the configuration, without connecting.
func New(config Config) (*Backend, error) {
	b := &Backend{timeout: config.SessionTimeout, log: config.Log, dial: config.Dial}
	if b.timeout == 0 {
		b.timeout = defaultTimeout
	}
	if b.timeout < minTimeout || b.timeout > maxTimeout {
		return nil, fmt.Errorf("the ZooKeeper session timeout is %s, but must be between %s and %s", b.timeout, minTimeout, maxTimeout)
	}
	if b.log == nil {
		b.log = slog.New(slog.DiscardHandler)
	}
	if b.dial == nil {
		b.dial = new(net.Dialer).DialContext
	}
	if len(config.Servers) == 0 {
		return nil, errors.New("no ZooKeeper server is given")
	}
	e := &ensemble{tls: config.TLS, left: make(chan struct{})}
	for _, given := range config.Servers {
		server, err := parseServer(strings.TrimSpace(given))
		if err != nil {
			return nil, fmt.Errorf("the ZooKeeper address %q: %w", given, err)
		}
		if !slices.Contains(e.servers, server) {
			e.servers = append(e.servers, server)
		}
	}
	b.ensemble.Store(e)
	return b, nil
}

// MoveTo takes on the addresses and TLS settings of another backend of this package.
// Open sessions are resumed there, so they keep their ephemeral nodes.
func (b *Backend) MoveTo(other coordinator.Backend) {
	if other, ok := other.(*Backend); ok {
		to := other.ensemble.Load()
		close(b.ensemble.Swap(&ensemble{servers: to.servers, tls: to.tls, left: make(chan struct{})}).left)
	}
}

func parseServer(address string) (string, error) {
	if strings.Contains(address, "/") {
		return "", errors.New("write HOST or HOST:PORT, with no scheme and no chroot path")
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host, port = strings.TrimSuffix(strings.TrimPrefix(address, "["), "]"), defaultPort
	}
	if _, err := netip.ParseAddr(host); err != nil && !hostName.MatchString(host) {
		return "", errors.New("write HOST or HOST:PORT")
	}
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
		return "", errors.New("the port must be a number from 1 to 65535")
	}
	return net.JoinHostPort(host, port), nil
}

// String is the servers' addresses, joined by commas.
func (b *Backend) String() string { return strings.Join(b.ensemble.Load().servers, ",") }

// Connect opens a session. It keeps trying until ctx ends, which has no effect on the session afterwards.
func (b *Backend) Connect(ctx context.Context, as coordinator.Identity) (coordinator.Session, error) {
	s := newSession(b, as)
	l, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	if granted := s.Timeout(); granted != b.timeout.Truncate(time.Millisecond) && !b.warned.Swap(true) {
		b.log.WarnContext(ctx, "ZooKeeper granted another session timeout: see tickTime, minSessionTimeout and maxSessionTimeout in its configuration",
			"asked", b.timeout, "granted", granted)
	}
	s.start(context.WithoutCancel(ctx), l)
	return s, nil
}
