package facade

import (
	"context"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/domain/template"
)

// Whole gives all the services of a service's application, in tree order. An empty ID gives every application's.
// Their maps and slices are the cache's, and must not be changed.
func (s Services) Whole(ctx context.Context, id string) ([]api.WholeService, error) {
	if err := s.refresh(ctx); err != nil {
		return nil, err
	}
	survey := takeSurvey(s.store)
	if id != "" {
		app, _, err := s.service(ctx, id)
		if err != nil {
			return nil, err
		}
		survey.apps = []*dao.App{app}
	}
	var list []api.WholeService
	for app, service := range survey.services(CallerOf(ctx).Rights) {
		status := survey.status(app, service)
		whole := api.WholeService{Service: forReader(ctx, service, status.ServiceSummary), AppID: app.ID, Status: status.Status}
		if service.NeedsAddress() {
			whole.Address = app.Controls[service.ID].Address
		}
		list = append(list, whole)
	}
	return list, nil
}

// Amend is Edit by a function, which may be called more than once. That may replace the service's maps and slices, but not change them.
func (s Services) Amend(ctx context.Context, id string, amend func(*domain.Service) error) (api.Result, error) {
	return s.replace(ctx, id, "edit", func(_ *dao.App, old *domain.Service, _ *api.Result) (domain.Service, error) {
		service := *old
		if err := amend(&service); err != nil {
			return service, err
		}
		return service, template.ValidateService(&service)
	})
}
