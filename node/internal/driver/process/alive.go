package process

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"

	"serviced/node/internal/instance"
)

func pipePath(dir instance.Dir) string { return dir.Join("alive") }

// holdPipe opens the instance's pipe for a new supervisor to inherit.
func holdPipe(dir instance.Dir) (*os.File, error) {
	if err := syscall.Mkfifo(pipePath(dir), 0o600); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, &fs.PathError{Op: "mkfifo", Path: pipePath(dir), Err: err}
	}
	return os.OpenFile(pipePath(dir), os.O_RDWR, 0)
}

// alive reports whether anyone holds the instance's pipe open for writing.
func alive(dir instance.Dir) (bool, error) {
	fd, err := syscall.Open(pipePath(dir), syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, &fs.PathError{Op: "open", Path: pipePath(dir), Err: err}
	}
	n, err := syscall.Read(fd, make([]byte, 1))
	return n != 0 || err != nil, syscall.Close(fd)
}

// awaitEnd returns nil once alive would report false.
func awaitEnd(ctx context.Context, dir instance.Dir) error {
	pipe, err := os.OpenFile(pipePath(dir), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer pipe.Close()
	defer context.AfterFunc(ctx, func() { _ = pipe.Close() })()
	for {
		_, err := pipe.Read(make([]byte, 1))
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, syscall.EAGAIN):
			time.Sleep(250 * time.Millisecond) // on macOS, Go cannot wait for a named pipe
		case err != nil:
			return err
		}
	}
}

// signalSupervisor signals whoever holds the instance's lock, and reports whether anyone does.
func signalSupervisor(dir instance.Dir, signal syscall.Signal) (bool, error) {
	pid, err := lockHolder(dir)
	if err != nil || pid == 0 {
		return false, err
	}
	// On Linux this handle is tied to the process and not to its number, so the second look settles it.
	supervisor, err := os.FindProcess(pid)
	if err != nil {
		return false, err
	}
	defer func() { _ = supervisor.Release() }()
	if again, err := lockHolder(dir); err != nil || again != pid {
		return false, err
	}
	err = supervisor.Signal(signal)
	if errors.Is(err, os.ErrProcessDone) {
		return false, nil
	}
	return err == nil, err
}

// lockHolder is 0 if the lock is free.
func lockHolder(dir instance.Dir) (int, error) {
	file, err := os.Open(dir.LockFile())
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	defer file.Close()
	lock := syscall.Flock_t{Type: syscall.F_WRLCK}
	if err := syscall.FcntlFlock(file.Fd(), syscall.F_GETLK, &lock); err != nil || lock.Type == syscall.F_UNLCK {
		return 0, err
	}
	if lock.Pid <= 0 {
		return 0, errors.New("it runs in a PID namespace that the agent cannot see")
	}
	return int(lock.Pid), nil
}
