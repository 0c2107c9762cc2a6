package supervisor

import (
	"fmt"
	"os"
	"sync"

	"serviced/domain"
	"serviced/node/internal/instance"
	"serviced/node/internal/logfile"
)

// logFileSize is the size of each of a process's two log files.
const logFileSize = 10 << 20

// output is where the command writes: the container's own streams, or pipes into a log file.
type output struct {
	stdout, stderr *os.File
	notes          chan string
	closing        chan struct{}
	done           chan struct{}
}

func openOutput(dir instance.Dir, plan *instance.Plan) (*output, error) {
	o := &output{
		stdout: os.Stdout, stderr: os.Stderr,
		notes: make(chan string, 16), closing: make(chan struct{}), done: make(chan struct{}),
	}
	var drains sync.WaitGroup
	piped := plan.Runtime == domain.RuntimeProcess
	if piped {
		log := logfile.NewWriter(dir.Output(), logFileSize)
		for _, stream := range []**os.File{&o.stdout, &o.stderr} {
			r, w, err := os.Pipe()
			if err != nil {
				return nil, err
			}
			*stream = w
			drains.Go(func() { log.Drain(r, stream == &o.stderr) })
		}
	}
	go func() {
		defer close(o.done)
		o.printNotes()
		if piped {
			_, _ = o.stdout.Close(), o.stderr.Close()
			drains.Wait()
		}
	}()
	return o, nil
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

func (o *output) close() {
	close(o.closing)
	awaitBriefly(o.done)
}
