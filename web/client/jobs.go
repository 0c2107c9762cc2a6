package client

import (
	"context"
	"net/http"
	"net/url"

	"serviced/domain/api"
)

// RunJob submits a job's file, or adds the schedule that it has.
func (c *Client) RunJob(ctx context.Context, run api.JobRun) (api.Submitted, error) {
	return submit[api.Submitted](ctx, c, http.MethodPost, run, "jobs")
}

// RunLoadTest submits a load test, which is a job.
func (c *Client) RunLoadTest(ctx context.Context, run api.LoadTestRun) (api.Submitted, error) {
	return submit[api.Submitted](ctx, c, http.MethodPost, run, "loadtests")
}

// Jobs lists the jobs that pass a filter, newest first.
func (c *Client) Jobs(ctx context.Context, filter api.JobFilter) ([]api.Job, error) {
	query := url.Values{}
	addValues(query, "name", filter.Name)
	addValues(query, "schedule", filter.ScheduleID)
	addValues(query, "kind", filter.Kind)
	if filter.Active {
		query.Set("active", "true")
	}
	return call[[]api.Job](ctx, c, &request{method: http.MethodGet, path: []string{"jobs"}, query: query})
}

// Job is all that is known of a job. Poll it by its ID, since a name stands for the newest that has it.
func (c *Client) Job(ctx context.Context, name string) (api.JobDetail, error) {
	return get[api.JobDetail](ctx, c, "jobs", name)
}

// StopJob asks a job that is queued or running to stop. That is done when its state is final.
func (c *Client) StopJob(ctx context.Context, name string) (api.Result, error) {
	return c.change(ctx, http.MethodPost, nil, "jobs", name, "stop")
}

// WorkerGroups lists the worker groups.
func (c *Client) WorkerGroups(ctx context.Context) ([]api.WorkerGroup, error) {
	return get[[]api.WorkerGroup](ctx, c, "worker-groups")
}

// Schedules lists the schedules of jobs.
func (c *Client) Schedules(ctx context.Context) ([]api.Schedule, error) {
	return get[[]api.Schedule](ctx, c, "schedules")
}

// PauseSchedule keeps a schedule from making jobs.
func (c *Client) PauseSchedule(ctx context.Context, name string) (api.Result, error) {
	return c.change(ctx, http.MethodPost, nil, "schedules", name, "pause")
}

// ResumeSchedule undoes PauseSchedule. The ticks that passed meanwhile make no job.
func (c *Client) ResumeSchedule(ctx context.Context, name string) (api.Result, error) {
	return c.change(ctx, http.MethodPost, nil, "schedules", name, "resume")
}

// TriggerSchedule makes one of a schedule's jobs now, and gives its ID.
func (c *Client) TriggerSchedule(ctx context.Context, name string) (api.Result, error) {
	return c.change(ctx, http.MethodPost, nil, "schedules", name, "trigger")
}

// RemoveSchedule removes a schedule. Its jobs go on.
func (c *Client) RemoveSchedule(ctx context.Context, name string) (api.Result, error) {
	return c.change(ctx, http.MethodDelete, nil, "schedules", name)
}
