// Package limittest drives each limit of docs/limits.md past its edge, against the built program under a memory cap.
package limittest

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/cli/internal/conf"
	"serviced/internal/rpc"
)

const (
	// memoryCap is enforced by the kernel, on the master and on each command. Past it they crash.
	memoryCap = 1 << 30
	// fileCap makes the room for strangers a quarter of it.
	fileCap  = 400
	patience = 3 * time.Minute
	mib      = 1 << 20
)

// master is `serviced dev` in a process of its own.
type master struct {
	program, config string
	address, token  string
	tls             *tls.Config
	client          *http.Client
	pid             int
}

// build leaves out the race detector, which multiplies memory.
func build(t *testing.T) string {
	program := filepath.Join(t.TempDir(), "serviced")
	command := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s", "-o", program, "serviced")
	command.Env = append(os.Environ(), "CGO_ENABLED=0")
	said, err := command.CombinedOutput()
	require.NoError(t, err, "%s", said)
	return program
}

func (m *master) capped(ctx context.Context, args ...string) *exec.Cmd {
	script := fmt.Sprintf(`ulimit -d %d && ulimit -n %d && exec "$@"`, memoryCap>>10, fileCap)
	command := exec.CommandContext(ctx, "/bin/sh", append([]string{"-c", script, "sh", m.program}, args...)...)
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "GOMAXPROCS=2", "SERVICED_CONFIG_FILE=" + os.DevNull}
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return command
}

func startMaster(t *testing.T) *master {
	dir := t.TempDir()
	m := &master{program: build(t), config: filepath.Join(dir, conf.AdminFile)}
	var log bytes.Buffer
	daemon := m.capped(t.Context(), "dev", "--hosts", "1", "--runtime", "process", "--data-dir", dir, "--listen", "127.0.0.1:0")
	daemon.Stderr, daemon.WaitDelay = &log, patience
	daemon.Cancel = func() error { return daemon.Process.Signal(syscall.SIGTERM) }
	require.NoError(t, daemon.Start())
	t.Cleanup(func() {
		if _ = daemon.Wait(); t.Failed() {
			t.Logf("the master said:\n%.4000s", &log)
		}
	})
	require.Eventually(t, func() bool { _, err := os.Stat(m.config); return err == nil }, patience, 20*time.Millisecond)
	text, err := os.ReadFile(m.config)
	require.NoError(t, err)
	setting := func(name string) string {
		return string(regexp.MustCompile(`SERVICED_` + name + `=["']?([^"'\s]+)`).FindSubmatch(text)[1])
	}
	authority, err := base64.StdEncoding.DecodeString(setting("CA"))
	require.NoError(t, err)
	m.tls = &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "master.serviced.internal"}
	require.True(t, m.tls.RootCAs.AppendCertsFromPEM(authority))
	m.address, m.token, m.pid = setting("ENDPOINT"), setting("TOKEN"), daemon.Process.Pid
	m.client = &http.Client{Timeout: patience, Transport: &http.Transport{TLSClientConfig: m.tls.Clone(), ForceAttemptHTTP2: true}}
	return m
}

func (m *master) callsTLS() *tls.Config {
	config := m.tls.Clone()
	config.ServerName = rpc.MasterName
	return config
}

func (m *master) request(t *testing.T, route string, body io.Reader) *http.Request {
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(t.Context(), method, "https://"+m.address+"/api/v3"+path, body)
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+m.token)
	return request
}

func send(t *testing.T, client *http.Client, request *http.Request) (status int, text string) {
	reply, err := client.Do(request)
	require.NoError(t, err)
	defer reply.Body.Close()
	content, err := io.ReadAll(reply.Body)
	require.NoError(t, err)
	return reply.StatusCode, string(content)
}

func (m *master) call(t *testing.T, route, body string) (status int, text string) {
	return send(t, m.client, m.request(t, route, strings.NewReader(body)))
}

func (m *master) ok(t *testing.T, route, body string) string {
	t.Helper()
	status, text := m.call(t, route, body)
	require.Equal(t, http.StatusOK, status, "%.1000s", text)
	return text
}

// state is all that a refused request might have changed. Reading it shows that the master still answers.
func (m *master) state(t *testing.T) (state []string) {
	for _, list := range []string{"templates", "services", "secrets", "tokens", "jobs"} {
		state = append(state, m.ok(t, "GET /"+list, ""))
	}
	return state
}

// refusal runs a subtest that must change nothing, and logs the most memory that the master had meanwhile.
func (m *master) refusal(t *testing.T, name string, test func(t *testing.T)) {
	t.Run(name, func(t *testing.T) {
		before := m.state(t)
		_ = os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", m.pid), []byte("5"), 0) // or the peak is that of all so far
		test(t)
		assert.Equal(t, before, m.state(t))
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", m.pid))
		t.Logf("the master's peak: %s", regexp.MustCompile(`VmHWM:\s*(.*)|$`).FindSubmatch(status)[1])
	})
}

func (m *master) refuses(t *testing.T, route, body string, status int, cause string) {
	t.Helper()
	got, text := m.call(t, route, body)
	assert.Equal(t, status, got)
	requireClear(t, text, cause)
}

// fails runs a command that must be refused.
func (m *master) fails(t *testing.T, cause string, args ...string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	command := m.capped(ctx, append([]string{"--config-file", m.config}, args...)...)
	said, _ := command.CombinedOutput()
	assert.Equal(t, 1, command.ProcessState.ExitCode())
	requireClear(t, string(said), cause)
}

func requireClear(t *testing.T, message, cause string) {
	t.Helper()
	require.Less(t, len(message), 1500, "a refusal is short, but this starts: %.1500s", message)
	require.Contains(t, message, cause)
}

func encode(t *testing.T, value any) string {
	text, err := json.Marshal(value)
	require.NoError(t, err)
	return string(text)
}

// save writes files, given as names and contents, to a new directory.
func save(t *testing.T, files ...string) (dir string) {
	dir = t.TempDir()
	for ; len(files) > 0; files = files[2:] {
		path := filepath.Join(dir, files[0])
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(files[1]), 0o600))
	}
	return dir
}

// numbered repeats a text, with each # in it replaced by the count so far and each @ by the next.
func numbered(text string, count int) string {
	var all strings.Builder
	for i := range count {
		all.WriteString(strings.ReplaceAll(strings.ReplaceAll(text, "#", fmt.Sprint(i)), "@", fmt.Sprint(i+1)))
	}
	return all.String()
}

func TestLimits(t *testing.T) {
	m := startMaster(t)
	// Clients that must time out wait meanwhile.
	awaitDropped := m.dawdle(t)
	t.Run("bodies", m.bodies)
	t.Run("templates", m.templates)
	t.Run("directories", m.directories)
	t.Run("compose", m.compose)
	t.Run("backups", m.backups)
	t.Run("applications", m.applications)
	t.Run("slow clients", awaitDropped)
	t.Run("clients", m.clients)
}
