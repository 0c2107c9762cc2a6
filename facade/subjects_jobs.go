package facade

import (
	"context"

	"serviced/domain"
)

// Job is named by its ID and its path. A name stands for the newest that has it.
func (s Subjects) Job(given string) Subject {
	found, err := s.jobsNamed(context.Background(), given)
	if err != nil {
		return Subject{Name: given}
	}
	job := found[len(found)-1]
	return Subject{Name: job.ID + " (" + job.Path + ")", Place: domain.Record{PoolID: job.PoolID, AppID: job.AppID, ServiceID: job.ID, Path: job.Path}}
}

// Schedule is named by its path.
func (s Subjects) Schedule(given string) Subject {
	schedule, err := s.schedule(context.Background(), given)
	if err != nil {
		return Subject{Name: given}
	}
	return Subject{Name: schedule.Path, Place: domain.Record{PoolID: schedule.PoolID, AppID: schedule.AppID, Path: schedule.Path}}
}
