package runner

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/docker/docker/api/types/container"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/internal/testbed"
	"serviced/node/internal/driver/docker"
)

// proxyEngine points DOCKER_HOST at a server that decides whether and how to call the engine.
func proxyEngine(t *testing.T, engine *testbed.Engine, serve func(w http.ResponseWriter, r *http.Request, engine http.Handler)) *httptest.Server {
	transport := &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", engine.Socket())
	}}
	proxy := &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", "engine" },
		Transport: transport, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { serve(w, r, proxy) }))
	t.Cleanup(transport.CloseIdleConnections)
	t.Cleanup(server.Close)
	t.Setenv("DOCKER_HOST", "tcp://"+server.Listener.Addr().String())
	return server
}

func TestBrokenEngineConnection(t *testing.T) {
	engine := dockerEngine(t)
	var broken atomic.Bool
	server := proxyEngine(t, engine, func(w http.ResponseWriter, r *http.Request, engine http.Handler) {
		if broken.Load() {
			panic(http.ErrAbortHandler)
		}
		engine.ServeHTTP(w, r)
	})
	h := newHost(t, domain.RuntimeDocker)
	kept, stopped := h.add(command(forever)), h.add(command(forever))
	before := h.awaitHealth(kept, domain.Healthy)
	h.await(stopped, domain.InstanceStarted)

	broken.Store(true)
	server.CloseClientConnections()
	h.await(kept, domain.InstanceStarted, "last known", "DOCKER_HOST")
	assert.Empty(t, h.last().Runtimes)
	assert.Len(t, h.last().Problems, 1)
	h.order(stopped, domain.OrderStop)
	h.await(stopped, domain.InstanceStopping, "DOCKER_HOST")

	h.halt()
	first := h.boot()
	assert.Equal(t, before.ContainerID, first.Instances[kept].ContainerID)
	assert.Equal(t, before.IP, first.Instances[kept].IP)
	assert.Equal(t, domain.InstanceStarted, first.Instances[kept].State)
	assert.Equal(t, domain.InstanceStopping, first.Instances[stopped].State)

	broken.Store(false)
	h.await(stopped, domain.InstanceStopped)
	assert.Equal(t, before, h.last().Instances[kept])
	assert.Empty(t, h.last().Problems)
	assert.Equal(t, []string{before.ContainerID}, h.containers(engine))
}

func TestFieldFailure13LostRepliesLeaveOneContainerAndSpareOthers(t *testing.T) {
	engine := dockerEngine(t)
	var lost atomic.Int64
	var blind atomic.Bool
	blind.Store(true)
	proxyEngine(t, engine, func(w http.ResponseWriter, r *http.Request, engine http.Handler) {
		switch path := r.URL.Path; {
		case strings.HasSuffix(path, "/start"), strings.HasSuffix(path, "/create") && r.URL.Query().Has("name"):
			engine.ServeHTTP(httptest.NewRecorder(), r)
			lost.Add(1)
			panic(http.ErrAbortHandler)
		case strings.Contains(path, "/containers/serviced-") && blind.Swap(false):
			http.Error(w, "not now", http.StatusInternalServerError)
		default:
			engine.ServeHTTP(w, r)
		}
	})
	h := newHost(t, domain.RuntimeDocker)
	// They have the first instance's key: one is another cluster's, and one comes of an image that was committed from ours.
	key := (&domain.Assignment{Service: "svc1", Serial: 1}).Key()
	for _, cluster := range []string{"another", h.config.ClusterID} {
		created, err := engine.Client().ContainerCreate(t.Context(), &container.Config{
			Image: testbed.BusyboxImage, Cmd: strings.Fields(forever),
			Labels: map[string]string{"serviced.cluster": cluster, "serviced.host": h.config.HostID, "serviced.key": key},
		}, nil, nil, nil, "")
		require.NoError(t, err)
		require.NoError(t, engine.Client().ContainerStart(t.Context(), created.ID, container.StartOptions{}))
	}
	others := h.containers(engine)
	startedAt := func() map[string]string {
		times := map[string]string{}
		for _, id := range others {
			c, err := engine.Client().ContainerInspect(t.Context(), id)
			require.NoError(t, err)
			require.True(t, c.State.Running)
			times[id] = c.State.StartedAt
		}
		return times
	}
	before := startedAt()

	// One learns at once that its container was made, and the other only at its next try.
	a, b := h.add(command(forever)), h.add(command(forever))
	require.Equal(t, key, a)
	reportA, reportB := h.await(a, domain.InstanceStarted), h.await(b, domain.InstanceStarted)
	assert.ElementsMatch(t, append(others, reportA.ContainerID, reportB.ContainerID), h.containers(engine))
	assert.Zero(t, reportA.Restarts+reportB.Restarts)
	assert.EqualValues(t, 4, lost.Load(), "one create and one start each")

	h.order(a, domain.OrderStop)
	h.order(b, domain.OrderStop)
	h.await(a, domain.InstanceStopped)
	h.await(b, domain.InstanceStopped)
	assert.ElementsMatch(t, others, h.containers(engine))
	assert.Equal(t, before, startedAt())
}

