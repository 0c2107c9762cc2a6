package meter

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"time"

	"serviced/domain"
)

const (
	// tick is USER_HZ, which is the same on every architecture that Go supports.
	tick = 10 * time.Millisecond
	// forkedOnly is PF_FORKNOEXEC.
	forkedOnly = 0x40
)

// stat is what /proc/PID/stat says.
type stat struct {
	parent int
	// cpu includes that of the children that it has waited for, so a tree's sum keeps what ended processes used.
	cpu time.Duration
	// forked means that it runs its parent's program, and shares memory with it.
	forked bool
}

// ReadTrees reads each of the given processes together with all below it. One that has ended is left out.
func ReadTrees(tops map[string]int) (map[string]Reading, error) {
	names, err := listProc()
	if err != nil {
		return nil, fmt.Errorf("list the processes: %w", err)
	}
	stats, children, buffer := make(map[int]stat, len(names)), family{}, make([]byte, 8<<10)
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil {
			if s, ok := parseStat(readInto(buffer, "/proc/"+name+"/stat")); ok {
				stats[pid], children[s.parent] = s, append(children[s.parent], pid)
			}
		}
	}
	at, readings := time.Now(), make(map[string]Reading, len(tops))
	for key, top := range tops {
		if _, running := stats[top]; !running {
			continue
		}
		pids, reading, forks := children.tree(top), Reading{At: at}, false
		for _, pid := range pids {
			reading.CPU, forks = reading.CPU+stats[pid].cpu, forks || stats[pid].forked
		}
		for _, pid := range pids {
			reading.Memory += memoryOf(buffer, pid, forks)
		}
		readings[key] = reading
	}
	return readings, nil
}

func listProc() ([]string, error) {
	proc, err := os.Open("/proc")
	if err != nil {
		return nil, err
	}
	defer proc.Close()
	return proc.Readdirnames(0)
}

// readInto takes half the system calls of os.ReadFile, which tells over all of a host's processes. It is nil on failure.
func readInto(buffer []byte, name string) []byte {
	fd, err := syscall.Open(name, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	n, _ := syscall.Read(fd, buffer)
	_ = syscall.Close(fd) // nothing was written
	return buffer[:max(n, 0)]
}

func parseStat(text []byte) (s stat, ok bool) {
	// The name, in parentheses, may hold anything. These count from the state, which follows it.
	const parent, flags, firstTime, lastTime = 1, 6, 11, 14
	i := 0
	for field := range bytes.FieldsSeq(text[bytes.LastIndexByte(text, ')')+1:]) {
		if i == parent || i == flags || i >= firstTime {
			n, err := strconv.ParseInt(string(field), 10, 64)
			switch {
			case err != nil:
				return stat{}, false
			case i == parent:
				s.parent = int(n)
			case i == flags:
				s.forked = n&forkedOnly != 0
			default:
				s.cpu += time.Duration(n) * tick
			}
		}
		if i++; i > lastTime {
			return s, true
		}
	}
	return stat{}, false
}

// memoryOf is a process's anonymous and shared memory. Sharing out the pages of forked workers makes the kernel
// walk them all, so it is asked for only where they would otherwise count many times.
func memoryOf(buffer []byte, pid int, shareOut bool) domain.Bytes {
	dir := "/proc/" + strconv.Itoa(pid)
	if shareOut {
		if kilobytes, ok := sumIn(readInto(buffer, dir+"/smaps_rollup"), "Pss_Anon:", "Pss_Shmem:"); ok {
			return domain.Bytes(kilobytes << 10)
		}
	}
	kilobytes, _ := sumIn(readInto(buffer, dir+"/status"), "RssAnon:", "RssShmem:") // one that has ended has none
	return domain.Bytes(kilobytes << 10)
}
