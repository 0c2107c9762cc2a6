// Package machine measures the host.
package machine

import (
	"fmt"
	"io/fs"
	"math"
	"os"
	"path"
	"runtime"
	"strconv"
	"strings"

	"github.com/shirou/gopsutil/v4/host"
	"github.com/shirou/gopsutil/v4/mem"

	"serviced/domain"
)

// Facts are what a host has to offer.
type Facts struct {
	Kernel string
	Cores  int
	Memory domain.Bytes
}

// Measure returns the machine's size, or less if this process's CPU affinity or cgroup allows less.
func Measure() (Facts, error) {
	memory, err := mem.VirtualMemory()
	if err != nil {
		return Facts{}, fmt.Errorf("measure the host's memory: %w", err)
	}
	kernel, err := host.KernelVersion()
	if err != nil {
		return Facts{}, fmt.Errorf("read the kernel's version: %w", err)
	}
	facts := Facts{Kernel: kernel, Cores: runtime.NumCPU(), Memory: domain.Bytes(min(memory.Total, math.MaxInt64))}
	return facts.within(os.DirFS("/")), nil
}

// within applies the limits at the top of the cgroup tree, which there are when the whole host is
// itself a container. Limits further down, as on the agent's systemd unit, do not bind the engine's containers.
func (f Facts) within(root fs.FS) Facts {
	numbers := func(names ...string) (values []int64) {
		for _, name := range names {
			text, _ := fs.ReadFile(root, path.Join("sys/fs/cgroup", name)) // a missing file sets no limit
			for field := range strings.FieldsSeq(string(text)) {
				if n, err := strconv.ParseInt(field, 10, 64); err == nil && n > 0 {
					values = append(values, n)
				}
			}
		}
		return values
	}
	for _, limit := range numbers("memory.max", "memory/memory.limit_in_bytes") {
		f.Memory = min(f.Memory, domain.Bytes(limit))
	}
	if cpu := numbers("cpu.max", "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"); len(cpu) == 2 {
		quota, period := cpu[0], cpu[1]
		f.Cores = min(f.Cores, int((quota-1)/period+1))
	}
	return f
}
