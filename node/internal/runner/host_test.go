package runner

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/internal/testbed"
	"serviced/node/internal/supervisor"
	"serviced/node/internal/volume"
)

const (
	patience = time.Minute
	tick     = 20 * time.Millisecond
	// forever is a command that runs until it is told to stop.
	forever = "sleep 3600"
)

var (
	engineStarted atomic.Bool
	sharedEngine  = sync.OnceValues(func() (*testbed.Engine, error) {
		engine, err := testbed.StartEngine(testbed.EngineOptions{})
		if err != nil {
			return nil, err
		}
		engineStarted.Store(true)
		return engine, os.Setenv("DOCKER_HOST", engine.Host())
	})
)

func TestMain(m *testing.M) {
	// The test binary is the one that is copied and run as the supervisor.
	if len(os.Args) > 1 && os.Args[1] == "supervise" {
		os.Exit(supervisor.Main(os.Args[2:]))
	}
	if len(os.Args) == 2 && os.Args[1] == domain.LoadWorkerCommandWord {
		actAsLoadWorker()
	}
	code := m.Run()
	if engineStarted.Load() {
		engine, _ := sharedEngine()
		if err := engine.Close(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	os.Exit(code)
}

func dockerEngine(t *testing.T) *testbed.Engine {
	engine, err := sharedEngine()
	testbed.Require(t, err)
	return engine
}

// uplink stands in for the coordinator and the masters.
type uplink struct {
	mu         sync.Mutex
	work       domain.Work
	version    int32
	changed    chan struct{}
	away       bool
	specs      map[string]domain.InstanceSpec // by revision
	specErr    error
	confirmErr error
	confirms   int
	reports    []domain.Report
	flushed    int // the count of reports at the last flush
}

func (u *uplink) Work() (*domain.Work, int32, <-chan struct{}) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.away {
		return nil, 0, u.changed
	}
	return &domain.Work{Assignments: slices.Clone(u.work.Assignments)}, u.version, u.changed
}

func (u *uplink) Confirm(_ context.Context, version int32) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.away || version != u.version {
		return errors.New("the work has changed")
	}
	u.confirms++
	return u.confirmErr
}

func (u *uplink) Report(report domain.Report) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.reports = append(u.reports, report)
}

func (u *uplink) Flush(context.Context) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.flushed = len(u.reports)
	return nil
}

func (u *uplink) Spec(_ context.Context, r domain.SpecRequest) (*domain.InstanceSpec, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.away {
		return nil, domain.Errorf(domain.Unavailable, "no master answers")
	}
	return new(u.specs[r.Revision]), u.specErr
}

// edit changes the uplink, and tells the runner.
func (u *uplink) edit(change func()) {
	u.mu.Lock()
	defer u.mu.Unlock()
	change()
	u.version++
	close(u.changed)
	u.changed = make(chan struct{})
}

func (u *uplink) history() []domain.Report {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Clone(u.reports)
}

func (u *uplink) last() (report domain.Report) {
	if all := u.history(); len(all) > 0 {
		report = all[len(all)-1]
	}
	return report
}

// host is a runner under test, with the means to give it work.
type host struct {
	*uplink
	t       *testing.T
	runtime domain.Runtime
	config  Config
	runner  *Runner
	disk    *disk
	// halt ends Run, as the agent's death does.
	halt func()
}

// disk is a real store that can be made to seem full.
type disk struct {
	*volume.Store
	full atomic.Bool
}

func (d *disk) Critical(string, domain.Copy) bool { return d.full.Load() }

var hostCount atomic.Int64

// newHost runs a host on one runtime until the test ends, and then removes its instances.
func newHost(t *testing.T, runtime domain.Runtime) *host {
	id := fmt.Sprintf("h%d-%d", os.Getpid(), hostCount.Add(1))
	h := &host{
		t: t, runtime: runtime,
		uplink: &uplink{changed: make(chan struct{}), specs: map[string]domain.InstanceSpec{}},
		config: Config{
			ClusterID: "cluster", HostID: id, Name: id, Address: "127.0.0.1:4979", Version: "1.2.3", DataDir: t.TempDir(),
			Docker: runtime == domain.RuntimeDocker, Processes: runtime == domain.RuntimeProcess,
			Log: slog.New(slog.NewTextHandler(t.Output(), nil)),
		},
	}
	store, err := volume.Open(t.TempDir(), volume.Owner{ClusterID: "cluster", HostID: id}, 0, h.config.Log)
	require.NoError(t, err)
	h.disk = &disk{Store: store}
	h.config.Volumes = h.disk
	h.boot()
	t.Cleanup(func() {
		h.halt()
		if err := h.runner.StopAll(context.Background()); len(h.last().Problems) == 0 {
			assert.NoError(t, err)
		}
	})
	return h
}

// boot starts a new agent on the same data, and returns its first report.
func (h *host) boot() domain.Report {
	h.edit(func() { h.reports = nil })
	runner, err := New(h.config, h.uplink)
	require.NoError(h.t, err)
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- runner.Run(ctx) }()
	h.runner, h.halt = runner, sync.OnceFunc(func() {
		cancel()
		assert.NoError(h.t, <-done)
	})
	require.Eventually(h.t, func() bool { return len(h.history()) > 0 }, patience, tick)
	return h.history()[0]
}

