package facade

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
)

// Services reads and changes deployed services, which are named by ID.
type Services struct {
	state
}

// service finds a service and its application in the cache, if the caller reaches its pool.
func (s state) service(ctx context.Context, id string) (*dao.App, *domain.Service, error) {
	app := s.store.AppOf(id)
	if app == nil || !CallerOf(ctx).Reaches(app.Tree.Service(id).PoolID) {
		if job := s.store.Job(id); job != nil && CallerOf(ctx).Reaches(job.PoolID) {
			return nil, nil, domain.Errorf(domain.NotFound, "%s is no service, but a job that is %s; see `serviced job status %s`", job.Path, job.State, id)
		}
		if len(s.store.UnreadableApps()) > 0 {
			return nil, nil, domain.Errorf(domain.NotFound, "service %q not found, but some applications cannot be read; see `serviced status`", id)
		}
		return nil, nil, domain.Errorf(domain.NotFound, "service %q not found", id)
	}
	return app, app.Tree.Service(id), nil
}

// hosted is service for readers, to whom an active job's own is one too.
func (s state) hosted(ctx context.Context, id string) (*dao.App, *domain.Service, error) {
	if app := s.store.Hosting(id); app != nil && CallerOf(ctx).Reaches(app.Tree.Service(id).PoolID) {
		return app, app.Tree.Service(id), nil
	}
	return s.service(ctx, id)
}

// List gives every service.
func (s Services) List(ctx context.Context) ([]api.ServiceSummary, error) {
	if err := s.refresh(ctx); err != nil {
		return nil, err
	}
	survey := takeSurvey(s.store)
	list := []api.ServiceSummary{}
	for app, service := range survey.services(CallerOf(ctx).Rights) {
		list = append(list, summarize(app, service, survey.instances(app, service)))
	}
	return list, nil
}

// Find gives the services that a name stands for. A job's is found by the job's ID alone.
func (s Services) Find(ctx context.Context, name string, suffixOnly bool) ([]api.Match, error) {
	if err := s.refresh(ctx); err != nil {
		return nil, err
	}
	if match, found := s.findJob(ctx, name); found {
		return []api.Match{match}, nil
	}
	return findServices(s.store.Apps(), CallerOf(ctx).Rights, name, suffixOnly), nil
}

// findJob takes ID[/N].
func (s Services) findJob(ctx context.Context, name string) (match api.Match, found bool) {
	id, digits, indexed := strings.Cut(name, "/")
	job := s.store.Job(id)
	if job == nil || !CallerOf(ctx).Reaches(job.PoolID) {
		return match, false
	}
	match = api.Match{ID: job.ID, Name: job.Name, Path: job.Path}
	index, err := strconv.ParseUint(digits, 10, 31)
	if indexed {
		match.Index = new(int(index))
	}
	return match, !indexed || err == nil
}

// Get gives one service whole. Its maps and slices are the cache's, and must not be changed.
func (s Services) Get(ctx context.Context, id string) (domain.Service, error) {
	if err := s.refresh(ctx); err != nil {
		return domain.Service{}, err
	}
	app, service, err := s.hosted(ctx, id)
	if err != nil {
		return domain.Service{}, err
	}
	return forReader(ctx, service, summarize(app, service, takeSurvey(s.store).instances(app, service))), nil
}

// forReader fills in a service's states, and hides what the caller may not read.
func forReader(ctx context.Context, service *domain.Service, summary api.ServiceSummary) domain.Service {
	whole := *service
	whole.DesiredState, whole.CurrentState = summary.DesiredState, summary.CurrentState
	if !readsValues(ctx) {
		whole.Settings = redactSettings(whole.Settings)
	}
	return whole
}

// Status gives a service with its ancestors and descendants, and their instances. An empty ID gives all.
func (s Services) Status(ctx context.Context, id string) ([]api.ServiceStatus, error) {
	if err := s.refresh(ctx); err != nil {
		return nil, err
	}
	survey := takeSurvey(s.store)
	apps := survey.apps
	if id != "" {
		app, _, err := s.hosted(ctx, id)
		if err != nil {
			return nil, err
		}
		apps = []*dao.App{app}
	}
	list := []api.ServiceStatus{}
	for _, app := range apps {
		for _, service := range within(ctx, lineage(app, id), servicePool) {
			list = append(list, survey.status(app, service))
		}
	}
	return list, nil
}

func (s *survey) status(app *dao.App, service *domain.Service) api.ServiceStatus {
	instances := s.instances(app, service)
	status := api.ServiceStatus{ServiceSummary: summarize(app, service, instances), Status: make([]api.Instance, len(instances))}
	for i, instance := range instances {
		status.Status[i] = instance.Instance
		status.Status[i].InSync = inSync(app, instance.assignment)
	}
	return status
}

// inSync reports whether a restart would leave an instance, which may have no assignment, as it is.
func inSync(app *dao.App, a *domain.Assignment) bool {
	return a == nil || a.Revision == app.Name || a.Shape == app.Tree.Shape(a.Service, a.Index)
}

func lineage(app *dao.App, id string) []*domain.Service {
	if id == "" {
		return app.Services
	}
	if service := app.Tree.Service(id); service.JobKind != "" {
		return []*domain.Service{service} // its ancestors are as they were at its submission
	}
	var ancestors []*domain.Service
	for parent := app.Tree.Service(id).ParentServiceID; parent != ""; parent = app.Tree.Service(parent).ParentServiceID {
		ancestors = append(ancestors, app.Tree.Service(parent))
	}
	slices.Reverse(ancestors)
	return append(ancestors, app.Subtree(id)...)
}
