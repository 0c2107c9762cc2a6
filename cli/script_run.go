package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"serviced/cli/internal/script"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/pki"
)

// scriptRun is one run of a script on one application.
type scriptRun struct {
	*session
	file  string
	steps []script.Step
	app   api.ServiceSummary
	// fallback is the snapshot of the last SNAPSHOT step, and before is how the services stood then.
	fallback string
	before   []api.ServiceStatus
	// commits are the snapshots that came with SVC_EXEC COMMIT.
	commits []string
}

func (r *scriptRun) run() error {
	for i, step := range r.steps {
		r.notef("Step %d of %d: %s", i+1, len(r.steps), step.Text)
		err := r.ctx.Err()
		if err == nil {
			err = r.do(step)
		}
		if err != nil {
			cause := err.Error() // a command's exit code must not become ours
			if r.ctx.Err() != nil {
				cause = "interrupted"
			}
			return r.undo(fmt.Sprintf("%s:%d: %s: %s", r.file, step.Line, step.Verb, cause), i > 0)
		}
	}
	for _, id := range r.commits {
		if _, err := r.cluster.RemoveSnapshot(r.ctx, id); err != nil {
			r.warn(fmt.Sprintf("snapshot %s, of a COMMIT, is left to expire: %v", id, err))
		}
	}
	r.notef("The script has succeeded.")
	return nil
}

// do looks its paths up afresh, as an earlier step may have changed the services.
func (r *scriptRun) do(step script.Step) error {
	var services []api.ServiceStatus
	err := r.poll("nothing more is run", func() (done bool, err error) {
		services, err = r.services()
		return err == nil, err
	})
	if err != nil {
		return err
	}
	targets, err := findPaths(services, step.Paths)
	if err != nil {
		return err
	}
	switch step.Verb {
	case script.Snapshot:
		return r.snapshot(step, services)
	case script.Use:
		use := api.ImageUse{Image: step.Image, Replace: step.Replace}
		if len(targets) > 0 {
			use.ServiceID = targets[0].ID
		}
		return r.tell(r.cluster.UseImage(r.ctx, r.app.ID, use))
	case script.Wait:
		return r.wait(step, targets)
	case script.Run:
		return r.exec(targets[0].ID, api.Exec{Mode: api.ExecRun, Name: step.Args[0], Args: step.Args[1:]})
	case script.Exec:
		return r.shell(step, targets[0].ID)
	default:
		send := map[script.Verb]func(context.Context, api.Control) (api.Result, error){
			script.Start: r.cluster.Start, script.Stop: r.cluster.Stop, script.Restart: r.cluster.Restart,
		}[step.Verb]
		return r.tell(send(r.ctx, api.Control{Targets: []api.Target{{ID: targets[0].ID}}, Alone: !step.Recursive}))
	}
}

func (r *scriptRun) tell(result api.Result, err error) error {
	if err == nil {
		r.warn(result.Warnings...)
		r.notef("That changed %s.", counted(len(result.IDs), "service"))
	}
	return err
}

func (r *scriptRun) snapshot(step script.Step, services []api.ServiceStatus) error {
	request := api.NewSnapshot{Origin: domain.OriginScript, Tag: step.Tag, Description: fmt.Sprintf("line %d of script %s", step.Line, filepath.Base(r.file))}
	result, err := r.cluster.AddSnapshot(r.ctx, r.app.ID, request)
	return r.operate(result, err, func(op api.Operation) {
		r.fallback, r.before = op.Snapshot, services
		r.notef("A failure from here on goes back to snapshot %s.", op.Snapshot)
		r.warnUnresumed(op.AppID)
	})
}

func (r *scriptRun) shell(step script.Step, serviceID string) error {
	command := api.Exec{Mode: api.ExecShell, Args: step.Args}
	if step.Commit {
		command.SaveAs = "script-" + pki.RandomID(8)
	}
	if err := r.exec(serviceID, command); err != nil || !step.Commit {
		return err
	}
	return r.commit(command.SaveAs, func(op api.Operation) { r.commits = append(r.commits, op.Snapshot) })
}

