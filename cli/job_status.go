package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/clip"
)

// maxJobRows bounds each table of a job's status, and its list of failed tasks.
const maxJobRows = 50

func jobStatus(s *session) error {
	if s.Bool("wait") {
		follower := s.newJobFollower(s.arg(0))
		if err := follower.await(); err != nil {
			return err
		}
		return s.concludeJob(follower.job, func(job api.JobDetail) {
			job.Events = nil // they have just been told
			s.printJob(job, time.Now())
		})
	}
	job, err := s.cluster.Job(s.ctx, s.arg(0))
	if err != nil || s.Bool("json") {
		return s.show(job, err)
	}
	s.printJob(job, time.Now())
	return nil
}

func (s *session) printJob(job api.JobDetail, now time.Time) {
	s.printFacts(jobFacts(job, now))
	// What is in trouble comes first, so that it is not what the bound leaves out.
	instances := slices.Clone(job.Instances)
	slices.SortStableFunc(instances, func(a, b api.JobInstance) int { return cmp.Compare(trouble(b), trouble(a)) })
	printSome(s, "instances", maxJobRows, instances, jobInstanceColumns(job.Kind, now))
	printSome(s, "shares", maxJobRows, job.Shares, shareColumns())
	if len(job.Events) > 0 {
		s.write("\n")
	}
	for _, event := range job.Events {
		s.linef("%s", jobEventLine(event))
	}
	if facts := loadFacts(job); len(facts) > 0 {
		s.write("\n")
		s.printLoadReport(job)
	}
	if slices.ContainsFunc(job.Instances, lacksHost) {
		s.notef("\nSee what would make room for it with: serviced service why %s", job.ID)
	}
}

// lacksHost is false for a task that only waits out its back-off.
func lacksHost(i api.JobInstance) bool { return i.Condition == api.ConditionWaiting && !backsOff(i) }

func backsOff(i api.JobInstance) bool { return strings.HasPrefix(i.Message, "retry ") }

func trouble(i api.JobInstance) int {
	switch {
	case i.Failures > 0 || i.Condition == api.ConditionFailing:
		return 2
	case i.Condition == api.ConditionWaiting:
		return 1
	default:
		return 0
	}
}

// fact is a line of a report. One without a label goes on from the line before.
type fact struct{ label, value string }

// printFacts leaves out those that have no value.
func (s *session) printFacts(facts []fact) {
	for _, f := range facts {
		if f.value != "" {
			s.linef("%-13s %s", f.label, f.value)
		}
	}
}

func jobFacts(job api.JobDetail, now time.Time) []fact {
	facts := []fact{
		{"Job", job.ID + " " + job.Path},
		{"State", strings.TrimSuffix(string(job.State)+": "+job.Message, ": ")},
		{"Pool", job.PoolID},
		{"Submitted", timestamp(job.SubmittedAt) + jobOrigin(job.Job)},
	}
	if !job.StartedAt.IsZero() {
		facts = append(facts, fact{"Started", timestamp(job.StartedAt)})
	}
	label := "So far"
	if job.State.Ended() {
		label = "Took"
	}
	facts = append(facts, fact{label, jobTime(job.Job, now)})
	if job.DeadlineSeconds > 0 && !job.State.Ended() {
		facts = append(facts, fact{"Deadline", timestamp(job.SubmittedAt.Add(time.Duration(job.DeadlineSeconds) * time.Second))})
	}
	switch job.Kind {
	case domain.JobTasks:
		facts = append(facts, fact{"Progress", jobTally(job.Job)}, fact{"Failed tasks", clip.Ranges(job.FailedTasks, maxJobRows)})
	case domain.JobWork:
		facts = append(facts, fact{"Group", cmp.Or(job.GroupPath, job.Group)}, fact{"Progress", jobTally(job.Job)})
	}
	return facts
}

func jobOrigin(j api.Job) (text string) {
	if j.By != "" {
		text += " by " + j.By
	}
	if j.ScheduleID != "" {
		text += " from schedule " + j.ScheduleID
	}
	if !j.Tick.IsZero() {
		text += ", for the tick of " + timestamp(j.Tick)
	}
	return text
}

func jobInstanceColumns(kind domain.JobKind, now time.Time) []column[api.JobInstance] {
	columns := []column[api.JobInstance]{
		{"Task", func(i api.JobInstance) string { return strconv.Itoa(i.Index) }},
		{"Host", func(i api.JobInstance) string { return i.HostName }},
		{"State", func(i api.JobInstance) string { return instanceState(&i.Instance) }},
		{"Uptime", func(i api.JobInstance) string { return uptime(&i.Instance, now) }},
		{"Failures", func(i api.JobInstance) string { return strconv.Itoa(i.Failures) }},
		{"Message", func(i api.JobInstance) string {
			if i.Outcome != nil {
				return cmp.Or(i.Outcome.Failure, i.Message)
			}
			return i.Message
		}},
	}
	if kind != domain.JobTasks {
		columns[0].title = "Worker"
		columns[4] = column[api.JobInstance]{"Restarts", func(i api.JobInstance) string { return strconv.Itoa(i.Restarts) }}
	}
	return columns
}

func shareColumns() []column[api.JobShare] {
	return []column[api.JobShare]{
		{"Share", func(s api.JobShare) string { return strconv.Itoa(s.Number) }},
		{"State", func(s api.JobShare) string { return string(s.State) }},
		{"First", func(s api.JobShare) string { return strconv.Itoa(s.First) }},
		{"Amount", func(s api.JobShare) string { return strconv.Itoa(s.Amount) }},
		{"Worker", func(s api.JobShare) string {
			if s.Worker == (domain.Worker{}) {
				return ""
			}
			return strconv.Itoa(s.Index)
		}},
		{"Host", func(s api.JobShare) string { return s.HostName }},
		{"Seconds", func(s api.JobShare) string {
			if s.Seconds == 0 {
				return ""
			}
			return fmt.Sprintf("%.1f/%.1f", s.Elapsed, s.Seconds)
		}},
		{"Error", func(s api.JobShare) string { return s.Error }},
	}
}
