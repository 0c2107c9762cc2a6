package facade

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/domain/template"
	"serviced/internal/jobs"
	"serviced/scheduler"
)

const maxSchedules = 500

// Schedules reads and changes schedules. One is named by its ID, its name or its path.
type Schedules struct {
	state
}

func schedulePool(s *dao.Schedule) string { return s.PoolID }

func (s state) schedule(ctx context.Context, name string) (*dao.Schedule, error) {
	var found []*dao.Schedule
	var paths []string
	for _, schedule := range within(ctx, s.store.Schedules(), schedulePool) {
		if schedule.ID == name {
			return schedule, nil
		}
		if namesPath(name, schedule.Path) {
			found, paths = append(found, schedule), append(paths, fmt.Sprintf("%s (%s)", schedule.Path, schedule.ID))
		}
	}
	switch len(found) {
	case 0:
		return nil, domain.Errorf(domain.NotFound, "schedule %q not found; see `serviced job schedule list`", name)
	case 1:
		return found[0], nil
	default:
		return nil, domain.Errorf(domain.Conflict, "%q could be any of these schedules: %s", name, strings.Join(paths, ", "))
	}
}

// putSchedule keeps the pause of the one that it replaces, and its place among the ticks unless those change.
func (s *submission) putSchedule(ctx context.Context) (api.Schedule, error) {
	record := domain.Schedule{
		ID: dao.ScheduleID(s.app.ID, s.spec.Name), PoolID: s.poolID, AppID: s.app.ID, Path: s.app.Tree.Path(s.app.ID) + "/" + s.spec.Name,
		Timetable: s.file.Timetable, Job: s.spec, By: CallerOf(ctx).String(), UpdatedAt: now(), Through: now(),
	}
	switch old := s.store.Schedule(record.ID); {
	case old == nil && len(s.store.Schedules()) >= maxSchedules:
		return api.Schedule{}, domain.Errorf(domain.Conflict, "the cluster has %d schedules, which is its limit; see `serviced job schedule list`", maxSchedules)
	case old == nil:
	case !CallerOf(ctx).Reaches(old.PoolID):
		return api.Schedule{}, beyondPools(ctx, "schedule "+old.Path+" is in another pool")
	default:
		if record.Paused = old.Paused; old.Timetable.Schedule == record.Schedule && old.TimeZone == record.TimeZone {
			record.Through, record.Waiting = old.Through, old.Waiting
		}
	}
	return describeSchedule(record), s.tx.SetSchedule(record, s.brief)
}

func describeSchedule(s domain.Schedule) api.Schedule {
	described := api.Schedule{Schedule: s}
	if ticks, err := template.ParseTimetable(s.Timetable); err == nil && !s.Paused { // its leader notes one that cannot be read
		described.NextTick = ticks.Next(s.Through).UTC()
	}
	return described
}

// List gives every schedule.
func (s Schedules) List(ctx context.Context) ([]api.Schedule, error) {
	if err := s.refresh(ctx); err != nil {
		return nil, err
	}
	last := map[string]*dao.Job{}
	for _, job := range within(ctx, s.store.Jobs(), jobPool) {
		last[job.ScheduleID] = job
	}
	survey, list := s.lazySurvey(), []api.Schedule{}
	for _, schedule := range within(ctx, s.store.Schedules(), schedulePool) {
		described := describeSchedule(schedule.Schedule)
		if job := last[schedule.ID]; job != nil {
			described.LastJob = new(s.describeJob(job, s.jobInstances(job, survey)))
		}
		list = append(list, described)
	}
	return list, nil
}

func (s Schedules) change(ctx context.Context, name string, build func(*dao.Tx, *dao.Schedule, *api.Result) error) (api.Result, error) {
	return s.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		schedule, err := s.schedule(ctx, name)
		if err != nil {
			return err
		}
		return build(tx, schedule, result)
	})
}

// Pause keeps a schedule from making jobs.
func (s Schedules) Pause(ctx context.Context, name string) (api.Result, error) {
	return s.setPaused(ctx, name, true)
}

// Resume undoes Pause. The ticks that passed meanwhile make no job.
func (s Schedules) Resume(ctx context.Context, name string) (api.Result, error) {
	return s.setPaused(ctx, name, false)
}

func (s Schedules) setPaused(ctx context.Context, name string, paused bool) (api.Result, error) {
	return s.change(ctx, name, func(tx *dao.Tx, schedule *dao.Schedule, result *api.Result) error {
		if schedule.Paused != paused {
			jobs.SetPaused(&schedule.Schedule, paused, now())
			tx.PutSchedule(schedule)
			result.IDs = append(result.IDs, schedule.ID)
		}
		return nil
	})
}

// Trigger makes one of a schedule's jobs now, and gives its ID. It keeps to a rule against overlap.
func (s Schedules) Trigger(ctx context.Context, name string) (api.Result, error) {
	return s.change(ctx, name, func(tx *dao.Tx, schedule *dao.Schedule, result *api.Result) error {
		active := s.store.ActiveJobs()
		if at := slices.IndexFunc(active, func(job *dao.Job) bool { return job.ScheduleID == schedule.ID }); at >= 0 && schedule.Overlap != domain.OverlapAllow {
			return domain.Errorf(domain.Conflict, "job %s of %s has not ended, and its Overlap is %s; wait for it, or run `serviced job stop %s`",
				active[at].ID, schedule.Path, schedule.Overlap, active[at].ID)
		}
		job, err := scheduler.AddScheduled(s.store, tx, schedule, jobs.FromSchedule(&schedule.Schedule, time.Time{}, CallerOf(ctx).String(), now()))
		if err != nil {
			return fmt.Errorf("schedule %s: %w", schedule.Path, err)
		}
		schedule.Fault = ""
		tx.PutSchedule(schedule) // so that a tick at this moment sees the job
		result.IDs = append(result.IDs, job.ID)
		return nil
	})
}

// Remove removes a schedule. Its jobs go on.
func (s Schedules) Remove(ctx context.Context, name string) (api.Result, error) {
	return s.change(ctx, name, func(tx *dao.Tx, schedule *dao.Schedule, result *api.Result) error {
		for _, job := range s.store.ActiveJobs() {
			if job.ScheduleID == schedule.ID {
				result.Warnings = append(result.Warnings, fmt.Sprintf("its job %s goes on; to end it, run `serviced job stop %s`", job.ID, job.ID))
			}
		}
		tx.RemoveSchedule(schedule)
		result.IDs = append(result.IDs, schedule.ID)
		return nil
	})
}
