package jobs

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"serviced/domain"
	"serviced/domain/template"
)

const (
	// lateness is how long after its time a tick counts as missed.
	lateness = time.Minute
	// countedTicks is how many missed ticks are gone through one by one, which keeps the rhythm of an @every.
	countedTicks = 2000
	// maxOverlapping bounds the jobs that one schedule has at once.
	maxOverlapping = 20
	// keptJobs is how many ended jobs a pool keeps, beside those of its schedules.
	keptJobs = 200
)

// Tick deals with the ticks of a schedule that have come. Active are its jobs that have not ended, which it may stop.
// It returns the tick for which to make a job, if any. That job must be stored together with the schedule, so that it is made once.
func Tick(s *domain.Schedule, ticks template.Ticks, active []*domain.Job, clock *Clock) (tick time.Time) {
	if s.Paused {
		return time.Time{}
	}
	if Misdated(s.Through, clock.Now) {
		s.Note = fmt.Sprintf("a clock had taken it ahead to %s, so it began again", s.Through.UTC().Format(time.RFC3339))
		s.Through, s.Waiting = clock.Now, time.Time{}
	}
	latest := lastTick(ticks, s.Through, clock)
	if !latest.IsZero() {
		if s.Through, s.Waiting = latest, latest; s.Missed == domain.MissedSkip && clock.Now.Sub(latest) > lateness {
			Skip(s, latest, "the pool had no leader then")
		}
	}
	switch tick = s.Waiting; {
	case tick.IsZero():
	case len(active) == 0, s.Overlap == domain.OverlapAllow && len(active) < maxOverlapping:
		s.Waiting, s.Note = time.Time{}, ""
		return tick
	case s.Overlap == domain.OverlapReplace:
		for _, job := range active {
			Stop(job, domain.JobStopped, "the next tick of its schedule replaces it", clock.Now)
		}
	case s.Overlap != domain.OverlapWait:
		Skip(s, tick, fmt.Sprintf("job %s had not ended", active[0].ID))
	}
	return time.Time{}
}

// lastTick is the last that has come since a moment, if any. It leaps over most of a long gap, which may hold billions.
func lastTick(ticks template.Ticks, since time.Time, clock *Clock) (latest time.Time) {
	come := func(tick time.Time) bool { return !tick.IsZero() && clock.reached(tick) }
	for n, next := 1, ticks.Next(since); come(next); n, next = n+1, ticks.Next(latest) {
		if latest = next.UTC(); n%countedTicks > 0 {
			continue
		}
		if later := ticks.Next(latest.Add(clock.Now.Sub(latest) / 2)); !later.IsZero() && !later.After(clock.Now) {
			latest = later.UTC()
		}
	}
	return latest
}

// Skip records that a tick makes no job.
func Skip(s *domain.Schedule, tick time.Time, why string) {
	s.Waiting, s.Note = time.Time{}, fmt.Sprintf("the tick of %s was skipped: %s", tick.UTC().Format(time.RFC3339), why)
}

// SetPaused pauses or resumes a schedule. The ticks that came while it was paused make no job.
func SetPaused(s *domain.Schedule, paused bool, now time.Time) {
	if s.Paused, s.Waiting = paused, (time.Time{}); now.After(s.Through) {
		s.Through = now
	}
}

// FromSchedule is a new job of a schedule. The tick is zero for one that somebody asked for.
func FromSchedule(s *domain.Schedule, tick time.Time, by string, now time.Time) domain.Job {
	job := domain.Job{PoolID: s.PoolID, JobSpec: s.Job, By: by, ScheduleID: s.ID, Tick: tick}
	Submit(&job, now)
	return job
}

// Surplus gives the IDs of the ended jobs that a pool keeps no longer. Keep holds each schedule's, by its ID.
func Surplus(ended []*domain.Job, keep map[string]int, now time.Time) (ids []string) {
	// Those dated in the future would otherwise push out every job that really is the latest.
	age := func(job *domain.Job) time.Duration {
		if Misdated(job.EndedAt, now) {
			return math.MaxInt64
		}
		return now.Sub(job.EndedAt)
	}
	ended = slices.SortedFunc(slices.Values(ended), func(a, b *domain.Job) int { return cmp.Or(cmp.Compare(age(a), age(b)), b.EndedAt.Compare(a.EndedAt)) })
	seen := map[string]int{}
	for _, job := range ended {
		owner, most := "", keptJobs
		if kept, scheduled := keep[job.ScheduleID]; scheduled {
			owner, most = job.ScheduleID, kept
		}
		if seen[owner]++; seen[owner] > most {
			ids = append(ids, job.ID)
		}
	}
	return ids
}
