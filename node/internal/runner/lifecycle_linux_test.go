package runner

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/node/internal/instance"
)

func (h *host) directories() []string {
	keys, err := instance.List(h.runner.root(h.runtime))
	require.NoError(h.t, err)
	return keys
}

func TestRunsAndStops(t *testing.T) {
	eachRuntime(t, func(t *testing.T, h *host) {
		key := h.add(domain.InstanceSpec{
			Index:       2,
			Environment: []string{"GREETING=it's $HOME", "TWICE=1", "TWICE=2"},
			Command: `echo "$GREETING $TWICE $CONTROLPLANE_SERVICED_ID/$CONTROLPLANE_INSTANCE_ID on $CONTROLPLANE_HOST_ID" && echo oops >&2 &&
				sh -c 'trap "sleep 0.2; echo farewell; exit" TERM; echo ready; while :; do sleep 0.1; done'; echo unreached`,
		})
		started := h.await(key, domain.InstanceStarted)
		assert.False(t, started.StartedAt.IsZero())
		assert.Equal(t, h.runtime == domain.RuntimeDocker, started.ContainerID != "")
		assert.Equal(t, "it's $HOME 2 svc1/2 on "+h.config.HostID+"\nready\n", h.awaitOutput(key, "ready"))
		report := h.last()
		assert.Equal(t, []domain.Runtime{h.runtime}, report.Runtimes)
		assert.Positive(t, report.Cores)
		assert.Positive(t, report.Memory)
		assert.NotEmpty(t, report.Kernel)
		h.eventually("stderr is kept apart", func() bool {
			var stderr bytes.Buffer
			require.NoError(t, h.runner.Logs(t.Context(), key, domain.LogOptions{Tail: 3, Timestamps: true}, io.Discard, &stderr))
			return bytes.HasSuffix(stderr.Bytes(), []byte("Z oops\n"))
		})

		output := h.follow(key)
		h.order(key, domain.OrderStop)
		h.await(key, domain.InstanceStopped)
		require.NoError(t, <-output.done)
		assert.Contains(t, output.String(), "farewell", "a program behind a shell is asked, and given time")
		assert.Empty(t, h.directories())
		err := h.runner.Logs(t.Context(), key, domain.LogOptions{}, io.Discard, io.Discard)
		assert.Equal(t, domain.NotFound, domain.KindOf(err))
		assert.ErrorContains(t, err, "stopped")

		h.halt()
		assert.Zero(t, h.confirms, "nothing is fenced")
		h.boot()
		h.await(key, domain.InstanceStopped)
		h.drop(key)
		h.eventually("it leaves the report", func() bool { return len(h.last().Instances) == 0 })
	})
}

func TestRestartsWithBackOff(t *testing.T) {
	eachRuntime(t, func(t *testing.T, h *host) {
		stray := newSleeper()
		key := h.add(command("setsid " + string(stray) + " & sleep 0.1; exit 3"))
		first := h.awaitReport(key, "backing off", func(r domain.InstanceReport) bool { return r.State == domain.InstanceRestarting })
		assert.Positive(t, first.Restarts, "the first restart comes with no wait")
		assert.Equal(t, 3, first.LastExit.Code)
		later := h.awaitReport(key, "restarted again", func(r domain.InstanceReport) bool {
			return r.State == domain.InstanceRestarting && r.Restarts > first.Restarts
		})
		assert.Regexp(t, "status 3; it restarts after (2|4|8|16)s", later.Message)
		assert.Equal(t, first.ContainerID, later.ContainerID)
		h.awaitNone(stray)
	})
}

func TestRevivesAKilledSupervisor(t *testing.T) {
	eachRuntime(t, func(t *testing.T, h *host) {
		s := newSleeper()
		key := h.add(command(string(s) + " & wait"))
		before, pid := h.await(key, domain.InstanceStarted), h.awaitOne(s)
		h.signalSupervisor(s, syscall.SIGKILL)
		after := h.awaitRestart(key, 1)
		assert.Equal(t, before.ContainerID, after.ContainerID)
		assert.Equal(t, 137, after.LastExit.Code)
		h.eventually("a new process replaces the old", func() bool { return h.awaitOne(s) != pid })

		// With no agent either, the command must still not outlive its supervisor.
		h.halt()
		h.signalSupervisor(s, syscall.SIGKILL)
		h.awaitNone(s)
	})
}