func TestEngineThatNeverAnswers(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "s")
	t.Setenv("DOCKER_HOST", "unix://"+socket)
	assert.ErrorContains(t, docker.Probe(t.Context()), "check that it runs, DOCKER_HOST")

	listener, err := net.Listen("unix", socket)
	require.NoError(t, err)
	h := newHost(t, domain.RuntimeDocker)
	assert.Empty(t, h.last().Runtimes)
	assert.Contains(t, h.last().Problems[0], "DOCKER_HOST")
	h.await(h.add(command(forever), func(a *domain.Assignment) { a.Order = domain.OrderStop }), domain.InstanceStopping)
	assert.ErrorContains(t, docker.Probe(t.Context()), "does not answer in time")
	require.NoError(t, listener.Close())

	h.halt()
	require.NoError(t, h.runner.StopAll(t.Context()), "nothing was ever started on it")
	require.NoError(t, os.MkdirAll(filepath.Join(h.runner.root(h.runtime), "web-0-1"), 0o700))
	require.Error(t, h.runner.StopAll(t.Context()), "this may still run")

	t.Setenv("DOCKER_HOST", "nonsense")
	assert.ErrorContains(t, docker.Probe(t.Context()), "DOCKER_HOST")
}

func TestEngineThatCannotSeeOurFiles(t *testing.T) {
	engine := dockerEngine(t)
	require.NoError(t, docker.Probe(t.Context()))
	h := newHost(t, domain.RuntimeDocker)
	h.halt()

	// To the engine, a path that is not there is the same as one on another machine.
	runner, err := New(h.config, h.uplink)
	require.NoError(t, err)
	require.NoError(t, os.Remove(runner.root(h.runtime)))
	assert.ErrorContains(t, runner.drivers[h.runtime].Check(t.Context()), "cannot mount the supervisor")
	assert.Empty(t, h.containers(engine))
}

func TestEngineRestart(t *testing.T) {
	engine := dockerEngine(t)
	h := newHost(t, domain.RuntimeDocker)
	key := h.add(command(forever))
	before := h.await(key, domain.InstanceStarted)
	require.NoError(t, engine.Stop())
	func() {
		defer func() { require.NoError(t, engine.Start()) }() // other tests share it
		h.awaitReport(key, "known to be down", func(r domain.InstanceReport) bool {
			return r.StartedAt.IsZero() && r.IP == "" && strings.Contains(r.Message, "does not answer")
		})
	}()
	after := h.awaitRestart(key, 1)
	assert.Equal(t, before.ContainerID, after.ContainerID)
	assert.NotEmpty(t, after.IP)
}

// TestWithoutRoot runs itself again as nobody, on an engine that is root's.
func TestWithoutRoot(t *testing.T) {
	const marker = "SERVICED_TEST_UNPRIVILEGED"
	if os.Getenv(marker) == "" {
		proxyEngine(t, dockerEngine(t), func(w http.ResponseWriter, r *http.Request, engine http.Handler) { engine.ServeHTTP(w, r) })
		again := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.v", "-test.run=^TestWithoutRoot$|^TestProcessRunAs$")
		again.Env, again.Dir = append(os.Environ(), marker+"=1", "TMPDIR=/tmp"), "/"
		again.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		output, err := again.CombinedOutput()
		require.NoError(t, err, "%s", output)
		assert.Contains(t, string(output), "--- PASS: TestWithoutRoot")
		return
	}
	for _, runtime := range []domain.Runtime{domain.RuntimeDocker, domain.RuntimeProcess} {
		h := newHost(t, runtime)
		key := h.add(mounting(domain.InstanceSpec{
			Command: "mkdir -p a/b; chmod 500 a; cat etc/app.conf; " + forever,
			Files:   []domain.ConfigFile{{Filename: "/etc/app.conf", Owner: "root", Permissions: "0400", Content: "ready\n"}},
		}, domain.Mount{Name: "db", ContainerPath: "/data", Owner: "root", Permission: "0775"}))
		h.awaitOutput(key, "ready")
		h.await(key, domain.InstanceStarted)
		info, err := os.Stat(h.path("db"))
		require.NoError(t, err)
		assert.Equal(t, os.ModeDir|0o775, info.Mode())
		assert.Equal(t, runtime == domain.RuntimeDocker, info.Sys().(*syscall.Stat_t).Uid == 0)
		require.NoError(t, h.runner.Pause(t.Context(), freezing(key)))
		require.NoError(t, h.runner.Resume(t.Context(), snapshot))
		h.order(key, domain.OrderStop)
		h.await(key, domain.InstanceStopped)
		assert.Empty(t, h.directories())
	}
}
