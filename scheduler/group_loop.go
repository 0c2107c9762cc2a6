package scheduler

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/internal/jobs"
	"serviced/internal/rpc"
)

const killPatience = 5 * time.Second

// killer is Agents that can also kill an instance.
type killer interface {
	Kill(ctx context.Context, hostID, address, key string) error
}

var _ killer = (*rpc.Agents)(nil)

// groupLoop gives a pool's jobs to its worker groups, and scales those. Only how long workers have been idle is in its memory.
type groupLoop struct {
	store  *dao.Store
	term   *dao.Term
	poolID string
	agents Agents
	log    *slog.Logger

	idle map[string]map[int]time.Time // by group
	// unkilled holds, by job, why the instances that it was to kill live on.
	unkilled map[string]string
}

// groupPlan is what one look has decided.
type groupPlan struct {
	jobs []*dao.Job // those that differ
	// ending are those of them that are over, but for the verdict on what they measured.
	ending []*dao.Job
	apps   map[string]*dao.App // those whose groups are scaled
	kills  []kill
	// watchful is set while a change on a host may matter.
	watchful bool
}

type kill struct {
	hostID, key string
	// jobID is that of the load test that it is part of, if any.
	jobID string
}

func runGroupLoop(ctx context.Context, store *dao.Store, term *dao.Term, poolID string, agents Agents, log *slog.Logger) {
	l := &groupLoop{store: store, term: term, poolID: poolID, agents: agents, log: log, idle: map[string]map[int]time.Time{}, unkilled: map[string]string{}}
	watch{always: dao.TopicApps | dao.TopicJobs, whileWatchful: dao.TopicHosts | dao.TopicBacklogs, trouble: "cannot give jobs to workers"}.run(ctx, store, term, log, l.step)
}

// step decides again on a whole cache before it writes, since a worker's last report and its end reach the cache in any order.
func (l *groupLoop) step(ctx context.Context, clock *jobs.Clock) (watchful bool, err error) {
	if plan := l.plan(clock); len(plan.jobs)+len(plan.apps) == 0 {
		return plan.watchful, nil
	}
	if err := l.store.Sync(ctx); err != nil {
		return true, err
	}
	clock.Now = time.Now().UTC()
	plan := l.plan(clock)
	for _, job := range plan.ending {
		var measured *domain.Measurements
		if len(job.Thresholds) > 0 || job.Kind == domain.JobLoad {
			sheet, err := l.store.Tally(ctx, job.ID)
			if domain.KindOf(err) == domain.Unavailable {
				return true, err
			} else if err == nil { // one that cannot be read meets no threshold
				measured = sheet.Measurements()
			}
		}
		jobs.EndShares(&job.Job, measured, clock.Now)
	}
	if err := l.term.SetJobs(ctx, plan.jobs...); err != nil {
		return true, fmt.Errorf("write %d jobs: %w", len(plan.jobs), err)
	}
	l.kill(ctx, plan.kills)
	for _, app := range plan.apps {
		if failed := putApp(ctx, l.term, app); failed != nil {
			err = errors.Join(err, fmt.Errorf("scale the workers of %s: %w", app.Tree.Path(app.ID), failed))
		}
	}
	return true, err
}

