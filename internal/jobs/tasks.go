package jobs

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"serviced/domain"
)

// maxFailedTasks ends a job that is broken as a whole, and bounds its record.
const maxFailedTasks = 1000

// AdvanceTasks takes in the outcomes of a job's tasks, and opens those whose turn has come. Runs are all its assignments.
// With gang, tasks go in waves, and one failure has the unfinished tasks of its wave tried again together.
func AdvanceTasks(job *domain.Job, gang bool, runs []Run, clock *Clock) {
	now := clock.Now
	if job.State == domain.JobQueued && slices.ContainsFunc(runs, begun) {
		start(job, now, "")
	}
	runs = slices.DeleteFunc(slices.Clone(runs), func(r Run) bool { return r.Report.Outcome == nil })
	slices.SortFunc(runs, func(a, b Run) int { return cmp.Or(cmp.Compare(a.Index, b.Index), cmp.Compare(a.HostID, b.HostID)) })
	takeSuccesses(job, runs, now)
	takeFailures(job, gang, runs, now)
	if Going(job) {
		openTasks(job, gang, clock)
	}
	enforceDeadline(job, clock)
}

// TasksOver reports whether a job may end. What is left of one whose tasks have all ended is only cleared away.
func TasksOver(job *domain.Job, runs []Run) bool {
	return job.State == domain.JobStopping && (len(runs) == 0 || len(job.Tasks.Open) == 0)
}

func begun(r Run) bool { return r.Report.Outcome != nil || !r.Report.StartedAt.IsZero() }

func findTask(job *domain.Job, index int) (int, bool) {
	return slices.BinarySearchFunc(job.Tasks.Open, index, func(task domain.OpenTask, index int) int { return cmp.Compare(task.Index, index) })
}

// takeSuccesses counts one of any try: the work is done, whatever was decided meanwhile.
func takeSuccesses(job *domain.Job, ended []Run, now time.Time) {
	var done []int
	for _, r := range ended {
		if at, open := findTask(job, r.Index); open && r.Report.Outcome.Failure == "" {
			job.Tasks.Open, done = slices.Delete(job.Tasks.Open, at, at+1), append(done, r.Index)
		}
	}
	if len(done) > 0 {
		note(job, now, domain.LevelInfo, "task.succeeded", "%s succeeded (%d of %d)", listed("task", done), job.Tasks.Succeeded(), job.Count)
	}
}

// setback is what tasks that failed alike have in common.
type setback struct{ cause, consequence string }

func takeFailures(job *domain.Job, gang bool, ended []Run, now time.Time) {
	tasks, alike, host := &job.Tasks, map[setback][]int{}, map[setback]string{}
	for _, r := range ended {
		at, open := findTask(job, r.Index)
		if !open || !Going(job) || r.Generation < tasks.Open[at].Since {
			continue
		}
		task := &tasks.Open[at]
		task.Failures++
		s := setback{cause: r.Report.Outcome.Failure}
		if task.Failures > job.Retries {
			giveUp(job, at, gang, r, now)
		} else {
			wait := backoff(job, task.Failures)
			s.consequence = fmt.Sprintf("; retry %d of %d follows in %s", task.Failures, job.Retries, wait)
			if retry(tasks, at, gang, now.Add(wait)); gang {
				s.consequence += ", for all its gang"
			}
		}
		if alike[s], host[s] = append(alike[s], r.Index), " on host "+r.HostName; len(alike[s]) > 1 {
			host[s] = ""
		}
	}
	for _, s := range slices.SortedFunc(maps.Keys(alike), func(a, b setback) int { return cmp.Compare(alike[a][0], alike[b][0]) }) {
		note(job, now, domain.LevelWarning, "task.failed", "%s failed%s: %s%s", listed("task", alike[s]), host[s], s.cause, s.consequence)
	}
}

func retry(tasks *domain.Tasks, at int, gang bool, when time.Time) {
	tasks.Generation++
	again := tasks.Open[at : at+1]
	if gang {
		again = tasks.Open
	}
	for i := range again {
		again[i].Since, again[i].RetryAt = tasks.Generation, when
	}
}

// giveUp fails a task for good. The job's Message keeps the first cause until it ends.
func giveUp(job *domain.Job, at int, gang bool, r Run, now time.Time) {
	tasks := &job.Tasks
	tasks.Open = slices.Delete(tasks.Open, at, at+1)
	place, _ := slices.BinarySearch(tasks.Failed, r.Index)
	tasks.Failed = slices.Insert(tasks.Failed, place, r.Index)
	job.Message = cmp.Or(job.Message, fmt.Sprintf("task %d failed: %s", r.Index, r.Report.Outcome.Failure))
	if gang || len(tasks.Failed) >= maxFailedTasks {
		fail(job, now)
	}
}

func fail(job *domain.Job, now time.Time) {
	why := job.Message
	if failed := len(job.Tasks.Failed); failed > 1 {
		why = fmt.Sprintf("%d of %d tasks failed; first, %s", failed, job.Count, why)
	}
	Stop(job, domain.JobFailed, why, now)
}

// openTasks lets one that waits out a back-off keep its place, so that a broken job fails slowly.
func openTasks(job *domain.Job, gang bool, clock *Clock) {
	tasks := &job.Tasks
	for i := range tasks.Open {
		if task := &tasks.Open[i]; !task.RetryAt.IsZero() && clock.waited(task.RetryAt, longestWait(job)) {
			task.RetryAt = time.Time{}
		}
	}
	if !gang || len(tasks.Open) == 0 {
		for ; len(tasks.Open) < job.Parallelism && tasks.Next < job.Count; tasks.Next++ {
			tasks.Open = append(tasks.Open, domain.OpenTask{Index: tasks.Next})
		}
	}
	switch {
	case len(tasks.Open) > 0:
	case len(tasks.Failed) > 0:
		fail(job, clock.Now)
	default:
		Stop(job, domain.JobSucceeded, "", clock.Now)
	}
}
