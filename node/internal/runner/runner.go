// Package runner makes a host run its work, and reports what became of it.
//
// One goroutine owns all state (loop.go). It asks a pure function what each instance needs
// (decide.go), hands slow steps to other goroutines (steps.go), and words the outcome (report.go).
// Another tells each instance where its connections go (switchboard.go).
// Who uses which volume, and who is paused for a snapshot, is kept apart under a lock (ledger.go).
package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"serviced/domain"
	"serviced/internal/rpc"
	"serviced/node/internal/driver"
	"serviced/node/internal/driver/docker"
	"serviced/node/internal/driver/process"
	"serviced/node/internal/gpu"
	"serviced/node/internal/instance"
	"serviced/node/internal/machine"
	"serviced/node/internal/selfcopy"
)

// Uplink is the runner's link to the cluster.
type Uplink interface {
	// Work is the newest work seen and its version, and a channel that closes when either changes.
	// Nil work means unknown (coordinator away, empty or rolled back): stop nothing, start nothing new.
	Work() (work *domain.Work, version int32, changed <-chan struct{})
	// Confirm makes a write that succeeds only if the work still has that version. Success extends the
	// lease of each fenced assignment whose Order is OrderRun in that version, timed from before the call.
	Confirm(ctx context.Context, version int32) error
	// Report never blocks; the newest report is sent when possible. The runner does not modify it afterwards.
	Report(domain.Report)
	// Flush waits until the newest report is stored.
	Flush(ctx context.Context) error
	// Spec asks a master what an assignment is to run.
	Spec(ctx context.Context, r domain.SpecRequest) (*domain.InstanceSpec, error)
}

// Journals sends instances' lines to the history.
type Journals interface {
	// Follow takes up the journal at path for good, unless it has. The file may be deleted at any time afterwards.
	Follow(key, path string, spec *domain.InstanceSpec) error
	// Hurry has what the journals hold sent now. It never blocks.
	Hurry()
}

// Config describes the host.
type Config struct {
	ClusterID, HostID, Name, Address, Version, DataDir string
	// Docker says to use the engine in DOCKER_HOST, and Processes that services with no image may run.
	Docker, Processes bool
	Containers        docker.Options
	// Network may be nil, and instances then reach only those of this host.
	Network Network
	// Volumes may be nil, and instances that have one then fail.
	Volumes Volumes
	// Images may be nil, and images then come only from registries.
	Images docker.Peers
	// Journals may be nil, and lines then stay on the host.
	Journals Journals
	// Copies may be nil, or else is from NewCopies.
	Copies *selfcopy.Store
	// Masters may be nil, and workers then fail to start.
	Masters rpc.Relay
	// API may be nil, and no container then has it on localhost.
	API      LocalAPI
	CPUClass int
	// FindCards says to look for the host's cards. Without it, it has just Cards.
	FindCards bool
	Cards     []domain.InstalledCard
	// Platform may be nil, and is then this machine.
	Platform *Platform
	Log      *slog.Logger
}

// Runner runs the instances of one host.
type Runner struct {
	cfg         Config
	up          Uplink
	log         *slog.Logger
	clock       instance.Clock
	machine     machine.Facts
	cards       *gpu.Inventory
	copies      *selfcopy.Store
	ports       portBook
	relays      relays
	switchboard *switchboard
	ledger      *ledger
	fillTurns   chan struct{}
	// drivers has the runtimes that the host allows, and those that it once did and must clear up after.
	drivers map[domain.Runtime]driver.Driver

	farewells chan farewell
	returned  chan struct{} // closed when Run has
	published atomic.Pointer[publication]
	census    atomic.Pointer[Census]
}

// NewCopies returns the store of the binary that a data directory's supervisors run from.
func NewCopies(dataDir string) (*selfcopy.Store, error) {
	dir, err := filepath.Abs(filepath.Join(dataDir, "supervisor"))
	return selfcopy.NewStore(dir), err
}

// New prepares the data directory. It calls neither the uplink nor the engine.
func New(cfg Config, up Uplink) (_ *Runner, err error) {
	if cfg.ClusterID == "" || cfg.HostID == "" || cfg.DataDir == "" {
		return nil, errors.New("running instances needs a cluster ID, a host ID and a data directory")
	}
	if cfg.DataDir, err = filepath.Abs(cfg.DataDir); err != nil {
		return nil, err
	}
	if cfg.Copies == nil {
		if cfg.Copies, err = NewCopies(cfg.DataDir); err != nil {
			return nil, err
		}
	}
	r := &Runner{
		cfg: cfg, up: up, log: cfg.Log,
		copies:      cfg.Copies,
		switchboard: newSwitchboard(cfg),
		farewells:   make(chan farewell), returned: make(chan struct{}), fillTurns: make(chan struct{}, maxFills),
	}
	if r.log == nil {
		r.log = slog.New(slog.DiscardHandler)
	}
	if cfg.Platform == nil {
		if r.cfg.Platform, err = thisMachine(cfg, r.log); err != nil {
			return nil, err
		}
	}
	r.clock, r.machine = r.cfg.Platform.Clock, r.cfg.Platform.Facts
	r.ledger = newLedger(r.clock)
	if err := r.openDrivers(); err != nil {
		return nil, err
	}
	if r.cards, err = gpu.Open(gpu.Config{Find: cfg.FindCards, Declared: cfg.Cards, File: filepath.Join(cfg.DataDir, "cards.json"), Log: r.log}); err != nil {
		return nil, err
	}
	return r, nil
}

