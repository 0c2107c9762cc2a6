package api

import (
	"time"

	"serviced/domain"
)

// JobRun submits a job's file. One with a Schedule adds that schedule, or replaces the one of its name in its application.
type JobRun struct {
	File Document
	// App overrides the file's. PoolID is by default that of the application's root, or else the default pool.
	App    string `json:",omitempty"`
	PoolID string `json:",omitempty"`
	// Once runs a file that has a Schedule once, now, and adds no schedule.
	Once bool `json:",omitempty"`
}

// LoadTestRun submits a load test.
type LoadTestRun struct {
	domain.LoadTest
	Request         domain.LoadRequest `json:",omitzero"`
	Rate            int
	DurationSeconds int
	Thresholds      []string `json:",omitempty"`
	// PoolID is where its workers run, by default the target's.
	PoolID string `json:",omitempty"`
}

// Submitted is the reply to a submission. It has a Job or a Schedule.
type Submitted struct {
	Job      *Job      `json:",omitempty"`
	Schedule *Schedule `json:",omitempty"`
	Warnings []string  `json:",omitempty"`
}

// Job is a job as lists show it.
type Job struct {
	ID     string
	PoolID string
	AppID  string
	Path   string
	domain.JobSpec
	// GroupPath is that of its Group, while that exists.
	GroupPath  string    `json:",omitempty"`
	By         string    `json:",omitempty"`
	ScheduleID string    `json:",omitempty"`
	Tick       time.Time `json:",omitzero"`
	State      domain.JobState
	// Message says why it waits, failed or was stopped.
	Message string `json:",omitempty"`
	// Shortfall says how a load test that has ended, even in success, put less load on its target than was asked for.
	Shortfall string `json:",omitempty"`
	// These count its tasks, or for other kinds the units of its Amount.
	Succeeded, Failed, Running int
	SubmittedAt                time.Time
	StartedAt                  time.Time `json:",omitzero"`
	EndedAt                    time.Time `json:",omitzero"`
}

// JobDetail is all that is known of a job.
type JobDetail struct {
	Job
	// Instances are its tasks that have begun and not ended, or a load test's workers.
	Instances []JobInstance `json:",omitempty"`
	// FailedTasks are the indexes of those that have failed for good.
	FailedTasks []int      `json:",omitempty"`
	Shares      []JobShare `json:",omitempty"`
	// Events are the latest, oldest first.
	Events []domain.JobEvent
	// Measured is absent until a worker has sent metrics.
	Measured *domain.Measurements `json:",omitempty"`
	Verdicts []domain.Verdict     `json:",omitempty"`
	// KilledAt is when a load test killed instances of its target.
	KilledAt time.Time `json:",omitzero"`
}

// JobInstance is a task or a worker. A task that waits out a back-off has the state "waiting", and says so.
type JobInstance struct {
	Instance
	Failures int `json:",omitempty"`
}

// JobShare is a share, with the name of its worker's host.
type JobShare struct {
	domain.Share
	HostName string `json:",omitempty"`
}

// JobFilter picks jobs. Each field that is set must match.
type JobFilter struct {
	// Name is a job's name, its path, or the start of its ID.
	Name       string
	ScheduleID string
	Kind       domain.JobKind
	// Active leaves out those that have ended.
	Active bool
}

// Schedule is a schedule with what it did last, and does next.
type Schedule struct {
	domain.Schedule
	// NextTick is absent while it is paused.
	NextTick time.Time `json:",omitzero"`
	LastJob  *Job      `json:",omitempty"`
}

// WorkerGroup is a worker group with its load.
type WorkerGroup struct {
	// ServiceID is a job's ID if the group is a load test's own.
	ServiceID string
	Path      string
	PoolID    string
	Load      bool `json:",omitempty"`
	domain.WorkerGroup
	// Stopped is set if its service may not run, so that its jobs wait.
	Stopped bool `json:",omitempty"`
	// Workers counts those that have registered, and Starting those that should run and have yet to.
	Workers, Starting int
	// Total is the capacity of the Workers, and Free what no share has of it.
	Total, Free int
	// Queued counts the jobs that wait for capacity, and Wanted is what they ask for.
	Queued, Wanted int
}
