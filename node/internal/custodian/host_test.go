package custodian

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"serviced/domain"
	"serviced/internal/pki"
	"serviced/internal/rpc"
	"serviced/internal/vault"
	"serviced/node/internal/volume"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const appID, mib = "app1", 1 << 20

// host is a custodian behind TLS, with real volumes and a real store. Its instances and its engine are made up.
type host struct {
	rpc.Custodian
	t         *testing.T
	dir       string
	volumes   *volume.Store
	instances *instances
	engine    *engine
	store     *store
	shelf     rpc.Shelf
}

type agent struct {
	rpc.Agent
	custodian rpc.Custodian
}

func (a agent) Custodian() rpc.Custodian { return a.custodian }

func newHost(t *testing.T) *host { return startHost(t, t.TempDir(), expireAfter) }

func startHost(t *testing.T, dir string, expireAfter time.Duration) *host {
	t.Parallel()
	log := slog.New(slog.DiscardHandler)
	volumes, err := volume.Open(dir, volume.Owner{ClusterID: "c1", HostID: "h1"}, 0, log)
	require.NoError(t, err)
	h := &host{t: t, dir: dir, volumes: volumes, instances: &instances{}, engine: &engine{}, store: &store{dir: t.TempDir()}, shelf: rpc.Shelf{Store: "local"}}
	h.store.Backend = vault.Dir(h.store.dir)
	c := New(Config{Volumes: volumes, Runner: h.instances, Images: h.engine, Log: log, Shelf: func(rpc.Order, rpc.Shelf) vault.Backend { return h.store }})
	c.expireAfter = expireAfter

	ca, err := pki.NewCA("c1", time.Now())
	require.NoError(t, err)
	master, err := ca.NewCredentials(rpc.MasterName)
	require.NoError(t, err)
	own, err := ca.NewCredentials(rpc.HostName("h1"))
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server, agents := rpc.NewServer(log), rpc.NewAgents(master)
	server.AddAgent(own, "h1", agent{custodian: c})
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { c.Run(ctx) })
	running.Go(func() { assert.NoError(t, server.Serve(ctx, listener)) })
	t.Cleanup(func() { agents.Close(); stop(); running.Wait() })
	h.Custodian = agents.Custodian("h1", listener.Addr().String())
	return h
}

func attempt(n int64) rpc.Order { return rpc.Order{App: appID, Operation: "op1", Attempt: n} }

func db(generation int64) domain.Copy {
	return domain.Copy{Name: "db", Generation: generation, HostID: "h1"}
}

func random(size int) string {
	data := make([]byte, size)
	rand.Read(data)
	return string(data)
}

// write does what an instance would.
func (h *host) write(c domain.Copy, name, text string) {
	h.t.Helper()
	dir, release, err := h.volumes.Acquire(h.t.Context(), appID, domain.LiveVolume{Copy: c}, nil)
	require.NoError(h.t, err)
	defer release()
	require.NoError(h.t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
}

// files is nil if there is no such copy.
func (h *host) files(c domain.Copy) map[string]string {
	h.t.Helper()
	dir, err := h.volumes.Path(appID, c)
	require.NoError(h.t, err)
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	files := map[string]string{}
	for _, entry := range entries {
		data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		require.NoError(h.t, err)
		files[entry.Name()] = string(data)
	}
	return files
}

func (h *host) litter() []string {
	found, _ := filepath.Glob(filepath.Join(h.dir, "c1/.work/*/*"))
	return found
}

func (h *host) begin(order rpc.Order, copies ...rpc.SavedCopy) error {
	return h.Begin(h.t.Context(), rpc.SaveOrder{Order: order, Shelf: h.shelf, Copies: copies}, nil)
}

func (h *host) finish(order rpc.Order) *rpc.Saved {
	h.t.Helper()
	saved, err := h.Finish(h.t.Context(), order, nil)
	require.NoError(h.t, err)
	h.shelf.Indexes = append(h.shelf.Indexes, saved.Indexes...)
	return saved
}

func (h *host) save(order rpc.Order, c domain.Copy) vault.Ref {
	h.t.Helper()
	require.NoError(h.t, h.begin(order, rpc.SavedCopy{Copy: c}))
	require.NoError(h.t, h.Take(h.t.Context(), order))
	return h.finish(order).Copies[0].Tree
}

func (h *host) restore(order rpc.Order, c domain.Copy, tree, base vault.Ref) error {
	return h.Restore(h.t.Context(), rpc.RestoreOrder{Order: order, Shelf: h.shelf, Copy: c, Tree: tree, Base: base}, nil)
}

func (h *host) await(what string, done func() bool) {
	h.t.Helper()
	require.Eventually(h.t, done, time.Minute, 2*time.Millisecond, what)
}

type instances struct{ paused, using atomic.Bool }

func (i *instances) Pause(context.Context, rpc.PauseOrder) error { i.paused.Store(true); return nil }
func (i *instances) Resume(context.Context, rpc.Order) error     { i.paused.Store(false); return nil }
func (i *instances) Uses(string, domain.Copy) bool               { return i.using.Load() }

type engine struct{ archives sync.Map }

func (e *engine) Has(_ context.Context, id string) bool {
	_, ok := e.archives.Load(id)
	return ok
}

func (e *engine) Save(_ context.Context, id string) (io.ReadCloser, int64, error) {
	archive, ok := e.archives.Load(id)
	if !ok {
		return nil, 0, domain.Errorf(domain.NotFound, "no such image")
	}
	return io.NopCloser(bytes.NewReader(archive.([]byte))), 1, nil
}

func (e *engine) Load(_ context.Context, id string, archive io.Reader) error {
	data, err := io.ReadAll(archive)
	if err != nil {
		return errors.New("the connection to the engine broke")
	}
	e.archives.Store(id, data)
	return nil
}

// store is a directory that can go away or hang.
type store struct {
	vault.Backend
	dir           string
	away, hanging atomic.Bool
	gets, hung    atomic.Int32
	beforePut     func()
}

func (s *store) reach(ctx context.Context) error {
	if s.hanging.Load() {
		s.hung.Add(1)
		<-ctx.Done()
		return ctx.Err()
	}
	if s.away.Load() {
		return errors.New("the store is away")
	}
	return nil
}

func (s *store) Put(ctx context.Context, name string, data []byte) error {
	if s.beforePut != nil {
		s.beforePut()
	}
	if err := s.reach(ctx); err != nil {
		return err
	}
	return s.Backend.Put(ctx, name, data)
}

func (s *store) Get(ctx context.Context, name string, offset, length int64) ([]byte, error) {
	s.gets.Add(1)
	if err := s.reach(ctx); err != nil {
		return nil, err
	}
	return s.Backend.Get(ctx, name, offset, length)
}

// damage flips a byte in the middle of each big object.
func (h *host) damage() {
	require.NoError(h.t, filepath.WalkDir(h.store.dir, func(path string, _ fs.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); len(data) > mib {
			data[len(data)/2] ^= 1
			return errors.Join(os.Remove(path), os.WriteFile(path, data, 0o600))
		}
		return err
	}))
}
