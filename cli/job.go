package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/urfave/cli/v2"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/domain/template"
	"serviced/web/client"
)

const (
	jobNaming    = "JOB is a job's ID or the start of that, or its name or path, which stand for the newest."
	jobWaitUsage = "show its events until it has ended, and exit 1 unless it succeeded"
)

func jobCommand() *cli.Command {
	return &cli.Command{
		Name:  "job",
		Usage: "Run work that ends, once or on a schedule",
		Subcommands: []*cli.Command{{
			Name: "run", ArgsUsage: "FILE|-",
			Usage: "Submit a job, or add the schedule that its file has, and print the ID",
			Description: "The job goes on whether or not this command waits. A schedule replaces the one of its name in its application.\n\n" +
				"Examples:\n" +
				"  serviced job run migrate.yaml --app shop --wait\n" +
				"  serviced job run nightly.yaml                 # has a Schedule\n" +
				"  serviced job run nightly.yaml --once --wait   # try it now, and add no schedule",
			Flags: []cli.Flag{
				&cli.StringFlag{Name: "app", Usage: "the `APP` whose imports, volumes and Context it has, in place of the file's"},
				&cli.StringFlag{Name: "pool", Usage: "the `POOL` to run in; by default its application's, or default"},
				&cli.BoolFlag{Name: "once", Usage: "run it now, whatever Schedule the file has"},
				waitFlag(jobWaitUsage), jsonFlag(),
			},
			Action: remote(runJob),
		}, {
			Name: "list", ArgsUsage: "[NAME]",
			Usage: "List the jobs, or those of one name, newest first",
			Flags: append(listFlags(jobTable(time.Time{})),
				&cli.BoolFlag{Name: "active", Usage: "only those that have not ended"},
				&cli.StringFlag{Name: "schedule", Usage: "only those that this `SCHEDULE` made"}),
			Action: remote(listJobs),
		}, {
			Name: "status", ArgsUsage: "JOB",
			Usage:       "Show a job's tasks, shares, events and measurements",
			Description: jobNaming,
			Flags:       []cli.Flag{waitFlag("first " + jobWaitUsage), jsonFlag()},
			Action:      remote(jobStatus),
		}, jobLogsCommand(), {
			Name: "stop", ArgsUsage: "JOB...",
			Usage:       "Stop jobs that are queued or running",
			Description: "JOB is a job's ID or the start of that, or its name or path if only one job of that name has not ended.",
			Flags:       []cli.Flag{waitFlag("return once nothing of them runs")},
			Action:      remote(stopJobs),
		}, {
			Name:   "groups",
			Usage:  "List the worker groups, with their capacity and what waits for it",
			Flags:  listFlags(workerGroupTable()),
			Action: listAll(workerGroupTable(), (*client.Client).WorkerGroups),
		}, scheduleCommand()},
	}
}

func runJob(s *session) error {
	if err := s.checkChangeFlags("app", "pool"); err != nil {
		return err
	}
	doc, err := s.readDocument(s.arg(0))
	if err != nil {
		return err
	}
	if s.Bool("wait") && !s.Bool("once") {
		if err := s.refuseSchedule(doc); err != nil {
			return err
		}
	}
	submitted, err := s.cluster.RunJob(s.ctx, api.JobRun{File: doc, App: s.String("app"), PoolID: s.String("pool"), Once: s.Bool("once")})
	if err != nil {
		return err
	}
	if submitted.Job == nil || !s.Bool("wait") {
		return s.printSubmitted(submitted)
	}
	if s.warn(submitted.Warnings...); !s.Bool("json") {
		s.linef("%s", submitted.Job.ID)
	}
	follower := s.newJobFollower(submitted.Job.ID)
	if err := follower.await(); err != nil {
		return err
	}
	return s.concludeJob(follower.job, s.printLoadReport)
}

// refuseSchedule reads the file here, because a master would add its schedule.
func (s *session) refuseSchedule(doc api.Document) error {
	file, warnings, err := template.ParseJob(doc.Name, doc.Content)
	if err != nil {
		s.warn(warnings...)
		return err
	}
	if file.Timetable.Schedule != "" {
		return usageErrorf("%s has a Schedule, so there is no job to wait for; leave out --wait to add the schedule, or add --once to run it now", doc.Name)
	}
	return nil
}

func (s *session) printSubmitted(submitted api.Submitted) error {
	s.warn(submitted.Warnings...)
	switch {
	case s.Bool("json"):
		return s.printJSON(submitted)
	case submitted.Job != nil:
		s.linef("%s", submitted.Job.ID)
		s.notef("Follow it with: serviced job status %s --wait", submitted.Job.ID)
	case submitted.Schedule != nil:
		s.linef("%s", submitted.Schedule.ID)
		s.notef("%s", scheduleOutlook(*submitted.Schedule, time.Now()))
	}
	return nil
}