var knownRuntimes = []domain.Runtime{domain.RuntimeDocker, domain.RuntimeProcess}

func (r *Runner) openDrivers() error {
	r.drivers = map[domain.Runtime]driver.Driver{}
	for _, runtime := range knownRuntimes {
		root := r.root(runtime)
		if err := os.MkdirAll(root, 0o700); err != nil {
			return fmt.Errorf("prepare the data directory: %w", err)
		}
		keys, err := instance.List(root)
		switch {
		case err != nil:
			return fmt.Errorf("read the data directory: %w", err)
		case len(keys) == 0 && !r.allows(runtime):
		case runtime == domain.RuntimeProcess:
			r.drivers[runtime] = process.New(root)
		default:
			if r.drivers[runtime], err = r.cfg.Platform.Containers(root); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Runner) allows(runtime domain.Runtime) bool {
	return runtime == domain.RuntimeDocker && r.cfg.Docker || runtime == domain.RuntimeProcess && r.cfg.Processes
}

// Run reconciles until ctx ends, and then returns nil. It leaves every instance running. Call it once.
func (r *Runner) Run(ctx context.Context) error {
	defer close(r.returned)
	defer r.ports.release("")
	defer r.relays.release("")
	defer r.switchboard.end()
	defer r.ledger.close()
	return newLoop(r).run(ctx)
}

// farewell asks the loop to announce that the agent is leaving.
type farewell struct {
	how  domain.Leaving
	done chan error // buffered
}

// Leave announces that the agent is about to go silent, and returns once that is stored. Run must be running.
// With LeavingShutdown it also stops every instance, and reports them stopped.
func (r *Runner) Leave(ctx context.Context, how domain.Leaving) error {
	request := farewell{how: how, done: make(chan error, 1)}
	for send := r.farewells; ; send = nil {
		select {
		case send <- request:
		case err := <-request.done:
			return errors.Join(err, r.up.Flush(ctx))
		case <-r.returned:
			return errors.New("leave the cluster: the agent has already stopped")
		case <-ctx.Done():
			return fmt.Errorf("leave the cluster: %w", ctx.Err())
		}
	}
}

// hastyGrace is all the time that StopAll gives a command.
const hastyGrace = 2 * time.Second

// StopAll stops and removes every instance of this host, and forgets the cached work. Run must have returned.
func (r *Runner) StopAll(ctx context.Context) error {
	var mu sync.Mutex
	var failures []error
	fail := func(err error) {
		mu.Lock()
		defer mu.Unlock()
		failures = append(failures, err)
	}
	if err := os.Remove(r.workFile()); !errors.Is(err, fs.ErrNotExist) {
		fail(err)
	}
	var all sync.WaitGroup
	for runtime := range r.drivers {
		all.Go(func() {
			ids, err := r.everything(ctx, runtime)
			fail(err)
			for _, id := range ids {
				all.Go(func() {
					if _, err := r.remove(ctx, id, hastyGrace, nil); err != nil {
						fail(fmt.Errorf("stop %s: %w", id.key, err))
					}
				})
			}
		})
	}
	all.Wait()
	return errors.Join(failures...)
}

// everything names the instances that have a unit or a directory.
func (r *Runner) everything(ctx context.Context, runtime domain.Runtime) ([]slotID, error) {
	keys, err := instance.List(r.root(runtime))
	if err != nil {
		return nil, err
	}
	units, err := r.drivers[runtime].List(ctx)
	if err != nil && len(keys) == 0 {
		return nil, nil // a host may have no engine, and a unit's directory is made before it
	}
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		units[key] = driver.Unit{}
	}
	var ids []slotID
	for key := range units {
		if validKey(key) {
			ids = append(ids, slotID{runtime: runtime, key: key})
		}
	}
	return ids, nil
}

// Logs copies the output of the assignment with that key. If there is none, the error is domain.NotFound and says why.
func (r *Runner) Logs(ctx context.Context, key string, o domain.LogOptions, stdout, stderr io.Writer) error {
	last := r.published.Load()
	if last == nil {
		return r.stillStarting()
	}
	report, assigned := last.report.Instances[key]
	if !assigned {
		return domain.Errorf(domain.NotFound, "host %s has no instance %q", r.cfg.Name, key)
	}
	if d := r.drivers[last.runtimes[key]]; d != nil && validKey(key) {
		if err := d.Logs(ctx, key, o, stdout, stderr); domain.KindOf(err) != domain.NotFound {
			return err
		}
	}
	reason := strings.TrimSuffix(fmt.Sprintf("%s: %s", report.State, report.Message), ": ")
	return domain.Errorf(domain.NotFound, "the instance has no output on host %s, where it is %s", r.cfg.Name, reason)
}

// stillStarting refuses a call that comes before the first report.
func (r *Runner) stillStarting() error {
	return domain.Errorf(domain.Unavailable, "the agent on %s is still starting: try again", r.cfg.Name)
}
