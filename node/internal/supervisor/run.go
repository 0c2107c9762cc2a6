package supervisor

import (
	"fmt"
	"os"
	"syscall"
	"time"

	"serviced/domain"
	"serviced/node/internal/instance"
)

// run is one start of the command, with all that descends from it.
type run struct {
	pid    int // also its process group
	began  time.Duration
	killAt time.Duration // set once it has been asked to stop
	exit   *domain.Exit  // set once the first process has been reaped

	// phase is started, or one of the states of a pause.
	phase       domain.InstanceState
	hookFailure string
	health      *health
	worker      *worker // nil unless the instance is one
	// condemned is why it must be restarted, if it must.
	condemned   string
	condemnedAt time.Duration

	groupGone bool   // the number may belong to others now
	guard     *guard // nil in a container, which the kernel empties when its PID 1 dies
	oomKills  int    // the container's count at the start
}

func (p *program) start(now time.Duration) (r *run, err error) {
	r = &run{began: now}
	if !p.onHost {
		r.oomKills = oomKills()
	} else if r.guard, err = startGuard(); err != nil {
		return nil, err
	}
	if r.pid, err = p.spawn(p.path, p.argv, p.out.stdout); err != nil {
		r.guard.dismiss()
		return nil, err
	}
	r.guard.watch(r.pid)
	return r, nil
}

func (r *run) asked() bool { return r.killAt != 0 }

// condemn has the command restarted, if there is a reason and it has not ended by itself.
func (r *run) condemn(reason string, now time.Duration) {
	if reason != "" && r.exit == nil {
		r.condemned, r.condemnedAt = reason, now
	}
}

func exitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

func (r *run) exited(status syscall.WaitStatus) {
	r.exit = &domain.Exit{Code: exitCode(status), At: time.Now().UTC()}
	r.exit.OutOfMemory = r.guard == nil && !r.asked() && r.exit.Code == killedCode && oomKills() > r.oomKills
}

const killedCode = 128 + int(syscall.SIGKILL)

// signalGroup reports whether anyone was left to signal.
func (r *run) signalGroup(signal syscall.Signal) bool {
	r.groupGone = r.groupGone || syscall.Kill(-r.pid, signal) != nil
	return !r.groupGone
}

func (r *run) groupAlive() bool { return r.signalGroup(0) }

// sweep kills what is left of the run, and reports whether nothing was. Processes that left the
// group become our children as their parents die. Those of `docker exec` never do, and are spared.
func (r *run) sweep() bool {
	left := r.signalGroup(syscall.SIGKILL)
	if r.exit == nil {
		left = true
		_ = syscall.Kill(r.pid, syscall.SIGKILL)
	}
	if left = killChildren(r.guard) || left; !left {
		r.guard.dismiss()
	}
	return !left
}

// killChildren reports whether there were any. It is for the loop.
func killChildren(spared *guard) (found bool) {
	for _, pid := range children() {
		// Only this goroutine reaps, so the number cannot have been reused.
		if (spared == nil || pid != spared.pid) && syscall.Kill(pid, syscall.SIGKILL) == nil {
			found = true
		}
	}
	return found
}

// guard is a shell that kills the command's process group if the supervisor dies without doing so.
// It also holds the instance's pipe, so that the agent sees the instance end only after that.
// A nil one does nothing.
type guard struct {
	pid    int
	orders *os.File
}

const guardScript = `trap '' HUP INT TERM; read group && [ -n "$group" ] && { read dismissed || kill -9 "-$group"; }`

func startGuard() (*guard, error) {
	input, orders, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer input.Close()
	pid, err := syscall.ForkExec(shell, []string{"sh", "-c", guardScript}, &syscall.ProcAttr{
		Files: []uintptr{input.Fd(), os.Stdout.Fd(), os.Stdout.Fd(), instance.AliveFD},
		Sys:   &syscall.SysProcAttr{Setpgid: true},
	})
	if err != nil {
		_ = orders.Close()
		return nil, fmt.Errorf("execute %s: %w", shell, err)
	}
	return &guard{pid: pid, orders: orders}, nil
}

// A write fails only if someone has killed the guard, and then there is nobody to tell.

func (g *guard) watch(group int) {
	if g != nil {
		_, _ = fmt.Fprintln(g.orders, group)
	}
}

func (g *guard) dismiss() {
	if g != nil {
		_, _ = fmt.Fprintln(g.orders)
		_ = g.orders.Close()
	}
}
