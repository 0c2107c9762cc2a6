package runner

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/internal/rpc"
)

var snapshot = rpc.Order{App: "app", Operation: "op", Attempt: 5}

func serviceOf(key string) []string { return strings.Split(key, "-")[:1] }

func freezing(key string) rpc.PauseOrder {
	return rpc.PauseOrder{Order: snapshot, Freeze: serviceOf(key), Lease: patience}
}

func hooking(key string) rpc.PauseOrder {
	return rpc.PauseOrder{Order: snapshot, Hooks: serviceOf(key), Lease: patience}
}

// scribbler forks and writes without end.
func scribbler(file string) string {
	return fmt.Sprintf("while :; do echo x >> data/%s; sleep 0.01; done", file)
}

func (h *host) awaitGrowth(file string) {
	h.t.Helper()
	before := len(h.read(file))
	h.eventually(file+" grows", func() bool { return len(h.read(file)) > before })
}

func isStopped(pid int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return bytes.Contains(stat, []byte(") T "))
}

func TestFreezesForASnapshot(t *testing.T) {
	eachRuntime(t, func(t *testing.T, h *host) {
		ctx, stray, asleep := t.Context(), newSleeper(), newSleeper()
		spec := withData(fmt.Sprintf("(setsid %s &); %s & %s", stray, asleep, scribbler("main")))
		spec.HealthChecks = map[string]domain.HealthCheck{"up": {Script: "echo x >> data/checks", Interval: 0.1, KillCountLimit: 1}}
		key := h.add(spec)
		before := h.awaitHealth(key, domain.Healthy)
		strayID, asleepID := h.awaitOne(stray), h.awaitOne(asleep)
		require.NoError(t, syscall.Kill(asleepID, syscall.SIGSTOP))
		h.eventually("it has stopped", func() bool { return isStopped(asleepID) })
		files := []string{"main", "checks", "shell", "attached"}
		h.shell(withData(""), domain.Task{Script: scribbler("shell")})
		h.attach(key, "sh", "-c", scribbler("attached"))
		written := func() (sizes []int) {
			for _, file := range files {
				sizes = append(sizes, len(h.read(file)))
			}
			return sizes
		}
		for _, file := range files {
			h.awaitGrowth(file)
		}

		began := time.Now()
		require.NoError(t, h.runner.Pause(ctx, freezing(key)))
		t.Log("Pause took", time.Since(began))
		atPause := written()
		assert.True(t, isStopped(strayID))
		late := h.add(withData(forever))
		h.await(late, domain.InstanceStarting, "snapshot")
		h.await(h.add(command(forever)), domain.InstanceStarted)
		assert.ErrorContains(t, h.runner.Resume(ctx, rpc.Order{App: "app", Operation: "op", Attempt: 4}), "later leader")
		assert.Equal(t, atPause, written())
		assert.Equal(t, before, h.last().Instances[key])
		began = time.Now()
		require.NoError(t, h.runner.Resume(ctx, snapshot))
		t.Log("Resume took", time.Since(began))
		for _, file := range files {
			h.awaitGrowth(file)
		}
		assert.False(t, isStopped(strayID))
		assert.True(t, isStopped(asleepID), "it was stopped before")
		h.await(late, domain.InstanceStarted)
		assert.Equal(t, before, h.last().Instances[key])

		require.NoError(t, h.runner.Pause(ctx, freezing(key)))
		assert.ErrorContains(t, h.runner.Resume(ctx, snapshot), "was not paused", "the late one writes too")
		h.order(late, domain.OrderStop)
		h.await(late, domain.InstanceStopped)
		for range 10 {
			require.NoError(t, h.runner.Pause(ctx, freezing(key)))
			require.NoError(t, h.runner.Resume(ctx, snapshot))
		}

		require.NoError(t, h.runner.Pause(ctx, freezing(key)))
		require.NoError(t, syscall.Kill(strayID, syscall.SIGCONT))
		assert.ErrorContains(t, h.runner.Resume(ctx, snapshot), "ran during the pause")

		require.NoError(t, h.runner.Pause(ctx, freezing(key)))
		require.NoError(t, h.runner.Pause(ctx, rpc.PauseOrder{Order: rpc.Order{App: "app", Operation: "op", Attempt: 6}, Lease: patience}))
		h.awaitGrowth("main")
		assert.ErrorContains(t, h.runner.Pause(ctx, freezing(key)), "later leader")

		// Left stopped, it would outlast the clean-up's grace, and the stray would survive its supervisor.
		require.NoError(t, syscall.Kill(asleepID, syscall.SIGCONT))
		h.order(key, domain.OrderStop)
		h.await(key, domain.InstanceStopped)
		h.awaitNone(stray)
	})
}

