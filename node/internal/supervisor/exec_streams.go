package supervisor

import (
	"errors"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"serviced/domain"
	"serviced/internal/terminal"
)

const (
	// lateOutput is how long output is awaited after the command's exit. What it left running may hold a stream for good.
	lateOutput = 500 * time.Millisecond
	// maxBuffered is more than a pipe or a terminal holds.
	maxBuffered = 2 << 20
	endOfInput  = 'D' & 0x1f
)

// errandStreams are both ends of a command's terminal, or of its three pipes.
type errandStreams struct {
	theirs     [3]*os.File
	input      *os.File
	outputs    map[terminal.Kind]*os.File
	isTerminal bool
}

func openStreams(wanted *domain.Terminal, owner *syscall.Credential) (s *errandStreams, err error) {
	if wanted != nil {
		s, err = openTerminal(wanted.Window)
	} else {
		s, err = openPipes()
	}
	if err == nil && owner != nil {
		for _, file := range s.theirs {
			_ = file.Chown(int(owner.Uid), -1) // as in output.giveTo
		}
	}
	return s, err
}

func openPipes() (*errandStreams, error) {
	stdin, input, inErr := os.Pipe()
	output, stdout, outErr := os.Pipe()
	complaints, stderr, errErr := os.Pipe()
	return &errandStreams{
		theirs: [3]*os.File{stdin, stdout, stderr}, input: input,
		outputs: map[terminal.Kind]*os.File{terminal.Stdout: output, terminal.Stderr: complaints},
	}, errors.Join(inErr, outErr, errErr)
}

func openTerminal(size domain.Window) (*errandStreams, error) {
	blocking, theirs, err := pty.Open()
	if err != nil {
		return nil, err
	}
	defer blocking.Close()
	// Only a file that is non-blocking when it is made takes deadlines.
	fd, err := unix.FcntlInt(blocking.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err == nil {
		err = unix.SetNonblock(fd, true)
	}
	if err != nil {
		return nil, err
	}
	ours := os.NewFile(uintptr(fd), blocking.Name())
	s := &errandStreams{
		theirs: [3]*os.File{theirs, theirs, theirs}, input: ours, outputs: map[terminal.Kind]*os.File{terminal.Stdout: ours}, isTerminal: true,
	}
	s.resize(size)
	return s, nil
}

// connect gives the command its streams, and a session of its own.
func (s *errandStreams) connect(attr *syscall.ProcAttr) {
	attr.Files = []uintptr{s.theirs[0].Fd(), s.theirs[1].Fd(), s.theirs[2].Fd()}
	attr.Sys.Setpgid, attr.Sys.Setsid, attr.Sys.Setctty = false, true, s.isTerminal
}

func (s *errandStreams) closeTheirs() {
	for _, file := range s.theirs {
		_ = file.Close()
	}
}

// withDescriptor is File.Fd for a file that must stay non-blocking.
func withDescriptor(file *os.File, use func(fd int)) {
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { use(int(fd)) })
	}
}

// resize does nothing to a pipe.
func (s *errandStreams) resize(size domain.Window) {
	withDescriptor(s.input, func(fd int) {
		_ = unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: size.Rows, Col: size.Columns})
	})
}

// feed passes on the operator's frames. What a command no longer reads is dropped.
func (s *errandStreams) feed(flow *terminal.Flow) {
	for midLine := false; ; {
		frame, err := flow.Next()
		var size domain.Window
		switch {
		case err != nil:
			return
		case frame.Kind == terminal.Stdin && len(frame.Payload) > 0:
			_, _ = s.input.Write(frame.Payload)
			midLine = frame.Payload[len(frame.Payload)-1] != '\n'
		case frame.Kind == terminal.Resize && frame.Decode(&size) == nil:
			s.resize(size)
		case frame.Kind != terminal.StdinEnd:
		case !s.isTerminal:
			_ = s.input.Close()
		case midLine: // the first only ends the line
			_, _ = s.input.Write([]byte{endOfInput, endOfInput})
		default:
			_, _ = s.input.Write([]byte{endOfInput})
		}
	}
}

// copyOutput starts to send the output. After the command's exit, drain returns once all that it wrote has been sent.
func (s *errandStreams) copyOutput(flow *terminal.Flow) (drain func()) {
	var copies sync.WaitGroup
	for kind, file := range s.outputs {
		copies.Go(func() {
			if _, err := io.Copy(flow.Writer(kind), file); errors.Is(err, os.ErrDeadlineExceeded) {
				_, _ = io.CopyN(flow.Writer(kind), buffered{file}, maxBuffered) // a slow client used up the time
			}
		})
	}
	return func() {
		for _, file := range s.outputs {
			_ = file.SetReadDeadline(time.Now().Add(lateOutput))
		}
		copies.Wait()
	}
}

// buffered reads what a file has ready, whatever its deadline.
type buffered struct{ file *os.File }

func (b buffered) Read(p []byte) (n int, _ error) {
	withDescriptor(b.file, func(fd int) { n, _ = unix.Read(fd, p) })
	if n <= 0 {
		return 0, io.EOF
	}
	return n, nil
}
