package facade

import (
	"context"
	"fmt"
	"slices"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/domain/template"
	"serviced/internal/archive"
)

func (b Backups) readSchedules() (schedules []archive.Schedule, err error) {
	for _, schedule := range b.store.Schedules() {
		brief, err := b.store.Brief(schedule)
		if err != nil {
			return nil, err
		}
		schedules = append(schedules, archive.Schedule{Schedule: schedule.Schedule, Service: brief.Service, Params: brief.Params})
	}
	return schedules, nil
}

func (r *restore) checkSchedules() error {
	for _, saved := range r.Records.Schedules {
		if saved.ID != dao.ScheduleID(saved.AppID, saved.Job.Name) || (saved.Service == nil) != (saved.Job.Kind == domain.JobWork) {
			return domain.Errorf(domain.Invalid, "schedule %s does not fit its job", saved.Path)
		}
		if _, err := template.ParseTimetable(saved.Timetable); err != nil {
			return fmt.Errorf("schedule %s: %w", saved.Path, err)
		}
	}
	return nil
}

// putSchedules comes last, so that no job runs before its data is back. The ticks since the backup make no job.
func (r *restore) putSchedules(ctx context.Context) error {
	for _, saved := range r.Records.Schedules {
		err := r.change(ctx, func(tx *dao.Tx, result *api.Result) error {
			if here := r.store.Schedule(saved.ID); here != nil {
				if !here.UpdatedAt.Equal(saved.UpdatedAt) {
					result.Warnings = []string{keptAsItIs("schedule", saved.Path)}
				}
				return nil
			}
			if r.store.App(saved.AppID) == nil {
				result.Warnings = []string{fmt.Sprintf("schedule %s is not restored, as its application is not in the backup", saved.Path)}
				return nil
			}
			record := saved.Schedule
			record.Through, record.Waiting, record.Note = now(), time.Time{}, ""
			return tx.SetSchedule(record, dao.Brief{Service: r.obtainable(saved.Service), Params: saved.Params})
		})
		if err != nil {
			return fmt.Errorf("schedule %s: %w", saved.Path, err)
		}
	}
	return nil
}

// obtainable is a schedule's service, which may be nil, less any pin to an image that neither a registry nor a host here has.
func (r *restore) obtainable(saved *domain.Service) *domain.Service {
	if saved == nil || saved.ImagePin.InRegistry() ||
		slices.ContainsFunc(r.Index.Images, func(image archive.Image) bool { return image.ID == saved.ImagePin.ID }) ||
		slices.ContainsFunc(r.store.Hosts(), func(host *dao.Host) bool { return r.stocked(host.ID, saved.ImagePin.ID) }) {
		return saved
	}
	service := *saved
	service.ImagePin = domain.ImagePin{}
	return &service
}
