package jobs

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"serviced/domain"
)

func epoch() time.Time { return time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC) }

func at(seconds float64) *Clock {
	return &Clock{Now: epoch().Add(time.Duration(seconds * float64(time.Second)))}
}

func submitted(id string, spec domain.JobSpec) *domain.Job {
	spec.Name, spec.BackoffSeconds = id, 2
	job := &domain.Job{ID: id, JobSpec: spec, State: domain.JobQueued, By: "admin"}
	Submit(job, epoch())
	return job
}

func ended(job *domain.Job, index int, failure string) Run {
	return Run{
		Assignment: &domain.Assignment{Index: index, Generation: job.Tasks.Generation}, HostName: "a",
		Report: domain.InstanceReport{Outcome: &domain.Outcome{Failure: failure}},
	}
}

func lastEvent(job *domain.Job) string { return job.Events[len(job.Events)-1].Message }

func TestTasksOpenInOrderUpToTheParallelism(t *testing.T) {
	job := submitted("j", domain.JobSpec{Count: 5, Parallelism: 3})
	AdvanceTasks(job, false, nil, at(0))
	assert.Equal(t, []int{0, 1, 2}, job.Control().Slots)
	assert.Equal(t, domain.JobQueued, job.State)

	AdvanceTasks(job, false, []Run{ended(job, 2, ""), ended(job, 1, "")}, at(1))
	assert.Equal(t, []int{0, 3, 4}, job.Control().Slots)
	assert.Equal(t, "tasks 1-2 succeeded (2 of 5)", lastEvent(job))

	runs := []Run{ended(job, 0, ""), ended(job, 1, ""), ended(job, 3, ""), ended(job, 4, "")}
	AdvanceTasks(job, false, runs, at(2))
	assert.Equal(t, "tasks 0, 3-4 succeeded (5 of 5)", lastEvent(job))
	require.True(t, TasksOver(job, runs))
	End(job, nil, at(2).Now)
	assert.Equal(t, domain.JobSucceeded, job.State)
}

func TestAFailureIsCountedOnceAndBacksOff(t *testing.T) {
	job := submitted("j", domain.JobSpec{Count: 2, Parallelism: 2, Retries: 2})
	AdvanceTasks(job, false, nil, at(0))
	var runs []Run
	now := 0.0
	for _, wait := range []float64{2, 4} {
		failed := ended(job, 0, "exit 3")
		runs = append(runs, failed)
		for range 2 {
			clock := at(now)
			AdvanceTasks(job, false, runs, clock)
			assert.Equal(t, []int{1}, job.Control().Slots)
			assert.Equal(t, at(now+wait).Now, clock.Recheck)
		}
		now += wait
		AdvanceTasks(job, false, runs, at(now))
		assert.Equal(t, []int{0, 1}, job.Control().Slots)
		assert.True(t, job.Control().Replaces(failed.Assignment))
	}
	assert.Equal(t, "task 0 failed on host a: exit 3; retry 2 of 2 follows in 4s", lastEvent(job))

	AdvanceTasks(job, false, []Run{ended(job, 0, "exit 4")}, at(now))
	assert.Equal(t, domain.JobRunning, job.State, "the other task goes on")
	AdvanceTasks(job, false, []Run{ended(job, 1, "")}, at(now))
	End(job, nil, at(now).Now)
	assert.Equal(t, domain.JobFailed, job.State)
	assert.Equal(t, "task 0 failed: exit 4", job.Message)
	assert.Equal(t, 1, job.Tasks.Succeeded())
}

