package gateway

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/internal/pki"
	"serviced/internal/route"
	"serviced/internal/rpc"
	"serviced/node/internal/mesh"
	"serviced/node/internal/sockpath"
)

const (
	patience = time.Minute
	poll     = 5 * time.Millisecond
	key      = "web-0-1"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 2 && os.Args[2] == Word {
		os.Exit(Main(os.Args[3:]))
	}
	os.Exit(m.Run())
}

// host stands in for an agent. Its one instance echoes.
type host struct {
	*Handle
	t        *testing.T
	ca       pki.CA
	cfg      Config
	echoPort uint16
	// stop ends the agent, and leaves the gateway.
	stop func()
}

func newCA(t *testing.T) pki.CA {
	ca, err := pki.NewCA("cluster", time.Now())
	require.NoError(t, err)
	return ca
}

// newHost takes a loopback address that no other test uses, so that fixed ports are free on it.
func newHost(t *testing.T, ca pki.CA, id string, number int) *host {
	hostKey, err := pki.NewPrivateKey()
	require.NoError(t, err)
	request, err := hostKey.Request()
	require.NoError(t, err)
	applicant, err := pki.ReadRequest(request)
	require.NoError(t, err)
	cert, err := ca.Issue(applicant, rpc.HostName(id))
	require.NoError(t, err)
	h := &host{t: t, ca: ca, stop: func() {}, cfg: Config{
		Settings: Settings{
			HostID: id, CA: ca.Cert, Cert: cert, Key: hostKey, MeshPort: 22251,
			BindIP: fmt.Sprintf("127.%d.%d.%d", 1+os.Getpid()>>8%250, os.Getpid()%256, number),
		},
		// The path is too long for a socket.
		Dir: filepath.Join(t.TempDir(), strings.Repeat("d", sockpath.Max)), Changed: func() {}, Log: slog.New(slog.NewTextHandler(t.Output(), nil)),
	}}
	echo := h.listen("127.0.0.1:0")
	h.echoPort = echo.Addr().(*net.TCPAddr).AddrPort().Port()
	go func() {
		for conn, err := echo.Accept(); err == nil; conn, err = echo.Accept() {
			go func() {
				defer conn.Close()
				_, _ = io.Copy(conn, conn)
			}()
		}
	}()
	t.Cleanup(func() {
		h.stop()
		assert.NoError(t, h.Stop(context.Background()))
	})
	return h
}

func (h *host) listen(address string) net.Listener {
	listener, err := net.Listen("tcp", address)
	require.NoError(h.t, err)
	h.t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// restart starts an agent that knows nothing yet but the table from its disk.
func (h *host) restart(recalled *route.Table) {
	h.stop()
	handle := NewHandle(h.cfg, recalled)
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		handle.Run(ctx)
	}()
	h.Handle, h.stop = handle, func() { cancel(); <-ended }
	require.NoError(h.t, h.Keep(ctx, false))
}

// start returns once a gateway serves the instance.
func (h *host) start() {
	h.restart(nil)
	h.SetTable(h.table())
	h.stand(route.Healthy)
	_ = h.connect().Close()
	h.await("the mesh port is known", func() bool { return h.State().MeshPort != 0 })
}

func (h *host) address(port uint16) string { return net.JoinHostPort(h.cfg.BindIP, fmt.Sprint(port)) }

func (h *host) offers() []domain.Offer { return []domain.Offer{{Name: "echo", Port: h.echoPort}} }

func (h *host) table() *route.Table {
	return &route.Table{Outline: route.Outline{Apps: []string{"shop"}, Members: []string{"a", "b"}}}
}

func (h *host) stand(standing route.Standing) {
	h.SetLocal([]route.Local{{Key: key, App: "shop", Service: "web", IP: "127.0.0.1", Standing: standing, Offers: h.offers()}})
}

func (h *host) await(what string, done func() bool) {
	h.t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(poll) {
		require.True(h.t, time.Now().Before(deadline), "timed out waiting until %s", what)
	}
}

func (h *host) pid() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.status == nil || !h.status.Started {
		return 0
	}
	return h.status.PID
}

func (h *host) awaitSuccessor(pid int) (next int) {
	h.await("another gateway serves", func() bool { next = h.pid(); return next != 0 && next != pid })
	return next
}

func running(pid int) bool { return syscall.Kill(pid, 0) == nil }

func (h *host) dial() (net.Conn, error) {
	creds, err := h.ca.NewCredentials(rpc.PassName("shop", "b"))
	require.NoError(h.t, err)
	return mesh.NewDialer(creds).Dial(h.t.Context(), h.address(h.cfg.MeshPort), h.cfg.HostID, mesh.Request{Key: key, Port: h.echoPort})
}

func (h *host) connect() (conn net.Conn) {
	h.await("the gateway connects", func() bool { conn, _ = h.dial(); return conn != nil })
	h.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func echoes(conn net.Conn) bool {
	got := make([]byte, len("ping"))
	_ = conn.SetDeadline(time.Now().Add(patience))
	_, _ = conn.Write([]byte("ping"))
	_, err := io.ReadFull(conn, got)
	return err == nil && string(got) == "ping"
}