func TestBrokenPausesFail(t *testing.T) {
	eachRuntime(t, func(t *testing.T, h *host) {
		ctx, s := t.Context(), newSleeper()
		key := h.add(withData(string(s) + " & " + scribbler("main")))
		h.awaitGrowth("main")

		// With the agent dead, the pause lapses by itself.
		brief := freezing(key)
		brief.Lease = 2 * time.Second
		require.NoError(t, h.runner.Pause(ctx, brief))
		h.halt()
		h.awaitGrowth("main")
		h.boot()
		assert.ErrorContains(t, h.runner.Pause(ctx, freezing(key)), "restarted")
		assert.ErrorContains(t, h.runner.Resume(ctx, snapshot), "restarted")

		require.NoError(t, h.runner.Pause(ctx, freezing(key)))
		h.signalSupervisor(s, syscall.SIGKILL)
		h.await(key, domain.InstanceRestarting, "snapshot")
		assert.ErrorContains(t, h.runner.Resume(ctx, snapshot), "supervisor died")
		h.awaitRestart(key, 1)

		require.NoError(t, h.runner.Pause(ctx, freezing(key)))
		h.order(key, domain.OrderStop)
		h.await(key, domain.InstanceStopped)
		assert.ErrorContains(t, h.runner.Resume(ctx, snapshot), "ended during the pause")
	})
}

func TestRunsHooksForASnapshot(t *testing.T) {
	eachRuntime(t, func(t *testing.T, h *host) {
		ctx, s := t.Context(), newSleeper()
		spec := withData(string(s))
		spec.Snapshot = domain.SnapshotHooks{Pause: "printf P >> data/log; sh -c \"$(cat data/also 2>/dev/null)\"", Resume: "printf R >> data/log"}
		key := h.add(spec)
		h.await(key, domain.InstanceStarted)
		log := ""
		logs := func(more string) {
			t.Helper()
			log += more
			h.eventually("the hooks have run as "+log, func() bool { return h.read("log") == log })
		}
		also := func(text string) { require.NoError(t, os.WriteFile(h.path("db", "also"), []byte(text), 0o600)) }

		require.NoError(t, h.runner.Pause(ctx, hooking(key)))
		assert.Equal(t, "P", h.read("log"))
		assert.False(t, isStopped(h.awaitOne(s)))
		require.NoError(t, h.runner.Resume(ctx, snapshot))
		logs("PR")

		also("echo no lock; exit 3")
		assert.ErrorContains(t, h.runner.Pause(ctx, hooking(key)), "test/App/Web Server/0: its Snapshot.Pause failed: exit status 3: no lock")
		logs("PR")
		assert.Error(t, h.runner.Resume(ctx, snapshot))

		also("echo waiting; sleep 3600")
		brief := hooking(key)
		brief.Lease = 1500 * time.Millisecond
		assert.ErrorContains(t, h.runner.Pause(ctx, brief), "time was up: waiting")
		logs("PR")
		assert.Error(t, h.runner.Resume(ctx, snapshot))
		also("")

		require.NoError(t, h.runner.Pause(ctx, hooking(key)))
		require.NoError(t, syscall.Kill(h.awaitOne(s), syscall.SIGKILL))
		h.await(key, domain.InstanceRestarting)
		assert.Empty(t, s.pids(), "it does not restart while paused")
		assert.ErrorContains(t, h.runner.Resume(ctx, snapshot), "command exited")
		logs("PR")

		h.edit(func() { h.work.Assignments[0].Paused = true })
		h.await(key, domain.InstancePaused)
		require.NoError(t, h.runner.Pause(ctx, hooking(key)))
		require.NoError(t, h.runner.Resume(ctx, snapshot))
		h.edit(func() { h.work.Assignments[0].Paused = false })
		h.await(key, domain.InstanceStarted)
		logs("PR") // only the operator's

		require.NoError(t, h.runner.Pause(ctx, hooking(key)))
		h.order(key, domain.OrderStop)
		h.await(key, domain.InstanceStopped)
		logs("PR")
	})
}

