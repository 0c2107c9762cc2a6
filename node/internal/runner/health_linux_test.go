package runner

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"serviced/domain"
	"serviced/internal/testbed"
)

type checks = map[string]domain.HealthCheck

// file is the host's path to a file in the directory that an instance starts in.
func (h *host) file(key, name string) string {
	if h.runtime == domain.RuntimeProcess {
		return filepath.Join(h.runner.dir(slotID{h.runtime, key}).Work(), name)
	}
	c, err := dockerEngine(h.t).Client().ContainerInspect(h.t.Context(), h.last().Instances[key].ContainerID)
	require.NoError(h.t, err)
	return fmt.Sprintf("/proc/%d/root/%s", c.State.Pid, name)
}

func (h *host) touch(key, name string) {
	require.NoError(h.t, os.WriteFile(h.file(key, name), nil, 0o644))
}

func (h *host) lines(key, name string) int {
	content, _ := os.ReadFile(h.file(key, name))
	return strings.Count(string(content), "\n")
}

// awaitLines waits until the instance has added that many lines to a file.
func (h *host) awaitLines(key, name string, more int) {
	h.t.Helper()
	want := h.lines(key, name) + more
	h.eventually(name+" grows", func() bool { return h.lines(key, name) >= want })
}

func (h *host) pause(key string, paused bool) {
	h.edit(func() {
		i := slices.IndexFunc(h.work.Assignments, func(a domain.Assignment) bool { return a.Key() == key })
		h.work.Assignments[i].Paused = paused
	})
}

func TestChecksJudgeHealth(t *testing.T) {
	eachRuntime(t, func(t *testing.T, h *host) {
		hung := newSleeper()
		key := h.add(domain.InstanceSpec{Command: forever, HealthChecks: checks{
			"db":   {Script: `echo >>tries; echo first; echo "no db, says $$" >&2; echo; test -e up`, Interval: 0.1},
			"slow": {Exec: []string{"test", "-e", "up"}, Interval: 3600, KillCountLimit: 1},
		}})
		late := h.add(domain.InstanceSpec{Command: forever, HealthChecks: checks{"hung": {Script: string(hung) + " & wait", Timeout: 0.2}}})
		assert.Equal(t, domain.CheckTimeout, h.await(late, domain.InstanceStarted, "timed out after 200ms").Checks["hung"])
		h.drop(late)
		h.awaitNone(hung)

		failing := h.await(key, domain.InstanceStarted, `"db" fails: exit status 1: no db, says`, "1 more")
		assert.Equal(t, map[string]domain.CheckStatus{"db": domain.CheckFailed, "slow": domain.CheckFailed}, failing.Checks)
		h.awaitLines(key, "tries", 3)
		assert.Equal(t, failing.Message, h.last().Instances[key].Message, "the same result is no news")

		h.touch(key, "up")
		healthy := h.awaitHealth(key, domain.Healthy)
		assert.Empty(t, healthy.Message)
		assert.Zero(t, healthy.Restarts, "extra tries do not kill")

		h.halt()
		h.awaitLines(key, "tries", 2)
		assert.Equal(t, healthy, h.boot().Instances[key])
		require.NoError(t, os.Remove(h.file(key, "up")))
		assert.Equal(t, map[string]domain.CheckStatus{"db": domain.CheckFailed, "slow": domain.CheckPassed}, h.awaitHealth(key, domain.Unhealthy).Checks)
	})
}

func TestNetworkChecksNeedNoShell(t *testing.T) {
	eachRuntime(t, func(t *testing.T, h *host) {
		busybox, err := testbed.Program("busybox", "busybox-static")
		testbed.Require(t, err)
		ports, err := testbed.FreePorts(nil, "127.0.0.1", 1)
		require.NoError(t, err)
		port := fmt.Sprint(ports[0])
		spec := domain.InstanceSpec{
			Command:      busybox + " httpd -f -p 127.0.0.1:" + port,
			Environment:  []string{"HTTP_PROXY=http://127.0.0.1:1"},
			HealthChecks: checks{"web": {HTTP: "http://localhost:" + port + "/page"}, "port": {TCP: port}},
		}
		if h.runtime == domain.RuntimeDocker {
			binary, err := os.ReadFile(busybox)
			require.NoError(t, err)
			spec.Image = "shell-less:1"
			require.NoError(t, dockerEngine(t).ImportImage(spec.Image, []testbed.ImageFile{{Path: busybox[1:], Mode: 0o755, Data: binary}}))
		}
		key := h.add(spec)
		h.await(key, domain.InstanceStarted, `"web" fails: HTTP status 404`)
		h.touch(key, "page")
		h.awaitHealth(key, domain.Healthy)
	})
}

func TestKillCountRestartsTheCommand(t *testing.T) {
	eachRuntime(t, func(t *testing.T, h *host) {
		key := h.add(domain.InstanceSpec{Command: "rm -f stuck; " + forever, HealthChecks: checks{
			"alive": {Script: "test ! -e stuck || exit 28", Interval: 0.1, KillCountLimit: 2, KillExitCodes: []int{28}},
		}})
		before := h.awaitHealth(key, domain.Healthy)
		h.touch(key, "stuck")
		after := h.await(key, domain.InstanceStarted, `the health check "alive" reached its KillCountLimit of 2 (exit status 28)`)
		assert.Positive(t, after.Restarts)
		assert.Equal(t, 143, after.LastExit.Code)
		assert.Equal(t, before.ContainerID, after.ContainerID)
	})
}

