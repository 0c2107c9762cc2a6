package edge

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"serviced/domain"
	"serviced/internal/route"
	"serviced/internal/testbed"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const endpoint = "web"

// A rig is an edge on a loopback address of its own, with real servers behind it.
type rig struct {
	*Edge
	t       *testing.T
	ip      string
	spare   []int
	changes atomic.Int32
	// hindrances are what a dial to a backend does first, by its key.
	hindrances sync.Map
}

var rigs atomic.Uint32

func newRig(t *testing.T) *rig {
	t.Helper()
	t.Parallel()
	r := &rig{t: t, ip: fmt.Sprint("127.44.0.", rigs.Add(1)%250+1)}
	ports, err := testbed.FreePorts(nil, r.ip, 6)
	if err != nil {
		t.Skip("needs all of 127.0.0.0/8 on loopback:", err)
	}
	r.spare = ports[2:]
	r.Edge = New(Config{
		BindIP: r.ip, HTTPPort: uint16(ports[0]), HTTPSPort: uint16(ports[1]), Dir: t.TempDir(), Changed: func() { r.changes.Add(1) },
		Dial: func(ctx context.Context, b *route.Backend, port uint16) (net.Conn, error) {
			if hinder, ok := r.hindrances.Load(b.Key); ok {
				return nil, hinder.(func(context.Context) error)(ctx)
			}
			return new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(b.IP, fmt.Sprint(port)))
		},
	})
	r.patience.handover = time.Minute
	t.Cleanup(func() { r.Shutdown(ended()) })
	return r
}

func ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func (r *rig) at(port int) string { return net.JoinHostPort(r.ip, fmt.Sprint(port)) }

func (r *rig) plain() string { return r.at(int(r.cfg.HTTPPort)) }

func (r *rig) secure() string { return r.at(int(r.cfg.HTTPSPort)) }

func tableOf(services ...*route.Service) *route.Table {
	table := &route.Table{Services: map[string]*route.Service{}}
	for _, s := range services {
		table.Services[s.ID], table.Served = s, append(table.Served, s.ID)
	}
	return table
}

// shop serves the virtual host of that name.
func (r *rig) shop(backends ...route.Backend) { r.Update(tableOf(named("shop", backends...))) }

func named(name string, backends ...route.Backend) *route.Service {
	return &route.Service{ID: name, Path: "app/" + name, Backends: backends, Public: []route.Publication{{Endpoint: endpoint, VHosts: []domain.VHost{{Name: name}}}}}
}

func ported(name string, port domain.PublicPort, backends ...route.Backend) *route.Service {
	s := named(name, backends...)
	s.Public = []route.Publication{{Endpoint: endpoint, Ports: []domain.PublicPort{port}}}
	return s
}

func backendAt(key string, address net.Addr) route.Backend {
	a := addressOf(address)
	return route.Backend{HostID: "h", Key: key, IP: a.Addr().String(), Offers: []domain.Offer{{Name: endpoint, Port: a.Port()}}}
}

func as(standing route.Standing, b route.Backend) route.Backend {
	b.Standing = standing
	return b
}

// An app is an instance that speaks HTTP.
type app struct {
	route.Backend
	server         *httptest.Server
	open, accepted atomic.Int32
}

// app answers with its key if handler is nil.
func (r *rig) app(key string, handler http.HandlerFunc) *app {
	if handler == nil {
		handler = func(w http.ResponseWriter, req *http.Request) {
			_, _ = io.Copy(io.Discard, req.Body)
			fmt.Fprint(w, key)
		}
	}
	a := &app{server: httptest.NewUnstartedServer(handler)}
	a.server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			a.open.Add(1)
			a.accepted.Add(1)
		case http.StateClosed, http.StateHijacked:
			a.open.Add(-1)
		default:
		}
	}
	a.server.Start()
	r.t.Cleanup(func() {
		a.server.CloseClientConnections()
		a.server.Close()
	})
	a.Backend = backendAt(key, a.server.Listener.Addr())
	return a
}

// rawApp is an instance that does as it likes with each connection.
func (r *rig) rawApp(serve func(*wire)) route.Backend {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(r.t, err)
	r.t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				serve(&wire{Conn: conn, in: bufio.NewReader(conn)})
			}()
		}
	}()
	return backendAt("raw", listener.Addr())
}

// client reaches the edge whatever a URL's host.
func (r *rig) client(http2 bool) *http.Client {
	dialTo := func(address string) func(context.Context, string, string) (net.Conn, error) {
		return func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, address)
		}
	}
	transport := &http.Transport{DialContext: dialTo(r.plain()), MaxIdleConnsPerHost: 16, ExpectContinueTimeout: time.Minute}
	if http2 {
		transport.DialContext, transport.ForceAttemptHTTP2 = dialTo(r.secure()), true
		transport.TLSClientConfig = &tls.Config{InsecureSkipVerify: true}
	}
	r.t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport, Timeout: time.Minute}
}

// overBoth runs a test over HTTP/1.1 and over HTTP/2.
func overBoth(t *testing.T, test func(t *testing.T, r *rig, client *http.Client, url string)) {
	t.Parallel()
	for name, url := range map[string]string{"http1": "http://shop/", "http2": "https://shop/"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			test(t, r, r.client(name == "http2"), url)
		})
	}
}

// A wire is a connection on which a test writes the bytes itself.
type wire struct {
	net.Conn
	t  *testing.T
	in *bufio.Reader
}

func wireOf(t *testing.T, conn net.Conn) *wire {
	t.Cleanup(func() { conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	return &wire{Conn: conn, t: t, in: bufio.NewReader(conn)}
}

func (r *rig) dial(address string) *wire {
	r.t.Helper()
	conn, err := net.Dial("tcp", address)
	require.NoError(r.t, err)
	return wireOf(r.t, conn)
}

func (w *wire) say(text string) *wire {
	_, _ = io.WriteString(w, text)
	return w
}

type reply struct {
	status int
	header http.Header
	body   string
	last   bool
}

func (w *wire) reply() reply {
	w.t.Helper()
	response, err := http.ReadResponse(w.in, nil)
	require.NoError(w.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(w.t, err)
	return reply{response.StatusCode, response.Header, string(body), response.Close}
}

func (w *wire) ask(host string) *wire { return w.say("GET / HTTP/1.1\r\nHost: " + host + "\r\n\r\n") }

func (w *wire) get(host string) reply {
	w.t.Helper()
	return w.ask(host).reply()
}

// rest is all that comes before the connection ends.
func (w *wire) rest() string {
	w.t.Helper()
	rest, err := io.ReadAll(w.in)
	require.NotErrorIs(w.t, err, os.ErrDeadlineExceeded)
	return string(rest)
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	require.Eventually(t, holds, time.Minute, 2*time.Millisecond, what)
}