func listJobs(s *session) error {
	s.warnUnlessTable(!s.Bool("json"))
	if err := s.checkChangeFlags("schedule"); err != nil {
		return err
	}
	filter := api.JobFilter{Name: s.arg(0), ScheduleID: s.String("schedule"), Active: s.Bool("active")}
	jobs, err := s.cluster.Jobs(s.ctx, filter)
	if err != nil {
		return err
	}
	t := jobTable(time.Now())
	if filter != (api.JobFilter{}) {
		t.empty = "no jobs match"
	}
	return t.list(s, jobs)
}

func jobTable(now time.Time) table[api.Job] {
	return table[api.Job]{
		usual: "ID,Path,Kind,State,Progress,Submitted,Took,Message",
		empty: "no jobs found; run one with: serviced job run FILE",
		columns: []column[api.Job]{
			{"ID", func(j api.Job) string { return j.ID }},
			{"Path", func(j api.Job) string { return j.Path }},
			{"Name", func(j api.Job) string { return j.Name }},
			{"Kind", func(j api.Job) string { return string(j.Kind) }},
			{"State", func(j api.Job) string { return string(j.State) }},
			{"Progress", func(j api.Job) string { return fmt.Sprintf("%d/%d", j.Succeeded, jobSize(j)) }},
			{"Running", func(j api.Job) string { return strconv.Itoa(j.Running) }},
			{"Failed", func(j api.Job) string { return strconv.Itoa(j.Failed) }},
			{"Submitted", func(j api.Job) string { return timestamp(j.SubmittedAt) }},
			{"Took", func(j api.Job) string { return jobTime(j, now) }},
			{"Pool", func(j api.Job) string { return j.PoolID }},
			{"By", func(j api.Job) string { return j.By }},
			{"Schedule", func(j api.Job) string { return j.ScheduleID }},
			{"Message", func(j api.Job) string { return j.Message }},
		},
	}
}

// jobSize is its tasks, or the units of its amount.
func jobSize(j api.Job) int {
	if j.Kind == domain.JobTasks {
		return j.Count
	}
	return j.Amount
}

// jobTime counts from its submission, as its deadline and its last event do.
func jobTime(j api.Job, now time.Time) string {
	took := cmp.Or(j.EndedAt, now).Sub(j.SubmittedAt)
	if j.State.Ended() && took < time.Minute {
		return took.Round(100 * time.Millisecond).String()
	}
	return age(took)
}

func stopJobs(s *session) error {
	var asked []string
	failures := []error{s.forEachArg(func(ctx context.Context, name string) (api.Result, error) {
		result, err := s.cluster.StopJob(ctx, name)
		if asked = append(asked, result.IDs...); err == nil && len(result.IDs) == 0 {
			asked = append(asked, name) // it may be stopping already
		}
		return result, err
	})}
	if !s.Bool("wait") {
		return failures[0]
	}
	for _, name := range asked {
		follower := s.newJobFollower(name)
		follower.quiet, follower.carriesOn = true, "the jobs are still being stopped"
		if err := follower.await(); err != nil {
			return errors.Join(append(failures, err)...)
		}
		s.notef("%s", jobEnding(follower.job.Job))
	}
	return failures[0]
}

func workerGroupTable() table[api.WorkerGroup] {
	return table[api.WorkerGroup]{
		usual: "Path,Pool,Capacity,Workers,Starting,Total,Free,Queued,Wanted,Note",
		empty: "no worker groups found; a service that has Workers is one",
		columns: []column[api.WorkerGroup]{
			{"Path", func(g api.WorkerGroup) string { return g.Path }},
			{"ServiceID", func(g api.WorkerGroup) string { return g.ServiceID }},
			{"Pool", func(g api.WorkerGroup) string { return g.PoolID }},
			{"Capacity", func(g api.WorkerGroup) string { return strconv.Itoa(g.Capacity) }},
			{"Workers", func(g api.WorkerGroup) string { return fmt.Sprintf("%d/%d", g.Workers, g.Max) }},
			{"Starting", func(g api.WorkerGroup) string { return strconv.Itoa(g.Starting) }},
			{"Total", func(g api.WorkerGroup) string { return strconv.Itoa(g.Total) }},
			{"Free", func(g api.WorkerGroup) string { return strconv.Itoa(g.Free) }},
			{"Queued", func(g api.WorkerGroup) string { return strconv.Itoa(g.Queued) }},
			{"Wanted", func(g api.WorkerGroup) string { return strconv.Itoa(g.Wanted) }},
			{"Note", func(g api.WorkerGroup) string {
				switch {
				case g.Load:
					return "of load test " + g.ServiceID
				case g.Stopped:
					return "its service is stopped, so its jobs wait"
				default:
					return ""
				}
			}},
		},
	}
}
