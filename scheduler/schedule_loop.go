package scheduler

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/template"
	"serviced/internal/jobs"
)

// newsTime is how long a leader needs, on a new connection, to hear of the jobs that ended while nobody could record that.
const newsTime = 5 * time.Second

// scheduleLoop makes the jobs of a pool's schedules, and forgets old jobs.
type scheduleLoop struct {
	store  *dao.Store
	term   *dao.Term
	poolID string
	// informed is from when a job that has not ended is known to be under way.
	informed time.Time
}

func runScheduleLoop(ctx context.Context, store *dao.Store, term *dao.Term, poolID string, log *slog.Logger) {
	l := &scheduleLoop{store: store, term: term, poolID: poolID}
	watch{
		always:  dao.TopicJobs | dao.TopicSchedules | dao.TopicPools,
		trouble: "cannot keep the schedules of jobs", reconnected: l.awaitNews,
	}.run(ctx, store, term, log, l.step)
}

func (l *scheduleLoop) awaitNews(context.Context) error {
	l.informed = time.Now().Add(newsTime)
	return nil
}

// step lets one schedule that cannot be written hold up no other.
func (l *scheduleLoop) step(ctx context.Context, clock *jobs.Clock) (watchful bool, err error) {
	keep, active := map[string]int{}, l.store.ActiveJobs()
	for _, s := range l.store.Schedules() {
		if s.PoolID != l.poolID {
			continue
		}
		if keep[s.ID] = s.Keep; l.tick(s, active, clock).changes {
			err = errors.Join(err, l.fire(ctx, s.ID, clock))
		}
	}
	return false, errors.Join(err, l.forget(ctx, keep))
}

// firing is what a schedule's ticks come to.
type firing struct {
	changes bool
	tick    time.Time // for which to make a job
	stopped []*dao.Job
}

// tick changes the schedule that it is given.
func (l *scheduleLoop) tick(s *dao.Schedule, active []*dao.Job, clock *jobs.Clock) (f firing) {
	before := s.Schedule
	var own []*domain.Job
	var going []*dao.Job
	for _, job := range active {
		if job.ScheduleID != s.ID {
			continue
		}
		job = job.Copy()
		if own = append(own, &job.Job); jobs.Going(&job.Job) {
			going = append(going, job)
		}
	}
	if wait := time.Until(l.informed); len(own) > 0 && s.Overlap != domain.OverlapAllow && wait > 0 {
		clock.LookAt(clock.Now.Add(wait))
		return firing{}
	}
	if ticks, err := template.ParseTimetable(s.Timetable); err != nil {
		s.Note = fmt.Sprintf("its timetable cannot be read: %v", err)
		s.Fault = s.Note
	} else {
		f.tick = jobs.Tick(&s.Schedule, ticks, own, clock)
	}
	f.stopped = slices.DeleteFunc(going, func(job *dao.Job) bool { return jobs.Going(&job.Job) })
	f.changes = len(f.stopped) > 0 || !reflect.DeepEqual(before, s.Schedule)
	return f
}

// fire decides again on a whole cache. The job is made in the fenced transaction that advances the schedule, and so only once.
func (l *scheduleLoop) fire(ctx context.Context, id string, clock *jobs.Clock) error {
	if err := l.store.SyncCatalog(ctx); err != nil {
		return err
	}
	s := l.store.Schedule(id)
	if s == nil || s.PoolID != l.poolID {
		return nil
	}
	f := l.tick(s, l.store.ActiveJobs(), clock)
	if !f.changes {
		return nil
	}
	err := l.term.Update(ctx, func(tx *dao.Tx) error {
		if !f.tick.IsZero() {
			s.Fault = ""
			if _, err := AddScheduled(l.store, tx, s, jobs.FromSchedule(&s.Schedule, f.tick, s.By, clock.Now)); err != nil {
				jobs.Skip(&s.Schedule, f.tick, err.Error())
				s.Fault = s.Note
			}
		}
		for _, job := range f.stopped {
			tx.PutJob(job)
		}
		tx.PutSchedule(s)
		return nil
	})
	if err != nil {
		return fmt.Errorf("schedule %s: %w", s.Path, err)
	}
	return nil
}

// AddScheduled adds one of a schedule's jobs to a change, beside its application as that is now.
func AddScheduled(store *dao.Store, tx *dao.Tx, s *dao.Schedule, record domain.Job) (*dao.Job, error) {
	app := store.App(s.AppID)
	if app == nil {
		return nil, domain.Errorf(domain.Conflict, "its application is gone, or cannot be read")
	}
	brief, err := store.Brief(s)
	if err != nil {
		return nil, err
	}
	if err := CheckJob(store, record, app, brief); err != nil {
		return nil, err
	}
	return tx.AddJob(record, app, brief)
}

// forget also takes, in the default pool, the jobs of pools that are no more.
func (l *scheduleLoop) forget(ctx context.Context, keep map[string]int) (err error) {
	var ended []*domain.Job
	stored := map[string]*dao.Job{}
	for _, job := range l.store.Jobs() {
		if job.State.Ended() && (job.PoolID == l.poolID || l.poolID == domain.DefaultPool && l.store.Pool(job.PoolID) == nil) {
			ended, stored[job.ID] = append(ended, &job.Job), job
		}
	}
	for _, id := range jobs.Surplus(ended, keep, time.Now()) {
		if failed := l.term.RemoveJob(ctx, stored[id]); failed != nil {
			err = errors.Join(err, fmt.Errorf("forget job %s: %w", id, failed))
		}
	}
	return err
}
