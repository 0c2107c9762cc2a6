package runner

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/registry"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/internal/testbed"
)

// startRegistry runs a registry on the engine's loopback, and returns the address of a front
// to it that wants a password. The front refuses layers while withholdLayers is set.
func startRegistry(t *testing.T, engine *testbed.Engine, withholdLayers *atomic.Bool) string {
	program, err := testbed.Program("docker-registry", "docker-registry")
	testbed.Require(t, err)
	ns, dir := engine.Namespace(), t.TempDir()
	ports, err := testbed.FreePorts(ns, "127.0.0.1", 1)
	require.NoError(t, err)
	address, config := fmt.Sprint("127.0.0.1:", ports[0]), filepath.Join(dir, "config.yml")
	require.NoError(t, os.WriteFile(config,
		fmt.Appendf(nil, "version: 0.1\nstorage: {filesystem: {rootdirectory: %q}}\nhttp: {addr: %q, relativeurls: true}\n", dir, address), 0o600))
	process, err := testbed.StartLogged(ns, exec.Command(program, "serve", config), filepath.Join(dir, "log"))
	require.NoError(t, err)
	t.Cleanup(process.Kill)
	require.NoError(t, process.Await(func() error {
		conn, err := ns.DialContext(t.Context(), "tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	}))

	proxy := &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", address },
		Transport: &http.Transport{DialContext: ns.DialContext, DisableKeepAlives: true},
	}
	listener, err := ns.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	front := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "ops" || password != "se:cret" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		} else if withholdLayers.Load() && strings.Contains(r.URL.Path, "/blobs/") {
			http.Error(w, "layers withheld", http.StatusForbidden)
		} else {
			proxy.ServeHTTP(w, r)
		}
	})}}
	front.Start()
	t.Cleanup(front.Close)
	return listener.Addr().String()
}

func TestPullsWithCredentials(t *testing.T) {
	engine := dockerEngine(t)
	var withholdLayers atomic.Bool
	address := startRegistry(t, engine, &withholdLayers)
	name := address + "/private:1"
	require.NoError(t, engine.ImportImage(name, append(busyboxFiles(t), testbed.ImageFile{Path: "private", Mode: 0o644})))
	auth, err := registry.EncodeAuthConfig(registry.AuthConfig{Username: "ops", Password: "se:cret"})
	require.NoError(t, err)
	progress, err := engine.Client().ImagePush(t.Context(), name, image.PushOptions{RegistryAuth: auth})
	require.NoError(t, err)
	defer progress.Close()
	pushed, err := io.ReadAll(progress)
	require.NoError(t, err)
	require.NotContains(t, string(pushed), "errorDetail")
	_, err = engine.Client().ImageRemove(t.Context(), name, image.RemoveOptions{})
	require.NoError(t, err)

	settings := t.TempDir()
	t.Setenv("DOCKER_CONFIG", settings)
	h := newHost(t, domain.RuntimeDocker)
	spec := domain.InstanceSpec{Image: name, Command: "cat /private && " + forever}
	a, b := h.add(spec), h.add(spec, held)
	h.await(a, domain.InstanceFailed, "pull "+name, "no basic auth credentials")
	h.await(b, domain.InstanceFailed, "pull "+name)

	// This failure comes inside the stream, after the engine has answered 200.
	withholdLayers.Store(true)
	require.NoError(t, os.WriteFile(filepath.Join(settings, "config.json"),
		fmt.Appendf(nil, `{"auths": {%q: {"auth": %q}}}`, address, base64.StdEncoding.EncodeToString([]byte("ops:se:cret"))), 0o600))
	refusal := "layers withheld"
	if engine.HasContainerdStore() { // which keeps a registry's words to itself
		refusal = "403 Forbidden"
	}
	h.await(a, domain.InstanceFailed, "pull "+name, refusal)

	withholdLayers.Store(false)
	assert.Zero(t, h.await(a, domain.InstanceStarted).Restarts)
	h.await(b, domain.InstanceReady)
	h.await(h.add(domain.InstanceSpec{Image: address + "/absent:1"}), domain.InstanceFailed, "absent:1", "not found")
}
