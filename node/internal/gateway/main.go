package gateway

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"serviced/node/internal/logfile"
)

// Word follows `serviced supervise` on a gateway's command line.
const Word = "gateway"

const (
	// controlFD is the socket that the agent has made for a new gateway.
	controlFD = 3
	logBytes  = 1 << 20
)

// Main is a gateway's process, given the arguments that follow Word. It returns an exit code.
func Main(args []string) int {
	if len(args) != 1 || !filepath.IsAbs(args[0]) {
		fmt.Fprintln(os.Stderr, "usage: serviced supervise gateway SOCKET\nAgents run this. It is not meant to be run by hand.")
		return 2
	}
	// The agent looks for last words once the socket has closed.
	inherited := os.NewFile(controlFD, args[0])
	defer inherited.Close()
	if err := runProcess(args[0], inherited); err != nil {
		fmt.Fprintln(os.Stderr, "serviced supervise gateway:", err)
		return 1
	}
	return 0
}

func runProcess(socket string, inherited *os.File) error {
	signal.Ignore(syscall.SIGHUP)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	control, err := net.FileListener(inherited)
	if err != nil {
		return fmt.Errorf("take over the agent's socket: %w", err)
	}

	logs, lines := io.Pipe()
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		logfile.NewWriter(directory(filepath.Dir(socket)).logFile(), logBytes).Drain(logs, true)
	}()
	defer func() {
		_ = lines.Close()
		<-drained
	}()
	log := slog.New(slog.NewTextHandler(lines, &slog.HandlerOptions{ReplaceAttr: withoutTime}))
	return serve(ctx, socket, control, log.With("pid", os.Getpid()))
}

// withoutTime leaves the time to the log file, which stamps each line.
func withoutTime(groups []string, attr slog.Attr) slog.Attr {
	if len(groups) == 0 && attr.Key == slog.TimeKey {
		return slog.Attr{}
	}
	return attr
}
