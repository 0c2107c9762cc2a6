package facade

import (
	"context"
	"fmt"
	"slices"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/template"
)

// dependant is an active job or a schedule. It is in no application's revision, but needs some of what is.
type dependant struct {
	id, appID, poolID, path string
	spec                    *domain.JobSpec
	// It has one of these.
	job      *dao.Job
	schedule *dao.Schedule
}

// dependants lists the schedules first, as they would make more jobs.
func (s state) dependants() (all []dependant) {
	for _, schedule := range s.store.Schedules() {
		all = append(all, dependant{id: schedule.ID, appID: schedule.AppID, poolID: schedule.PoolID, path: schedule.Path, spec: &schedule.Job, schedule: schedule})
	}
	for _, job := range s.store.ActiveJobs() {
		all = append(all, dependant{id: job.ID, appID: job.AppID, poolID: job.PoolID, path: job.Path, spec: &job.JobSpec, job: job})
	}
	return all
}

// objection refuses a change for the dependant's sake, and says how to be rid of that. Its need ends where its name follows.
func (d *dependant) objection(ctx context.Context, need string) error {
	switch {
	case !CallerOf(ctx).Reaches(d.poolID):
		return beyondPools(ctx, need+" a job in another pool")
	case d.job != nil:
		return domain.Errorf(domain.Conflict, "%s job %s; wait for that to end, or stop it with `serviced job stop %s`", need, d.path, d.id)
	default:
		return domain.Errorf(domain.Conflict, "%s schedule %s; remove that first with `serviced job schedule remove %s`", need, d.path, d.id)
	}
}

// ownService is nil for one that has none, and for a schedule that cannot be read, which makes no jobs.
func (s state) ownService(d *dependant) *domain.Service {
	if d.job != nil {
		return d.job.Service()
	}
	brief, _ := s.store.Brief(d.schedule)
	return brief.Service
}

// volumesOfDependant names the volumes of its open tasks, and of as many of its first as the application could have volumes of.
func (s state) volumesOfDependant(d *dependant, app *dao.App) (names []string) {
	service := s.ownService(d)
	if service == nil || len(service.Volumes) == 0 {
		return nil
	}
	var tree *template.Tree
	if d.job == nil {
		tree = template.NewTree(dao.Brief{Service: service}.Beside(app, d.id))
	} else {
		tree = d.job.Revision.Tree
		for _, task := range d.job.Tasks.Open {
			names = append(names, tree.VolumeNames(d.id, task.Index)...)
		}
	}
	for index := range min(d.spec.Count, len(app.Data.Volumes)) {
		names = append(names, tree.VolumeNames(d.id, index)...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// checkDependants refuses to leave an application with other services, or with none, if a job or a schedule needs what would go.
func (s state) checkDependants(ctx context.Context, tx *dao.Tx, old *dao.App, next []domain.Service) error {
	if len(next) == 0 || slices.ContainsFunc(old.Services, func(was *domain.Service) bool { return was.IsGroup() && !staysGroup(was, next) }) {
		tx.Alone() // or a job could be submitted meanwhile
	}
	for _, d := range s.dependants() {
		if len(next) == 0 && d.appID == old.ID {
			return d.objection(ctx, old.Tree.Path(old.ID)+" is the application of")
		}
		if group := old.Tree.Service(d.spec.Group); group != nil && group.IsGroup() && !staysGroup(group, next) {
			return d.objection(ctx, fmt.Sprintf("%s must stay a worker group in pool %s for", old.Tree.Path(group.ID), group.PoolID))
		}
		if test := d.spec.Load; test != nil && old.Tree.Service(test.Service) != nil &&
			!slices.ContainsFunc(next, func(is domain.Service) bool { return is.ID == test.Service }) {
			return d.objection(ctx, old.Tree.Path(test.Service)+" is the target of")
		}
	}
	return nil
}

func staysGroup(was *domain.Service, next []domain.Service) bool {
	return slices.ContainsFunc(next, func(is domain.Service) bool { return is.ID == was.ID && is.IsGroup() && is.PoolID == was.PoolID })
}

// runningJob is an active job that has instances of its own in an application, or nil.
func (s state) runningJob(appID string) *dao.Job {
	for _, job := range s.store.ActiveJobs() {
		if job.AppID == appID && job.Revision != nil {
			return job
		}
	}
	return nil
}

// clearJobs removes what jobs have left in a pool that is to go: their records, and the application that was made for them.
func (s state) clearJobs(ctx context.Context, tx *dao.Tx, poolID string) (appID string, err error) {
	for _, d := range s.dependants() {
		if d.poolID == poolID {
			return "", d.objection(ctx, "pool "+poolID+" still has")
		}
	}
	for _, job := range s.store.Jobs() {
		if job.PoolID == poolID {
			tx.ForgetJob(job)
		}
	}
	for _, app := range s.store.Apps() {
		root := app.Root()
		if root.DeploymentID != domain.JobsDeployment || root.Name != poolID || root.PoolID != poolID || len(app.Services) > 1 || root.Runtime() != "" {
			continue
		}
		if err := s.checkDependants(ctx, tx, app, nil); err != nil {
			return "", err
		}
		if err := s.checkNoOperation(tx, app.ID, app.Tree.Path(app.ID), touchesVolumes); err != nil {
			return "", err
		}
		tx.RemoveApp(app)
		return app.ID, nil
	}
	return "", nil
}