func TestAGangGoesInWavesAndIsRetriedTogether(t *testing.T) {
	job := submitted("j", domain.JobSpec{Count: 6, Parallelism: 3, Retries: 1})
	AdvanceTasks(job, true, nil, at(0))
	AdvanceTasks(job, true, []Run{ended(job, 0, "")}, at(0))
	assert.Equal(t, []int{1, 2}, job.Control().Slots)

	AdvanceTasks(job, true, []Run{ended(job, 1, "exit 1"), ended(job, 2, "its peer went away")}, at(0))
	assert.Empty(t, job.Control().Slots)
	assert.Equal(t, 0, job.Tasks.Open[1].Failures, "one failure brought the other")
	AdvanceTasks(job, true, nil, at(2))
	assert.Equal(t, []int{1, 2}, job.Control().Slots)
	AdvanceTasks(job, true, []Run{ended(job, 1, ""), ended(job, 2, "")}, at(3))
	assert.Equal(t, []int{3, 4, 5}, job.Control().Slots)

	job.Retries = 0
	runs := []Run{ended(job, 4, "exit 1")}
	AdvanceTasks(job, true, runs, at(4))
	assert.Equal(t, domain.JobFailed, job.Fate)
	assert.False(t, job.Control().Run)
	assert.False(t, TasksOver(job, runs), "its other tasks may still run")
}

func TestADeadlineCountsFromTheSubmission(t *testing.T) {
	job, clock := submitted("j", domain.JobSpec{Count: 1, Parallelism: 1, DeadlineSeconds: 60}), at(59)
	AdvanceTasks(job, false, nil, clock)
	assert.Equal(t, at(60).Now, clock.Recheck)
	AdvanceTasks(job, false, nil, at(60))
	assert.Equal(t, domain.JobFailed, job.Fate)
	assert.Equal(t, "it did not start within its Deadline of 1m0s", job.Message)
}

func TestNoTaskOpensAgainOnceItHasSucceeded(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		count := rapid.IntRange(1, 30).Draw(t, "count")
		job := submitted("j", domain.JobSpec{Count: count, Parallelism: rapid.IntRange(1, count).Draw(t, "parallelism"), Retries: rapid.IntRange(0, 2).Draw(t, "retries")})
		gang, succeeded, failures := rapid.Bool().Draw(t, "gang"), map[int]bool{}, map[int]int{}
		var runs []Run // stale ones stay, as they do in reports
		for now := 0.0; Going(job); now += 10 {
			AdvanceTasks(job, gang, runs, at(now))
			slots := job.Control().Slots
			require.LessOrEqual(t, len(slots), job.Parallelism)
			require.LessOrEqual(t, len(job.Events), maxEvents)
			require.Equal(t, len(succeeded), job.Tasks.Succeeded())
			require.False(t, slices.ContainsFunc(slots, func(index int) bool { return succeeded[index] }))
			if len(slots) == 0 || !Going(job) {
				continue
			}
			index, failure := rapid.SampledFrom(slots).Draw(t, "task"), rapid.SampledFrom([]string{"", "", "exit 1"}).Draw(t, "failure")
			if runs = append(runs, ended(job, index, failure)); failure == "" {
				succeeded[index] = true
			} else {
				failures[index]++
				require.LessOrEqual(t, failures[index], job.Retries+1)
			}
		}
		require.Equal(t, len(succeeded) == count, job.Fate == domain.JobSucceeded)
	})
}

func TestTheLargestRecordFitsOneNode(t *testing.T) {
	job := submitted("j", domain.JobSpec{Count: domain.MaxInstances, Parallelism: domain.MaxParallelism, Retries: domain.MaxRetries})
	job.Tasks = domain.Tasks{Next: job.Count - job.Parallelism, Generation: int64(job.Count * job.Retries)}
	for index := range maxFailedTasks - 1 {
		job.Tasks.Failed = append(job.Tasks.Failed, job.Tasks.Next-maxFailedTasks+index)
	}
	AdvanceTasks(job, false, nil, at(0))
	var runs []Run
	for i := range job.Tasks.Open {
		task := &job.Tasks.Open[i]
		task.Failures = job.Retries - 1
		runs = append(runs, ended(job, task.Index, strings.Repeat("<", maxMessageBytes+i%maxEvents)))
	}
	AdvanceTasks(job, false, runs, at(0.123456789))
	require.Len(t, job.Events, maxEvents)
	record, err := json.Marshal(job)
	require.NoError(t, err)
	assert.Less(t, len(record), 700<<10)
}
