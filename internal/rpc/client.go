package rpc

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"serviced/domain"
	"serviced/internal/pki"
)

const (
	connectTimeout = 3 * time.Second
	replyTimeout   = 10 * time.Second
	pingAfter      = 10 * time.Second
	// stagger is how long one master has to answer before the next is asked as well.
	stagger = 400 * time.Millisecond
)

func newTransport(config *tls.Config) *http.Transport {
	return &http.Transport{
		DialContext:           (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig:       config.Clone(), // which the transport changes at its first use
		TLSHandshakeTimeout:   connectTimeout,
		ResponseHeaderTimeout: replyTimeout,
		IdleConnTimeout:       idleTimeout / 4,
		ForceAttemptHTTP2:     true,
		HTTP2:                 &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingAfter},
	}
}

func mutualTLS(creds *pki.Credentials, serverName string) *tls.Config {
	return &tls.Config{
		RootCAs: creds.Roots, ServerName: serverName, MinVersion: tls.VersionTLS13,
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return creds.Certificate(), nil },
	}
}

// post returns the body of a successful reply. A failure to get any reply is Unavailable.
func post(ctx context.Context, transport *http.Transport, address, path string, in any) (io.ReadCloser, error) {
	body, err := json.Marshal(in)
	if err != nil {
		return nil, err
	}
	target := url.URL{Scheme: "https", Host: address, Path: path}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, domain.Errorf(domain.Unavailable, "%v", err)
	}
	reply, err := transport.RoundTrip(request)
	if err != nil {
		if config := transport.TLSClientConfig; config != nil && (config.ServerName == MasterName || config.ServerName == renewalName) { // a relay has none
			err = pki.ExplainDates(err, time.Now())
		}
		return nil, domain.Errorf(domain.Unavailable, "%v", err)
	}
	if reply.StatusCode == http.StatusOK {
		return reply.Body, nil
	}
	defer reply.Body.Close()
	return nil, refusalIn(reply)
}

// refusalIn reads what writeError wrote. A reply that holds anything else is Unavailable.
func refusalIn(reply *http.Response) error {
	var refusal domain.Error
	if json.NewDecoder(io.LimitReader(reply.Body, maxRequestBytes)).Decode(&refusal) != nil || refusal.Kind == "" {
		return domain.Errorf(domain.Unavailable, "it answered %s", reply.Status)
	}
	return &refusal
}

// Masters calls whichever master answers. Every call is safe to repeat.
type Masters struct {
	creds     *pki.Credentials // nil for a joiner
	tls       *tls.Config
	transport *http.Transport
	polls     *http.Transport
	// containers is apart, so that they cannot hold up the host's own calls.
	containers *http.Transport
	localhost  func() (*pki.Credentials, error)

	mu        sync.Mutex
	addresses []string
	preferred string
}

// NewMasters is a client for a host that has joined.
func NewMasters(creds *pki.Credentials, addresses []string) *Masters {
	m := newMasters(addresses, mutualTLS(creds, MasterName))
	m.creds = creds
	return m
}

func newMasters(addresses []string, config *tls.Config) *Masters {
	return &Masters{
		tls: config, transport: newTransport(config), polls: newPollTransport(config), addresses: addresses,
		containers: newContainerTransport(config), localhost: sync.OnceValues(newLocalhostCredentials),
	}
}

// NewJoiner is a client for a machine that has only a token. It trusts the CA that the token pins.
func NewJoiner(token pki.Token) *Masters {
	return newMasters(token.Masters, &tls.Config{
		ServerName:         MasterName,
		MinVersion:         tls.VersionTLS13,
		InsecureSkipVerify: true, //nolint:gosec // VerifyConnection checks the chain against the pinned CA
		VerifyConnection: func(state tls.ConnectionState) error {
			chain := state.PeerCertificates
			root := chain[len(chain)-1]
			if !token.Pins(root.Raw) {
				return errors.New("it belongs to another cluster than the token does")
			}
			roots := x509.NewCertPool()
			roots.AddCert(root)
			_, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, DNSName: MasterName})
			return err
		},
	})
}

// SetAddresses replaces the list of masters.
func (m *Masters) SetAddresses(addresses []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.addresses = addresses
}

