package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"

	"serviced/internal/await"
)

// A daemon is a child that can be started again on the same data.
type daemon struct {
	name, log string
	command   []string
	env       []string

	starts  int
	process *os.Process
	ended   chan struct{}
	exit    error // set before ended is closed
}

// start takes variables that are needed only this once.
func (d *daemon) start(once ...string) error {
	log, err := os.OpenFile(d.log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(d.command[0], d.command[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = slices.Concat(d.env, once), log, log, daemonAttributes()
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start %s: %w", d.name, err)
	}
	ended := make(chan struct{})
	d.process, d.ended, d.starts = cmd.Process, ended, d.starts+1
	go func() {
		d.exit = cmd.Wait()
		close(ended)
	}()
	return nil
}

func (d *daemon) running() bool { return d.process != nil && !await.Closed(d.ended) }

// failure says how it ended, with its log.
func (d *daemon) failure() error {
	log, _ := os.ReadFile(d.log)
	return fmt.Errorf("%s has ended (%v)\n%s", d.name, d.exit, bytes.TrimSpace(log)) //nolint:errorlint // it may be nil
}

// stop passes over one that has ended already.
func (d *daemon) stop() error {
	if !d.running() {
		return nil
	}
	_ = d.process.Signal(syscall.SIGTERM) // fails only if it has just ended
	<-d.ended
	// That is how Java reports the signal.
	if exit, ok := errors.AsType[*exec.ExitError](d.exit); d.exit == nil || ok && exit.ExitCode() == 128+int(syscall.SIGTERM) {
		return nil
	}
	return d.failure()
}
