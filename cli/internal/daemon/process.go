// Package daemon wires the parts into the three daemons: server, agent and dev.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"serviced/domain"
	"serviced/internal/diskfile"
	"serviced/internal/monitor"
	"serviced/internal/rpc"
	"serviced/scheduler/strategy"
)

// Options are what every daemon takes.
type Options struct {
	DataDir string
	Listen  string
	// Advertise is the HOST[:PORT] at which other machines reach this one. By default it is worked out.
	Advertise string
	Name      string
	Version   string
	Log       *slog.Logger
	// Strategies are those that a master knows.
	Strategies strategy.Registry
	// Started is called once the daemon has been set up. It may be nil.
	Started func() error
}

// process is what the roles of one daemon share: a data directory, a port, and an order of stopping.
type process struct {
	Options
	listener net.Listener
	server   *rpc.Server
	metrics  *monitor.Registry
	failed   chan struct{}
	cleanups []func() error
}

func openProcess(options Options) (_ *process, err error) {
	if err := domain.ValidateName("the name", options.Name); err != nil {
		return nil, err
	}
	if options.DataDir, err = filepath.Abs(options.DataDir); err != nil {
		return nil, err
	}
	p := &process{Options: options, server: rpc.NewServer(options.Log), metrics: monitor.NewRegistry(options.Version), failed: make(chan struct{}, 1)}
	lock, err := lockDir(p.DataDir)
	if err != nil {
		return nil, err
	}
	p.onClose(lock.Close)
	if p.listener, err = listen(p.Listen); err != nil {
		return nil, errors.Join(err, p.close())
	}
	p.onClose(func() error {
		_ = p.listener.Close() // serving closes it too
		return nil
	})
	return p, nil
}

const lockName = "lock"

func lockDir(dir string) (*os.File, error) {
	var lock *os.File
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		lock, err = os.OpenFile(filepath.Join(dir, lockName), os.O_CREATE|os.O_RDWR, 0o600)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the data directory: %w; choose another with --data-dir", err)
	}
	take := func() error { return syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) }
	if err = take(); errors.Is(err, syscall.EWOULDBLOCK) { // `host register` holds it for a moment, to see whether a daemon does
		time.Sleep(waitingLook)
		err = take()
	}
	if err != nil {
		_ = lock.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, fmt.Errorf("another serviced is using %s; stop it, or choose another directory with --data-dir", dir)
		}
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	}
	return lock, nil
}

func (p *process) onClose(cleanup func() error) { p.cleanups = append(p.cleanups, cleanup) }

// start runs parts side by side until close reaches them. One that fails before that ends the daemon.
func (p *process) start(ctx context.Context, parts ...func(context.Context) error) {
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	errs := make([]error, len(parts))
	for i, part := range parts {
		running.Go(func() {
			if errs[i] = part(ctx); errs[i] != nil {
				select {
				case p.failed <- struct{}{}:
				default:
				}
			}
		})
	}
	p.onClose(func() error {
		stop()
		running.Wait()
		return errors.Join(errs...)
	})
}

func (p *process) serve(ctx context.Context) {
	p.start(ctx, func(ctx context.Context) error { return p.server.Serve(ctx, p.listener) })
}

// close stops what was started, last first.
func (p *process) close() error {
	var errs []error
	for _, cleanup := range slices.Backward(p.cleanups) {
		errs = append(errs, cleanup())
	}
	return errors.Join(errs...)
}

// run sets a daemon up, and keeps it until ctx ends or a part fails.
func run(ctx context.Context, options Options, setUp func(context.Context, *process) error) error {
	p, err := openProcess(options)
	if err != nil {
		return err
	}
	if err = setUp(ctx, p); err == nil && p.Started != nil {
		if err = p.Started(); diskfile.IsFull(err) {
			p.Log.Warn("cannot remember the flags, so give them again at the next start", "error", err)
			err = nil
		}
	}
	if err != nil && ctx.Err() == nil {
		return errors.Join(err, p.close())
	}
	select {
	case <-ctx.Done():
	case <-p.failed:
	}
	return p.close()
}