func TestAFailingResumeIsReportedUntilItSucceeds(t *testing.T) {
	t.Parallel()
	h, spec := newHost(t, domain.RuntimeProcess), withData(forever)
	spec.Snapshot = domain.SnapshotHooks{Pause: "true", Resume: "test -e data/mended"}
	key := h.add(spec)
	h.await(key, domain.InstanceStarted)
	require.NoError(t, h.runner.Pause(t.Context(), hooking(key)))
	require.NoError(t, h.runner.Resume(t.Context(), snapshot))
	h.eventually("the failure is reported", func() bool { return h.last().Instances[key].ResumeFailed })
	require.NoError(t, os.WriteFile(h.path("db", "mended"), nil, 0o600))
	h.eventually("it is over", func() bool { return !h.last().Instances[key].ResumeFailed })
}

func TestPauseCatchesAStartingInstance(t *testing.T) {
	eachRuntime(t, func(t *testing.T, h *host) {
		key := h.add(withData(scribbler("main")))
		require.Eventually(t, func() bool { return h.runner.Uses("app", domain.Copy{Name: "db"}) }, patience, time.Millisecond)
		require.NoError(t, h.runner.Pause(t.Context(), freezing(key)))
		atPause := h.read("main")
		h.eventually("its supervisor holds still", func() bool {
			answer, _ := h.runner.dir(slotID{runtime: h.runtime, key: key}).ReadAnswer()
			return answer.Still
		})
		assert.Equal(t, atPause, h.read("main"))
		require.NoError(t, h.runner.Resume(t.Context(), snapshot))
		h.awaitGrowth("main")
	})
}

func TestPauseFlushesASharedMount(t *testing.T) {
	t.Parallel()
	h, shared := newHost(t, domain.RuntimeProcess), domain.SharedMount{Path: t.TempDir(), Mark: "m"}
	require.NoError(t, h.disk.CheckShared(t.Context(), shared, true))
	spec := withData(forever)
	spec.Volumes["db"] = domain.LiveVolume{Copy: domain.Copy{Name: "db", Shared: shared}}
	key := h.add(spec)
	h.await(key, domain.InstanceStarted)
	require.NoError(t, h.runner.Pause(t.Context(), freezing(key)))
	require.NoError(t, h.runner.Resume(t.Context(), snapshot))

	require.NoError(t, os.Rename(shared.Path, shared.Path+".away"))
	assert.ErrorContains(t, h.runner.Pause(t.Context(), freezing(key)), "flush the shared mount")
}

func TestFenceEndsAPause(t *testing.T) {
	t.Parallel()
	h, s := newHost(t, domain.RuntimeProcess), newSleeper()
	key := h.add(withData(string(s)), fenced)
	h.awaitOne(s)
	require.NoError(t, h.runner.Pause(t.Context(), freezing(key)))
	h.edit(func() { h.away = true })
	h.awaitNone(s)
	assert.ErrorContains(t, h.runner.Resume(t.Context(), snapshot), "being stopped")
}
