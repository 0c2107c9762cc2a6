// Package process runs supervisors as detached processes of the host.
//
// It keeps no process IDs, which may be reused. A supervisor holds a named pipe open for as long
// as anything of its instance runs, and a lock through which the kernel names it.
package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"serviced/domain"
	"serviced/internal/await"
	"serviced/node/internal/driver"
	"serviced/node/internal/instance"
	"serviced/node/internal/logfile"
)

// killPatience is how long a killed supervisor may take to go.
const killPatience = 10 * time.Second

// Driver is the process runtime of one host.
type Driver struct {
	root    string
	started await.Signal // tells Watch that there is a new supervisor
}

// New returns the driver of a host whose instance directories lie under root.
func New(root string) *Driver { return &Driver{root: root, started: await.NewSignal()} }

// crashFile takes the supervisor's own standard error.
func crashFile(dir instance.Dir) string { return dir.Join("supervisor.log") }

// Check implements driver.Driver.
func (d *Driver) Check(context.Context) error {
	if _, err := os.Stat("/bin/sh"); err != nil {
		return fmt.Errorf("processes need a shell on the host: %w", err)
	}
	return nil
}

// Fetch implements driver.Driver. There is nothing to get, but much that must not run here.
func (d *Driver) Fetch(_ context.Context, spec *domain.InstanceSpec, _ func()) error {
	if spec.Image != "" {
		return fmt.Errorf("it is assigned as a process, but its command belongs in the image %s", spec.Image)
	}
	return nil
}

// TryCards implements driver.Driver. A process sees all of the host's devices.
func (d *Driver) TryCards(context.Context, driver.Launch) error { return nil }

// List implements driver.Driver.
func (d *Driver) List(context.Context) (map[string]driver.Unit, error) {
	keys, err := instance.List(d.root)
	if err != nil {
		return nil, fmt.Errorf("list the processes: %w", err)
	}
	units := make(map[string]driver.Unit, len(keys))
	for _, key := range keys {
		dir := instance.At(d.root, key)
		running, err := alive(dir)
		if err != nil {
			return nil, fmt.Errorf("list the processes: %w", err)
		}
		if running {
			units[key] = driver.Unit{Running: true}
		} else if output, err := os.ReadFile(crashFile(dir)); err == nil {
			first, _, _ := strings.Cut(string(output), "\n")
			units[key] = driver.Unit{LastWords: first}
		}
	}
	return units, nil
}

// Watch implements driver.Driver.
func (d *Driver) Watch(ctx context.Context, changed func()) {
	var waiters sync.WaitGroup
	defer waiters.Wait()
	watched := map[string]bool{}
	ended := make(chan string)
	for {
		keys, _ := instance.List(d.root) // List reports this failure
		for _, key := range keys {
			if watched[key] {
				continue
			}
			dir := instance.At(d.root, key)
			if running, _ := alive(dir); !running {
				continue
			}
			watched[key] = true
			waiters.Go(func() {
				_ = awaitEnd(ctx, dir) // any return means "look again"
				select {
				case ended <- key:
				case <-ctx.Done():
				}
			})
		}
		changed()
		select {
		case key := <-ended:
			delete(watched, key)
		case <-d.started:
		case <-ctx.Done():
			return
		}
	}
}

// Remove implements driver.Driver.
func (d *Driver) Remove(ctx context.Context, key string, grace time.Duration) error {
	dir := instance.At(d.root, key)
	if grace > 0 && end(ctx, dir, syscall.SIGTERM, grace) == nil {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err() // the grace was cut short, not used up
	}
	if err := end(ctx, dir, syscall.SIGKILL, killPatience); err != nil {
		return fmt.Errorf("kill the supervisor: %w", err)
	}
	return nil
}

// Kill implements driver.Driver. The supervisor's guard takes the command with it.
func (d *Driver) Kill(_ context.Context, key string) error {
	switch sent, err := signalSupervisor(instance.At(d.root, key), syscall.SIGKILL); {
	case err != nil:
		return fmt.Errorf("kill the supervisor: %w", err)
	case !sent:
		return domain.Errorf(domain.NotFound, "it has no process")
	default:
		return nil
	}
}

// end signals the supervisor and waits until nothing of the instance runs.
func end(ctx context.Context, dir instance.Dir, signal syscall.Signal, patience time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		if running, err := alive(dir); err != nil || !running {
			return err
		}
		sent, err := signalSupervisor(dir, signal)
		if err != nil {
			return err
		}
		if sent {
			return awaitEnd(ctx, dir)
		}
		select { // it has yet to take its lock, or has just lost it
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// Logs implements driver.Driver.
func (d *Driver) Logs(ctx context.Context, key string, options domain.LogOptions, stdout, stderr io.Writer) error {
	dir := instance.At(d.root, key)
	if _, err := os.Stat(string(dir)); errors.Is(err, fs.ErrNotExist) {
		return domain.Errorf(domain.NotFound, "it has no process")
	}
	return logfile.Read(ctx, dir.Output(), options, stdout, stderr)
}
