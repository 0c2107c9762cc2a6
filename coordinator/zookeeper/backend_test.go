package zookeeper

import (
	"bytes"
	"context"
	"log/slog"
	"net"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/coordinator"
	"serviced/internal/testbed"
)

var (
	owner    = coordinator.Identity{Name: "owner", Password: "secret"}
	ownerAll = coordinator.Grant{To: owner, Rights: coordinator.All}
)

func TestAddresses(t *testing.T) {
	b, err := New(Config{Servers: []string{"zk1", " zk-2.example.test:2182 ", "192.0.2.1", "::1", "[::2]", "[::3]:1", "zk1:2181"}})
	require.NoError(t, err)
	assert.Equal(t, "zk1:2181,zk-2.example.test:2182,192.0.2.1:2181,[::1]:2181,[::2]:2181,[::3]:1", b.String())
	assert.Equal(t, 5*time.Second, b.timeout)

	for address, want := range map[string]string{
		"": "HOST:PORT", ":2181": "HOST:PORT", "a b": "HOST:PORT", "a,b": "HOST:PORT", "a:1,b:2": "HOST:PORT",
		"zk:2181/app": "chroot", "tcp://zk:2181": "scheme", "zk:": "port", "zk:0": "port", "zk:65536": "port", "zk:http": "port",
	} {
		_, err := New(Config{Servers: []string{"good", address}})
		assert.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, `"`+address+`"`)
	}
	_, err = New(Config{})
	assert.ErrorContains(t, err, "no ZooKeeper server")
	for _, timeout := range []time.Duration{-time.Second, 5, 1000 * time.Hour} {
		_, err = New(Config{Servers: []string{"zk"}, SessionTimeout: timeout})
		assert.ErrorContains(t, err, "session timeout")
	}
}

// impostor is a server that reads a handshake and then does something else than answer it.
func impostor(t *testing.T, respond func(net.Conn)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			_, _ = conn.Read(make([]byte, 100))
			respond(conn)
			_ = conn.Close()
		}
	}()
	return listener.Addr().String()
}

func TestConnectSaysWhyEachServerFailed(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ports, err := testbed.FreePorts(nil, "127.0.0.1", 1)
	require.NoError(t, err)
	rounds := 0
	want := map[string]string{
		(&net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: ports[0]}).String():                      "connect: connection refused",
		impostor(t, func(c net.Conn) { _, _ = c.Write([]byte("HTTP/1.1 400 Bad Request\r\n")) }): errNotZooKeeper.Error(),
		impostor(t, func(c net.Conn) { _, _ = c.Read(make([]byte, 1)) }):                         errSilent.Error(),
		impostor(t, func(net.Conn) {
			if rounds++; rounds > 1 {
				cancel()
			}
		}): errHungUp.Error(),
	}
	config := Config{SessionTimeout: 3 * time.Second}
	for address := range want {
		config.Servers = append(config.Servers, address)
	}
	b, err := New(config)
	require.NoError(t, err)
	_, err = b.Connect(ctx, owner)
	require.ErrorIs(t, err, coordinator.ErrUnavailable)
	for address, reason := range want {
		assert.ErrorContains(t, err, address+": "+reason)
	}
}

type ear struct{ name string }

func (*ear) Notify(string) {}

