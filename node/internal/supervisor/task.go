package supervisor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"serviced/node/internal/instance"
)

// drainPatience is how long a task's output is awaited after its exit. What it left running may hold the pipe for good.
const drainPatience = 200 * time.Millisecond

// outcome is how one try of a check, a prereq or a hook went.
type outcome struct {
	code     int // as an exit status: 0 is success
	timedOut bool
	// what is the failure in a few words, which stay the same as long as it does. Detail may differ at each try.
	what, detail string
}

func (o outcome) ok() bool { return o.code == 0 && !o.timedOut }

func (o outcome) String() string {
	if o.detail == "" {
		return o.what
	}
	return o.what + ": " + o.detail
}

// within gives a try a time limit.
func within(ctx context.Context, limit time.Duration, try func(context.Context) outcome) outcome {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	o := try(ctx)
	if deadline, _ := ctx.Deadline(); !o.ok() && !time.Now().Before(deadline) {
		o.timedOut, o.what = true, fmt.Sprintf("timed out after %s", limit)
	}
	return o
}

// tasks are the children that run beside the command. Starting one may block, so that is not done
// by the loop, which still reaps them, perhaps before their starter has learnt their number.
type tasks struct {
	// gate is locked while a shell is frozen, so that nothing starts.
	gate sync.RWMutex

	mu       sync.Mutex
	running  map[int]chan<- syscall.WaitStatus
	starting int
	early    map[int]syscall.WaitStatus // exits seen while any was starting
}

func newTasks() *tasks {
	return &tasks{running: map[int]chan<- syscall.WaitStatus{}, early: map[int]syscall.WaitStatus{}}
}

func (t *tasks) start(spawn func() (int, error)) (int, <-chan syscall.WaitStatus, error) {
	t.gate.RLock()
	defer t.gate.RUnlock()
	t.mu.Lock()
	t.starting++
	t.mu.Unlock()
	pid, err := spawn()

	t.mu.Lock()
	defer t.mu.Unlock()
	exit := make(chan syscall.WaitStatus, 1)
	if status, gone := t.early[pid]; gone {
		delete(t.early, pid)
		exit <- status
	} else if err == nil {
		t.running[pid] = exit
	}
	if t.starting--; t.starting == 0 {
		clear(t.early)
	}
	return pid, exit, err
}

// reaped takes the exit of any child but the command.
func (t *tasks) reaped(pid int, status syscall.WaitStatus) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if exit, ok := t.running[pid]; ok {
		delete(t.running, pid)
		exit <- status
	} else if t.starting > 0 {
		t.early[pid] = status
	}
}

func (t *tasks) killAll() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for pid := range t.running {
		_ = syscall.Kill(-pid, syscall.SIGKILL)
	}
}

// task is a program to run as the command's user, with its variables and in its directory.
type task struct {
	argv []string
	// tidy kills what it leaves in the background. A hook may need that to live on, as to hold a lock.
	tidy bool
}

func script(text string) []string { return []string{shell, "-c", text} }

// perform returns once the task has ended, and kills it if ctx ends first. It is not for the loop.
func (s *supervisor) perform(ctx context.Context, t task) outcome {
	p := s.program
	path, err := findProgram(t.argv[0], p.startDir, p.env)
	if err != nil && t.argv[0] == shell {
		return outcome{code: 127, what: "the image has no " + shell + " to run a script"}
	} else if err != nil {
		return outcome{code: 127, what: fmt.Sprintf("the program %q is not found", t.argv[0])}
	}
	output, input, err := os.Pipe()
	if err != nil {
		return outcome{code: 126, what: err.Error()}
	}
	if p.credential != nil {
		_ = input.Chown(int(p.credential.Uid), -1) // as in output.giveTo
	}
	pid, exit, err := s.tasks.start(func() (int, error) {
		attr := p.attributes(input, input)
		dieWithParent(attr.Sys)
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		return syscall.ForkExec(path, t.argv, attr)
	})
	_ = input.Close()
	if err != nil {
		return outcome{code: 126, what: fmt.Sprintf("execute %s: %v", path, errors.Join(err, output.Close()))}
	}
	last, drained := &lastLine{limit: s.quoter.Needs()}, make(chan struct{})
	go func() {
		defer close(drained)
		defer output.Close()
		_, _ = io.Copy(last, output)
	}()

	var status syscall.WaitStatus
	select {
	case status = <-exit:
		if t.tidy {
			_ = syscall.Kill(-pid, syscall.SIGKILL)
		}
	case <-ctx.Done():
		_ = syscall.Kill(-pid, syscall.SIGKILL)
		status = <-exit
	}
	code := exitCode(status)
	if code == 0 {
		return outcome{}
	}
	select {
	case <-drained:
	case <-time.After(drainPatience):
	}
	return outcome{code: code, what: fmt.Sprint("exit status ", code), detail: last.quote(s.quoter)}
}

// lastLine keeps the start of the last line that is not blank.
type lastLine struct {
	limit int

	mu             sync.Mutex
	whole, current []byte
}

func (l *lastLine) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for part := range bytes.Lines(p) {
		part, ended := bytes.CutSuffix(part, []byte("\n"))
		l.current = append(l.current, part[:min(len(part), l.limit-len(l.current))]...)
		if ended {
			if !blank(l.current) {
				l.whole, l.current = l.current, l.whole
			}
			l.current = l.current[:0]
		}
	}
	return len(p), nil
}

func (l *lastLine) quote(quoter instance.Quoter) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if blank(l.current) {
		return quoter.Quote(string(l.whole))
	}
	return quoter.Quote(string(l.current))
}

func blank(line []byte) bool { return len(bytes.TrimSpace(line)) == 0 }
