package imports

import (
	"bufio"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/internal/pki"
	"serviced/internal/route"
	"serviced/internal/rpc"
	"serviced/node/internal/instance"
	"serviced/node/internal/mesh"
)

const (
	patience = time.Minute
	tick     = 10 * time.Millisecond
)

func listenAnywhere(t *testing.T) (*net.TCPListener, uint16) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener, listener.Addr().(*net.TCPAddr).AddrPort().Port()
}

// reserve returns a port that refuses connections, and that the kernel hands to nobody else, but that may be listened on.
func reserve(t *testing.T) uint16 {
	listener, port := listenAnywhere(t)
	client, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	server, err := listener.Accept()
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = client.Close(), server.Close() })
	require.NoError(t, listener.Close())
	// A child that another test is starting may hold the listener for a moment.
	syscall.ForkLock.Lock()
	defer syscall.ForkLock.Unlock()
	return port
}

// exporter says its name, and at the end of its input repeats that.
func exporter(t *testing.T, name string) route.Leg {
	listener, port := listenAnywhere(t)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				_, _ = fmt.Fprintln(conn, name)
				heard, _ := io.ReadAll(conn)
				_, _ = conn.Write(heard)
			}()
		}
	}()
	return route.Leg{Peer: name, Port: port}
}

// rig is an instance with one import.
type rig struct {
	t     *testing.T
	dir   instance.Dir
	port  uint16
	proxy *Proxy

	mu    sync.Mutex
	notes []string
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, dir: instance.At(t.TempDir(), "web-0-1"), port: reserve(t)}
	require.NoError(t, r.dir.Create())
	return r
}

func (r *rig) start(pass *domain.Pass) {
	r.proxy = Start(Config{Dir: r.dir, Pass: pass, Changed: func() {}, Note: func(text string) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.notes = append(r.notes, text)
	}})
	r.t.Cleanup(r.proxy.Close)
}

func (r *rig) noted() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.notes
}

type standings map[route.Leg]route.Standing

func wiringOf(port uint16, legs standings) *route.Wiring {
	w := &route.Wiring{Peers: map[string]route.Peer{}, Listeners: []route.Listener{{Port: port, Import: "db"}}}
	for leg, standing := range legs {
		w.Peers[leg.Peer] = route.Peer{HostID: "h", Key: leg.Peer, IP: "127.0.0.1", Standing: standing}
		w.Listeners[0].Legs = append(w.Listeners[0].Legs, leg)
	}
	return w
}

func (r *rig) wire(legs standings) { require.NoError(r.t, r.dir.WriteWiring(wiringOf(r.port, legs))) }

// call returns the connection and who answered it, or nothing.
func (r *rig) call(host string) (*net.TCPConn, string) {
	conn, err := net.Dial("tcp", address(host, r.port))
	if err != nil {
		return nil, ""
	}
	r.t.Cleanup(func() { _ = conn.Close() })
	require.NoError(r.t, conn.SetDeadline(time.Now().Add(patience)))
	name, _, _ := bufio.NewReader(conn).ReadLine()
	return conn.(*net.TCPConn), string(name)
}

func (r *rig) answers(calls int) map[string]int {
	counts := map[string]int{}
	for range calls {
		conn, name := r.call("127.0.0.1")
		if counts[name]++; conn != nil {
			_ = conn.Close()
		}
	}
	return counts
}

func assertHalfClose(t *testing.T, conn *net.TCPConn) {
	t.Helper()
	_, err := io.WriteString(conn, "last words")
	require.NoError(t, err)
	require.NoError(t, conn.CloseWrite())
	echo, err := io.ReadAll(conn)
	require.NoError(t, err)
	assert.Equal(t, "last words", string(echo))
}

func TestConnectionsFollowTheWiring(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	a, b, c, dead := exporter(t, "a"), exporter(t, "b"), exporter(t, "c"), route.Leg{Peer: "dead", Port: reserve(t)}
	r.wire(standings{a: route.Healthy, b: route.Healthy, c: route.Unready})
	r.start(nil)
	assert.Equal(t, map[string]int{"a": 3, "b": 3}, r.answers(6))

	r.wire(standings{a: route.Leaving, b: route.Silent, c: route.Unready, dead: route.Healthy})
	assert.Equal(t, map[string]int{"b": 4}, r.answers(4))
	r.wire(standings{a: route.Leaving, c: route.Unready, dead: route.Healthy})
	assert.Equal(t, map[string]int{"c": 2}, r.answers(2))
	assert.Empty(t, r.noted())

	require.NoError(t, os.Remove(r.dir.WiringFile()))
	assert.Equal(t, map[string]int{"c": 1}, r.answers(1))
	require.NoError(t, os.WriteFile(r.dir.WiringFile(), []byte(`{"Peers":`), 0o600))
	assert.Equal(t, map[string]int{"c": 2}, r.answers(2))
	require.Len(t, r.noted(), 1)
	assert.Contains(t, r.noted()[0], "wiring.json is damaged")

	if probe, err := net.Listen("tcp", "[::1]:0"); err == nil {
		require.NoError(t, probe.Close())
		conn, name := r.call("::1")
		assert.Equal(t, "c", name)
		assertHalfClose(t, conn)
	}
}

