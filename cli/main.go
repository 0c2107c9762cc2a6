package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"serviced/cli/internal/conf"
	"serviced/domain"
	"serviced/internal/loadworker"
	"serviced/node"
	"serviced/scheduler/strategy"
)

// echoWindow is how soon after a signal another is taken for the same one.
const echoWindow = 100 * time.Millisecond

// Main is the whole program, and never returns. Hosts run the same binary inside every container to supervise it,
// so a main function should do nothing else.
func Main(options ...Option) {
	// The supervisor handles signals in its own way, and its arguments are not ours to read.
	if len(os.Args) > 1 && os.Args[1] == "supervise" {
		os.Exit(node.Supervise(os.Args[2:]))
	}
	if len(os.Args) > 1 && os.Args[1] == domain.LoadWorkerCommandWord {
		os.Exit(loadworker.Main(untilSignalled(), os.Getenv, os.Stderr))
	}
	os.Exit(Run(untilSignalled(), os.Args, os.Stdin, os.Stdout, os.Stderr, append(options, withSystemFile(conf.SystemFile))...))
}

// untilSignalled is cancelled by the first SIGINT, SIGTERM or SIGHUP. A second of the first two ends the process at once.
func untilSignalled() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		<-signals
		cancel()
		// A closing terminal sends several SIGHUPs, and timeout(1) signals both a process and its group.
		for first := time.Now(); <-signals == syscall.SIGHUP || time.Since(first) < echoWindow; { //nolint:revive // the condition does the work
		}
		os.Exit(exitFailure)
	}()
	return ctx
}

// Option adds to what the program can do. If one is faulty, every command fails and says why.
type Option func(*extensions) error

// WithStrategy lets pools and services choose one more strategy, whose name begins with "x-". All of a cluster's masters must have it.
func WithStrategy(name string, s strategy.Strategy) Option {
	return func(e *extensions) error { return e.strategies.Add(name, s) }
}

// extensions are what the options come to. They reach the commands in their context.
type extensions struct {
	strategies strategy.Registry
	// systemFile is empty if the machine's settings are not to be read.
	systemFile string
}

type extensionsKey struct{}

func extend(ctx context.Context, options []Option) (context.Context, error) {
	e := extensionsOf(ctx)
	for _, option := range options {
		if err := option(&e); err != nil {
			return nil, err
		}
	}
	return context.WithValue(ctx, extensionsKey{}, e), nil
}

func extensionsOf(ctx context.Context) extensions {
	if e, extended := ctx.Value(extensionsKey{}).(extensions); extended {
		return e
	}
	return extensions{strategies: strategy.Builtin()}
}
