package runner

import (
	"errors"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
)

func TestHoldStartsNothingUntilReleased(t *testing.T) {
	eachRuntime(t, func(t *testing.T, h *host) {
		h.edit(func() { h.specErr = errors.New("no master answers") })
		key, dropped := h.add(command(forever), held), h.add(command(forever), held, fenced)
		h.await(key, domain.InstanceFailed, "no master answers")
		h.edit(func() { h.specErr = nil })
		assert.Equal(t, domain.InstanceReport{State: domain.InstanceReady}, h.await(key, domain.InstanceReady))
		h.await(dropped, domain.InstanceReady)
		h.drop(dropped)
		h.eventually("it leaves the report", func() bool { return len(h.last().Instances) == 1 })
		assert.Empty(t, h.directories())

		h.halt()
		h.boot()
		h.await(key, domain.InstanceReady)
		h.edit(func() { h.specErr = errors.New("it needs nothing more of a master") })
		h.order(key, domain.OrderRun)
		h.await(key, domain.InstanceStarted)
	})
}

func TestRunsOfOneInstanceOverlap(t *testing.T) {
	eachRuntime(t, func(t *testing.T, h *host) {
		sameService := func(a *domain.Assignment) { a.Service = "svc1" }
		stubborn := newSleeper()
		old := h.add(command("trap '' TERM; " + string(stubborn)))
		pid := h.awaitOne(stubborn)
		reverted, next := h.add(command(forever), sameService), h.add(command(forever), sameService)
		h.await(reverted, domain.InstanceStarted)
		h.order(reverted, domain.OrderStop)
		h.await(reverted, domain.InstanceStopped)
		h.awaitHealth(old, domain.Healthy)
		healthy := h.awaitHealth(next, domain.Healthy)

		h.order(old, domain.OrderStop)
		h.await(old, domain.InstanceStopping)
		h.await(h.add(command(forever), sameService, held), domain.InstanceReady)
		h.halt()
		h.boot()
		require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
		h.await(old, domain.InstanceStopped)
		for _, report := range h.history() {
			assert.Equal(t, healthy, report.Instances[next], "a new agent knows its health at once")
		}
	})
}
