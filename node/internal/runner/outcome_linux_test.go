package runner

import (
	"fmt"
	"os"
	"slices"
	"syscall"
	"testing"

	"github.com/docker/docker/api/types/image"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
)

func once(a *domain.Assignment) { a.Once = true }

func (h *host) addTask(spec domain.InstanceSpec, options ...func(*domain.Assignment)) string {
	spec.Once = true
	return h.add(spec, append(options, once)...)
}

// awaitOutcome waits for a state, which must come with an outcome, and returns its failure.
func (h *host) awaitOutcome(key string, state domain.InstanceState) string {
	h.t.Helper()
	report := h.await(key, state)
	require.NotNil(h.t, report.Outcome)
	return report.Outcome.Failure
}

func (h *host) keptOutcomes() []os.DirEntry {
	entries, _ := os.ReadDir(h.runner.resultsDir(h.runtime))
	return entries
}

func TestTaskRunsOnceAndItsOutcomeLasts(t *testing.T) {
	eachRuntime(t, func(t *testing.T, h *host) {
		_, awaitLines := h.ship()
		spec := withData("echo ran >> data/runs; echo first; printf last; printf filed > a.log")
		spec.Logs = []domain.LogFiles{{Glob: "/a.log", Type: "app"}}
		key := h.addTask(spec)
		assert.Empty(t, h.awaitOutcome(key, domain.InstanceFinished))
		assert.Equal(t, 0, h.last().Instances[key].LastExit.Code)
		awaitLines("stdout: first", "stdout: last", "app /a.log: filed")

		h.edit(func() { h.away = true })
		require.NoError(t, h.runner.Leave(t.Context(), domain.LeavingShutdown))
		assert.Empty(t, h.awaitOutcome(key, domain.InstanceStopped))
		assert.Empty(t, h.directories())
		reports := h.history()
		known := slices.IndexFunc(reports, func(r domain.Report) bool { return r.Instances[key].Outcome != nil })
		for _, report := range reports[known:] {
			assert.NotNil(t, report.Instances[key].Outcome, report.Instances[key].State)
		}

		// Not even an agent that has lost its cached work forgets it.
		h.halt()
		require.NoError(t, h.runner.StopAll(t.Context()))
		h.boot()
		h.edit(func() { h.away = false })
		assert.Empty(t, h.awaitOutcome(key, domain.InstanceFinished))
		h.order(key, domain.OrderStop)
		assert.Empty(t, h.awaitOutcome(key, domain.InstanceStopped))
		assert.Equal(t, "ran\n", h.read("runs"))

		require.Len(t, h.keptOutcomes(), 1)
		h.drop(key)
		h.eventually("the outcome is forgotten", func() bool { return len(h.keptOutcomes()) == 0 })
	})
}

func TestTaskFailures(t *testing.T) {
	t.Parallel()
	h := newHost(t, domain.RuntimeProcess)
	sick := command(forever)
	sick.HealthChecks = map[string]domain.HealthCheck{"up": {Script: "false", Interval: 0.1, KillCountLimit: 1}}
	for key, failure := range map[string]string{
		h.addTask(command("exit 3")): "the command exited with status 3",
		h.addTask(sick):              `the health check "up" reached its KillCountLimit`,
		h.addTask(domain.InstanceSpec{Command: "true", WorkingDir: "/no/such"}): "the WorkingDir /no/such is not a directory",
	} {
		assert.Contains(t, h.awaitOutcome(key, domain.InstanceFinished), failure)
		assert.Zero(t, h.last().Instances[key].Restarts)
	}
}

func TestTaskThatEndsWhileNoAgentLooks(t *testing.T) {
	t.Parallel()
	h, s := newHost(t, domain.RuntimeProcess), newSleeper()
	key := h.addTask(command(string(s) + "; exit 0"))
	pid := h.awaitOne(s)
	h.halt()
	require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
	h.eventually("the supervisor has the outcome", func() bool {
		status, _ := h.runner.dir(slotID{h.runtime, key}).ReadStatus()
		return status.Outcome != nil
	})
	require.NoError(t, h.runner.StopAll(t.Context()))
	h.order(key, domain.OrderStop)
	assert.Equal(t, &domain.Outcome{}, h.boot().Instances[key].Outcome)
}

func TestTaskIsRepeatedOnlyIfItWasAskedToStop(t *testing.T) {
	eachRuntime(t, func(t *testing.T, h *host) {
		s := newSleeper()
		key := h.addTask(withData("trap 'exit 0' TERM; echo ran >> data/runs; " + string(s) + " & wait"))
		first := h.awaitOne(s)
		h.signalSupervisor(s, syscall.SIGTERM)
		assert.Nil(t, h.awaitRestart(key, 1).Outcome)
		h.eventually("it runs again", func() bool { return h.awaitOne(s) != first })

		require.NoError(t, h.runner.Kill(t.Context(), key))
		assert.Contains(t, h.awaitOutcome(key, domain.InstanceFinished), "killed with its supervisor")
		assert.Equal(t, 137, h.last().Instances[key].LastExit.Code)
		assert.Empty(t, s.pids())
		assert.Equal(t, "ran\nran\n", h.read("runs"))
	})
}

