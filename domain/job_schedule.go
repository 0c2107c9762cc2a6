package domain

import "time"

// The bound and default of Timetable.Keep.
const (
	DefaultKeep = 10
	MaxKeep     = 100
)

// Timetable says when a job recurs. All its fields are filled in.
type Timetable struct {
	// Schedule is five fields of cron, or a word such as @daily or "@every 6h".
	Schedule string
	TimeZone string
	Overlap  Overlap
	Missed   Missed
	// Keep is how many of its ended jobs are kept.
	Keep int
}

// Overlap says what a tick does while an earlier job of its schedule has not ended.
type Overlap string

// The rules for overlap.
const (
	OverlapSkip    Overlap = "skip"    // nothing; the default
	OverlapWait    Overlap = "wait"    // it runs once that job has ended, and ticks that wait count as one
	OverlapReplace Overlap = "replace" // it stops that job, and then runs
	OverlapAllow   Overlap = "allow"   // it runs beside it
)

// Missed says what becomes of the ticks that passed while the pool had no leader.
type Missed string

// The rules for missed ticks.
const (
	MissedRun  Missed = "run"  // one job stands for them all; the default
	MissedSkip Missed = "skip" // nothing runs for a tick that is over a minute late
)

// Schedule makes a job at each tick.
type Schedule struct {
	ID     string
	PoolID string
	AppID  string
	Path   string
	Timetable
	Job       JobSpec
	By        string `json:",omitempty"`
	UpdatedAt time.Time
	Paused    bool `json:",omitempty"`
	// Through is the moment up to which its ticks have been dealt with.
	Through time.Time
	// Waiting is a tick that waits for an earlier job to end.
	Waiting time.Time `json:",omitzero"`
	// Note says why the last tick made no job, if it made none.
	Note string `json:",omitempty"`
}
