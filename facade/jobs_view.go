package facade

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/jobs"
)

// lazySurvey spares the reads that concern only jobs that have ended.
func (s state) lazySurvey() func() *survey {
	return sync.OnceValue(func() *survey { return takeSurvey(s.store) })
}

// jobInstances lists a job's tasks that are under way, or its own workers, by index.
func (s state) jobInstances(job *dao.Job, survey func() *survey) (list []api.JobInstance) {
	app := s.store.App(job.AppID)
	if app == nil || job.Revision == nil {
		return nil
	}
	open := make(map[int]domain.OpenTask, len(job.Tasks.Open))
	for _, task := range job.Tasks.Open {
		if open[task.Index] = task; !task.RetryAt.IsZero() && jobs.Going(&job.Job) {
			waiting := api.JobInstance{Failures: task.Failures, Instance: api.Instance{Index: task.Index, InSync: true, Condition: api.ConditionWaiting}}
			waiting.State = domain.InstanceWaiting
			waiting.Message = fmt.Sprintf("retry %d of %d is due at %s", max(task.Failures, 1), job.Retries, task.RetryAt.UTC().Format(time.RFC3339))
			list = append(list, waiting)
		}
	}
	for _, i := range survey().instances(job.Within(app), job.Service()) {
		task, isOpen := open[i.Index]
		if past := !isOpen || i.assignment != nil && i.assignment.Generation < task.Since; !past || job.Kind != domain.JobTasks {
			i.InSync = true
			list = append(list, api.JobInstance{Instance: i.Instance, Failures: task.Failures})
		}
	}
	slices.SortStableFunc(list, func(a, b api.JobInstance) int { return cmp.Compare(a.Index, b.Index) })
	return list
}

func (s state) describeJob(job *dao.Job, instances []api.JobInstance) api.Job {
	described := api.Job{
		ID: job.ID, PoolID: job.PoolID, AppID: job.AppID, Path: job.Path, JobSpec: job.JobSpec,
		By: job.By, ScheduleID: job.ScheduleID, Tick: job.Tick, State: job.State, Message: job.Message,
		SubmittedAt: job.SubmittedAt, StartedAt: job.StartedAt, EndedAt: job.EndedAt, Shortfall: jobs.Shortfall(&job.Job),
	}
	if described.Shortfall != "" {
		described.Message = cmp.Or(job.Message, "it fell short of the load that was asked for")
	}
	if app := s.store.AppOf(job.Group); app != nil {
		described.GroupPath = app.Tree.Path(job.Group)
	}
	if job.Kind == domain.JobTasks {
		described.Succeeded, described.Failed = job.Tasks.Succeeded(), len(job.Tasks.Failed)
		for _, i := range instances {
			if i.State == domain.InstanceStarted {
				described.Running++
			}
		}
	} else {
		described.Succeeded, described.Running = jobs.Amount(&job.Job, domain.ShareFinished), jobs.Amount(&job.Job, domain.ShareRunning)
		if job.State == domain.JobFailed {
			described.Failed = job.Amount - described.Succeeded
		}
	}
	if pool := s.store.Pool(job.PoolID); !job.State.Ended() && pool != nil && pool.Leader == "" {
		described.Message = fmt.Sprintf("pool %s has no leader at the moment", job.PoolID)
	} else if why := holdup(job, instances); why != "" && (job.Message == "" || job.State == domain.JobStopping) {
		described.Message = why
		if job.Message != "" {
			described.Message = job.Message + "; " + why
		}
	}
	return described
}

// holdup says why a job is kept from ending, or has no task that runs.
func holdup(job *dao.Job, instances []api.JobInstance) string {
	noun := "task"
	if job.Kind != domain.JobTasks {
		noun = "worker"
	}
	at := slices.IndexFunc(instances, func(i api.JobInstance) bool { return i.State == domain.InstanceUnknown })
	if at < 0 && job.Kind == domain.JobTasks && !slices.ContainsFunc(instances, func(i api.JobInstance) bool { return i.State == domain.InstanceStarted }) {
		at = slices.IndexFunc(instances, func(i api.JobInstance) bool { return i.Message != "" && i.Outcome == nil })
	}
	if at < 0 {
		return ""
	}
	return fmt.Sprintf("%s %d: %s", noun, instances[at].Index, instances[at].Message)
}
