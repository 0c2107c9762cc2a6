package facade

import (
	"cmp"
	"slices"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
)

// addJobs reports the schedules that cannot make a job or whose last one failed, and the jobs that get nowhere. That some of a job's tasks wait for room is normal.
func (p *problems) addJobs(store *dao.Store, s *survey) {
	lastEnded := map[string]*dao.Job{}
	for _, job := range store.Jobs() {
		if job.ScheduleID != "" && job.State.Ended() {
			lastEnded[job.ScheduleID] = job
		}
	}
	for _, schedule := range store.Schedules() {
		if schedule.Fault != "" && !schedule.Paused {
			p.warn(api.Problem{Subject: "schedule " + schedule.Path, PoolID: schedule.PoolID},
				"%s; once that is mended, run `serviced job schedule trigger %s`", schedule.Fault, schedule.ID)
		} else if job := lastEnded[schedule.ID]; job != nil && job.State == domain.JobFailed {
			p.warn(api.Problem{Subject: "schedule " + schedule.Path, PoolID: schedule.PoolID, ServiceID: job.ID},
				"its last job failed: %s; see `serviced job status %s`", cmp.Or(job.Message, "no reason was recorded"), job.ID)
		}
	}
	for app, service := range s.jobServices() {
		instances := s.instances(app, service)
		if len(instances) > 0 && !slices.ContainsFunc(instances, func(i instance) bool { return !i.unwell() }) {
			first := &instances[0]
			p.warn(api.Problem{Subject: "job " + app.Tree.Path(service.ID), PoolID: service.PoolID, ServiceID: service.ID},
				"gets no further, as instance %d is %s: %s; see `serviced job status %s`", first.Index, first.State, cmp.Or(first.Message, "it is unwell"), service.ID)
		}
	}
}
