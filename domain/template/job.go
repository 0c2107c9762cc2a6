package template

import (
	"time"

	"serviced/domain"
)

// ParseJob reads a job's file in JSON or YAML. An error is of type Faults, and comes with the warnings.
func ParseJob(name string, content []byte) (job *domain.JobFile, warnings []string, err error) {
	return nil, nil, domain.Errorf(domain.Internal, "unwritten")
}

// LoadJob checks a load test that came from no file, and fills in its defaults. Its error is of kind Invalid.
func LoadJob(test domain.LoadTest, request domain.LoadRequest, rate, seconds int, thresholds []string) (*domain.JobFile, error) {
	return nil, domain.Errorf(domain.Internal, "unwritten")
}

// JobService is the deployed form of the tasks of a job that ParseJob gave. It has no ID, parent or deployment yet.
func JobService(job *domain.JobFile, poolID string, now time.Time) *domain.Service { return nil }

// Ticks says when a schedule fires.
type Ticks interface {
	// Next is the first tick after a moment.
	Next(after time.Time) time.Time
}

// ParseTimetable reads a timetable's Schedule in its TimeZone. Its error is of kind Invalid.
func ParseTimetable(t domain.Timetable) (Ticks, error) {
	return nil, domain.Errorf(domain.Internal, "unwritten")
}
