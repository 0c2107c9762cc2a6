package facade

import (
	"context"

	"serviced/domain/api"
)

// Jobs submits, reads and stops jobs. One is named by its ID, the start of that, or its name or path, which stand for the newest.
type Jobs struct {
	state
}

// Run submits a job's file.
func (j Jobs) Run(ctx context.Context, request api.JobRun) (api.Submitted, error) {
	return api.Submitted{}, nil
}

// LoadTest submits a load test.
func (j Jobs) LoadTest(ctx context.Context, request api.LoadTestRun) (api.Submitted, error) {
	return api.Submitted{}, nil
}

// List gives the jobs that pass a filter, newest first.
func (j Jobs) List(ctx context.Context, filter api.JobFilter) ([]api.Job, error) { return nil, nil }

// Get gives all that is known of a job.
func (j Jobs) Get(ctx context.Context, name string) (api.JobDetail, error) {
	return api.JobDetail{}, nil
}

// Stop stops a job that is queued or running.
func (j Jobs) Stop(ctx context.Context, name string) (api.Result, error) { return api.Result{}, nil }

// Groups lists the worker groups.
func (j Jobs) Groups(ctx context.Context) ([]api.WorkerGroup, error) { return nil, nil }

// Schedules reads and changes schedules. One is named by its ID, its name or its path.
type Schedules struct {
	state
}

// List gives every schedule.
func (s Schedules) List(ctx context.Context) ([]api.Schedule, error) { return nil, nil }

// Pause keeps a schedule from making jobs.
func (s Schedules) Pause(ctx context.Context, name string) (api.Result, error) {
	return api.Result{}, nil
}

// Resume undoes Pause. The ticks that passed meanwhile make no job.
func (s Schedules) Resume(ctx context.Context, name string) (api.Result, error) {
	return api.Result{}, nil
}

// Trigger makes one of a schedule's jobs now, and gives its ID.
func (s Schedules) Trigger(ctx context.Context, name string) (api.Result, error) {
	return api.Result{}, nil
}

// Remove removes a schedule. Its jobs go on.
func (s Schedules) Remove(ctx context.Context, name string) (api.Result, error) {
	return api.Result{}, nil
}
