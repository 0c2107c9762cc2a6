package runner

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
)

func TestProcessKeepsToItsDirectory(t *testing.T) {
	t.Setenv("SERVICED_TOKEN", "hunter2")
	h := newHost(t, domain.RuntimeProcess)
	outside := t.TempDir()
	key := h.add(domain.InstanceSpec{
		Command: `cat "$SERVICED_INSTANCE_DIR` + outside + `/app.conf" escape; stat -c %a escape; env; echo ready; ` + forever,
		Files: []domain.ConfigFile{
			{Filename: outside + "/app.conf", Content: "one\n"},
			{Filename: "../../escape", Content: "two\n", Permissions: "0440"},
		},
		MemoryLimit: 1 << 30, Hostname: "web",
	})
	assert.Equal(t, "as a process it runs without Hostname, MemoryLimit", h.await(key, domain.InstanceStarted).Message)
	output := h.awaitOutput(key, "ready")
	assert.Regexp(t, "^one\ntwo\n440\n", output)
	assert.NotContains(t, output, "hunter2")

	// Nor does a link that the command left lead a later supervisor out.
	s := newSleeper()
	linked := h.add(domain.InstanceSpec{
		Command: "rm -r etc; ln -s " + outside + " etc; " + string(s),
		Files:   []domain.ConfigFile{{Filename: "/etc/app.conf"}},
	})
	h.signalSupervisor(s, syscall.SIGKILL)
	h.await(linked, domain.InstanceFailed, "config file /etc/app.conf")
	assert.NoFileExists(t, filepath.Join(outside, "app.conf"))
}

func TestContainerCommandNeverRunsOnTheHost(t *testing.T) {
	t.Parallel()
	h := newHost(t, domain.RuntimeProcess)
	h.await(h.add(domain.InstanceSpec{Command: forever, Image: "redis"}), domain.InstanceFailed, "belongs in the image")
	assert.Empty(t, h.directories())
}

func TestStalePIDFileHarmsNobody(t *testing.T) {
	t.Parallel()
	bystander := exec.CommandContext(t.Context(), "sleep", "3600")
	require.NoError(t, bystander.Start())
	h := newHost(t, domain.RuntimeProcess)
	key := h.add(domain.InstanceSpec{
		Command: "echo ready; " + forever, PIDFile: "/app.pid",
		Files: []domain.ConfigFile{{Filename: "/app.pid", Content: strconv.Itoa(bystander.Process.Pid)}},
	})
	output := h.follow(key)
	h.order(key, domain.OrderStop)
	require.NoError(t, <-output.done)
	assert.Contains(t, output.String(), "is not one of the command's")
	require.NoError(t, bystander.Process.Kill())
	assert.EqualError(t, bystander.Wait(), "signal: killed")
}

func TestProcessRunAs(t *testing.T) {
	t.Parallel()
	h := newHost(t, domain.RuntimeProcess)
	key := h.add(domain.InstanceSpec{Command: "touch mine && id -u > /dev/stdout && " + forever, RunAs: "65534:65534"})
	message := h.await(key, domain.InstanceStarted).Message
	if uid := os.Geteuid(); uid != 0 {
		assert.Contains(t, message, "RunAs (the agent is not root)")
		h.awaitOutput(key, strconv.Itoa(uid))
		return
	}
	assert.Contains(t, message, "chmod o+x", "a test's directory is private")
	h.awaitOutput(key, "65534")
}

func TestProcessEndsWhenItsDataIsDeleted(t *testing.T) {
	t.Parallel()
	h := newHost(t, domain.RuntimeProcess)
	s := newSleeper()
	h.await(h.add(command(string(s))), domain.InstanceStarted)
	h.awaitOne(s)
	h.halt()
	require.NoError(t, os.RemoveAll(h.config.DataDir))
	h.awaitNone(s)
}
