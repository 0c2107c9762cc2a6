package testbed

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"
)

// EngineOptions describes a Docker engine.
type EngineOptions struct {
	// Namespace is where the engine runs. By default it gets one of its own.
	Namespace *Namespace
	// LiveRestore keeps containers running while the engine is stopped.
	LiveRestore bool
	// DataRoot holds its images and containers. By default that is beside its other files.
	DataRoot string
	// ContainerdStore asks for Docker's newer image store. TESTBED_IMAGE_STORE=containerd does so for every engine.
	ContainerdStore bool
	// Settings go in its daemon.json.
	Settings map[string]any
	// Behind is a command that ends by executing its further arguments, which are the engine's.
	Behind []string
}

// An Engine is a private Docker engine that holds BusyboxImage. It has a
// network namespace with no route out, and shares the machine's files and
// process IDs.
type Engine struct {
	options       EngineOptions
	ownsNamespace bool
	program       string
	scratch       *Scratch
	client        *client.Client
	process       *Process
}

// EngineForTest starts an engine that lasts for the test. To share one between
// tests, call StartEngine in TestMain, and Require with its error in each test.
func EngineForTest(t testing.TB) *Engine {
	t.Helper()
	return EngineWith(t, EngineOptions{})
}

// EngineWith is EngineForTest with options.
func EngineWith(t testing.TB, options EngineOptions) *Engine {
	t.Helper()
	e, err := StartEngine(options)
	Require(t, err)
	closeWithTest(t, e)
	return e
}

// StartEngine starts an engine, and returns once it is ready for use.
func StartEngine(options EngineOptions) (*Engine, error) {
	options.ContainerdStore = options.ContainerdStore || os.Getenv("TESTBED_IMAGE_STORE") == "containerd"
	program, err := Program("dockerd", "docker.io")
	if options.ContainerdStore {
		program, err = newerEngine()
	}
	if err != nil {
		return nil, err
	}
	busybox, err := BusyboxFiles()
	if err != nil {
		return nil, err
	}
	e := &Engine{options: options, program: program}
	if e.scratch, err = NewScratch(); err != nil {
		return nil, err
	}
	if err := e.setUp(busybox); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return e, nil
}

func (e *Engine) setUp(busybox []ImageFile) (err error) {
	if e.options.Namespace == nil {
		if e.options.Namespace, err = NewNamespace(); err != nil {
			return err
		}
		e.ownsNamespace = true
	}
	settings := map[string]any{"features": map[string]bool{"containerd-snapshotter": e.options.ContainerdStore}}
	maps.Copy(settings, e.options.Settings)
	text, err := json.Marshal(settings)
	if err != nil {
		return err
	}
	// A file of its own keeps the machine's settings out.
	if err := os.WriteFile(e.scratch.Path("daemon.json"), text, 0o600); err != nil {
		return err
	}
	if e.client, err = client.NewClientWithOpts(client.WithHost(e.Host()), client.WithAPIVersionNegotiation()); err != nil {
		return err
	}
	if err := e.Start(); err != nil {
		return err
	}
	return e.ImportImage(BusyboxImage, busybox)
}

// HasContainerdStore reports which of Docker's two image stores it has.
func (e *Engine) HasContainerdStore() bool { return e.options.ContainerdStore }

// Socket returns the path of the engine's socket.
func (e *Engine) Socket() string { return e.scratch.Path("docker.sock") }

// Host returns the value for DOCKER_HOST.
func (e *Engine) Host() string { return "unix://" + e.Socket() }

// Client returns a client of the engine, which Close closes.
func (e *Engine) Client() *client.Client { return e.client }

// Namespace returns the engine's network. Start a registry in it with Start or
// StartLogged, or serve one from the test with its Listen.
func (e *Engine) Namespace() *Namespace { return e.options.Namespace }

// Pid returns the process ID of the running engine.
func (e *Engine) Pid() int { return e.process.Pid() }

// Start starts the engine unless it is running, and waits until it answers.
func (e *Engine) Start() (err error) {
	if e.process.Running() {
		return nil
	}
	name := e.scratch.name()
	line := slices.Concat(e.options.Behind, []string{
		e.program,
		"--host", e.Host(),
		"--config-file", e.scratch.Path("daemon.json"),
		"--data-root", cmp.Or(e.options.DataRoot, e.scratch.Path("data")),
		"--exec-root", e.scratch.Path("exec"),
		"--pidfile", e.scratch.Path("pid"),
		"--exec-opt", "native.cgroupdriver=cgroupfs", "--cgroup-parent", "/" + name,
		// Where the machine runs a containerd, the engine uses that one.
		"--containerd-namespace", name, "--containerd-plugins-namespace", name + "-plugins",
		fmt.Sprintf("--live-restore=%t", e.options.LiveRestore),
		"--log-level", "warn",
	})
	cmd := e.scratch.Command(line[0], line[1:]...)
	cmd.Env = append(cmd.Env, "HTTP_PROXY=", "HTTPS_PROXY=", "http_proxy=", "https_proxy=")
	if e.options.ContainerdStore { // its own containerd and proxy come before the machine's
		sbin := filepath.Dir(e.program)
		cmd.Env = append(cmd.Env, "PATH="+sbin+":"+filepath.Join(sbin, "../bin")+":"+os.Getenv("PATH"))
	}
	terminateWithParent(cmd)
	if e.process, err = StartLogged(e.options.Namespace, cmd, e.scratch.Path("dockerd.log")); err != nil {
		return err
	}
	err = e.process.Await(func() error {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		_, err := e.client.Ping(ctx)
		return err
	})
	if err != nil {
		return fmt.Errorf("start the Docker engine: %w\n%s", err, e.Log())
	}
	return nil
}

// Stop shuts the engine down, and so its containers unless it has LiveRestore.
func (e *Engine) Stop() error {
	if !e.process.Running() {
		return nil
	}
	if err := e.process.Stop(syscall.SIGTERM); err != nil {
		return fmt.Errorf("stop the Docker engine: %w", err)
	}
	return nil
}

// Restart is Stop and then Start.
func (e *Engine) Restart() error {
	if err := e.Stop(); err != nil {
		return err
	}
	return e.Start()
}

// RemoveContainers kills and removes every container, for the next test that
// shares the engine.
func (e *Engine) RemoveContainers() error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var lastErr error
	for {
		containers, err := e.client.ContainerList(ctx, container.ListOptions{All: true})
		if err != nil {
			return fmt.Errorf("remove containers: %w", errors.Join(err, lastErr))
		}
		if len(containers) == 0 {
			return nil
		}
		for _, c := range containers {
			// This fails if someone else is removing it, so the next listing decides.
			lastErr = e.client.ContainerRemove(ctx, c.ID, container.RemoveOptions{Force: true, RemoveVolumes: true})
		}
		if lastErr != nil {
			time.Sleep(100 * time.Millisecond)
		}
	}
}

// Log returns the end of the engine's log.
func (e *Engine) Log() string { return Tail(e.scratch.Path("dockerd.log"), 15) }

// Close ends the engine and its containers, and removes its files.
func (e *Engine) Close() error {
	var errs []error
	if e.process.Running() {
		errs = append(errs, e.RemoveContainers(), e.Stop())
	}
	if e.client != nil {
		errs = append(errs, e.client.Close())
	}
	if e.ownsNamespace {
		errs = append(errs, e.options.Namespace.Close())
	}
	return errors.Join(append(errs, e.scratch.Close())...)
}
