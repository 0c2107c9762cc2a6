package web

import (
	"serviced/domain"
	"serviced/domain/api"
	"serviced/facade"
)

func jobRoutes(f *facade.Facade) []route {
	return []route{
		{get, "/jobs", "job.list", viewer, "The jobs, newest first", withQuery(jobFilter, f.Jobs.List,
			textParam("name", "A job's name, its path, or the start of its ID"),
			textParam("schedule", "The schedule that made them: its ID, name or path"),
			choiceParam("kind", "What they do", domain.JobTasks, domain.JobWork, domain.JobLoad),
			flagParam("active", "Only those that have not ended"),
		)},
		{post, "/jobs", "job.run", operator, "Run a job's file, or add the schedule that it has", withBody(f.Jobs.Run)},
		{get, "/jobs/:id", "job.get", viewer, "A job with its tasks, shares, events and measurements", byID(f.Jobs.Get)},
		{post, "/jobs/:id/stop", "job.stop", operator, "Stop a job that is queued or running", byID(f.Jobs.Stop)},
		{post, "/loadtests", "job.loadtest", operator, "Run a load test against a service's endpoint", withBody(f.Jobs.LoadTest)},
		{get, "/worker-groups", "job.groups", viewer, "The worker groups, with their capacity and queues", plain(f.Jobs.Groups)},

		{get, "/schedules", "schedule.list", viewer, "The schedules of jobs", plain(f.Schedules.List)},
		{post, "/schedules/:id/pause", "schedule.pause", operator, "Keep a schedule from making jobs", byID(f.Schedules.Pause)},
		{post, "/schedules/:id/resume", "schedule.resume", operator, "Let a schedule make jobs again", byID(f.Schedules.Resume)},
		{post, "/schedules/:id/trigger", "schedule.trigger", operator, "Make one of a schedule's jobs now", byID(f.Schedules.Trigger)},
		{remove, "/schedules/:id", "schedule.remove", operator, "Remove a schedule, and leave its jobs", byID(f.Schedules.Remove)},
	}
}

func jobFilter(r *request) (api.JobFilter, error) {
	active, err := r.flag("active")
	return api.JobFilter{Name: r.query.Get("name"), ScheduleID: r.query.Get("schedule"), Kind: domain.JobKind(r.query.Get("kind")), Active: active}, err
}
