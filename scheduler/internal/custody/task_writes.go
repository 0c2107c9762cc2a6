package custody

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/internal/clip"
)

const (
	// These keep an agenda within one request.
	maxWarnings, maxWarningBytes, maxErrorBytes = 20, 500, 2000

	// litter stands in Catalog.Discarded for what was stored with no manifest.
	litter = "unfinished"
)

func (a *attempt) own(e *edit) (*dao.Task, error) {
	task := e.agenda.Task(a.op.ID)
	if task == nil || task.Attempt != a.order.Attempt {
		return nil, errNotOurs
	}
	return task, nil
}

// write is change, provided that the task is still this attempt's, and wanted.
func (a *attempt) write(ctx context.Context, decide func(*edit, *dao.Task) error) error {
	return a.change(ctx, a.order.App, func(e *edit) error {
		task, err := a.own(e)
		if err != nil {
			return err
		}
		if task.Canceled {
			return errCanceled
		}
		return decide(e, task)
	})
}

// enlist lets hosts use the stores, and has a later leader tidy up after them. store is the one that they add to, if any.
func (a *attempt) enlist(ctx context.Context, store string, hostIDs []string) error {
	a.hosts = union(a.hosts, hostIDs)
	return a.write(ctx, func(_ *edit, task *dao.Task) error {
		task.Hosts, task.Store = a.hosts, cmp.Or(store, task.Store)
		return nil
	})
}

// conclude ends the task in the write that makes its outcome final.
func (a *attempt) conclude(ctx context.Context, decide func(*edit, *dao.Task) error) error {
	err := a.write(ctx, func(e *edit, task *dao.Task) error {
		if err := decide(e, task); err != nil {
			return err
		}
		saved := task.Saved
		a.end(e, task, "")
		return queueProof(e, saved)
	})
	if err == nil {
		a.log.Info("an operation has ended")
	}
	return err
}

func (a *attempt) fail(ctx context.Context, cause error) error {
	a.log.Warn("an operation failed", "error", cause)
	return a.change(ctx, a.order.App, func(e *edit) error {
		task, err := a.own(e)
		if err != nil {
			return err
		}
		reason, now := clip.Marked(cause.Error(), maxErrorBytes), time.Now().UTC()
		suspect := metDamage(task.Kind, cause) && inquiryDue(e, now)
		if suspect {
			reason += "; the application's snapshots are verified next, which marks the damaged ones"
		}
		if a.end(e, task, reason+"; live data is untouched"); suspect {
			_, err = e.agenda.Add(domain.Operation{Kind: domain.OperationVerify, Description: inquiry}, now)
		}
		return err
	})
}

func (a *attempt) end(e *edit, task *dao.Task, reason string) {
	undo(e, task)
	addWarnings(task, a.warnings)
	e.agenda.End(task.ID, reason, time.Now().UTC())
}

func (a *attempt) warn(format string, args ...any) {
	a.warnings = append(a.warnings, fmt.Sprintf(format, args...))
}

func addWarnings(task *dao.Task, warnings []string) {
	for _, warning := range warnings {
		if warning = clip.Marked(warning, maxWarningBytes); len(task.Warnings) < maxWarnings && !slices.Contains(task.Warnings, warning) {
			task.Warnings = append(slices.Clip(task.Warnings), warning)
		}
	}
}

// undo takes back all that a task's attempt has recorded and not made final.
func undo(e *edit, task *dao.Task) {
	lift(&e.data)
	for i, spare := range e.data.Spares {
		if slices.Contains(task.Staged, spare.Copy) {
			e.data.Spares[i].Doomed, e.data.Spares[i].Why = true, fmt.Sprintf("left by a %s that did not finish", task.Kind)
		}
	}
	if id := cmp.Or(task.Making, litter); task.Store != "" && e.catalog.Snapshot(id) == nil && !slices.Contains(e.catalog.Discarded[task.Store], id) {
		e.catalog.Discard(task.Store, id)
	}
	task.Staged, task.Store, task.Making = nil, "", ""
}
