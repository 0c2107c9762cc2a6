package runner

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/internal/testbed"
)

func TestStopSeconds(t *testing.T) {
	eachRuntime(t, func(t *testing.T, h *host) {
		// Its farewell would come within the default of 30 s.
		key := h.add(domain.InstanceSpec{Command: "trap 'sleep 20; echo farewell' TERM; echo ready; while :; do sleep 0.1; done", StopSeconds: 1})
		output := h.follow(key)
		h.order(key, domain.OrderStop)
		require.NoError(t, <-output.done)
		assert.NotContains(t, output.String(), "farewell")
	})
}

func TestWorkingDir(t *testing.T) {
	eachRuntime(t, func(t *testing.T, h *host) {
		dir := t.TempDir()
		key := h.add(domain.InstanceSpec{Command: "pwd; touch here; " + forever, WorkingDir: dir, HealthChecks: checks{"here": {Script: "test -e here"}}})
		h.awaitOutput(key, dir+"\n")
		h.awaitHealth(key, domain.Healthy)
		if h.runtime == domain.RuntimeProcess {
			h.await(h.add(domain.InstanceSpec{Command: forever, WorkingDir: dir + "/absent"}), domain.InstanceFailed, "WorkingDir")
		}
	})
}

func TestEntrypointAndArgs(t *testing.T) {
	h, engine := dockerHost(t)
	require.NoError(t, engine.ImportImage("words:1", busyboxFiles(t), `ENTRYPOINT ["echo", "own"]`, `CMD ["cmd"]`))
	keys := map[string]string{}
	for want, spec := range map[string]domain.InstanceSpec{
		"own $HOME *\n": {Args: []string{"$HOME", "*"}},
		"other\n":       {Entrypoint: []string{"echo", "other"}},
		"<a b>\n":       {Entrypoint: []string{"printf", `<%s>\n`}, Args: []string{"a b"}},
	} {
		spec.Image = "words:1"
		keys[want] = h.add(spec)
	}
	for want, key := range keys {
		assert.True(t, strings.HasPrefix(h.awaitOutput(key, want), want), want)
	}
}

func TestSecretsReachOnlyTheInstance(t *testing.T) {
	eachRuntime(t, func(t *testing.T, h *host) {
		const password, certificate = "hunter2-f00d", "line-one-beef\nline-two-cafe\n"
		spec := domain.InstanceSpec{
			Command: `echo "$PASSWORD"; cat etc/tls/key; stat -L -c '%a %u' run/secrets/db etc/tls/key; echo ready; ` + forever,
			Secrets: []domain.Secret{
				{SecretUse: domain.SecretUse{Name: "db", File: "/run/secrets/db", Variable: "PASSWORD"}, Value: []byte(password)},
				{SecretUse: domain.SecretUse{Name: "tls", File: "/etc/tls/key", Permissions: "0440"}, Value: []byte(certificate)},
			},
			HealthChecks: checks{"leaky": {Script: `printf '%s ' "$PASSWORD"; tail -n 1 etc/tls/key; false`}},
		}
		uid := os.Getuid()
		if uid == 0 {
			spec.RunAs, uid = "1234", 1234
		}
		if h.runtime == domain.RuntimeDocker {
			spec.Image = "profiled:1"
			require.NoError(t, dockerEngine(t).ImportImage(spec.Image, append(busyboxFiles(t), testbed.ImageFile{Path: "etc/profile", Mode: 0o644})))
		}
		key := h.add(spec)
		assert.Equal(t, fmt.Sprintf("%s\n%s400 %d\n440 %[3]d\nready\n", password, certificate, uid), h.awaitOutput(key, "ready"))
		report := h.await(key, domain.InstanceStarted, "exit status 1: [secret] [secret]")

		leaks := func(text string) bool {
			return strings.Contains(text, password) || strings.Contains(text, "line-two-cafe")
		}
		assert.False(t, leaks(fmt.Sprint(h.history())))
		if h.runtime == domain.RuntimeDocker {
			client := dockerEngine(t).Client()
			_, inspected, err := client.ContainerInspectWithRaw(t.Context(), report.ContainerID, false)
			require.NoError(t, err)
			assert.False(t, leaks(string(inspected)))
			layers, err := client.ContainerExport(t.Context(), report.ContainerID)
			require.NoError(t, err)
			exported, err := io.ReadAll(layers)
			require.NoError(t, errors.Join(err, layers.Close()))
			assert.True(t, bytes.Contains(exported, []byte("export CONTROLPLANE=")))
			assert.False(t, leaks(string(exported)), "they are not in the container's layer")
		}
		dir := h.runner.dir(slotID{h.runtime, key})
		for path, mode := range map[string]os.FileMode{dir.Control(): 0o700, specFile(dir): 0o600, filepath.Join(dir.Control(), "plan.json"): 0o600} {
			info, err := os.Stat(path)
			require.NoError(t, err)
			assert.Equal(t, mode, info.Mode().Perm(), path)
		}
		h.order(key, domain.OrderStop)
		h.await(key, domain.InstanceStopped)
		assert.Empty(t, h.directories())

		spec.Secrets = []domain.Secret{{SecretUse: domain.SecretUse{Name: "blob", Variable: "BLOB"}, Value: []byte("a\x00b")}}
		h.await(h.add(spec), domain.InstanceFailed, "the secret blob", "NUL")
	})
}
