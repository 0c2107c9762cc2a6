package cli

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/urfave/cli/v2"

	"serviced/domain/api"
	"serviced/web/client"
)

func scheduleCommand() *cli.Command {
	change := func(name, usage string, do func(*client.Client, context.Context, string) (api.Result, error), aliases ...string) *cli.Command {
		return &cli.Command{
			Name: name, Aliases: aliases, ArgsUsage: "SCHEDULE...", Usage: usage,
			Description: "SCHEDULE is a schedule's ID, its name or its path.",
			Action: remote(func(s *session) error {
				return s.forEachArg(func(ctx context.Context, arg string) (api.Result, error) { return do(s.cluster, ctx, arg) })
			}),
		}
	}
	return &cli.Command{
		Name:        "schedule",
		Usage:       "List, pause, trigger and remove schedules",
		Description: "To add or change one, give 'serviced job run' a file that has a Schedule.",
		Subcommands: []*cli.Command{
			{
				Name:   "list",
				Usage:  "List the schedules, with the next tick and the last job of each",
				Flags:  listFlags(scheduleTable()),
				Action: listAll(scheduleTable(), (*client.Client).Schedules),
			},
			change("pause", "Keep schedules from making jobs", (*client.Client).PauseSchedule),
			change("resume", "Let them make jobs again, but none for the ticks that have passed", (*client.Client).ResumeSchedule),
			change("trigger", "Make a job of each now, and print its ID", (*client.Client).TriggerSchedule),
			change("remove", "Remove schedules, and let their jobs go on", (*client.Client).RemoveSchedule, "rm"),
		},
	}
}

func scheduleTable() table[api.Schedule] {
	ofLast := func(cell func(*api.Job) string) func(api.Schedule) string {
		return func(s api.Schedule) string {
			if s.LastJob == nil {
				return ""
			}
			return cell(s.LastJob)
		}
	}
	return table[api.Schedule]{
		usual: "ID,Path,Schedule,TimeZone,Next,LastJob,LastState,Note",
		empty: "no schedules found; add one with: serviced job run FILE",
		columns: []column[api.Schedule]{
			{"ID", func(s api.Schedule) string { return s.ID }},
			{"Path", func(s api.Schedule) string { return s.Path }},
			{"Kind", func(s api.Schedule) string { return string(s.Job.Kind) }},
			{"Pool", func(s api.Schedule) string { return s.PoolID }},
			{"Schedule", func(s api.Schedule) string { return s.Timetable.Schedule }},
			{"TimeZone", func(s api.Schedule) string { return s.TimeZone }},
			{"Overlap", func(s api.Schedule) string { return string(s.Overlap) }},
			{"Missed", func(s api.Schedule) string { return string(s.Missed) }},
			{"Keep", func(s api.Schedule) string { return strconv.Itoa(s.Keep) }},
			{"Next", nextTick},
			{"LastJob", ofLast(func(j *api.Job) string { return j.ID })},
			{"LastState", ofLast(func(j *api.Job) string { return string(j.State) })},
			{"Note", func(s api.Schedule) string { return s.Note }},
		},
	}
}

// nextTick is in the schedule's own zone, in which its author thinks.
func nextTick(s api.Schedule) string {
	switch {
	case s.Paused:
		return "paused"
	case s.NextTick.IsZero():
		return "never"
	}
	if zone, err := time.LoadLocation(s.TimeZone); err == nil {
		return s.NextTick.In(zone).Format(time.RFC3339)
	}
	return s.NextTick.Format(time.RFC3339)
}

func scheduleOutlook(s api.Schedule, now time.Time) string {
	switch {
	case s.Paused:
		return fmt.Sprintf("Schedule %s is stored, and stays paused until: serviced job schedule resume %s", s.Path, s.ID)
	case s.NextTick.IsZero():
		return fmt.Sprintf("Schedule %s is stored, but has no tick to come.", s.Path)
	default:
		return fmt.Sprintf("Schedule %s fires next at %s (%s), in %s.", s.Path, nextTick(s), s.TimeZone, age(s.NextTick.Sub(now)))
	}
}
