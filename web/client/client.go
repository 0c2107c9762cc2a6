// Package client calls a cluster's REST API, on whichever of its masters answers.
//
// Failures carry a [domain.Kind]. After [domain.Unavailable] nothing has changed. After
// [domain.Uncertain] a change may have been made: the client never sends such a change twice.
package client

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"serviced/domain"
	"serviced/domain/api"
)

// Config says where a cluster is and how to get in.
type Config struct {
	// Endpoints holds the host:port of each master, in the order to try them.
	Endpoints []string
	// CA is the cluster's certificate authority, in PEM. No other is trusted.
	CA    []byte
	Token string
	// Anonymous makes a client with no Token, which can only Login.
	Anonymous bool
	// OnStale, if set, is told why a read is about to return only the last known state.
	// It runs on the goroutine that made the call.
	OnStale func(reason string)
}

// Client is safe for concurrent use, and keeps its connections open between calls.
type Client struct {
	masters   []string
	token     string
	onStale   func(reason string)
	transport *http.Transport
	patience  patience
	// preferred is the index of the master that last gave a good answer.
	preferred atomic.Int64
}

// patience is how long each step may take.
type patience struct {
	stagger time.Duration // a master's head start over the next
	greet   time.Duration // to connect and show a sign of life
	read    time.Duration
	change  time.Duration // a master gives up after a minute, and should be heard saying so
	second  time.Duration // to better a stale answer
}

// New checks the configuration. It opens no connection.
func New(cfg Config) (*Client, error) {
	masters, err := parseEndpoints(cfg.Endpoints)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(cfg.CA) {
		return nil, domain.Errorf(domain.Invalid, "the cluster's CA holds no certificate in PEM: copy it whole from a master's admin.conf")
	}
	if cfg.Token == "" && !cfg.Anonymous || strings.ContainsFunc(cfg.Token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, domain.Errorf(domain.Invalid, "the token is empty, or holds a character that no token does: copy it whole from a master's admin.conf")
	}
	wait := patience{
		stagger: 200 * time.Millisecond,
		greet:   5 * time.Second,
		read:    30 * time.Second,
		change:  100 * time.Second,
		second:  3 * time.Second,
	}
	return &Client{
		masters:  masters,
		token:    cfg.Token,
		onStale:  cfg.OnStale,
		patience: wait,
		transport: &http.Transport{
			DialContext:         (&net.Dialer{Timeout: wait.greet}).DialContext,
			TLSClientConfig:     &tls.Config{RootCAs: roots, ServerName: api.MasterName, MinVersion: tls.VersionTLS12},
			TLSHandshakeTimeout: wait.greet,
			ForceAttemptHTTP2:   true,
			// Pings end the wait for a master that freezes during a slow change or a quiet log stream.
			HTTP2:               &http.HTTP2Config{SendPingTimeout: 3 * time.Second, PingTimeout: 7 * time.Second},
			MaxIdleConnsPerHost: 32,
			IdleConnTimeout:     time.Minute,
		},
	}, nil
}

// Close closes the connections that are not in use.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

func parseEndpoints(endpoints []string) ([]string, error) {
	var masters []string
	for _, endpoint := range endpoints {
		address := strings.TrimSuffix(strings.TrimPrefix(endpoint, "https://"), "/")
		if !isHostPort(address) {
			return nil, domain.Errorf(domain.Invalid, "the endpoint %q is not a master's HOST:PORT", endpoint)
		}
		if !slices.Contains(masters, address) {
			masters = append(masters, address)
		}
	}
	if len(masters) == 0 {
		return nil, domain.Errorf(domain.Invalid, "no endpoint is given: name at least one master as HOST:PORT")
	}
	return masters, nil
}

func isHostPort(address string) bool {
	host, port, err := net.SplitHostPort(address)
	if err != nil || host == "" {
		return false
	}
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return false
	}
	parsed, err := url.Parse(origin(address))
	return err == nil && parsed.Host == address
}

func origin(master string) string { return (&url.URL{Scheme: "https", Host: master}).String() }

// inOrder lists the masters, starting with the one that last answered well.
func (c *Client) inOrder() []string {
	first := c.preferred.Load()
	return slices.Concat(c.masters[first:], c.masters[:first])
}

func (c *Client) prefer(master string) { c.preferred.Store(int64(slices.Index(c.masters, master))) }
