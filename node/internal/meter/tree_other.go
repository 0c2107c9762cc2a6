//go:build !linux

package meter

import (
	"fmt"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"serviced/domain"
)

// ReadTrees reads each of the given processes together with all below it. One that has ended is left out.
// Here memory is all that is resident, and what ended processes used is lost.
func ReadTrees(tops map[string]int) (map[string]Reading, error) {
	pids, err := process.Pids()
	if err != nil {
		return nil, fmt.Errorf("list the processes: %w", err)
	}
	all, children := map[int]*process.Process{}, family{}
	for _, pid := range pids {
		p := &process.Process{Pid: pid}
		if parent, err := p.Ppid(); err == nil {
			all[int(pid)], children[int(parent)] = p, append(children[int(parent)], int(pid))
		}
	}
	readings := make(map[string]Reading, len(tops))
	for key, top := range tops {
		if all[top] == nil {
			continue
		}
		reading := Reading{At: time.Now()}
		for _, pid := range children.tree(top) {
			if times, err := all[pid].Times(); err == nil {
				reading.CPU += seconds(times.User + times.System)
			}
			if memory, err := all[pid].MemoryInfo(); err == nil {
				reading.Memory += domain.Bytes(memory.RSS) //nolint:gosec // no process has 8 EiB
			}
		}
		readings[key] = reading
	}
	return readings, nil
}
