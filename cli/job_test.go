package cli

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/jobs"
)

func TestAFollowerTellsEachEventAndReasonOnce(t *testing.T) {
	s, out := recording(t.Context())
	follower := s.newJobFollower("j")
	look := func(waiting int, numbers ...int) string {
		job := api.JobDetail{Job: api.Job{Path: "jobs/default/batch", State: domain.JobRunning}}
		for _, number := range numbers {
			job.Events = append(job.Events, domain.JobEvent{Number: number, Message: string(rune('a'+number)) + "\n"})
		}
		for range waiting {
			job.Instances = append(job.Instances, api.JobInstance{Instance: api.Instance{
				Condition: api.ConditionWaiting, InstanceReport: domain.InstanceReport{Message: "no room"},
			}})
		}
		out.Reset()
		follower.tell(job)
		return out.String()
	}
	assert.Regexp(t, `^.* b\\n\n.* c\\n\nWaiting: no room\n$`, look(3, 1, 2))
	assert.Empty(t, look(2, 1, 2))
	assert.Regexp(t, `^\(3 events not shown; see: serviced events jobs/default/batch\)\n.* g\\n\n$`, look(0, 6))
}

func TestOnlyAJobThatSucceededIsASuccess(t *testing.T) {
	job := func(kind domain.JobKind, state domain.JobState, failed ...int) api.JobDetail {
		return api.JobDetail{FailedTasks: failed, Job: api.Job{ID: "j", GroupPath: "prod/encode", State: state, JobSpec: domain.JobSpec{Kind: kind, Count: 9}}}
	}
	assert.NoError(t, jobFailure(job(domain.JobTasks, domain.JobSucceeded)))
	assert.ErrorContains(t, jobFailure(job(domain.JobTasks, domain.JobStopped)), "was stopped")
	assert.ErrorContains(t, jobFailure(job(domain.JobTasks, domain.JobFailed, 4, 7)), "serviced job logs j --task 4")
	assert.ErrorContains(t, jobFailure(job(domain.JobWork, domain.JobFailed)), "serviced log search --service prod/encode")
}

func TestAJobsTimeIsTheOneThatItsLastEventTells(t *testing.T) {
	submitted := time.Now()
	record := domain.Job{State: domain.JobQueued}
	jobs.Submit(&record, submitted)
	jobs.Stop(&record, domain.JobFailed, "", submitted)
	jobs.End(&record, nil, submitted.Add(2440*time.Millisecond))
	job := api.JobDetail{Job: api.Job{State: record.State, SubmittedAt: submitted, StartedAt: submitted.Add(time.Second), EndedAt: record.EndedAt}}
	assert.Equal(t, "failed after 2.4s", record.Events[1].Message)
	assert.Contains(t, jobFacts(job, time.Time{}), fact{"Took", "2.4s"})

	queued := api.JobDetail{Job: api.Job{State: domain.JobQueued, SubmittedAt: submitted}}
	assert.Contains(t, jobFacts(queued, submitted.Add(time.Hour)), fact{"So far", "1h0m"})
}

func TestOnlyAJobThatLacksRoomIsSentToWhy(t *testing.T) {
	status := func(message string) string {
		s, out := recording(t.Context())
		waiting := api.Instance{Condition: api.ConditionWaiting, InstanceReport: domain.InstanceReport{Message: message}}
		s.printJob(api.JobDetail{Job: api.Job{ID: "j"}, Instances: []api.JobInstance{{Instance: waiting}}}, time.Time{})
		return out.String()
	}
	assert.Contains(t, status("no host fits"), "serviced service why j")
	assert.NotContains(t, status("retry 1 of 3 is due at noon"), "serviced service why")
}

func TestTheNextTickIsToldInItsOwnZone(t *testing.T) {
	now := time.Date(2026, 7, 1, 0, 0, 0, 0, time.UTC)
	schedule := api.Schedule{NextTick: now.Add(30 * time.Minute), Schedule: domain.Schedule{Path: "p", Timetable: domain.Timetable{TimeZone: "Europe/Berlin"}}}
	assert.Equal(t, "Schedule p fires next at 2026-07-01T02:30:00+02:00 (Europe/Berlin), in 30m0s.", scheduleOutlook(schedule, now))
}

func TestALoadReportHidesNoShortfall(t *testing.T) {
	start := time.Now()
	share := func(key string, state domain.ShareState) api.JobShare {
		return api.JobShare{Share: domain.Share{State: state, Worker: domain.Worker{HostID: "h", Key: key}}}
	}
	job := api.JobDetail{
		Job: api.Job{State: domain.JobFailed, StartedAt: start, JobSpec: domain.JobSpec{
			Kind: domain.JobLoad, Amount: 10_000, DurationSeconds: 10, Load: &domain.LoadTest{ServicePath: "prod/web", Endpoint: "http", Kill: 1},
		}},
		Shares:   []api.JobShare{share("a", domain.ShareLost), share("b", domain.ShareFinished), share("b", domain.ShareFinished)},
		KilledAt: start.Add(4900 * time.Millisecond),
		Verdicts: []domain.Verdict{{Threshold: "p99<1s", Measured: "212ms", Met: true}, {Threshold: "success>=100%", Measured: "99.99%"}},
		Measured: &domain.Measurements{
			Requests: 90_000, Successes: 89_999, Success: 89_999. / 90_000, Seconds: 10, Rate: 9000, Throughput: 8999.9, BytesIn: 2 << 20,
			Codes: map[string]int64{"200": 89_999, "0": 1}, Errors: []domain.ErrorCount{{Text: "reset\x1b", Count: 1}},
			Latency: domain.Latency{Min: 0.00012345, Mean: 0.0021, P50: 0.002, P90: 0.01234, P95: 0.05, P99: 0.2119, Max: 1.2345},
		},
	}
	job.Shortfall = domain.LoadShortfall(job.Amount, job.DurationSeconds, job.Measured, true)
	s, out := recording(t.Context())
	s.printLoadReport(job)
	assert.Equal(t, `Target        prod/web, endpoint http
Requests      90000 sent of 100000 requested, in 10.0s
Rate          9000.0/s of 10000/s requested
Throughput    8999.9 successes/s
Success       99.99% (1 failed)
Status codes  0: 1, 200: 89999
Errors        1: reset\x1b
Bytes         2M in, 0 out
Latency       min 123µs, mean 2.1ms, p50 2ms, p90 12.3ms, p95 50ms, p99 212ms, max 1.23s
Workers       2, on 1 host
Killed        1 instance of the target, 5s after the start
Thresholds    p99<1s met (212ms)
              success>=100% BROKEN (99.99%)

The job lost 1 worker. The figures lack what a lost worker did after its last report, and the load was lower until another took over.
The workers fell short: they sent 90% of the requests, at 90% of the rate, so the target bore less load than was asked for.
`, out.String())

	job.Shares, job.Shortfall = job.Shares[1:], ""
	assert.Empty(t, loadCaveats(job))
}

func TestWholeSeconds(t *testing.T) {
	for text, want := range map[string]int{"90": 90, "1m30s": 90, "1.5m": 90} {
		got, err := parseWholeSeconds(text)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for _, text := range []string{"", "0", "-5s", "1500ms", "soon", "1e3", "NaN"} {
		_, err := parseWholeSeconds(text)
		assert.Error(t, err, text)
	}
}
