package supervisor

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"serviced/domain"
	"serviced/node/internal/instance"
	"serviced/node/internal/journal"
	"serviced/node/internal/logfile"
)

// logFileSize is the size of each of a process's two log files.
const logFileSize = 10 << 20

// output is where the command writes: pipes that lead to the journal, and to the container's streams or a process's log file.
type output struct {
	stdout, stderr *os.File
	journal        *journal.Writer // nil if it cannot be opened
	notes          chan string
	closing        chan struct{}
	done           chan struct{}
	closed         sync.Once
}

func openOutput(dir instance.Dir, plan *instance.Plan) (o *output, err error) {
	o = &output{notes: make(chan string, 16), closing: make(chan struct{}), done: make(chan struct{})}
	if o.journal, err = journal.OpenWriter(dir.Journal()); err != nil {
		o.note("the output will not reach the history: " + err.Error())
	}
	var keep keeper = logfile.NewWriter(dir.Output(), logFileSize)
	var engine *engineStreams
	if plan.Runtime == domain.RuntimeDocker {
		if engine, err = openEngineStreams(); err != nil {
			return nil, err
		}
		keep = engine
	}
	var drains sync.WaitGroup
	for source, stream := range map[journal.Source]**os.File{journal.Stdout: &o.stdout, journal.Stderr: &o.stderr} {
		r, w, err := os.Pipe()
		if err != nil {
			return nil, err
		}
		*stream = w
		drains.Go(func() { o.drain(r, source, keep) })
	}
	// Jobs that have no output of their own, such as cron's, often write to /proc/1/fd/1.
	// Standard error stays the engine's, which is where a crash of the supervisor must go.
	engine.leadStdout(o.stdout)
	go func() {
		defer close(o.done)
		o.printNotes()
		engine.restoreStdout()
		_, _ = o.stdout.Close(), o.stderr.Close()
		drains.Wait()
	}()
	return o, nil
}

// keeper has the output for `service logs`.
type keeper interface {
	// Drain takes what r yields until it ends.
	Drain(r io.Reader, stderr bool)
}

func (o *output) drain(r io.Reader, source journal.Source, keep keeper) {
	if o.journal != nil {
		lines := o.journal.Lines(source)
		defer lines.Flush()
		r = io.TeeReader(r, lines)
	}
	keep.Drain(r, source == journal.Stderr)
}

// engineStreams are a container's own streams. They are nil for a process.
type engineStreams struct{ stdout, stderr *os.File }

// openEngineStreams copies the descriptors, since the runtime ends a program whose write to 1 or 2 finds no reader.
func openEngineStreams() (*engineStreams, error) {
	stdout, outErr := unix.FcntlInt(uintptr(unix.Stdout), unix.F_DUPFD_CLOEXEC, 0)
	stderr, errErr := unix.FcntlInt(uintptr(unix.Stderr), unix.F_DUPFD_CLOEXEC, 0)
	if err := errors.Join(outErr, errErr); err != nil {
		return nil, fmt.Errorf("take over the container's output: %w", err)
	}
	return &engineStreams{stdout: os.NewFile(uintptr(stdout), "stdout"), stderr: os.NewFile(uintptr(stderr), "stderr")}, nil
}

func (e *engineStreams) Drain(r io.Reader, stderr bool) {
	to := e.stdout
	if stderr {
		to = e.stderr
	}
	buffer := make([]byte, 16<<10)
	for {
		n, err := r.Read(buffer)
		_, _ = to.Write(buffer[:n]) // an engine that has gone must not stall the command
		if err != nil {
			return
		}
	}
}

func (e *engineStreams) leadStdout(to *os.File) {
	if e != nil {
		_ = unix.Dup2(int(to.Fd()), unix.Stdout) // or else it still reaches the engine
	}
}

func (e *engineStreams) restoreStdout() {
	if e != nil {
		e.leadStdout(e.stdout)
	}
}

// note adds a line of ours to the command's output, unless that is backed up.
func (o *output) note(text string) {
	select {
	case o.notes <- text:
	default:
	}
}

func (o *output) printNotes() {
	for {
		select {
		case text := <-o.notes:
			_, _ = fmt.Fprintln(o.stderr, "serviced:", text)
		case <-o.closing:
			if len(o.notes) == 0 {
				return
			}
		}
	}
}

// giveTo lets another user open /dev/stdout and /dev/stderr, as many servers do.
// Where that is refused, the inherited descriptors still work.
func (o *output) giveTo(uid int) {
	_, _ = o.stdout.Chown(uid, -1), o.stderr.Chown(uid, -1)
}

// close may be repeated. Later notes are dropped.
func (o *output) close() {
	o.closed.Do(func() {
		close(o.closing)
		awaitBriefly(o.done)
	})
}
