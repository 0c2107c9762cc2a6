package scheduler

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/internal/jobs"
)

// settleTasks stores what became of tasks, by the very reports that the planner has, before it plans. So it never
// knows of a task's end that the job's record lacks, and no plan of this leader or the next can place that task again.
func (l *serviceLoop) settleTasks(ctx context.Context) (recheck time.Time, err error) {
	clock := jobs.Clock{Now: time.Now().UTC()}
	changed := l.view.advanceTasks(&clock)
	if len(changed) == 0 {
		return clock.Recheck, nil
	}
	if err = l.term.SetJobs(ctx, changed...); err == nil {
		err = l.store.SyncCatalog(ctx)
	}
	if err != nil {
		return time.Time{}, fmt.Errorf("record the tasks of %d jobs: %w", len(changed), err)
	}
	ids := map[string]struct{}{}
	for _, job := range changed {
		ids[job.ID] = struct{}{}
	}
	for appID := range l.view.updateJobs(ids) {
		l.view.updateApp(appID)
	}
	l.view.updatePeers(time.Now())
	return clock.Recheck, nil
}

// advanceTasks gives the jobs that differ once their tasks' news is taken in.
func (v *poolView) advanceTasks(clock *jobs.Clock) (changed []*dao.Job) {
	if len(v.jobs) == 0 {
		return nil
	}
	runs, unreadable := map[string][]jobs.Run{}, v.store.UnreadableJobs()
	for _, host := range v.hosts {
		for i := range host.work.Assignments {
			if a := &host.work.Assignments[i]; a.Once {
				runs[a.Service] = append(runs[a.Service], runOn(host.Host, a))
			}
		}
	}
	for id, job := range v.jobs {
		if job.Kind != domain.JobTasks || slices.Contains(unreadable, id) {
			continue
		}
		next := job.Copy()
		if jobs.AdvanceTasks(&next.Job, job.Service().Gang != nil, runs[id], clock); jobs.TasksOver(&next.Job, runs[id]) {
			jobs.End(&next.Job, nil, clock.Now)
		}
		if !reflect.DeepEqual(next.Job, job.Job) {
			changed = append(changed, next)
		}
	}
	return changed
}

func runOn(host *dao.Host, a *domain.Assignment) jobs.Run {
	return jobs.Run{Assignment: a, HostID: host.ID, HostName: host.Report.Name, Alive: host.Alive, Report: host.Report.Instances[a.Key()]}
}

// updateJobs reads jobs again, and gives the applications that the planner must be told of anew.
func (v *poolView) updateJobs(ids map[string]struct{}) (appIDs map[string]struct{}) {
	appIDs = map[string]struct{}{}
	unreadable := v.store.UnreadableJobs()
	for id := range ids {
		old, job := v.jobs[id], v.store.Job(id)
		if job != nil && (job.PoolID != v.pool.ID || job.Revision == nil) {
			job = nil
		}
		if appID, was := v.unreadableJobs[id]; was {
			appIDs[appID] = struct{}{}
		}
		delete(v.unreadableJobs, id)
		delete(v.jobs, id)
		switch {
		case slices.Contains(unreadable, id):
			if appID := v.appRunning(id); appID != "" {
				v.unreadableJobs[id], appIDs[appID] = appID, struct{}{}
			} else if old != nil {
				appIDs[old.AppID] = struct{}{}
			}
		case job != nil:
			if v.jobs[id] = job; old == nil || !reflect.DeepEqual(old.Control(), job.Control()) {
				appIDs[job.AppID] = struct{}{}
			}
		case old != nil:
			appIDs[old.AppID] = struct{}{}
		}
	}
	return appIDs
}

// appRunning is the application that a service's assignments name, if it has any.
func (v *poolView) appRunning(serviceID string) string {
	for _, host := range v.hosts {
		if at := slices.IndexFunc(host.work.Assignments, func(a domain.Assignment) bool { return a.Service == serviceID }); at >= 0 {
			return host.work.Assignments[at].App
		}
	}
	return ""
}
