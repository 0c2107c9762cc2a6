package testbed

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

func dieWithParent(cmd *exec.Cmd) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	if cmd.SysProcAttr.Pdeathsig == 0 {
		cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	}
}

// terminateWithParent is for a child that has children of its own to stop.
func terminateWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
}

const threadNamespace = "/proc/thread-self/ns/net"

// unshareNetwork makes a namespace and opens it.
func unshareNetwork() (file *os.File, err error) {
	err = excursion(func() (err error) {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return fmt.Errorf("network namespaces are %w: %w", ErrUnavailable, err)
		}
		file, err = os.Open(threadNamespace)
		return err
	})
	return file, err
}

// Do runs f with the calling thread in the namespace.
func (ns *Namespace) Do(f func() error) error {
	if ns == nil {
		return f()
	}
	return excursion(func() error {
		if err := unix.Setns(int(ns.file.Fd()), unix.CLONE_NEWNET); err != nil {
			return fmt.Errorf("enter network namespace: %w", err)
		}
		return f()
	})
}

// excursion runs f, which may move its thread to another namespace, and brings
// the thread home. Throwing the thread away would be simpler, but would kill
// any child that it had forked for someone else.
func excursion(f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, err := os.Open(threadNamespace)
	if err != nil {
		return err
	}
	defer home.Close()
	err = f()
	if stuck := unix.Setns(int(home.Fd()), unix.CLONE_NEWNET); stuck != nil && !errors.Is(err, ErrUnavailable) {
		runtime.LockOSThread() // for good, so that no other goroutine gets it
		return errors.Join(err, fmt.Errorf("leave network namespace: %w", stuck))
	}
	return err
}
