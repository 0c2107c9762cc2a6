package scheduler

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"serviced/coordinator"
	"serviced/dao"
	"serviced/domain"
	"serviced/internal/await"
	"serviced/internal/jobs"
	"serviced/scheduler/rollout"
)

// emergencyPause is between looks while a disk is filling.
const emergencyPause = 250 * time.Millisecond

// emergencyLoop stops the services that write to a pool's filling disks, by their controls, and fails the jobs that do.
type emergencyLoop struct {
	store  *dao.Store
	term   *dao.Term
	poolID string
	log    *slog.Logger
	// since holds, for each application with writers, when the last were told to stop, or else when they were first seen.
	since map[string]time.Time
}

func runEmergencyLoop(ctx context.Context, store *dao.Store, term *dao.Term, poolID string, log *slog.Logger) {
	l := &emergencyLoop{store: store, term: term, poolID: poolID, log: log, since: map[string]time.Time{}}
	stocks := store.Watch(dao.TopicStocks)
	defer stocks.Close()
	for failures := 0; ; {
		stocks.Take()
		disks, watchful := l.fillingDisks()
		switch err := l.step(ctx, disks); {
		case ctx.Err() != nil, errors.Is(err, coordinator.ErrDeposed):
			return
		case err == nil:
			failures = 0
		default:
			if failures++; failures == 4 { // a conflict or two is routine
				log.Warn("cannot stop the services that write to a filling disk; trying on", "error", err)
			}
		}
		var again <-chan time.Time
		if watchful {
			again = time.After(emergencyPause)
		}
		select {
		case <-stocks.Wake():
			await.Pause(ctx, lookPause)
		case <-again:
		case <-ctx.Done():
			return
		}
	}
}

// fillingDisks lists those of the hosts that are alive, and reports whether any host at all has one.
func (l *emergencyLoop) fillingDisks() (disks []fillingDisk, watchful bool) {
	for _, host := range l.store.Hosts() {
		for _, disk := range l.store.Stock(host.ID).Disks {
			if disk.Filling == "" || host.PoolID != l.poolID {
				continue
			}
			if watchful = true; host.Alive {
				disks = append(disks, fillingDisk{Disk: disk, hostID: host.ID, hostName: host.Report.Name})
			}
		}
	}
	return disks, watchful
}

func (l *emergencyLoop) step(ctx context.Context, disks []fillingDisk) (err error) {
	if len(disks) == 0 {
		clear(l.since)
		return nil
	}
	apps := map[string]*dao.App{}
	for _, app := range l.store.Apps() {
		for _, live := range app.Data.Volumes {
			if slices.ContainsFunc(disks, func(d fillingDisk) bool { return d.holds(live.Copy) }) {
				apps[app.ID] = app
			}
		}
	}
	maps.DeleteFunc(l.since, func(id string, _ time.Time) bool { return apps[id] == nil })
	world, now := rollout.Observe(l.store, slices.Collect(maps.Keys(apps))...), time.Now()
	for _, job := range l.store.ActiveJobs() {
		if app := apps[job.AppID]; app != nil && job.PoolID == l.poolID && job.Revision != nil && jobs.Going(&job.Job) {
			if name, disk := writesTo(job.Within(app), job.Service(), disks, world.Runs[job.ID]); disk != nil {
				err = errors.Join(err, l.fail(ctx, job, disk.reason(name)))
			}
		}
	}
	for id, app := range apps {
		if l.since[id].IsZero() {
			l.since[id] = now
		}
		if due := nextToStop(writersOf(app, l.poolID, disks, world.Runs), now.Sub(l.since[id])); len(due) > 0 {
			err = errors.Join(err, l.stop(ctx, app, due))
		}
	}
	return err
}

// fail ends a job at once, as nothing waits for one.
func (l *emergencyLoop) fail(ctx context.Context, job *dao.Job, reason string) error {
	next := job.Copy()
	jobs.Stop(&next.Job, domain.JobFailed, "it was stopped in an emergency: "+reason, time.Now().UTC())
	if err := l.term.SetJobs(ctx, next); err != nil {
		return fmt.Errorf("job %s: %w", job.Path, err)
	}
	l.log.Warn("stopping a job in an emergency", "job", job.Path, "id", job.ID, "reason", reason)
	return nil
}

func (l *emergencyLoop) stop(ctx context.Context, app *dao.App, due []writer) error {
	next := app.Copy()
	for _, w := range due {
		control := next.Controls[w.ID]
		control.Emergency = w.reason
		next.Controls[w.ID] = control
	}
	if err := putApp(ctx, l.term, next); err != nil {
		return fmt.Errorf("%s: %w", app.Tree.Path(app.ID), err)
	}
	l.since[app.ID] = time.Now()
	for _, w := range due {
		l.log.Warn("stopping a service in an emergency", "service", app.Tree.Path(w.ID), "reason", w.reason)
	}
	return nil
}
