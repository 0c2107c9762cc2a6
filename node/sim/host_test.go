//go:build sim

package sim

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fsnotify/fsnotify"

	"serviced/coordinator"
	"serviced/domain"
	"serviced/facade"
	"serviced/internal/rpc"
	"serviced/node"
	"serviced/node/internal/driver"
	"serviced/node/internal/instance"
	hardware "serviced/node/internal/machine"
	"serviced/node/internal/runner"
)

type host struct {
	machine
	engine
	pool    string
	memory  domain.Bytes
	boot    string
	boots   int
	clock   instance.Clock
	volumes volumes
	files   *fileWatcher // the agent's

	// exit is how the agent is to end, and downFor how long it then stays away. With off the machine is off meanwhile.
	exit         atomic.Int32
	downFor      time.Duration
	off, retired bool
	// troubledAt is when it was last silent or had a faulty engine.
	troubledAt time.Time
	// leasesAtRisk is set once ZooKeeper or its agent has been away while the world is sheltered.
	leasesAtRisk bool
}

func (h *host) dataDir() string { return filepath.Join(h.w.dir, h.name) }

func (h *host) powerOn() {
	h.boots++
	// Clocks run up to 1% slow or fast, which the margin of a lease is there for.
	began, drift := time.Now().Add(-h.w.chance.between(10*time.Second, time.Minute)), int64(h.w.chance.IntN(3)-1)
	h.off, h.boot = false, fmt.Sprintf("%s.%d", h.name, h.boots)
	h.clock = instance.ClockOf(h.boot, func() time.Duration { return time.Since(began) + time.Duration(drift*int64(time.Since(began))/100) })
}

func (h *host) powerOff() {
	h.off = true
	if h.process != nil {
		h.process.crash()
	}
	for _, c := range h.containers {
		c.die(137, "the power is off")
		if h.w.chance.oneIn(2) { // it was never synced
			_ = os.Truncate(c.dir.StatusFile(), 0)
		}
	}
}

// stopAgent ends the agent with notice or, for ExitCleanUp, by a crash.
func (h *host) stopAgent(how node.Exit, downFor time.Duration) {
	if how != node.ExitCleanUp && node.Exit(h.exit.Load()) != node.ExitCleanUp {
		return // it is leaving already
	}
	h.exit.Store(int32(how))
	if h.downFor = downFor; how == node.ExitCleanUp {
		h.process.crash()
	}
	h.process.cancel()
}

func (h *host) start() {
	if h.retired {
		return
	}
	if h.off {
		h.powerOn()
	}
	h.exit.Store(int32(node.ExitCleanUp))
	h.files = &fileWatcher{events: make(chan fsnotify.Event, 1024), paths: map[string]bool{}}
	files, boot, clock := h.files, h.boot, h.clock
	h.launch(func(ctx context.Context, p *process) {
		edges := node.Edges{
			Machine: boot, Volumes: &h.volumes, Copies: h.w.copies,
			Platform: &runner.Platform{
				Clock: clock, Facts: hardware.Facts{Cores: 4, Memory: h.memory}, WatchFiles: files.open,
				Containers: func(string) (driver.Driver, error) { return engineDriver{host: h, agent: p}, nil },
			},
			Hello: func(ctx context.Context, id string) (*rpc.Greeting, error) {
				return askMaster(ctx, p, func(m facade.Members) (*rpc.Greeting, error) { return m.Hello(ctx, id) })
			},
			Spec: func(ctx context.Context, id string, r domain.SpecRequest) (*domain.InstanceSpec, error) {
				return askMaster(ctx, p, func(m facade.Members) (*domain.InstanceSpec, error) { return m.Spec(ctx, id, r) })
			},
		}
		if err := node.RunSimulated(ctx, h.config(p), edges, func() node.Exit { return node.Exit(h.exit.Load()) }); err != nil && !p.crashed() {
			h.w.trace.note(h.name, "exits: %v", err) // and its init system starts it again
		}
	}, func() {
		if node.Exit(h.exit.Load()) == node.ExitHandOver {
			h.powerOff()
		}
		h.w.after(h.downFor, h.start)
	})
}

func (h *host) config(p *process) node.Config {
	cfg := node.Config{
		DataDir: h.dataDir(), Name: h.name, Log: h.log(),
		Address:     func([]string) string { return h.name + ".invalid:4979" },
		Coordinator: func(rpc.Directory) (coordinator.Backend, error) { return backend{p}, nil },
	}
	if !node.HasJoined(cfg.DataDir) {
		cfg.Invitation = &node.Invitation{Standing: true, Join: func(ctx context.Context, r rpc.HostJoin) (*rpc.HostWelcome, error) {
			return askMaster(ctx, p, func(m facade.Members) (*rpc.HostWelcome, error) { return m.Enroll(ctx, h.pool, r) })
		}}
	}
	return cfg
}

// fileWatcher stands in for inotify, whose goroutine would keep simulated time from passing.
type fileWatcher struct {
	events chan fsnotify.Event
	mu     sync.Mutex
	paths  map[string]bool
}

func (f *fileWatcher) open() (*runner.FileWatcher, error) {
	return &runner.FileWatcher{Events: f.events, Add: f.add, Remove: f.remove, Close: func() error { return nil }}, nil
}

func (f *fileWatcher) add(path string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	_, err := os.Stat(path)
	if err == nil {
		f.paths[path] = true
	}
	return err
}

func (f *fileWatcher) remove(path string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.paths, path)
	return nil
}

func (f *fileWatcher) count() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.paths)
}

func (f *fileWatcher) changed(path string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.paths[path] && len(f.events) < cap(f.events) {
		f.events <- fsnotify.Event{Name: path, Op: fsnotify.Write}
	}
}

// volumes are the copies that a host has. They hold no data.
type volumes struct{ copies sync.Map }

func (v *volumes) Path(appID string, c domain.Copy) (string, error) {
	return fmt.Sprintf("/volumes/%s/%s/%d", appID, c.Name, c.Generation), nil
}

func (v *volumes) Acquire(_ context.Context, appID string, live domain.LiveVolume, _ func(context.Context, string) error) (string, func(), error) {
	path, _ := v.Path(appID, live.Copy)
	if _, there := v.copies.Load(path); !there && live.Filled {
		return "", nil, errors.New("the volume is not on this host")
	}
	v.copies.Store(path, true)
	return path, func() {}, nil
}

func (v *volumes) Critical(string, domain.Copy) bool { return false }
