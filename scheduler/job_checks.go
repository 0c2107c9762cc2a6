package scheduler

import (
	"slices"
	"strings"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/template"
	"serviced/internal/jobs"
)

// maxVolumes keeps jobs from growing the record of their application until it can no longer be written.
const maxVolumes = 2000

// CheckJob says why a job cannot run in its application and pool as they are now. A schedule's are checked at each tick.
func CheckJob(store *dao.Store, job domain.Job, app *dao.App, brief dao.Brief) error {
	if active := slices.DeleteFunc(store.ActiveJobs(), func(other *dao.Job) bool { return other.PoolID != job.PoolID }); len(active) >= jobs.MaxActive {
		return domain.Errorf(domain.Conflict, "pool %s has %d jobs that have not ended, which is its limit; see `serviced job list --active`", job.PoolID, len(active))
	}
	switch job.Kind {
	case domain.JobWork:
		return checkGroup(job, app)
	case domain.JobLoad:
		if app.Tree.Service(job.Load.Service) == nil {
			return domain.Errorf(domain.Conflict, "its target %s is gone", job.Load.ServicePath)
		}
	case domain.JobTasks:
	}
	const id = "job" // any will do
	tree := template.NewTree(brief.Beside(app, id))
	if err := tree.Check(id); err != nil {
		return err
	}
	return checkNewVolumes(app, tree, tree.Service(id))
}

func checkNewVolumes(app *dao.App, tree *template.Tree, own *domain.Service) error {
	distinct := 1
	if slices.ContainsFunc(own.Volumes, func(v domain.Volume) bool { return strings.Contains(v.ResourcePath, "{{") }) {
		distinct = own.Instances
	}
	added := map[string]bool{}
	for index := range distinct {
		for _, name := range tree.VolumeNames(own.ID, index) {
			if _, exists := app.Data.Volumes[name]; !exists {
				added[name] = true
			}
		}
		if len(added) > 0 && len(app.Data.Volumes)+len(added) > maxVolumes {
			return domain.Errorf(domain.Conflict, "Volumes: %s has %d, and the job's would take it past the limit of %d; volumes outlast their tasks, so let tasks share one, or use Type tmp",
				app.Tree.Path(app.ID), len(app.Data.Volumes), maxVolumes)
		}
	}
	return nil
}

func checkGroup(job domain.Job, app *dao.App) error {
	switch s := app.Tree.Service(job.Group); {
	case s == nil || s.PoolID != job.PoolID:
		return domain.Errorf(domain.Conflict, "its worker group is no longer in pool %s", job.PoolID)
	case !s.IsGroup():
		return domain.Errorf(domain.Invalid, "Group: %s is no worker group, as it lacks the key Workers; see `serviced job groups`", app.Tree.Path(s.ID))
	case job.Amount > s.Workers.Most():
		return domain.Errorf(domain.Invalid, "Amount: %d is more than %s can ever offer, which is %d: a Capacity of %d times a Max of %d",
			job.Amount, app.Tree.Path(s.ID), s.Workers.Most(), s.Workers.Capacity, s.Workers.Max)
	default:
		return nil
	}
}