func (l *groupLoop) plan(clock *jobs.Clock) groupPlan {
	var stored, copies []*dao.Job
	unreadable := l.store.UnreadableJobs()
	for _, job := range l.store.ActiveJobs() {
		if job.PoolID == l.poolID && !slices.Contains(unreadable, job.ID) {
			stored, copies = append(stored, job), append(copies, job.Copy())
		}
	}
	crews := observeCrews(l.store, copies, func(poolID string) bool { return poolID == l.poolID })
	plan := groupPlan{apps: map[string]*dao.App{}}
	for _, job := range copies {
		l.review(job, crews, &plan, clock)
	}
	maps.DeleteFunc(l.idle, func(id string, _ map[int]time.Time) bool { return crews.groups[id] == nil })
	for id, g := range crews.groups {
		l.advance(id, g, &plan, clock)
	}
	for i, job := range copies {
		if job.Kind != domain.JobTasks && jobs.SharesOver(&job.Job, crews.runs(job.ID)) {
			plan.jobs, plan.ending = append(plan.jobs, job), append(plan.ending, job)
		} else if !reflect.DeepEqual(job.Job, stored[i].Job) {
			plan.jobs = append(plan.jobs, job)
		}
	}
	maps.DeleteFunc(l.unkilled, func(id, _ string) bool {
		return !slices.ContainsFunc(stored, func(job *dao.Job) bool { return job.ID == id })
	})
	return plan
}

// review does for a job what does not concern its group.
func (l *groupLoop) review(job *dao.Job, crews crews, plan *groupPlan, clock *jobs.Clock) {
	app := l.store.App(job.AppID)
	switch g := crews.groups[job.Group]; {
	case app == nil && slices.Contains(l.store.UnreadableApps(), job.AppID):
	case app == nil:
		jobs.Abandon(&job.Job, "its application was removed", clock.Now)
	case job.Kind == domain.JobTasks:
	case g == nil:
		jobs.Abandon(&job.Job, "its worker group is no longer in the pool", clock.Now)
	case l.unkilled[job.ID] != "":
		jobs.Stop(&job.Job, domain.JobFailed, l.unkilled[job.ID], clock.Now)
	case job.Load != nil:
		for _, victim := range jobs.Victims(&job.Job, crews.runs(job.Load.Service), clock) {
			plan.kills = append(plan.kills, kill{hostID: victim.HostID, key: victim.Key(), jobID: job.ID})
		}
	}
}

func (l *groupLoop) advance(id string, g *group, plan *groupPlan, clock *jobs.Clock) {
	if l.idle[id] == nil {
		l.idle[id] = map[int]time.Time{}
	}
	before := g.Slots
	for _, worker := range g.Advance(l.idle[id], clock) {
		plan.kills = append(plan.kills, kill{hostID: worker.HostID, key: worker.Key})
	}
	plan.watchful = plan.watchful || len(g.Jobs) > 0
	switch {
	case slices.Equal(before, g.Slots):
	case g.service.JobKind == domain.JobLoad:
		g.copies[0].Workers = g.Slots
	default:
		if plan.apps[g.app.ID] == nil {
			plan.apps[g.app.ID] = g.app.Copy()
		}
		control := plan.apps[g.app.ID].Controls[id]
		control.Slots = g.Slots
		plan.apps[g.app.ID].Controls[id] = control
	}
}

// kill comes after the write that records it, so that no leader kills twice.
func (l *groupLoop) kill(ctx context.Context, kills []kill) {
	ctx, cancel := context.WithTimeout(ctx, killPatience)
	defer cancel()
	failures := make([]error, len(kills))
	var all sync.WaitGroup
	for i, k := range kills {
		all.Go(func() { failures[i] = l.killOne(ctx, k) })
	}
	all.Wait()
	for i, k := range kills {
		switch {
		case failures[i] == nil:
		case k.jobID != "":
			l.unkilled[k.jobID] = fmt.Sprintf("it could not kill an instance of its target: %v", failures[i])
		default:
			l.log.Warn("cannot kill a worker that does not stop", "instance", k.key, "error", failures[i])
		}
	}
}

func (l *groupLoop) killOne(ctx context.Context, k kill) error {
	able, ok := l.agents.(killer)
	host := l.store.Host(k.hostID)
	if !ok || host == nil {
		return errors.New("this master cannot reach its host")
	}
	if err := able.Kill(ctx, host.ID, host.Report.Address, k.key); err != nil {
		return fmt.Errorf("host %s: %w", host.Report.Name, err)
	}
	return nil
}
