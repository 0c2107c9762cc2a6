package testbed

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// A Process is a running child that does not outlive its parent.
type Process struct {
	cmd  *exec.Cmd
	done chan struct{}
	err  error // set before done is closed
}

// Start starts cmd inside ns, or on the machine's own network if ns is nil.
// On Linux the child is killed when this process ends, however it ends, unless
// cmd asks for another signal.
func Start(ns *Namespace, cmd *exec.Cmd) (*Process, error) {
	p := &Process{cmd: cmd, done: make(chan struct{})}
	dieWithParent(cmd)
	started := make(chan error)
	go func() {
		// The kernel's idea of a parent is the thread that forked, so it must
		// last as long as the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := ns.Do(cmd.Start)
		started <- err
		if err == nil {
			p.err = cmd.Wait()
			close(p.done)
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("start %s: %w", cmd.Path, err)
	}
	return p, nil
}

// StartLogged is Start with the child's output appended to the file at logPath.
func StartLogged(ns *Namespace, cmd *exec.Cmd, logPath string) (*Process, error) {
	log, err := os.OpenFile(logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	return Start(ns, cmd)
}

// Run runs cmd to its end inside ns. The error holds its output.
func Run(ns *Namespace, cmd *exec.Cmd) error {
	var out bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &out
	p, err := Start(ns, cmd)
	if err != nil {
		return err
	}
	if err := p.Wait(); err != nil {
		return fmt.Errorf("%s: %w: %s", cmd, err, bytes.TrimSpace(out.Bytes()))
	}
	return nil
}

// Pid returns the process's ID.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Signal sends sig to the process.
func (p *Process) Signal(sig syscall.Signal) error { return p.cmd.Process.Signal(sig) }

// Done is closed once the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Running reports whether the process has yet to end. A nil one is not running.
func (p *Process) Running() bool {
	if p == nil {
		return false
	}
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// Wait waits for the process to end, and returns what exec.Cmd.Wait did.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// Kill ends the process at once, if it is running, and waits for that.
func (p *Process) Kill() {
	if p.Running() {
		_ = p.cmd.Process.Kill() // fails only if it has just ended
		<-p.done
	}
}

// Stop sends sig and returns how the process ended. One that outlasts all
// patience is killed.
func (p *Process) Stop(sig syscall.Signal) error {
	if err := p.Signal(sig); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	select {
	case <-p.done:
		return p.err
	case <-time.After(patience):
		p.Kill()
		return fmt.Errorf("%s still ran %s after the signal %q, and was killed", p.cmd.Path, patience, sig)
	}
}

// Await polls until ready returns nil, and gives up early if the process ends.
func (p *Process) Await(ready func() error) error {
	deadline := time.After(patience)
	for {
		err := ready()
		if err == nil {
			return nil
		}
		select {
		case <-p.done:
			return fmt.Errorf("%s ended (%s) before it was ready: %w", p.cmd.Path, p.cmd.ProcessState, err)
		case <-deadline:
			return fmt.Errorf("%s is not ready after %s: %w", p.cmd.Path, patience, err)
		case <-time.After(25 * time.Millisecond):
		}
	}
}

// Tail returns the last lines of a log file under a heading, for a failure report.
func Tail(path string, lines int) string {
	data, err := os.ReadFile(path)
	if err != nil {
		return fmt.Sprintf("--- %v\n", err)
	}
	all := strings.Split(strings.TrimRight(string(data), "\n"), "\n")
	return fmt.Sprintf("--- %s\n%s\n", path, strings.Join(all[max(0, len(all)-lines):], "\n"))
}
