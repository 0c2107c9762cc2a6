package web

import (
	"cmp"
	"fmt"
	"time"

	"serviced/domain"
	"serviced/domain/api"
)

// submitted names what a job's file made, and nothing that the file holds.
func submitted(s scene) []act {
	made, _ := s.result.(api.Submitted)
	if j := made.Job; j != nil {
		return []act{{fmt.Sprintf("job %s (%s)", j.ID, j.Path), domain.Record{PoolID: j.PoolID, AppID: j.AppID, ServiceID: j.ID, Path: j.Path}}}
	}
	if c := made.Schedule; c != nil {
		return []act{{fmt.Sprintf("schedule %s, for %q in %s", c.Path, c.Timetable.Schedule, c.TimeZone), domain.Record{PoolID: c.PoolID, AppID: c.AppID, Path: c.Path}}}
	}
	in, _ := s.body.(api.JobRun)
	app := s.App(in.App)
	if app.Place.PoolID == "" {
		app.Place = s.Pool(in.PoolID).Place
	}
	return []act{{words("a job's file", when(in.App != "", "to "+app.Name)), app.Place}}
}

// stoppedJob goes by the result, since a name stands for the job that has not ended, which need not be the newest.
func stoppedJob(s scene) []act {
	job := s.Job(cmp.Or(s.madeID(), s.id))
	return []act{{"job " + job.Name + when(s.result != nil && s.madeID() == "", ", which changed nothing"), job.Place}}
}

func triggered(s scene) []act {
	schedule := s.Schedule(s.id)
	return []act{{"schedule " + schedule.Name + when(s.madeID() != "", ", which made job "+s.madeID()), schedule.Place}}
}

// loadTested belongs with its target. It leaves out the request, whose path, headers and body may hold credentials.
func loadTested(s scene) []act {
	in, _ := s.body.(api.LoadTestRun)
	if in.Service == "" {
		return []act{{object: "a load test"}}
	}
	id, targetID := "", in.Service
	if made, _ := s.result.(api.Submitted); made.Job != nil && made.Job.Load != nil {
		id, targetID = made.Job.ID, made.Job.Load.Service
	}
	target := s.Service(targetID)
	object := fmt.Sprintf("%s of %s, at %d requests a second for %s",
		cmp.Or(when(id != "", "load test "+id), "a load test"), target.Name, in.Rate, time.Duration(in.DurationSeconds)*time.Second)
	return []act{{object + when(in.Kill > 0, fmt.Sprintf(", which kills %d of its instances", in.Kill)), target.Place}}
}