func TestOnAServer(t *testing.T) {
	z, err := testbed.StartZooKeeper(testbed.ZooKeeperOptions{Quick: true, Settings: map[string]string{"maxSessionTimeout": "30000"}})
	testbed.Require(t, err)
	t.Cleanup(func() { assert.NoError(t, z.Close()) })
	connect := func(t *testing.T, config Config) coordinator.Session {
		b, err := New(config)
		require.NoError(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		s, err := b.Connect(ctx, owner)
		require.NoError(t, err)
		t.Cleanup(s.Close)
		return s
	}
	usual := Config{Servers: z.Addrs(), SessionTimeout: 30 * time.Second}

	t.Run("the timeout is the granted one", func(t *testing.T) {
		var log bytes.Buffer
		s := connect(t, Config{Servers: z.Addrs(), SessionTimeout: time.Minute, Log: slog.New(slog.NewTextHandler(&log, nil))})
		assert.Equal(t, 30*time.Second, s.Timeout())
		s.Close()
		assert.Contains(t, log.String(), "asked=1m0s granted=30s")
		assert.Equal(t, 1, strings.Count(log.String(), "\n"), "closing is not news")
	})

	t.Run("a server can be named", func(t *testing.T) {
		named := usual
		named.Servers = []string{strings.Replace(z.Addrs()[0], "127.0.0.1", "localhost", 1)}
		assert.NoError(t, connect(t, named).Commit(t.Context()))
	})

	t.Run("grants are digest ACLs that any client can use", func(t *testing.T) {
		reader := coordinator.Grant{To: coordinator.Identity{Name: "host-1", Password: "p:w"}, Rights: coordinator.Read}
		require.NoError(t, connect(t, usual).Commit(t.Context(), coordinator.Create("/granted", nil, reader)))
		plain, _, err := zk.Connect(z.Addrs(), time.Minute, zk.WithLogger(slog.NewLogLogger(slog.DiscardHandler, slog.LevelDebug)))
		require.NoError(t, err)
		defer plain.Close()
		_, _, err = plain.Get("/granted")
		require.ErrorIs(t, err, zk.ErrNoAuth)
		require.NoError(t, plain.AddAuth("digest", []byte("host-1:p:w")))
		_, _, err = plain.Get("/granted")
		assert.NoError(t, err)
	})

	t.Run("watching again asks the library for nothing", func(t *testing.T) {
		ctx, s := t.Context(), connect(t, usual)
		l, err := s.(*session).acquire(ctx)
		require.NoError(t, err)
		require.NoError(t, s.Commit(ctx, coordinator.Create("/quiet", nil, ownerAll)))
		first, second := &ear{"first"}, &ear{"second"}
		for range 50 {
			for _, watcher := range []coordinator.Watcher{first, second} {
				_, err := s.Get(ctx, "/quiet", watcher)
				require.NoError(t, err)
				_, err = s.Children(ctx, "/quiet", watcher)
				require.NoError(t, err)
				_, err = s.Get(ctx, "/missing", watcher)
				require.ErrorIs(t, err, coordinator.ErrNoNode)
				_, err = s.Children(ctx, "/missing", watcher)
				require.ErrorIs(t, err, coordinator.ErrNoNode)
			}
		}
		channels := 0
		for _, ofPath := range reflect.ValueOf(l.client).Elem().FieldByName("watchers").Seq2() {
			channels += ofPath.Len()
		}
		assert.Equal(t, 3, channels)
		assert.Len(t, l.watches.byKey, 3)

		require.NoError(t, s.Commit(ctx, coordinator.Delete("/quiet", 0), coordinator.Create("/missing", nil, ownerAll)))
		assert.Empty(t, l.watches.byKey)
	})

	t.Run("sessions are cheap", func(t *testing.T) {
		const sessions = 200
		use := func() (heap uint64, goroutines int) {
			runtime.GC()
			var stats runtime.MemStats
			runtime.ReadMemStats(&stats)
			return stats.HeapAlloc, runtime.NumGoroutine()
		}
		heapBefore, goroutinesBefore := use()
		var all []coordinator.Session
		for range sessions {
			s := connect(t, usual)
			require.NoError(t, s.Commit(context.Background()))
			all = append(all, s)
		}
		heap, goroutines := use()
		t.Logf("a session takes %d bytes of heap", (heap-heapBefore)/sessions)
		assert.Less(t, heap, heapBefore+sessions*(64<<10))
		assert.Less(t, goroutines, goroutinesBefore+sessions*5)
		var wg sync.WaitGroup
		for _, s := range all {
			wg.Go(s.Close)
		}
		wg.Wait()
	})
}
