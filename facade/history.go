package facade

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/domain/template"
	"serviced/scheduler/rollout"
)

// History gives the revisions that are kept, newest first.
func (a Apps) History(ctx context.Context, id string) ([]api.Revision, error) {
	if err := a.refresh(ctx); err != nil {
		return nil, err
	}
	app, err := a.wholeApp(ctx, id)
	if err != nil {
		return nil, err
	}
	var list []api.Revision
	for i := range slices.Backward(app.History) {
		list = append(list, describeEntry(app, &app.History[i]))
	}
	if list[0].State == api.RolloutRolling {
		list[0].Message = holdUp(app, rollout.Progress(app, rollout.Observe(a.store, app.ID)))
	}
	return list, nil
}

func describeEntry(app *dao.App, entry *dao.Entry) api.Revision {
	revision := api.Revision{
		Number: entry.Number, At: entry.At, Cause: entry.Cause, Current: entry.Number == app.Current().Number, State: entry.State, Message: entry.Message,
	}
	if entry.CarriedBy != 0 {
		revision.Message = fmt.Sprintf("revision %d carried its rollout on", entry.CarriedBy)
	}
	return revision
}

// holdUp says what the first unfinished service of a rollout waits for. One whose instances are all healthy comes last.
func holdUp(app *dao.App, services []api.Progress) (lesser string) {
	for _, progress := range services {
		if progress.Message == "" || progress.Wanted == 0 || !slices.Contains(app.Current().Judged, progress.ServiceID) {
			continue
		}
		if progress.Healthy < progress.Wanted {
			return progress.Path + ": " + progress.Message
		}
		lesser = cmp.Or(lesser, progress.Path+": "+progress.Message)
	}
	return lesser
}

// Rollout gives a revision in full; 0 is the current one. If an edit carried its rollout on, it tells how that went.
func (a Apps) Rollout(ctx context.Context, id string, number int) (api.Rollout, error) {
	if err := a.refresh(ctx); err != nil {
		return api.Rollout{}, err
	}
	app, err := a.wholeApp(ctx, id)
	if err != nil {
		return api.Rollout{}, err
	}
	entry := app.Current()
	if number != 0 {
		if entry, err = findEntry(app, number); err != nil {
			return api.Rollout{}, err
		}
	}
	last := entry
	for app.Entry(last.CarriedBy) != nil {
		last = app.Entry(last.CarriedBy)
	}
	whole := api.Rollout{Revision: describeEntry(app, entry), FailedInstance: last.FailedInstance, Output: last.Output, RevertedBy: last.RevertedBy}
	whole.State, whole.Message = last.State, last.Message
	if last == app.Current() {
		whole.Services = rollout.Progress(app, rollout.Observe(a.store, app.ID))
		if last.State == api.RolloutRolling {
			whole.Message = holdUp(app, whole.Services)
		}
	}
	if whole.Differences, err = a.differences(ctx, app, entry); !readsValues(ctx) {
		redactDifferences(whole.Differences)
	}
	return whole, err
}

func findEntry(app *dao.App, number int) (*dao.Entry, error) {
	if number < 1 {
		return nil, badRevision(number)
	}
	entry := app.Entry(number)
	if entry == nil {
		return nil, domain.Errorf(domain.NotFound, "%s has no revision %d; it has %s", app.Tree.Path(app.ID), number, keptNumbers(app))
	}
	return entry, nil
}

// keptNumbers is such as "1, 6 to 25".
func keptNumbers(app *dao.App) (text string) {
	kept, last := app.History, app.Current().Number
	for ; last-kept[0].Number >= len(kept); kept = kept[1:] {
		text += fmt.Sprintf("%d, ", kept[0].Number)
	}
	return fmt.Sprintf("%s%d to %d", text, kept[0].Number, last)
}

// running is the number of the revision that an application, which is nil if it is new, runs as.
func (c *appsChange) running(ctx context.Context, app *dao.App, world *rollout.World) (int, error) {
	if app == nil {
		return 0, nil
	}
	ctx, cancel := context.WithTimeout(ctx, syncPatience)
	defer cancel()
	return rollout.Running(app, world, func(name string) (*dao.Revision, error) {
		revision, err := c.store.Revision(ctx, app.ID, name)
		if err != nil && domain.KindOf(err) != domain.Unavailable && ctx.Err() == nil {
			return nil, nil // an old revision that cannot be read must not stand in the way of a new one
		}
		return revision, err
	})
}

// differences are those from the revision before. There are none if that is no longer kept.
func (a Apps) differences(ctx context.Context, app *dao.App, entry *dao.Entry) ([]domain.Difference, error) {
	var before []domain.Service
	if previous := app.Entry(entry.Number - 1); previous != nil {
		revision, err := a.revision(ctx, app, previous)
		if err != nil {
			return nil, err
		}
		before = revision.CopyServices()
	} else if entry.Number > 1 {
		return []domain.Difference{}, nil
	}
	after, err := a.revision(ctx, app, entry)
	if err != nil {
		return nil, err
	}
	return append([]domain.Difference{}, template.Diff(before, after.CopyServices())...), nil
}

func (a Apps) revision(ctx context.Context, app *dao.App, entry *dao.Entry) (*dao.Revision, error) {
	ctx, cancel := context.WithTimeout(ctx, syncPatience)
	defer cancel()
	revision, err := a.store.Revision(ctx, app.ID, entry.Revision)
	if err == nil && revision == nil {
		err = domain.Errorf(domain.NotFound, "revision %d of %s is no longer stored", entry.Number, app.Tree.Path(app.ID))
	}
	return revision, err
}

// Promote lets an update go on from its canaries to the other instances.
func (a Apps) Promote(ctx context.Context, id string) (api.Result, error) {
	return a.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		app, err := a.wholeApp(ctx, id)
		if err != nil {
			return err
		}
		next, path := app.Copy(), app.Tree.Path(app.ID)
		entry := next.Current()
		if entry.State == api.RolloutFailed {
			return domain.Errorf(domain.Conflict, "revision %d of %s has failed; %s", entry.Number, path, rollout.Remedy(app))
		}
		if entry.Rolling() {
			result.IDs = append(result.IDs, rollout.Release(next)...)
		}
		if len(result.IDs) == 0 {
			result.Warnings = append(result.Warnings, path+" has no canary that waits for a promotion")
			return nil
		}
		if entry.State != api.RolloutCanary {
			result.Warnings = append(result.Warnings, "its canaries are not known to be healthy yet")
		}
		entry.State, entry.Message = api.RolloutRolling, ""
		tx.PutApp(next)
		return nil
	})
}