func (r *scriptRun) wait(step script.Step, targets []api.ServiceStatus) error {
	var shown shownLines
	began := time.Now()
	return r.poll("nothing more is run", func() (bool, error) {
		services, err := r.services()
		if err != nil {
			return false, err
		}
		late := lateServices(step, targets, services)
		var lines []string
		for _, service := range late {
			lines = append(lines, service.Path+" is "+service.CurrentState)
		}
		if len(late) > 0 && step.Timeout > 0 && time.Since(began) >= step.Timeout {
			return true, errors.New(strings.Join(append([]string{fmt.Sprintf("after %s, %s", age(step.Timeout), strings.Join(lines, ", "))}, statusNotes(late)...), "\n"))
		}
		shown.show(r.session, append(lines, statusNotes(late)...))
		return len(late) == 0, nil
	})
}

// lateServices are those that a wait is still for. One that has no instances to start is in every state,
// and so is one that is launched by hand, has not been, and was not named.
func lateServices(step script.Step, targets, services []api.ServiceStatus) (late []api.ServiceStatus) {
	for _, s := range services {
		named := slices.ContainsFunc(targets, func(t api.ServiceStatus) bool { return t.ID == s.ID })
		below := step.Recursive && slices.ContainsFunc(targets, func(t api.ServiceStatus) bool { return strings.HasPrefix(s.Path, t.Path+"/") })
		still := s.CurrentState == api.ServiceStopped || s.CurrentState == api.ServiceEmergencyStopped
		switch {
		case !named && !below, s.CurrentState == step.State:
		case s.Instances == 0 && !s.EveryHost && len(s.Status) == 0:
		case still && (step.State != script.Started || !named && s.Launch == domain.LaunchManual):
		default:
			late = append(late, s)
		}
	}
	return late
}

// undo rolls back if there is a snapshot, and gives the script's failure with what became of the application.
func (r *scriptRun) undo(failure string, begun bool) error {
	switch {
	case r.fallback == "" && begun:
		return fmt.Errorf("%s\nNo SNAPSHOT came before it, so what the earlier steps did stays", failure)
	case r.fallback == "":
		return errors.New(failure)
	}
	r.notef("%s\nRolling back to snapshot %s. Once begun, that goes on even without this command.", failure, r.fallback)
	r.ctx = context.WithoutCancel(r.ctx)
	var result api.Result
	err := r.poll("the rollback was not asked for", func() (done bool, err error) {
		result, err = r.cluster.Rollback(r.ctx, r.fallback, api.Rollback{ForceRestart: true})
		return domain.KindOf(err) != domain.Unavailable, err
	})
	err = r.operate(result, err, func(op api.Operation) {
		r.noteSaved(op)
		r.awaitStart(op)
		r.warnLeftStopped()
	})
	if err != nil {
		return fmt.Errorf("%s\nThe rollback did NOT succeed: %w\nOnce that is mended, run: serviced snapshot rollback %s --force-restart", failure, err, r.fallback)
	}
	return fmt.Errorf("%s\n%s is back at snapshot %s", failure, r.app.Path, r.fallback)
}

// warnLeftStopped names what the script has stopped, since a rollback starts only what it stops itself.
func (r *scriptRun) warnLeftStopped() {
	services, _ := r.services() // the rollback stands without it
	var paths []string
	for _, s := range services {
		ran := func(was api.ServiceStatus) bool { return was.ID == s.ID && was.DesiredState == domain.DesiredRun }
		if s.DesiredState == domain.DesiredStop && slices.ContainsFunc(r.before, ran) {
			paths = append(paths, shellWord(s.Path))
		}
	}
	if len(paths) > 0 {
		r.warn("what the script stopped is still stopped; start it with: serviced service start --auto-launch=false " + strings.Join(paths, " "))
	}
}
