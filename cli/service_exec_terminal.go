package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"golang.org/x/term"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/web/client"
)

const exitInterrupted = 128 + int(syscall.SIGINT)

// exec connects a command to this process's streams, and turns its exit code into an error.
func (s *session) exec(serviceID string, command api.Exec) error {
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	streams := client.Streams{Stdout: s.App.Writer, Stderr: s.App.ErrWriter, OnNotice: func(text string) { s.notef("%s", text) }}
	if s.Bool("interactive") {
		streams.Stdin = s.App.Reader
	}
	keyboard, screen := asTerminal(streams.Stdin), asTerminal(streams.Stdout)
	if s.Bool("tty") || keyboard != nil && screen != nil && !s.IsSet("tty") && !s.Bool("no-tty") {
		screen = cmp.Or(screen, keyboard)
		streams.Resized = followWindow(ctx, screen)
		command.Terminal = &domain.Terminal{Window: windowOf(screen), Type: os.Getenv("TERM")}
	}
	restore := func() {}
	if command.Terminal != nil && keyboard != nil {
		// Until the command starts, Ctrl-C must still interrupt the wait for an image or a prereq.
		streams.OnStart = func() (err error) {
			restore, err = makeRaw(ctx, cancel, keyboard)
			return err
		}
	}
	defer func() { restore() }()

	code, err := s.cluster.Exec(ctx, serviceID, command, streams)
	switch {
	case errors.Is(err, context.Canceled):
		return exitCodeError(exitInterrupted)
	case err == nil && code != 0:
		return exitCodeError(code)
	default:
		return err
	}
}

func asTerminal(stream any) *os.File {
	if file, ok := stream.(*os.File); ok && isTerminal(file) {
		return file
	}
	return nil
}

// makeRaw passes every key on. It catches the signals that would end the process with the terminal left that way.
func makeRaw(ctx context.Context, interrupt func(), keyboard *os.File) (restore func(), err error) {
	fd := int(keyboard.Fd())
	before, err := term.MakeRaw(fd)
	if err != nil {
		return func() {}, fmt.Errorf("put the terminal in raw mode: %w", err)
	}
	signalled, stop := signal.NotifyContext(ctx, syscall.SIGHUP, syscall.SIGQUIT)
	pipes := make(chan os.Signal, 1)
	signal.Notify(pipes, syscall.SIGPIPE) // the write fails instead
	reset := sync.OnceFunc(func() { _ = term.Restore(fd, before) })
	// This does not wait for the command's output, which may be held up.
	context.AfterFunc(signalled, func() { reset(); interrupt() })
	return func() { reset(); stop(); signal.Stop(pipes) }, nil
}

// windowOf is the size of a terminal, or the customary size if there is none or it has none.
func windowOf(screen *os.File) domain.Window {
	if screen != nil {
		if columns, rows, err := term.GetSize(int(screen.Fd())); err == nil && columns > 0 && rows > 0 {
			return domain.Window{Rows: uint16(rows), Columns: uint16(columns)}
		}
	}
	return domain.Window{Rows: 24, Columns: 80}
}

// followWindow reports each new size until ctx ends.
func followWindow(ctx context.Context, screen *os.File) <-chan domain.Window {
	sizes, changes := make(chan domain.Window), make(chan os.Signal, 1)
	signal.Notify(changes, syscall.SIGWINCH)
	go func() {
		defer signal.Stop(changes)
		for {
			select {
			case <-changes:
			case <-ctx.Done():
				return
			}
			select {
			case sizes <- windowOf(screen):
			case <-ctx.Done():
				return
			}
		}
	}()
	return sizes
}
