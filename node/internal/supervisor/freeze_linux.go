package supervisor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"serviced/internal/await"
)

// freezer stops all that the supervisor looks after, with SIGSTOP. Each is used once.
//
// Parents are stopped before their children and woken after them, so that no shell sees its job
// stop, and no parent waits in vfork for a child that cannot run.
type freezer struct {
	// spared is the guard, which must be able to act if the supervisor dies.
	spared int

	mu      sync.Mutex
	stopped []process // by this freezer, in order
	thawed  bool
}

// process is told from a later one with its number by when it was born.
type process struct {
	pid, parent int
	name, born  string
	state       byte
}

func readProcess(dir string) (p process, ok bool) {
	stat, _ := os.ReadFile(dir + "/stat")
	open, end := bytes.IndexByte(stat, '('), bytes.LastIndexByte(stat, ')')
	fields := bytes.Fields(stat[end+1:])
	if open < 1 || len(fields) < 20 {
		return p, false
	}
	p.pid, _ = strconv.Atoi(string(stat[:open-1]))
	p.parent, _ = strconv.Atoi(string(fields[1]))
	p.name, p.state, p.born = string(stat[open+1:end]), fields[0][0], string(fields[19])
	return p, true
}

func (p process) dir() string { return "/proc/" + strconv.Itoa(p.pid) }

// still reports whether every thread is stopped or dead. One in a system call, such as a write, is neither.
func (p process) still() bool {
	threads, _ := os.ReadDir(p.dir() + "/task")
	return !slices.ContainsFunc(threads, func(entry os.DirEntry) bool {
		thread, ok := readProcess(p.dir() + "/task/" + entry.Name())
		return ok && !strings.ContainsRune("TtZX", rune(thread.state))
	})
}

// family lists the processes to stop, parents first. In a container those are also the ones that the engine has executed.
func (f *freezer) family() ([]process, error) {
	entries, err := os.ReadDir("/proc")
	self, byParent := os.Getpid(), map[int][]process{}
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && pid != self && pid != f.spared {
			if p, ok := readProcess("/proc/" + entry.Name()); ok {
				byParent[p.parent] = append(byParent[p.parent], p)
			}
		}
	}
	family := byParent[self]
	if self == 1 {
		family = append(family, byParent[0]...)
	}
	for i := 0; i < len(family); i++ {
		family = append(family, byParent[family[i].pid]...)
		delete(byParent, family[i].pid)
	}
	return family, err
}

// freeze returns once two looks in a row have found the same processes, all still. One look may miss a fork.
func (f *freezer) freeze(ctx context.Context) error {
	var before []process
	for wait, calm := 100*time.Microsecond, false; ; wait = min(2*wait, sweepInterval) {
		family, err := f.family()
		if err != nil {
			return err
		}
		busy, signalled, err := f.stop(family)
		if err != nil {
			return err
		}
		settled := busy == nil && !signalled
		if settled && calm && slices.Equal(before, family) {
			return nil
		}
		before, calm = family, settled
		if busy != nil && !await.Pause(ctx, wait) {
			return fmt.Errorf("its process %d (%s) does not stop, as when it waits for a disk", busy.pid, busy.name)
		}
		if err := ctx.Err(); err != nil {
			return errors.New("its processes had not all stopped in time")
		}
	}
}

// stop signals each process that runs and whose parent does not, and returns one that has yet to obey.
func (f *freezer) stop(family []process) (busy *process, signalled bool, err error) {
	running := map[int]bool{}
	for _, p := range family {
		if p.still() {
			continue
		}
		if !running[p.parent] {
			signalled = true
			if err := f.signal(p); err != nil {
				return nil, true, err
			}
		}
		if running[p.pid] = running[p.parent] || !p.still(); running[p.pid] && busy == nil {
			busy = &p
		}
	}
	return busy, signalled, nil
}

func (f *freezer) signal(p process) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.thawed {
		return errors.New("its processes had not all stopped in time")
	}
	if err := syscall.Kill(p.pid, syscall.SIGSTOP); err != nil && !errors.Is(err, syscall.ESRCH) {
		return fmt.Errorf("its process %d (%s) cannot be stopped: %w", p.pid, p.name, err)
	}
	if !slices.ContainsFunc(f.stopped, func(other process) bool { return other.pid == p.pid && other.born == p.born }) {
		f.stopped = append(f.stopped, p)
	}
	return nil
}

// check finds a process that has been woken or started since the freeze.
func (f *freezer) check() error {
	family, err := f.family()
	for _, p := range family {
		if !p.still() {
			return fmt.Errorf("its process %d (%s) ran during the pause", p.pid, p.name)
		}
	}
	return err
}

// thaw wakes what freeze has stopped, and nothing that was stopped before.
func (f *freezer) thaw() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, p := range slices.Backward(f.stopped) {
		if now, ok := readProcess(p.dir()); ok && now.born == p.born {
			_ = syscall.Kill(p.pid, syscall.SIGCONT)
		}
	}
	f.stopped, f.thawed = nil, true
}
