package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"serviced/domain"
	"serviced/domain/api"
)

// jobFollower tells on standard error what happens to one job.
type jobFollower struct {
	s *session
	// name becomes the job's ID at the first look, since a name may come to stand for a newer job.
	name string
	// carriesOn, if set, replaces what is said of a job that is left running.
	carriesOn string
	quiet     bool

	job       api.JobDetail // as it was last seen
	lastEvent int
	waits     shownLines
}

func (s *session) newJobFollower(name string) *jobFollower { return &jobFollower{s: s, name: name} }

// await returns nil once the job has ended, in whatever state.
func (f *jobFollower) await() error {
	bar := f.s.newProgress()
	defer bar.end()
	carriesOn := fmt.Sprintf("the job carries on.\nFollow it with: serviced job status %s --wait\nStop it with: serviced job stop %[1]s", shellWord(f.name))
	return f.s.poll(cmp.Or(f.carriesOn, carriesOn), func() (bool, error) {
		job, err := fresh(f.s, func() (api.JobDetail, error) { return f.s.cluster.Job(f.s.ctx, f.name) })
		if err != nil {
			return domain.KindOf(err) == domain.NotFound, err
		}
		if f.job, f.name = job, job.ID; !f.quiet {
			f.tell(job)
			bar.tally(jobProgress(job))
		}
		return job.State.Ended(), nil
	})
}

// tell prints the events and the reasons to wait that are new.
func (f *jobFollower) tell(job api.JobDetail) {
	for _, event := range job.Events {
		if event.Number <= f.lastEvent {
			continue
		}
		if missed := event.Number - f.lastEvent - 1; missed > 0 {
			f.s.notef("(%s not shown; see: serviced events %s)", counted(missed, "event"), shellWord(job.Path))
		}
		f.lastEvent = event.Number
		f.s.notef("%s", escape(jobEventLine(event)))
	}
	f.waits.show(f.s, jobWaits(job))
}

func jobEventLine(e domain.JobEvent) string {
	return recordLine(domain.Record{Kind: domain.RecordEvent, At: e.At, Level: e.Level, Type: e.Type, Message: e.Message}, time.Local)
}

// jobWaits names no task, so that a reason is told once however many come to share it. A back-off is told by its event.
func jobWaits(job api.JobDetail) (lines []string) {
	told := job.Message == "" || job.State == domain.JobStopping || job.State.Ended()
	for _, i := range job.Instances {
		held := i.Condition == api.ConditionWaiting || i.Condition == api.ConditionFailing || i.State == domain.InstancePulling
		if i.Message == "" || i.State == domain.InstanceFinished {
			continue
		}
		if told = told || strings.HasSuffix(job.Message, i.Message); held && !backsOff(i) {
			lines = append(lines, "Waiting: "+i.Message)
		}
	}
	if !told {
		lines = append(lines, "Waiting: "+job.Message)
	}
	return lines
}

// jobProgress is empty unless the job is running.
func jobProgress(job api.JobDetail) string {
	switch m := job.Measured; {
	case job.State != domain.JobRunning:
		return ""
	case job.Kind != domain.JobLoad:
		return jobTally(job.Job)
	case m == nil || m.Requests == 0:
		return ""
	default:
		return fmt.Sprintf("%d of %d requests sent, %s succeeded, p99 %s", m.Requests, requestedCount(job.Job), percent(m.Success), latency(m.Latency.P99))
	}
}

func jobTally(j api.Job) string {
	noun := "unit"
	if j.Kind == domain.JobTasks {
		noun = "task"
	}
	text := fmt.Sprintf("%d of %s succeeded", j.Succeeded, counted(jobSize(j), noun))
	if j.Failed > 0 {
		text += fmt.Sprintf(", %d failed", j.Failed)
	}
	if j.Running > 0 {
		text += fmt.Sprintf(", %d running", j.Running)
	}
	return text
}

// concludeJob prints the result of a job that has ended, as JSON or through show, and fails unless it succeeded.
func (s *session) concludeJob(job api.JobDetail, show func(api.JobDetail)) error {
	if !s.Bool("json") {
		show(job)
	} else if err := s.printJSON(job); err != nil {
		return err
	}
	if err := jobFailure(job); err != nil {
		return err
	}
	s.notef("%s", jobEnding(job.Job))
	return nil
}

func jobEnding(j api.Job) string {
	subject := fmt.Sprintf("Job %s (%s)", j.ID, j.Path)
	if j.State == domain.JobStopped {
		return subject + " was stopped."
	}
	if j.State == domain.JobSucceeded && j.Message != "" {
		return fmt.Sprintf("%s succeeded, but %s.", subject, j.Message)
	}
	return fmt.Sprintf("%s %s.", subject, j.State)
}

// jobFailure is nil for a job that succeeded.
func jobFailure(job api.JobDetail) error {
	text := fmt.Sprintf("job %s (%s) failed", job.ID, job.Path)
	switch job.State {
	case domain.JobSucceeded:
		return nil
	case domain.JobStopped:
		text = fmt.Sprintf("job %s (%s) was stopped", job.ID, job.Path)
	}
	if who, ok := strings.CutPrefix(job.Message, "stopped by "); ok {
		text += " by " + who
	} else if job.Message != "" {
		text += ": " + job.Message
	}
	switch {
	case job.State == domain.JobStopped:
	case job.Kind == domain.JobWork:
		text += "\nSee its workers' output with: " + groupLogsCommand(job.Job)
	case len(job.FailedTasks) > 0 && job.Count > 1:
		text += fmt.Sprintf("\nSee the output of the first that failed with: serviced job logs %s --task %d", job.ID, job.FailedTasks[0])
	case job.Kind == domain.JobTasks || job.Measured == nil:
		text += "\nSee its output with: serviced job logs " + job.ID
	}
	return errors.New(text)
}