func TestAdoptsAndKeepsRunningWithNoCoordinator(t *testing.T) {
	eachRuntime(t, func(t *testing.T, h *host) {
		s, unwanted := newSleeper(), newSleeper()
		key, unwantedKey := h.add(command(string(s))), h.add(command(string(unwanted)))
		neverStarted := h.add(command(forever), func(a *domain.Assignment) { a.Order = domain.OrderRevoked })
		before, pid := h.await(key, domain.InstanceStarted), h.awaitOne(s)
		h.await(unwantedKey, domain.InstanceStarted)
		require.NoError(t, h.runner.Leave(t.Context(), domain.LeavingRestart))
		assert.Equal(t, domain.LeavingRestart, h.history()[h.flushed-1].Leaving)
		h.halt()

		h.edit(func() { h.away = true })
		first := h.boot()
		assert.Empty(t, first.Leaving)
		assert.Equal(t, before.ContainerID, first.Instances[key].ContainerID)
		assert.Equal(t, before.StartedAt, first.Instances[key].StartedAt)
		assert.Equal(t, domain.InstanceStarted, first.Instances[key].State)
		assert.Equal(t, []int{pid}, s.pids())

		h.drop(unwantedKey)
		h.signalSupervisor(s, syscall.SIGKILL)
		h.awaitRestart(key, 1)
		assert.Len(t, unwanted.pids(), 1, "unknown work stops nothing")
		assert.NotContains(t, h.directories(), neverStarted)

		h.edit(func() { h.away = false })
		h.awaitNone(unwanted)
		h.eventually("only the wanted one is left", func() bool { return len(h.directories()) == 1 })
	})
}

func TestSuccessorWaitsForTheEarlierRun(t *testing.T) {
	eachRuntime(t, func(t *testing.T, h *host) {
		stubborn, successor := newSleeper(), newSleeper()
		old := h.add(command("trap '' TERM; " + string(stubborn)))
		pid := h.awaitOne(stubborn)
		h.drop(old)
		sameService := func(a *domain.Assignment) { a.Service = "svc1" }
		stopped := h.add(command(forever), sameService, func(a *domain.Assignment) { a.Order = domain.OrderStop })
		key := h.add(command(string(successor)), sameService)
		h.await(stopped, domain.InstanceStopping, "earlier run")
		h.await(key, domain.InstanceStarting, "earlier run")
		assert.Empty(t, successor.pids())

		require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
		h.await(stopped, domain.InstanceStopped)
		h.await(key, domain.InstanceStarted)
		assert.Equal(t, []string{key}, h.directories())
	})
}

func TestSignalsGoToThePIDFile(t *testing.T) {
	eachRuntime(t, func(t *testing.T, h *host) {
		const script = `trap 'echo parent asked' TERM
			sh -c 'trap "echo child asked; exit" TERM; echo $$ > app.pid; echo ready; while :; do sleep 0.1; done' & wait`
		for _, pidFile := range []string{"/app.pid", "exec echo app.pid"} {
			key := h.add(domain.InstanceSpec{Command: script, PIDFile: pidFile})
			output := h.follow(key)
			h.order(key, domain.OrderStop)
			require.NoError(t, <-output.done)
			assert.Equal(t, "ready\nchild asked\n", output.String())
		}
	})
}

func TestFence(t *testing.T) {
	eachRuntime(t, func(t *testing.T, h *host) {
		s := newSleeper()
		h.edit(func() { h.confirmErr = errors.New("no quorum") })
		key := h.add(command("trap '' TERM; "+string(s)+" & wait"), fenced)
		h.await(key, domain.InstanceStarting, "confirm its lease", "no quorum")
		assert.Empty(t, h.directories())

		h.edit(func() { h.confirmErr = nil })
		h.awaitOne(s)
		h.halt()
		h.awaitNone(s) // with no agent, and although it ignores SIGTERM

		h.edit(func() { h.away = true })
		h.boot()
		h.await(key, domain.InstanceFenced, "lease ran out")
		h.edit(func() { h.away = false })
		h.await(key, domain.InstanceStarted)

		// Another's renewals do not extend a revoked lease.
		other := h.add(command(forever), fenced)
		h.await(other, domain.InstanceStarted)
		h.order(key, domain.OrderRevoked)
		h.await(key, domain.InstanceFenced)
		assert.Empty(t, s.pids())
		h.await(other, domain.InstanceStarted)

		// A frozen supervisor cannot keep the fence, so a live agent does.
		h.order(key, domain.OrderRun)
		h.await(key, domain.InstanceStarted)
		h.signalSupervisor(s, syscall.SIGSTOP)
		h.order(key, domain.OrderRevoked)
		h.awaitNone(s)
		h.await(key, domain.InstanceFenced)
	})
}

func TestShutdownStopsEverything(t *testing.T) {
	eachRuntime(t, func(t *testing.T, h *host) {
		s := newSleeper()
		key := h.add(command(string(s)))
		h.awaitOne(s)
		require.NoError(t, h.runner.Leave(t.Context(), domain.LeavingShutdown))
		assert.Empty(t, s.pids())
		stored := h.history()[h.flushed-1]
		assert.Equal(t, domain.LeavingShutdown, stored.Leaving)
		assert.Equal(t, domain.InstanceStopped, stored.Instances[key].State)
		assert.True(t, func() bool {
			for _, report := range h.history() {
				if report.Leaving != "" {
					return report.Instances[key].State == domain.InstanceStopping
				}
			}
			return false
		}(), "the notice comes before the stop")

		h.halt()
		assert.Error(t, h.runner.Leave(t.Context(), domain.LeavingRestart))
		h.edit(func() { h.away = true })
		h.boot()
		h.await(key, domain.InstanceStarting, "until the coordinator answers")
	})
}

