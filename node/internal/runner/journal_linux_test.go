package runner

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/internal/rpc"
	"serviced/internal/testbed"
	"serviced/node/internal/shipper"
)

// shipped is a master that keeps lines as "type file: text", leaving out the supervisor's own.
type shipped struct {
	mu           sync.Mutex
	lines, notes []string
}

func (s *shipped) Ship(_ context.Context, shipment rpc.Shipment) (*rpc.Receipt, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, parcel := range shipment.Parcels {
		for _, line := range parcel.Lines {
			if source := parcel.Sources[line.Source]; strings.HasPrefix(line.Text, "serviced:") {
				s.notes = append(s.notes, line.Text)
			} else {
				s.lines = append(s.lines, strings.TrimSpace(source.Type+" "+source.File)+": "+line.Text)
			}
		}
	}
	return &rpc.Receipt{}, nil
}

func (s *shipped) all() (lines, notes []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.lines), slices.Clone(s.notes)
}

// ship gives the host a shipper, and returns a wait for exactly some lines.
func (h *host) ship() (master *shipped, await func(lines ...string)) {
	master = &shipped{}
	journals, err := shipper.Open(h.t.TempDir(), master, h.config.Log)
	require.NoError(h.t, err)
	var running sync.WaitGroup
	running.Go(func() { journals.Run(h.t.Context()) })
	h.t.Cleanup(func() { running.Wait(); journals.Close(h.t.Context()) })
	h.halt()
	h.config.Journals = journals
	h.boot()
	return master, func(want ...string) {
		h.t.Helper()
		require.EventuallyWithT(h.t, func(t *assert.CollectT) {
			lines, _ := master.all()
			assert.ElementsMatch(t, want, lines)
		}, patience, tick)
	}
}

func TestOutputAndLogFilesAreShippedToTheLastLine(t *testing.T) {
	eachRuntime(t, func(_ *testing.T, h *host) {
		_, await := h.ship()
		spec := withData(`trap 'echo bye; printf "bye, file" >> logs/a.log; exit' TERM
			echo out; echo err >&2; mkdir logs; echo late >> logs/a.log; echo stored >> data/db.log; sleep 3600 & wait`)
		spec.Files = []domain.ConfigFile{{Filename: "/old.log", Content: "from before the start\n"}}
		spec.Logs = []domain.LogFiles{{Glob: "/logs/*.log", Type: "app"}, {Glob: "/data/db.log", Type: "db"}, {Glob: "/old.log"}}
		key := h.add(spec)
		first := []string{"stdout: out", "stderr: err", "app /logs/a.log: late", "db /data/db.log: stored"}
		await(first...)

		h.order(key, domain.OrderStop)
		h.await(key, domain.InstanceStopped)
		await(append(first, "stdout: bye", "app /logs/a.log: bye, file")...)
	})
}

func TestLogFilesAreReadAsTheContainerAndItsUserSeeThem(t *testing.T) {
	h, engine := dockerHost(t)
	master, await := h.ship()
	binary := slices.MaxFunc(busyboxFiles(t), func(a, b testbed.ImageFile) int { return len(a.Data) - len(b.Data) })
	require.NoError(t, engine.ImportImage("shell-less:1", []testbed.ImageFile{{Path: "bin/busybox", Mode: 0o755, Data: binary.Data}}))
	h.add(domain.InstanceSpec{
		Image: "shell-less:1", RunAs: "1000", Logs: []domain.LogFiles{{Glob: "/dev/shm/*.log", Type: "app"}},
		Entrypoint: []string{"/bin/busybox", "sh", "-c", `cd /dev/shm; echo linked > real; busybox ln -s /dev/shm/real link.log
			busybox ln -s /dev/stdout out.log; echo once > out.log; busybox ln -s /.serviced/instance/control/plan.json plan.log; busybox sleep 3600`},
	})
	h.add(command("echo from cron > /proc/1/fd/1; " + forever))
	await("app /dev/shm/link.log: linked", "stdout: once", "stdout: from cron")
	h.eventually("the refusal is noted", func() bool {
		_, notes := master.all()
		return slices.Contains(notes, `serviced: cannot collect the log file "/dev/shm/plan.log": the command's user may not read it`)
	})
}
