package vip

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"serviced/domain"
	"serviced/internal/testbed"
)

const (
	floating = "10.0.0.100"
	patience = 30 * time.Second
)

// machine is a network namespace with 10.0.0.N/24 on an eth0 that is plugged into a bridge.
type machine struct {
	t          *testing.T
	name, mac  string
	ns, bridge *testbed.Namespace
}

func newNamespace(t *testing.T) *testbed.Namespace {
	t.Helper()
	ns, err := testbed.NewNamespace()
	testbed.Require(t, err)
	t.Cleanup(func() { _ = ns.Close() })
	return ns
}

// newLAN makes three machines.
func newLAN(t *testing.T) (a, b, client *machine) {
	t.Helper()
	bridge := newNamespace(t)
	require.NoError(t, bridge.IP("link add lan type bridge", "link set lan up"))
	plug := func(name string, n int) *machine {
		m := &machine{t: t, name: name, mac: fmt.Sprintf("02:00:00:00:00:%02d", n), ns: newNamespace(t), bridge: bridge}
		require.NoError(t, bridge.IP(fmt.Sprintf("link add to-%s type veth peer name eth0 address %s netns %s", name, m.mac, m.ns.Path()),
			"link set to-"+name+" master lan up"))
		m.ip(fmt.Sprintf("addr add 10.0.0.%d/24 dev eth0", n), "link set eth0 up")
		listener, err := m.ns.Listen("tcp4", ":80")
		require.NoError(t, err)
		t.Cleanup(func() { _ = listener.Close() })
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				_, _ = io.WriteString(conn, name)
				_ = conn.Close()
			}
		}()
		return m
	}
	a, b, client = plug("a", 1), plug("b", 2), plug("client", 3)
	// A bridge takes a moment to forward, and probes would go unanswered meanwhile.
	client.reaches("10.0.0.1", a)
	client.reaches("10.0.0.2", b)
	return a, b, client
}

func (m *machine) ip(commands ...string) {
	m.t.Helper()
	require.NoError(m.t, m.ns.IP(commands...))
}

// show returns what the ip program prints.
func (m *machine) show(words string) string {
	program, err := testbed.Program("ip", "iproute2")
	var out []byte
	if err == nil {
		err = m.inside(func() (err error) {
			out, err = exec.Command(program, strings.Fields("-4 -o "+words)...).Output()
			return err
		})
	}
	assert.NoError(m.t, err)
	return string(out)
}

func (m *machine) has(ip string) bool { return strings.Contains(m.show("addr"), " "+ip+"/") }

// cut isolates the machine in a way that it cannot see, and heal undoes that.
func (m *machine) cut()  { require.NoError(m.t, m.bridge.IP("link set to-"+m.name+" nomaster")) }
func (m *machine) heal() { require.NoError(m.t, m.bridge.IP("link set to-"+m.name+" master lan")) }

func (m *machine) reaches(ip string, server *machine) {
	m.t.Helper()
	eventually(m.t, server.name+" serves "+ip, func() bool {
		ctx, cancel := context.WithTimeout(m.t.Context(), 200*time.Millisecond)
		defer cancel()
		conn, err := m.ns.DialContext(ctx, "tcp4", net.JoinHostPort(ip, "80"))
		if err != nil {
			return false
		}
		defer conn.Close()
		_ = conn.SetDeadline(time.Now().Add(time.Second))
		name, _ := io.ReadAll(conn)
		return string(name) == server.name
	})
}

func (m *machine) inside(f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, err := os.Open("/proc/thread-self/ns/net")
	if err != nil {
		return err
	}
	defer home.Close()
	there, err := os.Open(m.ns.Path())
	if err != nil {
		return err
	}
	defer there.Close()
	if err := unix.Setns(int(there.Fd()), unix.CLONE_NEWNET); err != nil {
		return err
	}
	return errors.Join(f(), unix.Setns(int(home.Fd()), unix.CLONE_NEWNET))
}

func (m *machine) kernel() kernel { return kernel{tag: newKernel(m.name).tag, inside: m.inside} }

// agent is a running keeper, with a coordinator that confirms whatever it is asked unless it is away.
type agent struct {
	*Keeper
	t      *testing.T
	away   atomic.Bool
	frozen sync.RWMutex // while it is locked, the keeper cannot reach the kernel
	leave  func(linger time.Duration)
}

func (m *machine) start(quiesce func(context.Context, string) func()) *agent {
	a := &agent{t: m.t}
	k := m.kernel()
	k.inside = func(f func() error) error {
		a.frozen.RLock()
		defer a.frozen.RUnlock()
		return m.inside(f)
	}
	a.Keeper = newKeeper(Config{
		Quiesce: quiesce, Changed: func() {}, Log: slog.New(slog.NewTextHandler(m.t.Output(), nil)).With("host", m.name),
		Confirm: func(ctx context.Context, _ int32) error {
			if a.away.Load() {
				<-ctx.Done()
			}
			return ctx.Err()
		},
	}, k)
	ctx, stop := context.WithCancel(context.Background())
	lingers := make(chan time.Duration, 2)
	var running sync.WaitGroup
	running.Go(func() { a.Run(ctx, func() time.Duration { return <-lingers }) })
	a.leave = func(linger time.Duration) {
		lingers <- linger
		stop()
		running.Wait()
	}
	m.t.Cleanup(func() { a.leave(0) })
	return a
}

func (a *agent) claim(claims ...domain.Claim) { a.SetClaims(claims, 1) }

func (a *agent) holds(ip string) {
	a.t.Helper()
	eventually(a.t, ip+" is held", func() bool { return a.Status().Held[ip] == domain.Holding{Bound: true} })
}

func (a *agent) complains(ip, words string) domain.Holding {
	a.t.Helper()
	var holding domain.Holding
	eventually(a.t, words, func() bool {
		holding = a.Status().Held[ip]
		return strings.Contains(holding.Problem, words)
	})
	return holding
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	require.Eventually(t, done, patience, 10*time.Millisecond, what)
}

func (m *machine) packetSockets() int {
	var table []byte
	assert.NoError(m.t, m.inside(func() (err error) {
		table, err = os.ReadFile("/proc/thread-self/net/packet")
		return err
	}))
	return strings.Count(string(table), "\n") - 1
}