func TestFrozenContainerIsUnhealthy(t *testing.T) {
	h, engine := dockerHost(t)
	key := h.add(domain.InstanceSpec{Command: forever, HealthChecks: checks{"ok": {Script: "true"}}})
	id := h.awaitHealth(key, domain.Healthy).ContainerID
	require.NoError(t, engine.Client().ContainerPause(t.Context(), id))
	assert.Equal(t, domain.CheckUnknown, h.awaitHealth(key, domain.Unhealthy).Checks["ok"])
	require.NoError(t, engine.Client().ContainerUnpause(t.Context(), id))
	h.awaitHealth(key, domain.Healthy)
}

func TestPrereqsComeFirst(t *testing.T) {
	eachRuntime(t, func(t *testing.T, h *host) {
		s, endless := newSleeper(), newSleeper()
		key := h.add(domain.InstanceSpec{Command: string(s), Prereqs: []domain.Prereq{
			{Name: "disk", Script: "echo >>tries"}, {Name: "db", Script: "echo not yet; test -e up"},
		}})
		never := h.add(domain.InstanceSpec{Command: forever, Prereqs: []domain.Prereq{{Name: "never", Script: "setsid " + string(endless) + " & wait"}}})
		waiting := h.await(key, domain.InstanceStarting, `prereq "db"`, "not yet")
		assert.Equal(t, h.runtime == domain.RuntimeDocker, waiting.ContainerID != "")
		h.awaitLines(key, "tries", 1)
		assert.Empty(t, s.pids())

		h.touch(key, "up")
		h.await(key, domain.InstanceStarted)
		require.NoError(t, os.Remove(h.file(key, "up")))
		require.NoError(t, syscall.Kill(h.awaitOne(s), syscall.SIGKILL))
		h.awaitRestart(key, 1)

		h.await(never, domain.InstanceStarting, `prereq "never"`)
		h.awaitOne(endless)
		h.order(never, domain.OrderStop)
		h.await(never, domain.InstanceStopped)
		assert.Empty(t, endless.pids())
	})
}

func TestMemoryThresholdRestartsTheCommand(t *testing.T) {
	eachRuntime(t, func(t *testing.T, h *host) {
		cached := h.add(domain.InstanceSpec{Command: "dd if=/dev/zero of=big bs=1M count=48; echo ready; " + forever, MemoryThreshold: 32 << 20})
		h.awaitOutput(cached, "ready")
		hog := h.add(domain.InstanceSpec{Command: "dd if=/dev/zero bs=48M count=1 | " + forever, MemoryThreshold: 32 << 20})
		assert.Positive(t, h.await(hog, domain.InstanceStarted, "of memory, and its RAMThreshold is 32M").Restarts)
		var disk unix.Statfs_t
		if require.NoError(t, unix.Statfs(os.TempDir(), &disk)); disk.Type == unix.TMPFS_MAGIC {
			return // a file there is memory that cannot be reclaimed
		}
		assert.Zero(t, h.awaitHealth(cached, domain.Healthy).Restarts, "the page cache does not count")
	})
}

func TestCrashLoopIsNeverHealthy(t *testing.T) {
	eachRuntime(t, func(t *testing.T, h *host) {
		key := h.add(domain.InstanceSpec{
			Command: "test -e fixed && exec " + forever + "; sleep 0.3; exit 7", HealthChecks: checks{"fooled": {Script: "true"}},
		})
		looping := h.await(key, domain.InstanceRestarting, "crash loop", "status 7")
		assert.Equal(t, 7, looping.LastExit.Code)
		assert.False(t, looping.LastExit.At.IsZero())
		for _, report := range h.history() {
			if r := report.Instances[key]; r.Restarts > 0 {
				assert.Empty(t, r.Health)
			}
		}
		h.touch(key, "fixed")
		assert.Empty(t, h.await(key, domain.InstanceStarted, "crash loop", "status 7").Health)
		assert.Empty(t, h.awaitHealth(key, domain.Healthy).Message)
	})
}

func TestPauseRunsTheHooks(t *testing.T) {
	eachRuntime(t, func(t *testing.T, h *host) {
		lock := newSleeper()
		key := h.add(domain.InstanceSpec{
			Command: "echo $$ >pid; exec " + forever, StopSeconds: 3600,
			Snapshot: domain.SnapshotHooks{
				Pause:  "test -e allowed || { echo busy; exit 2; }; echo >>pauses; " + string(lock) + " & echo $! >lock; kill -STOP $(cat pid)",
				Resume: "kill -CONT $(cat pid); kill $(cat lock); rm lock",
			},
			HealthChecks: checks{"unlocked": {Script: "test ! -e lock", Interval: 0.1, KillCountLimit: 1}},
		})
		plain := h.add(command(forever), func(a *domain.Assignment) { a.Paused = true })
		h.await(plain, domain.InstancePaused)
		h.pause(plain, false)
		h.await(plain, domain.InstanceStarted)

		h.awaitHealth(key, domain.Healthy)
		h.pause(key, true)
		h.await(key, domain.InstancePausing, "Snapshot.Pause fails", "exit status 2: busy")
		h.touch(key, "allowed")
		paused := h.await(key, domain.InstancePaused)
		assert.Empty(t, paused.Health)
		h.awaitOne(lock)

		h.halt()
		assert.Equal(t, paused, h.boot().Instances[key])
		h.pause(key, false)
		assert.Zero(t, h.awaitHealth(key, domain.Healthy).Restarts, "checks rest while it is paused")
		assert.Equal(t, 1, h.lines(key, "pauses"))
		assert.True(t, slices.ContainsFunc(h.history(), func(r domain.Report) bool { return r.Instances[key].State == domain.InstanceResuming }))
		h.awaitNone(lock)

		h.pause(key, true)
		h.await(key, domain.InstancePaused)
		h.order(key, domain.OrderStop)
		h.await(key, domain.InstanceStopped)
		assert.Empty(t, lock.pids())
	})
}