func TestStopAllDoesNotWaitForTheStubborn(t *testing.T) {
	eachRuntime(t, func(t *testing.T, h *host) {
		s := newSleeper()
		h.add(command("trap '' TERM; mkdir -p a/b; chmod 500 a; " + string(s)))
		h.awaitOne(s)
		h.halt()
		require.NoError(t, h.runner.StopAll(t.Context()))
		h.awaitNone(s)
		assert.Empty(t, h.directories())
		assert.NoFileExists(t, h.runner.workFile())
	})
}

func TestRefusesWhatTheHostDoesNotAllow(t *testing.T) {
	eachRuntime(t, func(t *testing.T, h *host) {
		for _, runtime := range []domain.Runtime{domain.RuntimeDocker, domain.RuntimeProcess, "wasm"} {
			if runtime != h.runtime {
				h.await(h.add(command(forever), func(a *domain.Assignment) { a.Runtime = runtime }), domain.InstanceRefused, "this host does not")
			}
		}
		h.await(h.add(command(forever), func(a *domain.Assignment) { a.Service = "../up" }), domain.InstanceRefused, "service ID")

		// What an earlier agent allowed is stopped before it is refused.
		s := newSleeper()
		key := h.add(command(string(s)))
		h.awaitOne(s)
		h.halt()
		h.config.Docker, h.config.Processes = false, false
		h.boot()
		h.await(key, domain.InstanceRefused)
		assert.Empty(t, s.pids())
		assert.Empty(t, h.last().Runtimes)
	})
}

func TestShowsWhyItCannotStart(t *testing.T) {
	eachRuntime(t, func(t *testing.T, h *host) {
		h.edit(func() { h.specErr = errors.New("no master answers") })
		key := h.add(command(forever))
		h.await(key, domain.InstanceFailed, "spec", "no master answers")
		assert.ErrorContains(t, h.runner.Logs(t.Context(), key, domain.LogOptions{}, io.Discard, io.Discard), "no master answers")
		h.edit(func() { h.specErr = nil })
		assert.Empty(t, h.await(key, domain.InstanceStarted).Message)

		badMode := h.add(domain.InstanceSpec{Command: forever, Files: []domain.ConfigFile{{Filename: "/a", Permissions: "rw"}}})
		missing := h.add(command("no-such-program --flag"))
		h.await(badMode, domain.InstanceFailed, "config file /a", `"rw"`)
		h.await(missing, domain.InstanceRestarting, "127", "not found")
	})
}

func TestCollectsSupervisorsOfOtherBuilds(t *testing.T) {
	t.Parallel()
	h := newHost(t, domain.RuntimeProcess)
	key := h.add(command(forever))
	h.await(key, domain.InstanceStarted)
	h.halt()

	used, unused := filepath.Join(h.config.DataDir, "supervisor", "used"), filepath.Join(h.config.DataDir, "supervisor", "unused")
	require.NoError(t, errors.Join(os.Mkdir(used, 0o700), os.Mkdir(unused, 0o700)))
	require.NoError(t, h.runner.dir(slotID{h.runtime, key}).WritePlan(&instance.Plan{Supervisor: "used"}))
	h.boot()
	h.eventually("the unused copy goes", func() bool { _, err := os.Stat(unused); return err != nil })
	assert.DirExists(t, used)
	h.order(key, domain.OrderStop)
	h.await(key, domain.InstanceStopped)
	assert.NoDirExists(t, used)
}

func TestCacheThatCannotBeRead(t *testing.T) {
	t.Parallel()
	h := newHost(t, domain.RuntimeProcess)
	key := h.add(command(forever))
	before := h.awaitHealth(key, domain.Healthy)
	h.halt()
	info, err := os.Stat(h.runner.workFile())
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())

	require.NoError(t, os.WriteFile(h.runner.workFile(), []byte(`{"Format":99}`), 0o600))
	older, err := New(h.config, h.uplink)
	require.NoError(t, err)
	assert.ErrorContains(t, older.Run(t.Context()), "newer serviced, in format 99")

	for _, path := range []string{h.runner.workFile(), specFile(h.runner.dir(slotID{h.runtime, key}))} {
		require.NoError(t, os.WriteFile(path, []byte("damaged"), 0o600))
	}
	h.boot()
	assert.Equal(t, before, h.await(key, domain.InstanceStarted))
}
