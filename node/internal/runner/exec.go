package runner

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"serviced/domain"
	"serviced/internal/terminal"
	"serviced/node/internal/driver"
	"serviced/node/internal/instance"
)

// hangUpPatience is how long a command's supervisor may take to go, once its input has closed.
const hangUpPatience = 15 * time.Second

// Exec runs an operator's command, passes frames between it and the client, and returns its exit code.
// It ends the command if ctx ends, the client goes away or Run returns.
func (r *Runner) Exec(ctx context.Context, order domain.TaskOrder, client terminal.Conn) (int, error) {
	last := r.published.Load()
	if last == nil {
		return 0, r.stillStarting()
	}
	executor, able := r.drivers[order.Runtime].(driver.Executor)
	if !able || !r.allows(order.Runtime) {
		return 0, domain.Errorf(domain.Conflict, "host %s does not use the runtime %q", r.cfg.Name, order.Runtime)
	}
	supervisor, err := r.copies.Current()
	if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-r.returned:
			cancel(errors.New("the agent is stopping"))
		case <-ctx.Done():
		}
	}()

	launch, errand := driver.Launch{Key: order.Key, Supervisor: supervisor}, &instance.Errand{Task: order.Task}
	var link *driver.Link
	if order.Spec == nil {
		launch.Dir = r.dir(slotID{runtime: order.Runtime, key: order.Key})
		if beside := r.ledger.user(launch.Dir); beside != nil && beside.writes() && order.Runtime == domain.RuntimeProcess {
			guest := *beside
			guest.id.key, guest.Shell, guest.Name = newShellKey(), true, "a command attached to "+beside.Name
			guest.dir = instance.At(r.shellRoot(order.Runtime), guest.id.key)
			defer r.closeShell(ctx, guest.id)
			if err := guest.dir.Create(); err != nil {
				return 0, err
			}
			if err := r.ledger.admitShell(ctx, &guest); err != nil {
				return 0, err
			}
			errand.Quiet = guest.dir
		}
		r.ledger.awaitThaw(ctx, launch.Dir)
		link, err = enter(ctx, executor, launch, errand, last.report)
	} else {
		launch.Key, launch.Spec = newShellKey(), order.Spec
		launch.Dir = instance.At(r.shellRoot(order.Runtime), launch.Key)
		defer r.closeShell(ctx, slotID{runtime: order.Runtime, key: launch.Key})
		link, err = r.openShell(ctx, order.Runtime, executor, launch, errand, client)
	}
	if err != nil {
		return 0, fmt.Errorf("on host %s: %w", r.cfg.Name, err)
	}
	// The command's words may hold a password.
	r.log.Info("running an operator's command", "in", launch.Key, "shell", errand.Fresh)
	return r.relay(ctx, link, errand, client)
}

func enter(ctx context.Context, executor driver.Executor, launch driver.Launch, errand *instance.Errand, report domain.Report) (link *driver.Link, err error) {
	state, assigned := report.Instances[launch.Key]
	if !assigned || !validKey(launch.Key) {
		return nil, domain.Errorf(domain.Conflict, "the instance has not started yet, or is gone")
	}
	if errand.Plan, err = launch.Dir.ReadPlan(); err == nil {
		link, err = executor.Enter(ctx, launch)
	}
	if errors.Is(err, fs.ErrNotExist) || domain.KindOf(err) == domain.NotFound {
		reason := strings.TrimSuffix(fmt.Sprintf("%s: %s", state.State, state.Message), ": ")
		return nil, domain.Errorf(domain.Conflict, "the instance does not run; it is %s", reason)
	}
	return link, err
}

func (r *Runner) openShell(ctx context.Context, runtime domain.Runtime, executor driver.Executor, launch driver.Launch,
	errand *instance.Errand, client terminal.Conn,
) (*driver.Link, error) {
	pulling := func() { terminal.Notify(client, fmt.Sprintf("pulling %s on host %s", launch.Spec.Image, r.cfg.Name)) }
	if err := r.drivers[runtime].Fetch(ctx, launch.Spec, pulling); err != nil {
		return nil, err
	}
	// The directory comes first, since it is how the next agent knows what this one may have left.
	if err := launch.Dir.Create(); err != nil {
		return nil, err
	}
	errand.Fresh = true
	spec := *launch.Spec
	spec.Exports, launch.Spec = nil, &spec
	if !r.switchboard.covers(spec.AppID) && (len(spec.Imports) > 0 || runtime == domain.RuntimeDocker) {
		terminal.Notify(client, fmt.Sprintf("host %s has no routes of this application, so its imports and names may lead nowhere: "+
			"a host gets them while it runs one of the application's instances", r.cfg.Name))
	}
	if err := r.mountShell(ctx, runtime, &launch); err != nil {
		return nil, err
	}
	if _, err := r.connect(runtime, &launch); err != nil {
		return nil, err
	}
	launch.Env = append(launch.Env, "SERVICED_IS_SERVICE_SHELL=true")
	return executor.Open(ctx, launch, errand)
}

