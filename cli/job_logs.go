package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"serviced/domain"
	"serviced/domain/api"
)

const (
	// lastLinesQuiet is how long an ended job must have no new line for its output to count as whole. Hosts send twice a second.
	lastLinesQuiet = 3 * time.Second
	// longEnded is how old an end must be, by two clocks that may differ, for no line to be awaited at all.
	longEnded = time.Minute
)

func jobLogsCommand() *cli.Command {
	return &cli.Command{
		Name: "logs", ArgsUsage: "JOB",
		Usage: "Print what a job's tasks have written, in all their tries, even once they are gone",
		Description: jobNaming + "\n\n" +
			"Examples:\n" +
			"  serviced job logs migrate --follow\n" +
			"  serviced job logs thumbnails --task 17 --tail 20",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "task", Usage: "only task number `N`, counted from 0"},
			&cli.BoolFlag{Name: "follow", Aliases: []string{"f"}, Usage: "keep printing until the job has ended"},
			&cli.StringFlag{Name: "tail", Aliases: []string{"n"}, Value: "all", DefaultText: "all", Usage: "start with the last `N` lines"},
			&cli.BoolFlag{Name: "timestamps", Aliases: []string{"t"}, Usage: "put the time before each line"},
			jsonFlag(),
		},
		Action: remote(jobLogs),
	}
}

func jobLogs(s *session) error {
	var faults []error
	task := optional(s, "task", parseCount, &faults)
	tail, err := s.tail()
	if err := errors.Join(append(faults, err)...); err != nil {
		return err
	}
	job, err := s.findLoggedJob(s.arg(0))
	switch {
	case err != nil:
		return err
	case job.Kind == domain.JobWork:
		return fmt.Errorf("job %s has no output of its own, as it shares its group's workers; see theirs with: %s", job.ID, groupLogsCommand(job))
	case job.Kind == domain.JobTasks && task != nil && *task >= job.Count:
		return domain.Errorf(domain.NotFound, "job %s has no task %d: it has %s, counted from 0", job.ID, *task, counted(job.Count, "task"))
	}
	query := domain.Query{Kinds: []domain.RecordKind{domain.RecordLog}, ServiceIDs: []string{job.ID}, Index: task}
	show := func(record domain.Record) error { return s.printJobLine(record, job, task == nil && job.Count != 1) }
	recent := !job.State.Ended() || time.Since(job.EndedAt) < longEnded
	if s.Bool("follow") && recent {
		return s.followJobLogs(job.ID, query, tail, show)
	}
	count, leftOut, err := s.printRecords(query, tail, show)
	if err == nil && count == 0 && leftOut == nil {
		s.notef("no lines found")
		if recent {
			s.notef("A line takes about a second to arrive. Wait for them with --follow.")
		}
	}
	return err
}

// findLoggedJob also takes the ID of a job that has been forgotten, while the history has its lines.
func (s *session) findLoggedJob(name string) (api.Job, error) {
	job, err := s.cluster.Job(s.ctx, name)
	if err != nil {
		query := domain.Query{Kinds: []domain.RecordKind{domain.RecordLog}, ServiceIDs: []string{name}}
		return api.Job{ID: name, State: domain.JobStopped}, s.unlessRecorded(err, query)
	}
	return job.Job, nil
}

func (s *session) followJobLogs(id string, query domain.Query, tail int, show func(domain.Record) error) error {
	ended, lastNews := false, time.Now()
	showNew := func(record domain.Record) error {
		lastNews = time.Now()
		return show(record)
	}
	return s.followRecords(query, tail, showNew, func() bool {
		if !ended {
			jobs, err := fresh(s, func() ([]api.Job, error) { return s.cluster.Jobs(s.ctx, api.JobFilter{Name: id, Active: true}) })
			ended, lastNews = err == nil && len(jobs) == 0, time.Now()
		}
		return ended && time.Since(lastNews) > lastLinesQuiet
	})
}

// printJobLine keeps a line to the stream that it was written to, as `service logs` does.
func (s *session) printJobLine(record domain.Record, job api.Job, several bool) error {
	if s.Bool("json") {
		return s.printRecord(record)
	}
	var source string
	if several && record.Index != nil {
		noun := "task"
		if job.Kind == domain.JobLoad {
			noun = "worker"
		}
		source = fmt.Sprint(noun, " ", *record.Index)
	}
	source = strings.TrimSpace(source + " " + record.File)
	return s.printLine(logLine{
		instance: source, stderr: record.Type == "stderr", stamp: record.At.Local().Format(lineTime), text: []byte(record.Message + "\n"),
	}, source != "")
}

// groupLogsCommand finds the output of a job's workers in the history, since they may be gone.
func groupLogsCommand(j api.Job) string {
	return fmt.Sprintf("serviced log search --service %s --since %s", shellWord(cmp.Or(j.GroupPath, j.Group)), timestamp(j.SubmittedAt))
}