func TestStoppedTaskHasNoOutcome(t *testing.T) {
	t.Parallel()
	h, s := newHost(t, domain.RuntimeProcess), newSleeper()
	key := h.addTask(command("trap 'exit 0' TERM; " + string(s) + " & wait"))
	h.awaitOne(s)
	h.order(key, domain.OrderStop)
	assert.Nil(t, h.await(key, domain.InstanceStopped).Outcome)
	assert.Empty(t, h.keptOutcomes())
}

func TestFencedTaskRunsAgainEvenIfTheAgentHadToKillIt(t *testing.T) {
	t.Parallel()
	h, s := newHost(t, domain.RuntimeProcess), newSleeper()
	key := h.addTask(command(string(s)), fenced)
	h.await(key, domain.InstanceStarted)
	h.signalSupervisor(s, syscall.SIGSTOP)
	h.order(key, domain.OrderRevoked)
	h.awaitNone(s)
	h.order(key, domain.OrderRun)
	assert.Nil(t, h.awaitRestart(key, 1).Outcome)
}

func TestTasksAndSnapshots(t *testing.T) {
	t.Parallel()
	h, s := newHost(t, domain.RuntimeProcess), newSleeper()
	done := h.addTask(withData("true"))
	h.await(done, domain.InstanceFinished)
	spec := withData(string(s))
	spec.Snapshot.Pause = "true"
	running := h.addTask(spec)
	pid := h.awaitOne(s)

	require.NoError(t, h.runner.Pause(t.Context(), hooking(running)))
	h.order(done, domain.OrderStop)
	h.await(done, domain.InstanceStopped)
	require.NoError(t, h.runner.Resume(t.Context(), snapshot), "a finished task has no part in it")

	require.NoError(t, h.runner.Pause(t.Context(), hooking(running)))
	require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
	assert.Contains(t, h.awaitOutcome(running, domain.InstanceFinished), "status 137")
}

func TestTaskThatCannotBeStartedFails(t *testing.T) {
	t.Parallel()
	h, unanswered := newHost(t, domain.RuntimeProcess), newHost(t, domain.RuntimeProcess)
	unanswered.edit(func() { unanswered.specErr = domain.Errorf(domain.Unavailable, "no master answers") })
	patient := unanswered.addTask(command("true"))
	wrong := domain.InstanceSpec{Command: "true", Image: "redis"}
	keys, service := []string{h.addTask(wrong), h.addTask(wrong, held)}, h.add(wrong)
	for _, key := range keys {
		assert.Regexp(t, "could not be started in 5 tries: .*belongs in the image", h.awaitOutcome(key, domain.InstanceFinished))
	}
	assert.Equal(t, domain.InstanceFailed, h.last().Instances[service].State)
	h.halt()
	assert.NotNil(t, h.boot().Instances[keys[0]].Outcome)

	unanswered.edit(func() { unanswered.specErr = nil })
	assert.Empty(t, unanswered.awaitOutcome(patient, domain.InstanceFinished))
}

func TestLoadWorkerIsOurOwnBinaryAndComesBackFromAKill(t *testing.T) {
	eachRuntime(t, func(t *testing.T, h *host) {
		spec, uid := domain.InstanceSpec{LoadWorker: true, Command: "false", Imports: importDB}, os.Getuid()
		if h.runtime == domain.RuntimeDocker {
			spec.Image, uid = domain.BuiltinImage, 65534
		}
		h.addGreeter()
		key := h.add(spec)
		assert.Equal(t, fmt.Sprintln(uid, "hello"), h.awaitOutput(key, "hello"))
		h.await(key, domain.InstanceStarted)
		require.NoError(t, h.runner.Kill(t.Context(), key))
		assert.Equal(t, 137, h.awaitRestart(key, 1).LastExit.Code)

		h.order(key, domain.OrderStop)
		h.await(key, domain.InstanceStopped)
		for _, absent := range []string{key, "other-0-1", "../up"} {
			assert.Equal(t, domain.NotFound, domain.KindOf(h.runner.Kill(t.Context(), absent)))
		}
		if h.runtime == domain.RuntimeDocker {
			_, err := dockerEngine(t).Client().ImageRemove(t.Context(), domain.BuiltinImage, image.RemoveOptions{})
			require.NoError(t, err)
			h.await(h.add(spec), domain.InstanceStarted)
		}
	})
}
