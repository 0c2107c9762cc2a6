// Package supervisor runs one instance's command, as PID 1 of its container or as a detached process.
//
// It does whatever must go on while the agent is away: restarts, health checks and the fence. One goroutine owns
// all state and reaps all children. While a command runs it does no I/O that can block, so that
// neither a stalled disk nor a stalled engine can delay the fence.
package supervisor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"serviced/domain"
	"serviced/internal/await"
	"serviced/node/internal/imports"
	"serviced/node/internal/instance"
)

// Main supervises the instance whose directory is the one argument, and returns an exit code.
func Main(args []string) int {
	if len(args) == 2 && args[0] == instance.FillWord {
		if err := serveFilling(args[1]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			return 1
		}
		return 0
	}
	if len(args) != 1 || args[0] != instance.ErrandWord && !filepath.IsAbs(args[0]) {
		fmt.Fprintln(os.Stderr, "usage: serviced supervise DIRECTORY\nAgents run this for each instance. It is not meant to be run by hand.")
		return 2
	}
	names, err := imports.Prepare()
	staySmall()
	switch {
	case err != nil:
	case args[0] == instance.ErrandWord:
		err = serveErrand(names)
	default:
		err = supervise(instance.Dir(args[0]), names)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "serviced supervise:", err)
		return 1
	}
	return 0
}

func supervise(dir instance.Dir, names *imports.Redirect) error {
	// Children have a channel of their own, so that a storm of exits cannot crowd out a stop.
	signals, exits := make(chan os.Signal, 16), make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT,
		syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGWINCH)
	signal.Notify(exits, syscall.SIGCHLD)

	plan, err := dir.ReadPlan()
	if err != nil {
		return err
	}
	clock, err := instance.NewClock()
	if err != nil && plan.Lease > 0 {
		return err
	}
	if plan.Runtime == domain.RuntimeProcess {
		if err := takeCharge(dir); err != nil {
			return err
		}
		if plan.Yield {
			yieldSession()
		}
		go quitWhenForgotten(dir, signals)
	} else if os.Getpid() != 1 {
		return errors.New("this plan is for the first process of a container")
	}
	out, err := openOutput(dir, plan)
	if err != nil {
		return err
	}
	defer out.close()
	record := &record{dir: dir, synced: await.NewSignal()}
	board := openBoard(record.write, out)
	defer board.close()
	quiet, err := openQuiet(dir, clock, out)
	if err != nil {
		return err
	}
	defer quiet.answers.close()

	s := &supervisor{
		plan: plan, clock: clock, out: out, quoter: instance.NewQuoter(plan.Secrets), tasks: newTasks(), record: record,
		status: nextLife(dir, plan.Once), targets: make(chan target), news: make(chan func()),
		dir: dir, quiet: quiet, names: names, importsChanged: await.NewSignal(), workerChanged: await.NewSignal(),
	}
	s.status.StopSeconds = plan.StopSeconds
	s.pauseAsked, _ = dir.PauseAsked() // watchPause reads it again
	go s.watchPause(dir, s.pauseAsked)
	if plan.Lease > 0 {
		s.lease.deadline, s.lease.err = dir.ReadLease(clock)
		s.leases = followLease(dir, clock)
	}
	s.loop(signals, exits, board)
	return nil
}

// takeCharge gives the supervisor of a process what PID 1 of a container has by nature.
func takeCharge(dir instance.Dir) error {
	syscall.CloseOnExec(instance.AliveFD)
	// The descriptor is never closed: the lock lasts as long as this process.
	fd, err := syscall.Open(dir.LockFile(), syscall.O_WRONLY|syscall.O_CREAT|syscall.O_CLOEXEC, 0o600)
	if err == nil {
		err = syscall.FcntlFlock(uintptr(fd), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK})
	}
	if err != nil {
		return fmt.Errorf("lock %s, which only one supervisor may hold: %w", dir.LockFile(), err)
	}
	if err := adoptOrphans(); err != nil {
		return fmt.Errorf("become the reaper of the command's orphans: %w", err)
	}
	return nil
}

// quitWhenForgotten stops a process whose directory has been deleted, since no agent could find it again.
func quitWhenForgotten(dir instance.Dir, signals chan<- os.Signal) {
	first, _ := os.Stat(dir.LockFile())
	for range time.Tick(5 * time.Second) {
		now, err := os.Stat(dir.LockFile())
		if errors.Is(err, fs.ErrNotExist) || err == nil && first != nil && !os.SameFile(first, now) {
			signals <- syscall.SIGTERM
			return
		}
	}
}
