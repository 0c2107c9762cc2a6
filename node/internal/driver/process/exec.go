package process

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"

	"serviced/domain"
	"serviced/node/internal/driver"
	"serviced/node/internal/instance"
)

// Enter implements driver.Executor.
func (d *Driver) Enter(ctx context.Context, launch driver.Launch) (*driver.Link, error) {
	if running, err := alive(launch.Dir); err != nil || !running {
		return nil, cmp.Or(err, domain.Errorf(domain.NotFound, "it has no process"))
	}
	link, err := startErrand(launch)
	if err != nil {
		return nil, err
	}
	go func() {
		// As in a container, the command does not outlive the instance.
		if awaitEnd(ctx, launch.Dir) == nil {
			_ = link.In.Close()
		}
	}()
	return link, nil
}

// Open implements driver.Executor.
func (d *Driver) Open(_ context.Context, launch driver.Launch, errand *instance.Errand) (*driver.Link, error) {
	if err := os.MkdirAll(launch.Dir.Work(), 0o700); err != nil {
		return nil, err
	}
	// The directory has one owner, who must be the command's user.
	spec := *launch.Spec
	spec.RunAs, launch.Spec = cmp.Or(errand.Task.User, spec.RunAs), &spec
	errand.Plan, errand.Scratch = planFor(launch, os.Geteuid() == 0), launch.Dir
	if errand.Plan.User != "" {
		if err := letThrough(launch.Dir, errand.Plan); err != nil {
			return nil, err
		}
	}
	return startErrand(launch)
}

// Discard implements driver.Executor. A process ends with its input, and has only its directory.
func (d *Driver) Discard(context.Context, string) error { return nil }

func startErrand(launch driver.Launch) (*driver.Link, error) {
	argv := launch.Supervisor.Command(launch.Supervisor.Dir, "supervise", instance.ErrandWord)
	out, written := io.Pipe()
	complaint := &driver.FirstLine{}
	cmd := &exec.Cmd{
		Path: argv[0], Args: argv, Env: inherited(), Dir: launch.Dir.Work(), Stdout: written, Stderr: complaint,
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	in, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start the command's supervisor: %w", err)
	}
	go func() { written.CloseWithError(cmd.Wait()) }()
	return &driver.Link{In: in, Out: out, Complaint: complaint, Drop: func() { _, _ = in.Close(), out.Close() }}, nil
}
