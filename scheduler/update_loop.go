package scheduler

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/jobs"
	"serviced/scheduler/rollout"
)

// recoveryPause is between looks at a revision that failed and was left standing.
const recoveryPause = 2 * time.Second

// updateLoop judges the rollouts of the applications whose roots are in one pool. All that must outlast it is in their heads.
type updateLoop struct {
	store  *dao.Store
	term   *dao.Term
	poolID string
	agents Agents
	log    *slog.Logger

	// clocks are kept by application.
	clocks map[string]*rolloutClock
}

type rolloutClock struct {
	rollout.Clock
	number int // of the revision
}

func runUpdateLoop(ctx context.Context, store *dao.Store, term *dao.Term, poolID string, agents Agents, log *slog.Logger) {
	l := &updateLoop{store: store, term: term, poolID: poolID, agents: agents, log: log, clocks: map[string]*rolloutClock{}}
	watch{
		always: dao.TopicApps, whileWatchful: dao.TopicHosts | dao.TopicBacklogs,
		trouble: "cannot record how an update went", reconnected: l.restartClocks,
	}.run(ctx, store, term, log, l.step)
}

// restartClocks is because nothing could make progress without the coordinator.
func (l *updateLoop) restartClocks(ctx context.Context) error {
	clear(l.clocks)
	return l.store.Sync(ctx)
}

// step looks at every rollout once. One whose verdict cannot be written holds up no other.
func (l *updateLoop) step(ctx context.Context, clock *jobs.Clock) (rolling bool, err error) {
	open := map[string]*dao.App{}
	for _, app := range l.store.UnsettledApps() {
		if l.judges(app) {
			open[app.ID] = app
		}
	}
	maps.DeleteFunc(l.clocks, func(id string, _ *rolloutClock) bool { return open[id] == nil })
	if len(open) == 0 {
		return false, nil
	}
	world, now := rollout.Observe(l.store, slices.Collect(maps.Keys(open))...), time.Now()
	for _, app := range open {
		verdict := l.judge(app, world, now)
		if verdict.State != app.Current().State {
			err = errors.Join(err, l.record(ctx, app.ID))
			verdict.Recheck = now.Add(lookPause)
		} else if verdict.State == api.RolloutFailed {
			verdict.Recheck = now.Add(recoveryPause)
		}
		clock.LookAt(verdict.Recheck)
		rolling = rolling || app.Current().Rolling()
	}
	return rolling, err
}

func (l *updateLoop) judges(app *dao.App) bool {
	return app != nil && app.Root().PoolID == l.poolID && app.Current().Unsettled()
}

func (l *updateLoop) judge(app *dao.App, world *rollout.World, now time.Time) rollout.Verdict {
	clock, number := l.clocks[app.ID], app.Current().Number
	for clock != nil && clock.number != number {
		if entry := app.Entry(clock.number); entry != nil && entry.CarriedBy != 0 {
			clock.number = entry.CarriedBy
		} else {
			clock = nil
		}
	}
	if clock == nil {
		clock = &rolloutClock{Clock: rollout.Clock{}, number: number}
		l.clocks[app.ID] = clock
	}
	return rollout.Judge(app, world, clock.Clock, now)
}

// record judges again, now on a cache that is whole, and writes the verdict unless the head has changed.
func (l *updateLoop) record(ctx context.Context, appID string) error {
	if err := l.store.Sync(ctx); err != nil {
		return err
	}
	app := l.store.App(appID)
	if !l.judges(app) {
		return nil
	}
	world := rollout.Observe(l.store, appID)
	verdict := l.judge(app, world, time.Now())
	if verdict.State == app.Current().State {
		return nil
	}
	next := app.Copy()
	entry := next.Current()
	entry.State, entry.Message, entry.FailedInstance, entry.Output = verdict.State, verdict.Message, verdict.Instance, ""
	err := l.term.Update(ctx, func(tx *dao.Tx) (err error) {
		switch {
		case verdict.State == api.RolloutFailed:
			next, err = l.fail(ctx, tx, next, verdict, world)
		case !entry.Rolling():
			rollout.Release(next) // nobody is left to promote what was not judged
		}
		if err == nil {
			tx.PutApp(next)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("revision %d of %s: %w", entry.Number, app.Tree.Path(appID), err)
	}
	// The cause stays out of the log, as it may hold users' data.
	l.log.Info("judged an update", "application", app.Tree.Path(appID), "revision", entry.Number, "state", entry.State)
	return nil
}

// fail completes the record of a failure, in an application that is a copy, and then reverts or halts it.
func (l *updateLoop) fail(ctx context.Context, tx *dao.Tx, app *dao.App, verdict rollout.Verdict, world *rollout.World) (*dao.App, error) {
	entry, redact := app.Current(), newRedactor(l.store, app)
	if verdict.Detail != "" {
		entry.Message += ": " + redact.Replace(verdict.Detail)
	}
	entry.Output = lastOutput(ctx, l.agents, verdict.Run, redact)
	if entry.Undo {
		return app, nil // to halt it would keep instances on the revision that failed first
	}
	if target := refuge(app); target != nil && verdict.Service.Update.Reverts() {
		revision, err := l.restore(ctx, tx, app, target)
		switch kind := domain.KindOf(err); {
		case err == nil && rollout.Inherited(verdict, target, revision):
			entry.Message += fmt.Sprintf("; it is not reverted, as revision %d has the same service and was never healthy", target.Number)
		case err == nil:
			entry.State, entry.RevertedBy = api.RolloutReverted, entry.Number+1
			cause := fmt.Sprintf("automatic revert to %d", target.Number)
			next := rollout.Begin(app, rollout.Change{Revision: revision, Cause: cause, At: time.Now().UTC(), Back: true, Target: target.Number}, world)
			next.Current().Undo = true
			return next, nil
		case kind == domain.Unavailable, ctx.Err() != nil:
			return nil, err
		default:
			entry.Message += fmt.Sprintf("; it cannot be reverted to revision %d: %v", target.Number, err)
		}
	}
	rollout.Halt(app, world)
	return app, nil
}

// refuge is rollout.Refuge, but never a revision from before a rollback, whose data went with it.
func refuge(app *dao.App) *dao.Entry {
	target, floor := rollout.Refuge(app), app.LastRollback()
	switch {
	case target == nil || floor == nil || target.Number >= floor.Number:
		return target
	case floor.Revision == app.Name:
		return nil
	default:
		return floor
	}
}

func (l *updateLoop) restore(ctx context.Context, tx *dao.Tx, app *dao.App, target *dao.Entry) (*dao.Revision, error) {
	earlier, err := l.store.Revision(ctx, app.ID, target.Revision)
	if err != nil {
		return nil, err
	}
	if earlier == nil {
		return nil, errors.New("it is no longer stored")
	}
	services := rollout.Restored(app, earlier)
	if err := checkNoPowerReturns(l.store, app, target, services); err != nil {
		return nil, err
	}
	if err := tx.NeedResources(services); err != nil {
		return nil, err
	}
	return l.store.Draft(services)
}