func TestOnlyAPeerThatIsGoneLosesItsConnections(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	a, b := exporter(t, "a"), exporter(t, "b")
	r.wire(standings{a: route.Healthy})
	r.start(nil)
	toA, _ := r.call("127.0.0.1")
	r.wire(standings{a: route.Leaving, b: route.Healthy})
	toB, _ := r.call("127.0.0.1")

	gone := wiringOf(r.port, standings{a: route.Leaving})
	gone.Listeners = nil
	require.NoError(t, r.dir.WriteWiring(gone))
	_, err := toB.Read(make([]byte, 1))
	assert.ErrorIs(t, err, syscall.ECONNRESET)
	assertHalfClose(t, toA)
	assert.Eventually(t, func() bool {
		again, err := net.Listen("tcp", address("127.0.0.1", r.port))
		return err == nil && again.Close() == nil
	}, patience, tick, "the port is given up")
}

func TestATakenPortIsNamedAndRetried(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	squatter, err := net.Listen("tcp", address("127.0.0.1", r.port))
	require.NoError(t, err)
	r.wire(standings{exporter(t, "a"): route.Healthy})
	r.start(nil)
	assert.Equal(t, fmt.Sprintf(`the import "db" cannot listen on localhost:%d: address already in use`, r.port), r.proxy.Problem())

	require.NoError(t, squatter.Close())
	require.Eventually(t, func() bool { return r.proxy.Problem() == "" }, patience, tick)
	assert.Equal(t, map[string]int{"a": 1}, r.answers(1))
}

func TestFailuresAreNotedSparingly(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.wire(nil)
	r.start(nil)
	assert.Equal(t, map[string]int{"": 3}, r.answers(3))
	assert.Equal(t, fmt.Sprintf(`cannot connect to the import "db" on localhost:%d: no instance runs that could take it`, r.port), r.noted()[0])

	var notes []string
	failures, now := &throttle{note: func(text string) { notes = append(notes, text) }}, time.Now()
	for _, failure := range []string{"one", "two", "three"} {
		failures.add(failure, now)
	}
	failures.flush(now.Add(noteInterval))
	failures.flush(now.Add(3 * noteInterval))
	assert.Equal(t, []string{"one", "three (the last of 2 failures in 10s)"}, notes)
}

func TestAnotherHostIsReachedWithThePass(t *testing.T) {
	t.Parallel()
	ca, err := pki.NewCA("cluster", time.Now())
	require.NoError(t, err)
	hostCreds, err := ca.NewCredentials(rpc.HostName("far"))
	require.NoError(t, err)
	key, err := pki.NewPrivateKey()
	require.NoError(t, err)
	request, err := key.Request()
	require.NoError(t, err)
	applicant, err := pki.ReadRequest(request)
	require.NoError(t, err)
	cert, err := ca.Issue(applicant, rpc.PassName("shop", "near"))
	require.NoError(t, err)

	a := exporter(t, "a")
	gateway := mesh.NewServer(hostCreds, "far", func() {}, slog.New(slog.DiscardHandler))
	gateway.Update(&route.Table{Outline: route.Outline{Members: []string{"far", "near"}}},
		[]route.Local{{Key: "a", App: "shop", IP: "127.0.0.1", Offers: []domain.Offer{{Port: a.Port}}}})
	listener, _ := listenAnywhere(t)
	go gateway.Serve(t.Context(), listener)

	start := func(pass *domain.Pass) *rig {
		r := newRig(t)
		w := wiringOf(r.port, standings{a: route.Healthy})
		w.Peers["a"] = route.Peer{HostID: "far", Key: "a", Mesh: listener.Addr().String()}
		require.NoError(t, r.dir.WriteWiring(w))
		r.start(pass)
		return r
	}
	conn, name := start(&domain.Pass{CA: ca.Cert, Cert: cert, Key: key}).call("127.0.0.1")
	require.Equal(t, "a", name)
	assertHalfClose(t, conn)

	without := start(nil)
	assert.Equal(t, map[string]int{"": 1}, without.answers(1))
	assert.Contains(t, without.noted()[0], "a on host far: this instance has no certificate for other hosts")
}