func (r *Runner) mountShell(ctx context.Context, runtime domain.Runtime, launch *driver.Launch) error {
	u := newUser(slotID{runtime: runtime, key: launch.Key}, launch.Dir, launch.Spec)
	u.Shell, u.Name = true, "a shell of "+launch.Spec.Path
	for _, v := range u.Volumes {
		if why := launch.Spec.Volumes[v.Name].Locked; why != "" {
			return domain.Errorf(domain.Conflict, "the volume %s cannot be used for now: %s", v.Name, why)
		}
	}
	if err := r.ledger.admitShell(ctx, u); err != nil {
		return err
	}
	return r.mount(ctx, u, launch)
}

func (r *Runner) relay(ctx context.Context, link *driver.Link, errand *instance.Errand, client terminal.Conn) (int, error) {
	defer link.Drop()
	command := terminal.NewPipe(link.Out, link.In, terminal.MaxRequest, func() {
		time.AfterFunc(hangUpPatience, link.Drop)
		_ = link.In.Close()
	})
	if ctx.Err() != nil {
		command.Close() // at once, so that the command never starts
	}
	defer context.AfterFunc(ctx, command.Close)()
	code, err := terminal.Relay(client, command, errand, func(cause error) error {
		why := cause.Error()
		switch {
		case ctx.Err() != nil:
			why = context.Cause(ctx).Error()
		case errors.Is(cause, io.EOF), errors.Is(cause, io.ErrUnexpectedEOF):
			why = "its instance or container was stopped or killed"
		}
		return domain.Errorf(domain.Uncertain, "the command was cut off on host %s: %s", r.cfg.Name, cmp.Or(link.Complaint.String(), why))
	})
	command.Close()
	_, _ = io.Copy(io.Discard, link.Out) // until its supervisor has gone
	return code, err
}

func (r *Runner) shellRoot(runtime domain.Runtime) string {
	return filepath.Join(r.cfg.DataDir, "shells", string(runtime))
}

func newShellKey() string { return strings.ToLower(rand.Text()[:12]) }

func (r *Runner) closeShell(ctx context.Context, id slotID) {
	ctx = context.WithoutCancel(ctx)
	if err := r.discardShell(ctx, id.runtime, id.key); err != nil {
		r.log.Warn("cannot remove what is left of a shell; will keep trying", "shell", id.key, "error", err)
		go r.sweepShells(ctx, []slotID{id})
	}
}

func (r *Runner) discardShell(ctx context.Context, runtime domain.Runtime, key string) error {
	dir := instance.At(r.shellRoot(runtime), key)
	r.disconnect(dir)
	if executor, able := r.drivers[runtime].(driver.Executor); able {
		if err := executor.Discard(ctx, key); err != nil {
			return err
		}
	}
	r.ledger.drop(dir)
	return dir.Remove()
}

// shellSweeper lists the shells that an earlier agent left, before this one can open any, and returns the job of removing them.
func (r *Runner) shellSweeper(ctx context.Context) func() {
	var left []slotID
	for _, runtime := range knownRuntimes {
		keys, _ := instance.List(r.shellRoot(runtime)) // the next shell reports a directory that cannot be read
		for _, key := range keys {
			id := slotID{runtime: runtime, key: key}
			left = append(left, id)
			r.ledger.recall(id, instance.At(r.shellRoot(runtime), key), nil)
		}
	}
	return func() { r.sweepShells(ctx, left) }
}

// sweepShells keeps trying for as long as the agent runs, since a shell's volumes count as used until it is gone.
func (r *Runner) sweepShells(ctx context.Context, left []slotID) {
	for {
		left = slices.DeleteFunc(left, func(id slotID) bool { return r.discardShell(ctx, id.runtime, id.key) == nil })
		if len(left) == 0 {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-r.returned:
			return
		case <-time.After(surveyInterval): // the engine may be away
		}
	}
}
