package facade

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/jobs"
	"serviced/scheduler"
)

// shortestIDStart keeps a mistyped name from being taken for the start of an ID.
const shortestIDStart = 4

// Jobs submits, reads and stops jobs. One is named by its ID, the start of that, or its name or path, which stand for the newest.
type Jobs struct {
	state
}

func jobPool(job *dao.Job) string { return job.PoolID }

func namesJob(name string, job *dao.Job) bool {
	return namesPath(name, job.Path) || len(name) >= shortestIDStart && strings.HasPrefix(job.ID, name)
}

// namesPath reports whether a name is a path, or its last parts, in any letter case.
func namesPath(name, path string) bool {
	return strings.HasSuffix(strings.ToLower("/"+path), strings.ToLower("/"+name))
}

// jobsNamed lists the jobs that a name stands for, oldest first. They are runs of one path.
func (s state) jobsNamed(ctx context.Context, name string) ([]*dao.Job, error) {
	if job := s.store.Job(name); job != nil && CallerOf(ctx).Reaches(job.PoolID) {
		return []*dao.Job{job}, nil
	}
	reached := within(ctx, s.store.Jobs(), jobPool)
	found := slices.DeleteFunc(slices.Clone(reached), func(job *dao.Job) bool { return !namesPath(name, job.Path) })
	key := func(job *dao.Job) string { return job.Path }
	if len(found) == 0 {
		found, key = slices.DeleteFunc(reached, func(job *dao.Job) bool { return !namesJob(name, job) }), func(job *dao.Job) string { return job.ID }
	}
	var meanings []string
	for _, job := range found {
		meanings = append(meanings, key(job))
	}
	slices.Sort(meanings)
	switch meanings = slices.Compact(meanings); len(meanings) {
	case 0:
		if schedule, err := s.schedule(ctx, name); err == nil {
			return nil, domain.Errorf(domain.NotFound, "schedule %s has made no job yet; see `serviced job schedule list`", schedule.Path)
		}
		return nil, domain.Errorf(domain.NotFound, "job %q not found; see `serviced job list`", name)
	case 1:
		return found, nil
	default:
		return nil, domain.Errorf(domain.Conflict, "%q could be any of these jobs: %s", name, strings.Join(meanings, ", "))
	}
}

// List gives the jobs that pass a filter, newest first.
func (j Jobs) List(ctx context.Context, filter api.JobFilter) ([]api.Job, error) {
	if err := j.refresh(ctx); err != nil {
		return nil, err
	}
	visible := within(ctx, j.store.Jobs(), jobPool)
	if filter.ScheduleID != "" {
		schedule, err := j.schedule(ctx, filter.ScheduleID)
		if err == nil {
			filter.ScheduleID = schedule.ID
		} else if !slices.ContainsFunc(visible, func(job *dao.Job) bool { return job.ScheduleID == filter.ScheduleID }) {
			return nil, err // a removed one's jobs are still found by its ID
		}
	}
	survey, list := j.lazySurvey(), []api.Job{}
	for _, job := range slices.Backward(visible) {
		switch {
		case filter.Name != "" && !namesJob(filter.Name, job), filter.Active && job.State.Ended():
		case cmp.Or(filter.ScheduleID, job.ScheduleID) != job.ScheduleID, cmp.Or(filter.Kind, job.Kind) != job.Kind:
		default:
			list = append(list, j.describeJob(job, j.jobInstances(job, survey)))
		}
	}
	return list, nil
}

// Get gives all that is known of a job.
func (j Jobs) Get(ctx context.Context, name string) (api.JobDetail, error) {
	if err := j.refresh(ctx); err != nil {
		return api.JobDetail{}, err
	}
	found, err := j.jobsNamed(ctx, name)
	if err != nil {
		return api.JobDetail{}, err
	}
	job := found[len(found)-1]
	instances := j.jobInstances(job, j.lazySurvey())
	detail := api.JobDetail{Job: j.describeJob(job, instances), Instances: instances, FailedTasks: job.Tasks.Failed, Events: job.Events, KilledAt: job.KilledAt}
	for _, share := range job.Shares {
		described := api.JobShare{Share: share}
		if host := j.store.Host(share.Worker.HostID); host != nil {
			described.HostName = host.Report.Name
		}
		detail.Shares = append(detail.Shares, described)
	}
	if len(job.Shares) == 0 {
		return detail, nil
	}
	sheet, err := j.store.Tally(ctx, job.ID)
	if err != nil {
		return api.JobDetail{}, err
	}
	if detail.Measured = sheet.Measurements(); detail.Measured != nil || job.State.Ended() {
		detail.Verdicts = domain.Judge(job.Thresholds, detail.Measured)
	}
	return detail, nil
}

// Stop stops a job that is queued or running. A name must leave no doubt which.
func (j Jobs) Stop(ctx context.Context, name string) (api.Result, error) {
	return j.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		found, err := j.jobsNamed(ctx, name)
		if err != nil {
			return err
		}
		var going []string
		job := found[len(found)-1]
		for _, candidate := range found {
			if jobs.Going(&candidate.Job) {
				job, going = candidate, append(going, candidate.ID)
			}
		}
		switch len(going) {
		case 0:
			result.Warnings = append(result.Warnings, fmt.Sprintf("job %s (%s) needs no stop, as its state is %s", job.ID, job.Path, job.State))
		case 1:
			next := job.Copy()
			jobs.Stop(&next.Job, domain.JobStopped, "stopped by "+CallerOf(ctx).String(), now())
			tx.PutJob(next)
			result.IDs = append(result.IDs, job.ID)
		default:
			return domain.Errorf(domain.Conflict, "%d jobs named %q have not ended; give the IDs of those to stop: %s", len(going), name, strings.Join(going, ", "))
		}
		return nil
	})
}

// Groups lists the worker groups.
func (j Jobs) Groups(ctx context.Context) ([]api.WorkerGroup, error) {
	if err := j.refresh(ctx); err != nil {
		return nil, err
	}
	return j.workerGroups(ctx), nil
}

// workerGroups reads the cache as it is.
func (s state) workerGroups(ctx context.Context) []api.WorkerGroup {
	groups := []api.WorkerGroup{}
	for _, g := range scheduler.Groups(s.store, CallerOf(ctx).Reaches) {
		groups = append(groups, api.WorkerGroup{
			ServiceID: g.Service.ID, Path: g.Path, PoolID: g.Service.PoolID, Load: g.Service.JobKind == domain.JobLoad,
			WorkerGroup: g.Service.Workers, Stopped: g.Stopped,
			Workers: g.Workers, Starting: g.Starting, Total: g.Total, Free: g.Free, Queued: g.Queued, Wanted: g.Wanted,
		})
	}
	return groups
}
