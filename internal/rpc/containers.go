package rpc

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"time"

	"golang.org/x/net/netutil"

	"serviced/domain"
	"serviced/internal/doorway"
	"serviced/internal/pki"
)

const (
	// pathContainerAPI carries all of a container's requests. Their own paths go in a header, so that none can name a host's call.
	pathContainerAPI = "/v1/container-api"
	targetHeader     = "Serviced-Target"
	containerHeader  = "Serviced-Container"

	// maxContainerConnections keeps one container from using up its agent's files. More wait their turn.
	maxContainerConnections = 128
)

// Container is an instance or a shell that uses the API on its localhost.
type Container struct {
	// HostID is proven by the host's certificate. The rest is its word.
	HostID       string `json:"-"`
	App, Service string
	Index        int  `json:",omitempty"`
	Shell        bool `json:",omitempty"`
}

type containerKey struct{}

// ContainerOf is the container that a request to the API came from, if it did.
func ContainerOf(ctx context.Context) (Container, bool) {
	from, ok := ctx.Value(containerKey{}).(Container)
	return from, ok
}

// containerHandler unwraps a container's request for the API, which decides what it may do.
func containerHandler(api http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		hostID, err := provenHost(r)
		if err != nil {
			writeError(w, err)
			return
		}
		from := Container{HostID: hostID}
		target, err := url.ParseRequestURI(r.Header.Get(targetHeader))
		if err == nil {
			err = json.Unmarshal([]byte(r.Header.Get(containerHeader)), &from)
		}
		if err != nil {
			writeError(w, domain.Errorf(domain.Invalid, "read the request: %v", err))
			return
		}
		inner := r.Clone(context.WithValue(r.Context(), containerKey{}, from))
		inner.URL, inner.RequestURI, inner.Pattern = target, target.RequestURI(), ""
		api.ServeHTTP(w, inner)
	}
}

// ServeContainer passes the requests that reach a listener, with or without TLS, on to the masters as one container's.
// It returns once ctx has ended, and closes the listener.
func (m *Masters) ServeContainer(ctx context.Context, listener net.Listener, from Container) {
	identity, _ := json.Marshal(from) // strings and numbers always encode
	quiet := slog.NewLogLogger(slog.DiscardHandler, slog.LevelDebug)
	proxy := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL = &url.URL{Scheme: "https", Path: pathContainerAPI}
			r.Out.Header.Set(targetHeader, r.In.URL.RequestURI())
			r.Out.Header.Set(containerHeader, string(identity))
		},
		Transport: anyMaster{m}, ErrorHandler: failContainer, ErrorLog: quiet,
	}
	server := &http.Server{
		Handler: proxy, BaseContext: func(net.Listener) context.Context { return ctx }, ErrorLog: quiet,
		ReadHeaderTimeout: headerTimeout, ReadTimeout: doorway.Standard().Request, IdleTimeout: idleTimeout, MaxHeaderBytes: maxRequestBytes,
	}
	secure := &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		creds, err := m.localhost()
		if err != nil {
			return nil, err
		}
		return creds.Certificate(), nil
	}}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	_ = server.Serve(sortConnections(ctx, netutil.LimitListener(listener, maxContainerConnections), secure)) // it ends only with ctx
}

// newLocalhostCredentials are for clients that insist on TLS. Nobody has reason to trust them, nor any need, since the traffic stays on the host.
func newLocalhostCredentials() (*pki.Credentials, error) {
	ca, err := pki.NewCA("localhost", time.Now())
	if err != nil {
		return nil, err
	}
	return ca.NewCredentials("localhost", "127.0.0.1", "::1")
}

// newContainerTransport sets no time for a reply, since a deploy or a backup may take any.
func newContainerTransport(config *tls.Config) *http.Transport {
	transport := newTransport(config)
	transport.ResponseHeaderTimeout, transport.DisableCompression = 0, true
	return transport
}

func failContainer(w http.ResponseWriter, _ *http.Request, err error) {
	status := http.StatusServiceUnavailable
	if domain.KindOf(err) == domain.Uncertain {
		status = http.StatusGatewayTimeout
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(domain.Error{Kind: domain.KindOf(err), Message: err.Error()}) // the caller has gone
}

// anyMaster sends a request to the first master that takes a connection. It never sends one twice, since even a GET may change something.
type anyMaster struct{ *Masters }

func (m anyMaster) RoundTrip(r *http.Request) (*http.Response, error) {
	var failures []string
	for _, address := range m.order() {
		var sent atomic.Bool
		attempt := r.Clone(httptrace.WithClientTrace(r.Context(), &httptrace.ClientTrace{WroteHeaders: func() { sent.Store(true) }}))
		attempt.URL.Host = address
		if r.Body != nil {
			attempt.Body = io.NopCloser(r.Body) // a failed attempt closes it
		}
		reply, err := m.containers.RoundTrip(attempt)
		switch {
		case err == nil:
			m.prefer(address)
			return reply, nil
		case sent.Load():
			return nil, domain.Errorf(domain.Uncertain, "the master at %s gave no answer, so the request may or may not have taken effect: %v", address, err)
		}
		failures = append(failures, fmt.Sprintf("%s: %v", address, err))
	}
	return nil, noMaster(failures)
}
