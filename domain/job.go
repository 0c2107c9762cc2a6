package domain

import (
	"encoding/json"
	"slices"
	"time"
)

// JobKind is what a job does.
type JobKind string

// The kinds of job.
const (
	JobTasks JobKind = "tasks" // runs its own service to completion, Count times
	JobWork  JobKind = "work"  // asks a worker group for an amount
	JobLoad  JobKind = "load"  // a load test, on a group of built-in workers that is its own
)

// The bounds and defaults of a job.
const (
	MaxParallelism        = 5000
	DefaultParallelism    = 1000 // or Count, if that is less
	MaxRetries            = 100
	DefaultBackoffSeconds = 2
	MaxBackoffSeconds     = 3600
	MaxAmount             = 1_000_000_000
	MaxParamsBytes        = 64 << 10
)

// JobsDeployment holds one application for each pool, named after it, in which the jobs run that name no other.
const JobsDeployment = "jobs"

// JobFile is what a job's file says, with its defaults filled in.
type JobFile struct {
	JobSpec
	// App names the application whose imports, volumes and Context the tasks have. It may be empty.
	App string
	// Definition is the tasks' service. It is nil for other kinds.
	Definition *Definition
	// Params go to each worker as they are. For a load test they are a LoadRequest.
	Params json.RawMessage
	// Timetable has no Schedule if the job runs once.
	Timetable Timetable
}

// JobSpec is what a job is asked to do. It holds nothing secret.
type JobSpec struct {
	Name string
	Kind JobKind
	// Count is the number of tasks, of which Parallelism may run at once.
	Count       int `json:",omitempty"`
	Parallelism int `json:",omitempty"`
	// Retries is how often one task or share may fail and be tried again: first after BackoffSeconds, which then doubles.
	Retries        int `json:",omitempty"`
	BackoffSeconds int `json:",omitempty"`
	// DeadlineSeconds counts from the submission. 0 is none.
	DeadlineSeconds int `json:",omitempty"`

	// Group is the worker group: its name in a file, and its service's ID once submitted.
	Group string `json:",omitempty"`
	// Amount is in the units of the group's Capacity. For a load test it is requests a second.
	Amount int `json:",omitempty"`
	// DurationSeconds is how long workers are to keep at it. With 0 they decide.
	DurationSeconds int `json:",omitempty"`
	// Thresholds fail the job if what the workers measured breaks one. See ParseThreshold.
	Thresholds []string  `json:",omitempty"`
	Load       *LoadTest `json:",omitempty"`
}

// JobState is where a job stands.
type JobState string

// The states of a job. The last three are final.
const (
	JobQueued    JobState = "queued" // nothing of it has started yet
	JobRunning   JobState = "running"
	JobStopping  JobState = "stopping" // its Fate is settled, and something of it may still run
	JobSucceeded JobState = "succeeded"
	JobFailed    JobState = "failed"
	JobStopped   JobState = "stopped"
)

// Ended reports whether the state is final.
func (s JobState) Ended() bool { return s == JobSucceeded || s == JobFailed || s == JobStopped }

// Job is one run of a job. Its ID is also that of its service, if it has one.
type Job struct {
	ID     string
	PoolID string
	AppID  string
	// Path is its application's, and then its name.
	Path string
	JobSpec
	// By is who submitted it. One that a schedule made has that schedule's ID, and the tick that it stands for.
	By         string    `json:",omitempty"`
	ScheduleID string    `json:",omitempty"`
	Tick       time.Time `json:",omitzero"`

	State JobState
	// Fate is the state that it ends in, from when it is stopping.
	Fate JobState `json:",omitempty"`
	// Message says why it waits, failed or was stopped.
	Message     string `json:",omitempty"`
	SubmittedAt time.Time
	StartedAt   time.Time `json:",omitzero"`
	StoppingAt  time.Time `json:",omitzero"`
	EndedAt     time.Time `json:",omitzero"`

	Tasks Tasks `json:",omitzero"`
	// Shares are in the order in which they were made.
	Shares []Share `json:",omitempty"`
	// Workers are the indexes of a load test's workers that should run.
	Workers []int `json:",omitempty"`
	// KilledAt is when a load test's Kill was ordered.
	KilledAt time.Time `json:",omitzero"`
	// Events are the latest, oldest first.
	Events []JobEvent `json:",omitempty"`
}

// Tasks says how far a job's tasks have come. They begin in order, so all below Next have succeeded, but for those in Open and Failed.
type Tasks struct {
	Next   int        `json:",omitempty"`
	Open   []OpenTask `json:",omitempty"` // by index
	Failed []int      `json:",omitempty"` // in order
	// Generation is that of the assignments that are made from now on.
	Generation int64 `json:",omitempty"`
}

// Succeeded counts the tasks that have.
func (t Tasks) Succeeded() int { return t.Next - len(t.Open) - len(t.Failed) }

// OpenTask is one that has begun, and has neither succeeded nor failed for good.
type OpenTask struct {
	Index    int
	Failures int `json:",omitempty"`
	// Since is the generation below which its assignments are those of earlier tries.
	Since int64 `json:",omitempty"`
	// RetryAt is set while it waits out a back-off.
	RetryAt time.Time `json:",omitzero"`
}

// Control is what is asked of the job's own service.
func (j *Job) Control() Control {
	c := Control{Generation: j.Tasks.Generation, Slots: j.Workers}
	// A load test's workers outlast its stop by as long as their last metrics take.
	c.Run = j.State == JobQueued || j.State == JobRunning || slices.ContainsFunc(j.Shares, func(s Share) bool { return s.State == ShareRunning })
	for _, task := range j.Tasks.Open {
		if task.RetryAt.IsZero() {
			c.Slots = append(c.Slots, task.Index)
		}
		if task.Since > 0 {
			if c.ReplaceOne == nil {
				c.ReplaceOne = map[int]int64{}
			}
			c.ReplaceOne[task.Index] = task.Since
		}
	}
	return c
}

// Outcome is how a task's command ended by itself, or why it could not be run. An assignment has one at most.
type Outcome struct {
	// Failure is empty if the command exited with 0.
	Failure string `json:",omitempty"`
}

// JobEvent is something that happened to a job.
type JobEvent struct {
	// Number counts a job's events from 1.
	Number int
	At     time.Time
	Level  Level
	// Type is the one that it has in the history, such as "job.started" or "task.failed".
	Type    string
	Message string
}