// eachRuntime runs a test on a Docker host and on a process host.
func eachRuntime(t *testing.T, test func(*testing.T, *host)) {
	t.Parallel()
	for _, runtime := range []domain.Runtime{domain.RuntimeDocker, domain.RuntimeProcess} {
		t.Run(string(runtime), func(t *testing.T) {
			t.Parallel()
			if runtime == domain.RuntimeDocker {
				dockerEngine(t)
			}
			test(t, newHost(t, runtime))
		})
	}
}

// add assigns an instance of a new service, and returns its key.
func (h *host) add(spec domain.InstanceSpec, options ...func(*domain.Assignment)) (key string) {
	if h.runtime == domain.RuntimeDocker && spec.Image == "" {
		spec.Image = testbed.BusyboxImage
	}
	h.edit(func() {
		h.work.LastSerial++
		serial := h.work.LastSerial
		a := domain.Assignment{
			App: "app", Service: fmt.Sprint("svc", serial), Index: spec.Index, Serial: serial,
			Revision: fmt.Sprint(serial), Runtime: h.runtime, OnDisconnect: domain.DisconnectReplace,
		}
		for _, option := range options {
			option(&a)
		}
		spec.AppID, spec.ServiceID, spec.Path = a.App, a.Service, "test/App/Web Server"
		h.specs[a.Revision] = spec
		h.work.Assignments = append(h.work.Assignments, a)
		key = a.Key()
	})
	return key
}

func command(text string) domain.InstanceSpec { return domain.InstanceSpec{Command: text} }

func fenced(a *domain.Assignment) {
	a.OnDisconnect, a.FenceSeconds, a.Exclusive = domain.DisconnectFence, domain.MinFenceSeconds, true
}

func held(a *domain.Assignment) { a.Order = domain.OrderHold }

func (h *host) order(key string, order domain.Order) {
	h.edit(func() {
		for i := range h.work.Assignments {
			if a := &h.work.Assignments[i]; a.Key() == key {
				a.Order = order
			}
		}
	})
}

func (h *host) drop(key string) {
	h.edit(func() {
		h.work.Assignments = slices.DeleteFunc(h.work.Assignments, func(a domain.Assignment) bool { return a.Key() == key })
	})
}

func (h *host) eventually(what string, done func() bool) {
	h.t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(tick) {
		if time.Now().After(deadline) {
			require.FailNow(h.t, "never happened: "+what, "last report: %+v", h.last())
		}
	}
}

func (h *host) awaitReport(key, what string, done func(domain.InstanceReport) bool) (report domain.InstanceReport) {
	h.t.Helper()
	h.eventually(key+" is "+what, func() bool {
		report = h.last().Instances[key]
		return done(report)
	})
	return report
}

// await waits for a state, with a message that holds each of words.
func (h *host) await(key string, state domain.InstanceState, words ...string) domain.InstanceReport {
	h.t.Helper()
	return h.awaitReport(key, fmt.Sprint(state, words), func(r domain.InstanceReport) bool {
		return r.State == state && !slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(r.Message, w) })
	})
}

func (h *host) awaitHealth(key string, health domain.Health) domain.InstanceReport {
	h.t.Helper()
	return h.awaitReport(key, string(health), func(r domain.InstanceReport) bool { return r.Health == health })
}

func (h *host) awaitRestart(key string, restarts int) domain.InstanceReport {
	h.t.Helper()
	return h.awaitReport(key, "restarted", func(r domain.InstanceReport) bool {
		return r.State == domain.InstanceStarted && r.Restarts == restarts
	})
}

// awaitOutput returns the standard output, once that holds text.
func (h *host) awaitOutput(key, text string) string {
	h.t.Helper()
	var stdout, stderr bytes.Buffer
	var err error
	defer func() {
		if h.t.Failed() {
			h.t.Logf("stdout %q, stderr %q, error %v", &stdout, &stderr, err)
		}
	}()
	h.eventually(key+" prints "+text, func() bool {
		stdout.Reset()
		stderr.Reset()
		err = h.runner.Logs(h.t.Context(), key, domain.LogOptions{Tail: -1}, &stdout, &stderr)
		return strings.Contains(stdout.String(), text)
	})
	return stdout.String()
}

// transcript is output that one goroutine follows while another reads it.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
	done chan error
}

func (s *transcript) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *transcript) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

// follow reads an instance's output to its end, and returns once it has printed "ready".
func (h *host) follow(key string) *transcript {
	h.awaitOutput(key, "ready")
	s := &transcript{done: make(chan error, 1)}
	runner := h.runner
	go func() { s.done <- runner.Logs(h.t.Context(), key, domain.LogOptions{Follow: true, Tail: -1}, s, s) }()
	h.eventually("output is followed", func() bool { return strings.Contains(s.String(), "ready") })
	return s
}
