package supervisor

import (
	"bytes"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// adoptOrphans makes this process the parent of any descendant whose own parent dies.
func adoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// dieWithParent keeps a task from outliving a supervisor that is killed.
func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }

func children() []int {
	entries, _ := os.ReadDir("/proc") // without /proc, the process group is all that can be found
	var pids []int
	self := os.Getpid()
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && parent(pid) == self {
			pids = append(pids, pid)
		}
	}
	return pids
}

// descends reports whether pid is one of the processes of the command that leads group.
func descends(pid, _ int) bool {
	for self := os.Getpid(); pid > 0; {
		if pid = parent(pid); pid == self {
			return true
		}
	}
	return false
}

// parent is 0 for a process that is gone.
func parent(pid int) int {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	// The name, in parentheses, may hold anything. The state and the parent follow it.
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) < 2 {
		return 0
	}
	ppid, _ := strconv.Atoi(string(fields[1]))
	return ppid
}

// oomKills counts the container's processes that were killed for want of memory.
func oomKills() int {
	for _, path := range []string{"/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control"} {
		if count, found := sumOf(path, "oom_kill"); found { // one is for each version of cgroups
			return int(count)
		}
	}
	return 0
}
