package rpc

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"serviced/internal/doorway"
	"serviced/internal/pki"
)

const (
	headerTimeout = 10 * time.Second
	idleTimeout   = 2 * time.Minute
	drainTimeout  = 2 * time.Second
)

// Server answers on a daemon's one port for each role that the daemon has.
type Server struct {
	log         *slog.Logger
	mu          sync.RWMutex
	roles       map[string]role // by TLS server name; "" is the public API
	forBrowsers Browsers

	stopping chan struct{} // closed once it takes no more calls
	stop     func()
}

type role struct {
	tls     *tls.Config
	handler http.Handler
}

// NewServer makes a server with no roles. They may be added while it serves.
func NewServer(log *slog.Logger) *Server {
	stopping := make(chan struct{})
	return &Server{log: log, roles: map[string]role{}, stopping: stopping, stop: sync.OnceFunc(func() { close(stopping) })}
}

// AddMaster serves a master's calls, and its public API under any other name.
func (s *Server) AddMaster(creds *pki.Credentials, master Master, api http.Handler) {
	s.add("", creds, tls.NoClientCert, api)
	// A machine that joins has no certificate yet; the other calls insist on one.
	s.add(MasterName, creds, tls.VerifyClientCertIfGiven, masterHandler(master, api, s.stopping))
	s.addRenewal(creds, master)
}

// Browsers says how the public API meets clients that do not know the cluster's CA.
type Browsers struct {
	// Certificate is the one to show under a name, or nil for the cluster's own.
	Certificate func(serverName string) *tls.Certificate
	// PlainOnLoopback serves this machine without TLS. Any other plain request is sent to https.
	PlainOnLoopback bool
}

// Welcome sets how the public API meets browsers.
func (s *Server) Welcome(browsers Browsers) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forBrowsers = browsers
}

func (s *Server) browsers() Browsers {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.forBrowsers
}

// AddAgent serves a host's calls.
func (s *Server) AddAgent(creds *pki.Credentials, hostID string, agent Agent) {
	s.add(HostName(hostID), creds, tls.RequireAndVerifyClientCert, agentHandler(agent))
}

func (s *Server) add(name string, creds *pki.Credentials, auth tls.ClientAuthType, handler http.Handler) {
	s.setRole(name, role{tls: serverTLS(creds, auth), handler: handler})
}

func (s *Server) setRole(name string, r role) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.roles[name] = r
}

func serverTLS(creds *pki.Credentials, auth tls.ClientAuthType) *tls.Config {
	return &tls.Config{
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return creds.Certificate(), nil },
		ClientAuth:     auth,
		ClientCAs:      creds.Roots,
		MinVersion:     tls.VersionTLS12,
		NextProtos:     []string{"h2", "http/1.1"},
	}
}

func (s *Server) role(name string) (role, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if isPublic(name) {
		name = ""
	}
	found, ok := s.roles[name]
	if !ok {
		return role{}, fmt.Errorf("this daemon does not serve %q", name)
	}
	return found, nil
}

func isPublic(name string) bool {
	return name != MasterName && name != renewalName && !strings.HasSuffix(name, hostSuffix)
}

func (s *Server) configure(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	found, err := s.role(hello.ServerName)
	choose := s.browsers().Certificate
	if err != nil || choose == nil || !isPublic(hello.ServerName) {
		return found.tls, err
	}
	chosen := choose(hello.ServerName)
	if chosen == nil {
		return found.tls, nil
	}
	config := found.tls.Clone()
	config.GetCertificate, config.Certificates = nil, []tls.Certificate{*chosen}
	return config, nil
}

func (s *Server) dispatch(w http.ResponseWriter, r *http.Request) {
	if r.TLS == nil {
		s.servePlain(w, r)
		return
	}
	found, err := s.role(r.TLS.ServerName)
	if err != nil {
		http.Error(w, err.Error(), http.StatusMisdirectedRequest)
		return
	}
	found.handler.ServeHTTP(w, r)
}

// Serve answers until ctx ends, and then gives calls under way a moment to finish.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler:           http.HandlerFunc(s.dispatch),
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		HTTP2:             &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingAfter},
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelDebug),
	}
	failed := make(chan error, 1)
	listener = doorway.Standard().Guard(server, listener)
	sorted := sortConnections(ctx, listener, &tls.Config{MinVersion: tls.VersionTLS12, GetConfigForClient: s.configure})
	go func() { failed <- server.Serve(sorted) }()
	select {
	case err := <-failed:
		return fmt.Errorf("serve on %s: %w", listener.Addr(), err)
	case <-ctx.Done():
	}
	s.stop()
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	if err := server.Shutdown(drain); errors.Is(err, context.DeadlineExceeded) {
		_ = server.Close() // streams that follow logs never finish by themselves
	}
	if err := <-failed; !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serve on %s: %w", listener.Addr(), err)
	}
	return nil
}
