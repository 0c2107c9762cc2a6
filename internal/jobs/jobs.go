// Package jobs decides how jobs, worker groups and schedules go on. It does no I/O and reads no clock:
// each function changes the records that it is given, and the caller stores those that differ.
package jobs

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"serviced/domain"
	"serviced/internal/clip"
)

const (
	// MaxActive is how many jobs that have not ended a pool may have.
	MaxActive = 1000

	maxEvents       = 50
	maxMessageBytes = 600
	longestBackoff  = 5 * time.Minute
	// longestStepBack is how far a clock may be set back without any tick coming twice.
	longestStepBack = 3 * time.Hour
)

// Run is an assignment, with what its host last said of it.
type Run struct {
	*domain.Assignment
	HostID, HostName string
	Alive            bool
	Report           domain.InstanceReport
}

// Submit gives a new job its first event.
func Submit(job *domain.Job, now time.Time) {
	job.SubmittedAt = now
	if job.Tick.IsZero() {
		note(job, now, domain.LevelInfo, "job.submitted", "submitted by %s", job.By)
	} else {
		note(job, now, domain.LevelInfo, "job.submitted", "submitted by its schedule, for %s", job.Tick.UTC().Format(time.RFC3339))
	}
}

// Stop settles a job's fate, unless that is settled already. It ends once nothing of it runs.
func Stop(job *domain.Job, fate domain.JobState, why string, now time.Time) {
	if !Going(job) {
		return
	}
	job.State, job.Fate, job.Message, job.StoppingAt = domain.JobStopping, fate, clip.Bytes(why, maxMessageBytes), now
}

// Going reports whether a job's fate is still open.
func Going(job *domain.Job) bool {
	return job.State == domain.JobQueued || job.State == domain.JobRunning
}

// End makes a stopping job's fate its state. What its workers measured, which may be nil, can yet fail one that has thresholds.
func End(job *domain.Job, measured *domain.Measurements, now time.Time) {
	if job.Fate == domain.JobSucceeded {
		var broken []string
		for _, verdict := range domain.Judge(job.Thresholds, measured) {
			if !verdict.Met {
				broken = append(broken, fmt.Sprintf("%s (measured: %s)", verdict.Threshold, verdict.Measured))
			}
		}
		if len(broken) > 0 {
			job.Fate, job.Message = domain.JobFailed, clip.Bytes("it did not meet "+strings.Join(broken, ", "), maxMessageBytes)
		}
	}
	job.State, job.Fate, job.EndedAt, job.Workers = job.Fate, "", now, nil
	level, text := domain.LevelInfo, fmt.Sprintf("%s after %s", job.State, now.Sub(job.SubmittedAt).Round(100*time.Millisecond))
	if job.State == domain.JobFailed {
		level = domain.LevelError
	}
	note(job, now, level, "job."+string(job.State), "%s", strings.TrimSuffix(text+": "+job.Message, ": "))
}

func start(job *domain.Job, now time.Time, how string) {
	job.State, job.StartedAt, job.Message = domain.JobRunning, now, ""
	note(job, now, domain.LevelInfo, "job.started", "started%s", how)
}

func note(job *domain.Job, now time.Time, level domain.Level, kind, format string, args ...any) {
	event := domain.JobEvent{Number: 1, At: now, Level: level, Type: kind, Message: clip.Bytes(fmt.Sprintf(format, args...), maxMessageBytes)}
	if n := len(job.Events); n > 0 {
		event.Number = job.Events[n-1].Number + 1
	}
	job.Events = append(job.Events[max(0, len(job.Events)+1-maxEvents):], event)
}

// Clock is the time of a decision, and gathers when the next is due even if nothing changes.
type Clock struct {
	Now time.Time
	// Recheck is zero for never.
	Recheck time.Time
}

// reached reports whether a moment has come, and otherwise asks for a look when it does.
func (c *Clock) reached(at time.Time) bool {
	if !at.After(c.Now) {
		return true
	}
	c.LookAt(at)
	return false
}

// waited is reached for the end of a wait that takes at most so long. One that would take longer was timed by a clock that was ahead.
func (c *Clock) waited(until time.Time, longest time.Duration) bool {
	return until.Sub(c.Now) > longest+lateness || c.reached(until)
}

// Misdated reports whether a moment that has passed was noted by a clock so far ahead that it is not worth waiting for.
func Misdated(passed, now time.Time) bool { return passed.Sub(now) > longestStepBack }

// LookAt asks for a look no later than a moment, unless that is zero.
func (c *Clock) LookAt(at time.Time) {
	if !at.IsZero() && (c.Recheck.IsZero() || at.Before(c.Recheck)) {
		c.Recheck = at
	}
}

func enforceDeadline(job *domain.Job, clock *Clock) {
	deadline := seconds(job.DeadlineSeconds)
	if deadline == 0 || !Going(job) || !clock.reached(job.SubmittedAt.Add(deadline)) {
		return
	}
	why := fmt.Sprintf("it did not end within its Deadline of %s", deadline)
	if job.State == domain.JobQueued {
		why = strings.TrimSuffix(fmt.Sprintf("it did not start within its Deadline of %s: %s", deadline, job.Message), ": ")
	}
	Stop(job, domain.JobFailed, why, clock.Now)
}

// backoff is the wait after a number of failures.
func backoff(job *domain.Job, failures int) time.Duration {
	return min(seconds(job.BackoffSeconds)<<min(failures-1, 16), longestWait(job))
}

func longestWait(job *domain.Job) time.Duration {
	return max(seconds(job.BackoffSeconds), longestBackoff)
}

func seconds(n int) time.Duration { return time.Duration(n) * time.Second }

// counted is such as "1 task" or "3 tasks".
func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}

// listed names sorted indexes, as "task 3" or "tasks 0-2, 7", and no more than a line holds.
func listed(noun string, indexes []int) string {
	const mostRanges = 8
	if len(indexes) > 1 {
		noun += "s"
	}
	return noun + " " + clip.Ranges(indexes, mostRanges)
}
