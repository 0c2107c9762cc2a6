package supervisor

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const pidFileTimeout = 3 * time.Second

// target is a signal, and what the PIDFile said about where it should go.
type target struct {
	run    *run
	signal syscall.Signal
	pid    int
	err    error
}

// signal passes a signal to the current run.
func (s *supervisor) signal(signal syscall.Signal) {
	t := target{run: s.run, signal: signal}
	if s.plan.PIDFile == "" {
		s.deliver(t)
		return
	}
	program := s.program
	go func() {
		t.pid, t.err = program.readPIDFile(s.plan.PIDFile)
		s.targets <- t
	}()
}

func (s *supervisor) deliver(t target) {
	r := s.run
	// The file may be stale, and on a host its number may be anyone's.
	if t.pid != 0 && !descends(t.pid, r.pid) {
		t.err = fmt.Errorf("process %d is not one of the command's", t.pid)
	}
	if t.err != nil {
		s.out.note(fmt.Sprintf("signalling the command, because its PIDFile is of no use: %v", t.err))
	}
	switch { // a process that has just exited needs no signal
	case t.err == nil && t.pid != 0:
		_ = syscall.Kill(t.pid, t.signal)
	case s.program.script:
		r.signalGroup(t.signal)
	case r.exit == nil:
		_ = syscall.Kill(r.pid, t.signal)
	}
}

// readPIDFile takes a path, or "exec " and shell text that prints one.
func (p *program) readPIDFile(path string) (int, error) {
	if text, ok := strings.CutPrefix(path, "exec "); ok {
		var err error
		if path, err = p.capture(text); err != nil {
			return 0, err
		}
	}
	if !filepath.IsAbs(path) || p.onHost && !strings.HasPrefix(path, p.workDir+"/") {
		path = filepath.Join(p.workDir, below(path))
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return 0, err
	}
	line, err := firstLine(file)
	if err != nil {
		return 0, err
	}
	pid, err := strconv.Atoi(line)
	if err != nil || pid <= 1 {
		return 0, fmt.Errorf("%s holds no process ID", path)
	}
	return pid, nil
}

// capture runs shell text and returns its first line of output.
func (p *program) capture(text string) (string, error) {
	output, stdout, err := os.Pipe()
	if err != nil {
		return "", err
	}
	_, err = p.spawn(shell, []string{shell, "-c", text}, stdout)
	if err := errors.Join(err, stdout.Close()); err != nil {
		return "", errors.Join(err, output.Close())
	}
	return firstLine(output)
}

// firstLine reads and closes a file that may be endless, or a pipe that may never end.
func firstLine(file *os.File) (string, error) {
	_ = file.SetReadDeadline(time.Now().Add(pidFileTimeout)) // a regular file takes none, and needs none
	content, err := io.ReadAll(io.LimitReader(file, 4096))
	line, _, _ := strings.Cut(string(content), "\n")
	return strings.TrimSpace(line), errors.Join(err, file.Close())
}