// Close drops idle connections.
func (m *Masters) Close() {
	m.transport.CloseIdleConnections()
	m.polls.CloseIdleConnections()
	m.containers.CloseIdleConnections()
}

// JoinHost makes the caller a host.
func (m *Masters) JoinHost(ctx context.Context, request HostJoin) (*HostWelcome, error) {
	return call[HostWelcome](ctx, m, pathJoinHost, request)
}

// JoinMaster fetches what a further master needs.
func (m *Masters) JoinMaster(ctx context.Context, request MasterJoin) (*MasterWelcome, error) {
	return call[MasterWelcome](ctx, m, pathJoinMaster, request)
}

// Hello asks where the calling host stands.
func (m *Masters) Hello(ctx context.Context) (*Greeting, error) {
	if m.creds != nil && !m.creds.Term().Valid(time.Now()) {
		return callUndated[Greeting](ctx, m, pathHello)
	}
	return call[Greeting](ctx, m, pathHello, struct{}{})
}

// Spec fetches the spec of one of the calling host's assignments.
func (m *Masters) Spec(ctx context.Context, request domain.SpecRequest) (*domain.InstanceSpec, error) {
	return call[domain.InstanceSpec](ctx, m, pathSpec, request)
}

// order puts the master that last answered first, and spreads hosts over the rest.
func (m *Masters) order() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	order := slices.Clone(m.addresses)
	rand.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
	if i := slices.Index(order, m.preferred); i > 0 {
		order[0], order[i] = order[i], order[0]
	}
	return order
}

func (m *Masters) prefer(address string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.preferred = address
}

func call[Out any](ctx context.Context, m *Masters, path string, in any) (*Out, error) {
	return race(ctx, m, func(ctx context.Context, address string) (*Out, error) {
		return callOne[Out](ctx, m.transport, address, path, in)
	})
}

// race asks one master after another, without waiting long for any, and returns the first answer.
func race[Out any](ctx context.Context, m *Masters, ask func(ctx context.Context, address string) (*Out, error)) (*Out, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type outcome struct {
		address string
		out     *Out
		err     error
	}
	untried := m.order()
	total := len(untried)
	outcomes := make(chan outcome, total)
	var failures []string
	for len(failures) < total {
		var impatient <-chan time.Time
		if len(untried) > 0 {
			address := untried[0]
			untried, impatient = untried[1:], time.After(stagger)
			go func() {
				out, err := ask(ctx, address)
				outcomes <- outcome{address, out, err}
			}()
		}
		select {
		case <-impatient:
		case got := <-outcomes:
			if isAnswer(got.err) {
				m.prefer(got.address)
				return got.out, got.err
			}
			failures = append(failures, fmt.Sprintf("%s: %v", got.address, got.err))
		}
	}
	return nil, noMaster(failures)
}

// isAnswer reports whether a call's outcome is one that another master would not better.
func isAnswer(err error) bool {
	kind := domain.KindOf(err)
	return kind != domain.Unavailable && kind != domain.Uncertain
}

// noMaster is the error of a call that failed on every master.
func noMaster(failures []string) error {
	if len(failures) == 0 {
		return domain.Errorf(domain.Unavailable, "no master's address is known")
	}
	slices.Sort(failures) // so that the same trouble reads the same each time
	return domain.Errorf(domain.Unavailable, "no master could answer (%s); check that one is running and that this machine can reach its port",
		strings.Join(failures, "; "))
}

func callOne[Out any](ctx context.Context, transport *http.Transport, address, path string, in any) (*Out, error) {
	body, err := post(ctx, transport, address, path, in)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	out := new(Out)
	if err := json.NewDecoder(body).Decode(out); err != nil {
		return nil, domain.Errorf(domain.Unavailable, "read the reply: %v", err)
	}
	return out, nil
}

// askOne is callOne for a reply that is wanted by value.
func askOne[Out any](ctx context.Context, transport *http.Transport, address, path string, in any) (none Out, _ error) {
	out, err := callOne[Out](ctx, transport, address, path, in)
	if err != nil {
		return none, err
	}
	return *out, nil
}
