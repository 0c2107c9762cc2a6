package client

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
)

// authority is a cluster's CA.
type authority struct {
	cert *x509.Certificate
	key  ed25519.PrivateKey
	pem  []byte
}

func newAuthority(t *testing.T) *authority {
	public, key, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(t, err)
	form := &x509.Certificate{IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign, NotAfter: time.Now().Add(time.Hour)}
	form.Subject.CommonName = rand.Text()
	der, err := x509.CreateCertificate(rand.Reader, form, form, public, key)
	require.NoError(t, err)
	cert, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	return &authority{cert: cert, key: key, pem: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})}
}

// client gives each master a long head start, so that a loaded machine does not change who answers.
func (a *authority) client(t *testing.T, endpoints ...string) *Client {
	c, err := New(Config{Endpoints: endpoints, CA: a.pem, Token: "secret"})
	require.NoError(t, err)
	c.patience = patience{stagger: time.Hour, greet: time.Hour, read: time.Hour, change: time.Hour, second: time.Hour}
	t.Cleanup(c.Close)
	return c
}

type master struct {
	*httptest.Server
	address     string
	calls       atomic.Int64 // greetings aside
	connections atomic.Int64
	frozen      atomic.Bool
}

func (a *authority) master(t *testing.T, handle http.HandlerFunc) *master {
	return a.server(t, api.MasterName, true, handle)
}

func (a *authority) server(t *testing.T, name string, http2 bool, handle http.HandlerFunc) *master {
	public, key, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(t, err)
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{DNSNames: []string{name}, NotAfter: a.cert.NotAfter}, a.cert, public, a.key)
	require.NoError(t, err)

	m := &master{}
	m.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/" {
			m.calls.Add(1)
		}
		if m.frozen.Load() {
			<-r.Context().Done()
		} else if r.URL.Path != "/" {
			handle(w, r)
		}
	}))
	m.EnableHTTP2 = http2
	m.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}}
	m.Config.ErrorLog = log.New(io.Discard, "", 0)
	m.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			m.connections.Add(1)
		}
	}
	m.StartTLS()
	t.Cleanup(func() {
		m.CloseClientConnections()
		m.Close()
	})
	m.address = m.Listener.Addr().String()
	return m
}

// mute is an address at which the kernel accepts connections that nobody reads.
func mute(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener.Addr().String()
}

// dead is an address that refuses connections. It is the near end of one, so nothing else can come to listen there.
func dead(t *testing.T) string {
	conn, err := net.Dial("tcp", mute(t))
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn.LocalAddr().String()
}

func answer(w http.ResponseWriter, value any) { _ = json.NewEncoder(w).Encode(value) }

// named answers reads and changes with its name.
func named(name string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		answer(w, map[string]any{"ClusterID": name, "IDs": []string{name}})
	}
}

func refusing(kind domain.Kind, message string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusTeapot)
		answer(w, domain.Error{Kind: kind, Message: message})
	}
}

func stale(reason string, handle http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(staleHeader, reason)
		handle(w, r)
	}
}
