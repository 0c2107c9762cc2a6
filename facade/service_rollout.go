package facade

import (
	"context"
	"slices"

	"serviced/domain/api"
	"serviced/domain/template"
	"serviced/scheduler/rollout"
)

// PreviewEdit says what an edit would change, and what rolling it out or a restart would do to instances. It changes nothing.
func (s Services) PreviewEdit(ctx context.Context, id string, document api.Document) (api.Outcome, error) {
	return s.rollOut(ctx, id, document, true)
}

// RollOutEdit is Edit that replaces instances as an apply does: behind health gates, and undone if they fail.
// Earlier edits of the application that still wait for a restart go with it.
func (s Services) RollOutEdit(ctx context.Context, id string, document api.Document) (api.Result, error) {
	outcome, err := s.rollOut(ctx, id, document, false)
	if err != nil {
		return api.Result{}, err
	}
	result := api.Result{IDs: []string{}, Warnings: outcome.Warnings}
	if outcome.Apps[0].Changed {
		result.IDs = append(result.IDs, id)
	}
	return result, nil
}

func (s Services) rollOut(ctx context.Context, id string, document api.Document, dryRun bool) (api.Outcome, error) {
	edit, err := parseEdit(document)
	if err != nil {
		return api.Outcome{}, err
	}
	return Apps{state: s.state}.change(ctx, dryRun, func(c *appsChange) error {
		app, old, err := s.service(ctx, id)
		if err != nil {
			return err
		}
		var noted api.Result
		service, err := edit(app, old, &noted)
		if err != nil {
			return err
		}
		if err := s.checkReplacement(ctx, app, old, &service); err != nil {
			return err
		}
		if service.ImagePin = keptPin(old, &service); !sameJSON(&service, old) {
			service.UpdatedAt = now()
		}
		services := app.CopyServices()
		services[slices.Index(app.Services, old)] = service
		c.outcome.Warnings = slices.Concat(noted.Warnings, s.pinner(nil).edited(app, services), template.Unmatched(services, app.CopyServices()...))
		return c.revise(ctx, app, services, rollout.Change{Cause: "edit of " + service.Name})
	})
}
