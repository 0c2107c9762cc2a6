package dao

import (
	"maps"
	"math"
	"slices"

	"serviced/domain"
)

// WithJobs is an application, which may be nil, with the services of its active jobs and of its schedules that have volumes.
// A schedule's has the tasks open with which its jobs begin. The result cannot be stored.
func (s *Store) WithJobs(app *App) *App {
	if app == nil {
		return nil
	}
	var own []domain.Service
	controls := map[string]domain.Control{}
	for _, job := range s.ActiveJobs() {
		if service := job.Service(); job.AppID == app.ID && service != nil && service.HasData() {
			own, controls[job.ID] = append(own, *service), job.Control()
		}
	}
	for _, schedule := range s.Schedules() {
		if schedule.AppID != app.ID {
			continue
		}
		// One that cannot be read makes no jobs.
		if brief, _ := s.Brief(schedule); brief.Service != nil && brief.Service.HasData() {
			slots := make([]int, schedule.Job.Parallelism)
			for index := range slots {
				slots[index] = index
			}
			own, controls[schedule.ID] = append(own, brief.in(app, schedule.ID)), domain.Control{Run: true, Slots: slots}
		}
	}
	if len(own) == 0 {
		return app
	}
	maps.Copy(controls, app.Controls)
	services := slices.Concat(app.CopyServices(), own)
	view := *app
	view.Revision = newRevision(app.Name, services)
	view.Controls, view.version = controls, math.MaxInt32
	return &view
}
