package meter

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"serviced/domain"
)

const cgroupTop = "sys/fs/cgroup"

// Cgroup is where the kernel counts for a group of processes, in either version of cgroups.
type Cgroup struct {
	root        fs.FS
	cpu, memory string // directories; the same one in version 2
}

// CgroupOf finds the cgroup of a container's process, in the file system that has /proc and /sys.
// Its path must hold the container's ID, since from another PID namespace that number is some other process.
func CgroupOf(root fs.FS, pid int, containerID string) (Cgroup, error) {
	listed, err := fs.ReadFile(root, path.Join("proc", strconv.Itoa(pid), "cgroup"))
	if err != nil {
		return Cgroup{}, fmt.Errorf("find a container's cgroup: %w", err)
	}
	group, unified := Cgroup{root: root}, ""
	for line := range strings.Lines(string(listed)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 || !strings.Contains(fields[2], containerID) {
			continue
		}
		// The process may have moved further down, as an init system does.
		above, below, _ := strings.Cut(fields[2], containerID)
		suffix, _, _ := strings.Cut(below, "/")
		dir := above + containerID + suffix
		switch controllers := strings.Split(fields[1], ","); {
		case fields[1] == "":
			unified = path.Join(cgroupTop, dir)
		case slices.Contains(controllers, "cpuacct"):
			group.cpu = path.Join(cgroupTop, "cpuacct", dir)
		case slices.Contains(controllers, "memory"):
			group.memory = path.Join(cgroupTop, "memory", dir)
		}
	}
	switch {
	case group.cpu != "" && group.memory != "":
		return group, nil
	case unified != "":
		return Cgroup{root: root, cpu: unified, memory: unified}, nil
	default:
		return Cgroup{}, fmt.Errorf("process %d is in no cgroup of container %s", pid, containerID)
	}
}

// topCgroup is that of a host that is itself a container.
func topCgroup(root fs.FS) Cgroup {
	if _, err := fs.Stat(root, path.Join(cgroupTop, "cgroup.controllers")); err == nil {
		return Cgroup{root: root, cpu: cgroupTop, memory: cgroupTop}
	}
	return Cgroup{root: root, cpu: path.Join(cgroupTop, "cpuacct"), memory: path.Join(cgroupTop, "memory")}
}

// Read counts anonymous and shared memory, as RAMThreshold does.
func (c Cgroup) Read() (Reading, error) {
	cpu, cpuErr := c.readCPU()
	memory, memoryErr := c.readMemory()
	if err := errors.Join(cpuErr, memoryErr); err != nil {
		return Reading{}, fmt.Errorf("read a cgroup: %w", err)
	}
	return Reading{At: time.Now(), CPU: cpu, Memory: domain.Bytes(memory)}, nil
}

func (c Cgroup) unified() bool { return c.cpu == c.memory }

func (c Cgroup) readCPU() (time.Duration, error) {
	if c.unified() {
		micros, err := sumOf(c.root, path.Join(c.cpu, "cpu.stat"), "usage_usec")
		return time.Duration(micros) * time.Microsecond, err
	}
	text, err := fs.ReadFile(c.root, path.Join(c.cpu, "cpuacct.usage"))
	if err != nil {
		return 0, err
	}
	nanos, err := strconv.ParseInt(string(bytes.TrimSpace(text)), 10, 64)
	return time.Duration(nanos), err
}

func (c Cgroup) readMemory() (int64, error) {
	if c.unified() {
		return sumOf(c.root, path.Join(c.memory, "memory.stat"), "anon", "shmem")
	}
	return sumOf(c.root, path.Join(c.memory, "memory.stat"), "total_rss", "total_shmem")
}

// sumOf adds up the numbers that follow keys in a file of the kernel's. It fails if there is none.
func sumOf(root fs.FS, name string, keys ...string) (int64, error) {
	content, err := fs.ReadFile(root, name)
	if err != nil {
		return 0, err
	}
	sum, found := sumIn(content, keys...)
	if !found {
		return 0, fmt.Errorf("%s has no %s", name, keys[0])
	}
	return sum, nil
}

func sumIn(content []byte, keys ...string) (sum int64, found bool) {
	for line := range bytes.Lines(content) {
		if end := bytes.IndexAny(line, " \t"); end > 0 && slices.Contains(keys, string(line[:end])) {
			number, _, _ := bytes.Cut(bytes.TrimSpace(line[end:]), []byte(" "))
			if n, err := strconv.ParseInt(string(number), 10, 64); err == nil {
				sum, found = sum+n, true
			}
		}
	}
	return sum, found
}
