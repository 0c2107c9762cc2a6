package chronicle

import (
	"fmt"

	"serviced/dao"
	"serviced/domain"
)

// applyJobs copies the events that jobs have gained. Their IDs and times are the job's own, so one that is told twice is kept once.
func (w *world) applyJobs(changed map[string]*dao.Job) (events []domain.Record) {
	for _, id := range sortedKeys(changed) {
		before, after := w.jobs[id], changed[id]
		delete(w.jobs, id)
		delete(w.appOf, id)
		if after == nil {
			continue
		}
		if w.jobs[id] = after; after.Revision != nil {
			w.appOf[id] = &app{App: &dao.App{ID: after.AppID, Revision: after.Revision}}
		}
		told := 0
		if before != nil && len(before.Events) > 0 {
			told = before.Events[len(before.Events)-1].Number
		}
		for _, e := range after.Events {
			if e.Number > told {
				events = append(events, jobEvent(after, e))
			}
		}
	}
	return events
}

func jobEvent(job *dao.Job, e domain.JobEvent) domain.Record {
	about := domain.Record{ID: fmt.Sprintf("%s-%09d", job.ID, e.Number), At: e.At, PoolID: job.PoolID, AppID: job.AppID, ServiceID: job.ID, Path: job.Path}
	if job.ScheduleID != "" {
		about.Fields = map[string]string{"schedule": job.ScheduleID}
	}
	return event(about, e.Level, e.Type, "job %s (%s): %s", job.Path, job.ID, e.Message)
}

// applySchedules tells of the ticks that made no job.
func (w *world) applySchedules(all []*dao.Schedule) (events []domain.Record) {
	before := w.notes
	w.notes = make(map[string]string, len(all))
	for _, s := range all {
		if w.notes[s.ID] = s.Note; s.Note != "" && s.Note != before[s.ID] {
			about := domain.Record{PoolID: s.PoolID, AppID: s.AppID, Path: s.Path, Fields: map[string]string{"schedule": s.ID}}
			events = append(events, event(about, domain.LevelWarning, "schedule.skipped", "schedule %s: %s", s.Path, s.Note))
		}
	}
	return events
}

// routine reports whether a fact is of a job's instance, and is either no news or told by the job itself.
func (w *world) routine(f fact) bool {
	if !f.run.Once && w.jobs[f.run.Service] == nil {
		return false
	}
	switch f.turn {
	case lost, fenced, evicted, failed, notResumed:
		return false
	case crashed:
		return f.run.Once
	default:
		return true
	}
}

// underWay reports whether a service is that of a job which has begun. It is normal for its other tasks to wait for room.
func (w *world) underWay(serviceID string) bool {
	job := w.jobs[serviceID]
	return job != nil && job.State != domain.JobQueued
}

// whyStopped explains the stop of a worker whose group has shrunk.
func (w *world) whyStopped(r *run) string {
	a := w.appOf[r.Service]
	if a == nil {
		return ""
	}
	if service, control := a.Tree.Service(r.Service), a.Controls[r.Service]; service.IsGroup() && control.Enabled(service) && !control.Has(service, r.Index) {
		return "its worker group no longer needs it"
	}
	return ""
}
