package domain

import (
	"cmp"
	"encoding/json"
	"time"
)

// The bound and default of a WorkerGroup.
const (
	MaxWorkers         = 1000
	DefaultIdleSeconds = 120
)

// WorkerGroup makes a service's instances workers, which the leader starts and stops by the jobs that ask for them.
type WorkerGroup struct {
	// Capacity is the amount that each offers, in units of the user's choosing.
	Capacity int
	// Max is the most that may run.
	Max int
	// IdleSeconds is how long one runs on with nothing to do. It is 120 by default.
	IdleSeconds int `json:",omitempty"`
}

// Most is the largest amount that a job may ask for.
func (g WorkerGroup) Most() int { return g.Capacity * g.Max }

// Idle is IdleSeconds, or its default.
func (g WorkerGroup) Idle() time.Duration {
	return time.Duration(cmp.Or(g.IdleSeconds, DefaultIdleSeconds)) * time.Second
}

// Worker is one run of a worker's command. When that restarts it is another worker, and has no shares.
type Worker struct {
	HostID string
	// Key is its assignment's, and Run counts the starts of its command from 1.
	Key string
	Run int
}

// ShareState is where a share stands.
type ShareState string

// The states of a share.
const (
	SharePending  ShareState = "pending" // no worker has it
	ShareRunning  ShareState = "running"
	ShareFinished ShareState = "finished"
	ShareStopped  ShareState = "stopped" // its worker wound it up, as its job was stopping
	ShareFailed   ShareState = "failed"  // its worker said so
	ShareLost     ShareState = "lost"    // its worker went away
)

// Share is a part of a job's amount: the units from First on. What is left of one that fails or is lost becomes a new one.
type Share struct {
	// Number counts a job's shares from 1.
	Number int
	State  ShareState
	First  int `json:",omitempty"`
	Amount int
	// Seconds is how long it is to last, if its job has a duration.
	Seconds float64 `json:",omitempty"`

	Worker Worker `json:",omitzero"`
	// Index is its worker's, and Offset the seconds from the job's start to when that was given it.
	Index  int     `json:",omitempty"`
	Offset float64 `json:",omitempty"`
	// Reports counts the Metrics that were taken from its worker, and Elapsed is that of the last.
	Reports int     `json:",omitempty"`
	Elapsed float64 `json:",omitempty"`
	Error   string  `json:",omitempty"`

	// Failures and Losses count those of the shares that it stems from, the latter since one made headway.
	// Handed is set once it has a successor, or needs none.
	Failures int       `json:",omitempty"`
	Losses   int       `json:",omitempty"`
	Handed   bool      `json:",omitempty"`
	RetryAt  time.Time `json:",omitzero"`
}

// ShareOrder is a share as its worker is told of it.
type ShareOrder struct {
	// ID is the job's ID, a dot and the share's number.
	ID  string
	Job string // its name
	// The worker has Amount units from First on, of the job's Total.
	First, Amount, Total int
	// Seconds is how long to keep at it. With 0 the worker decides.
	Seconds float64
	Params  json.RawMessage `json:",omitempty"`
}

// Metrics are what a worker measured for one share since its last Metrics.
type Metrics struct {
	// Elapsed is the seconds of the share that are now accounted for. A successor is given only the rest.
	Elapsed   float64
	Requests  int64 `json:",omitempty"`
	Successes int64 `json:",omitempty"`
	BytesIn   int64 `json:",omitempty"`
	BytesOut  int64 `json:",omitempty"`
	// Codes and Errors count the requests by status and by the text of their error.
	Codes  map[string]int64 `json:",omitempty"`
	Errors map[string]int64 `json:",omitempty"`
	// Latencies are pairs of a time in seconds and how many requests took it.
	Latencies [][2]float64 `json:",omitempty"`
}
