package runner

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/stretchr/testify/require"
)

var sleeperCount atomic.Int64

// sleeper is a command that can be told from every other on the machine, in a container or not.
type sleeper string

func newSleeper() sleeper {
	return sleeper(fmt.Sprintf("sleep 3600.%07d%03d", os.Getpid(), sleeperCount.Add(1)))
}

func (s sleeper) pids() (pids []int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		if line, _ := os.ReadFile(path); strings.ReplaceAll(string(line), "\x00", " ") == string(s)+" " {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			pids = append(pids, pid)
		}
	}
	return pids
}

// awaitOne returns the process of a sleeper, once there is exactly one.
func (h *host) awaitOne(s sleeper) int {
	h.t.Helper()
	var pids []int
	h.eventually(string(s)+" runs once", func() bool {
		pids = s.pids()
		return len(pids) == 1
	})
	return pids[0]
}

func (h *host) awaitNone(s sleeper) {
	h.t.Helper()
	h.eventually(string(s)+" is gone", func() bool { return len(s.pids()) == 0 })
}

// signalSupervisor signals the supervisor above a sleeper.
func (h *host) signalSupervisor(s sleeper, signal syscall.Signal) {
	for pid := strconv.Itoa(h.awaitOne(s)); ; {
		stat, err := os.ReadFile("/proc/" + pid + "/stat")
		require.NoError(h.t, err)
		pid = strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))[1]
		if line, _ := os.ReadFile("/proc/" + pid + "/cmdline"); strings.Contains(string(line), "\x00supervise\x00") {
			number, _ := strconv.Atoi(pid)
			require.NoError(h.t, syscall.Kill(number, signal))
			return
		}
	}
}
