package facade

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/domain/template"
)

// Add makes a stopped service below another.
func (s Services) Add(ctx context.Context, request api.NewService) (api.Result, error) {
	id := newServiceID()
	return s.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		app, parent, err := s.service(ctx, request.ParentID)
		if err != nil {
			return err
		}
		at := now()
		service := domain.Service{
			ID: id, ParentServiceID: parent.ID, PoolID: parent.PoolID, DeploymentID: parent.DeploymentID,
			Settings: domain.Settings{Name: request.Name, ImageID: request.ImageID, Launch: domain.LaunchAuto, Endpoints: request.Endpoints},
			Startup:  request.Command, Instances: 1, CreatedAt: at, UpdatedAt: at,
		}
		if err := template.ValidateService(&service); err != nil {
			return err
		}
		result.IDs = append(result.IDs, id)
		_, err = s.revise(ctx, tx, result, "addition of "+service.Name, edited(app, append(servicesBut(app), service)))
		return err
	})
}

// Clone copies a service, stopped and without its children, beside the original.
func (s Services) Clone(ctx context.Context, id string, request api.Clone) (api.Result, error) {
	newID := newServiceID()
	return s.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		app, original, err := s.service(ctx, id)
		if err != nil {
			return err
		}
		clone := template.Clone(*original, newID, request.Suffix, now())
		clone.ImagePin = app.ImageOf(original)
		if err := template.ValidateService(&clone); err != nil {
			return err
		}
		result.IDs = append(result.IDs, newID)
		if len(app.Subtree(id)) > 1 {
			result.Warnings = append(result.Warnings, "the services below "+original.Name+" are not copied")
		}
		if slices.ContainsFunc(original.Endpoints, func(e domain.Endpoint) bool { return len(e.VHostList)+len(e.PortList) > 0 }) {
			result.Warnings = append(result.Warnings, "its virtual hosts and public ports are not copied, as only one service can have them")
		}
		cause := "clone of " + original.Name
		if id == app.ID {
			return s.addSibling(ctx, tx, result, cause, clone)
		}
		_, err = s.revise(ctx, tx, result, cause, edited(app, append(servicesBut(app), clone)))
		return err
	})
}

// addSibling makes a service the root of one more application of its deployment.
func (s Services) addSibling(ctx context.Context, tx *dao.Tx, result *api.Result, cause string, root domain.Service) error {
	if s.hasRoot(root.DeploymentID, root.Name) {
		return domain.Errorf(domain.Invalid, "deployment %s has an application named %q already", root.DeploymentID, root.Name)
	}
	heir, err := s.inherit(ctx, tx, []domain.Service{root})
	if err != nil {
		return err
	}
	services := heir.services
	result.IDs, result.Warnings = []string{services[0].ID}, append(result.Warnings, heir.warnings...)
	if err := template.NewTree(services).Check(); err != nil {
		return err
	}
	if err := tx.NeedResources(services); err != nil {
		return err
	}
	proposed := &proposal{services: services, controls: map[string]domain.Control{}}
	warnings, err := s.admit(ctx, tx, proposed)
	if err != nil {
		return err
	}
	result.Warnings = slices.Concat(result.Warnings, warnings, template.Unmatched(services))
	tx.Cause = cause
	tx.Alone() // or two could each take the name
	return s.addApp(tx, heir, proposed)
}

// servicesBut copies an application's services, less some.
func servicesBut(app *dao.App, left ...*domain.Service) []domain.Service {
	services := make([]domain.Service, 0, len(app.Services)+1)
	omit := make(map[string]bool, len(left))
	for _, service := range left {
		omit[service.ID] = true
	}
	for _, service := range app.Services {
		if !omit[service.ID] {
			services = append(services, *service)
		}
	}
	return services
}

// edited proposes other services for an application.
func edited(app *dao.App, services []domain.Service) *proposal {
	return &proposal{old: app, services: services, controls: app.Copy().Controls}
}

// revise checks the whole application, since one service's templates may read another, and makes it current.
func (s state) revise(ctx context.Context, tx *dao.Tx, result *api.Result, cause string, change *proposal) (*template.Tree, error) {
	if err := s.checkRevisable(tx, change.old); err != nil {
		return nil, err
	}
	result.Warnings = append(result.Warnings, s.pinner(nil).edited(change.old, change.services)...)
	services, tree := change.services, template.NewTree(change.services)
	if err := tree.Check(); err != nil {
		return nil, err
	}
	if err := tx.NeedResources(services); err != nil {
		return nil, err
	}
	warnings, err := s.admit(ctx, tx, change)
	if err != nil {
		return nil, err
	}
	result.Warnings = slices.Concat(result.Warnings, warnings, template.Unmatched(services, change.old.CopyServices()...), s.consequences(change.old, tree, services, false))
	app := *change.old
	app.Controls, tx.Cause = change.controls, cause
	return tree, tx.SetServices(&app, services)
}

// Edit replaces a service by a document in the form that Get gives.
func (s Services) Edit(ctx context.Context, id string, document api.Document) (api.Result, error) {
	change, err := parseEdit(document)
	if err != nil {
		return api.Result{}, err
	}
	return s.replace(ctx, id, "edit", change)
}

// serviceChange gives what is to take a service's place. It may add warnings to the result.
type serviceChange func(app *dao.App, old *domain.Service, result *api.Result) (domain.Service, error)

func parseEdit(document api.Document) (serviceChange, error) {
	parsed, warnings, err := template.ParseService(cmp.Or(document.Name, "service"), document.Content)
	if err != nil {
		return nil, withWarnings(err, warnings)
	}
	return editTo(parsed, warnings), nil
}

func editTo(parsed *domain.Service, warnings []string) serviceChange {
	return func(app *dao.App, old *domain.Service, result *api.Result) (domain.Service, error) {
		service, path := *parsed, app.Tree.Path(old.ID)
		for _, fixed := range []struct{ key, given, stored string }{
			{"ID", service.ID, old.ID}, {"ParentServiceID", service.ParentServiceID, old.ParentServiceID}, {"DeploymentID", service.DeploymentID, old.DeploymentID},
		} {
			if fixed.given != "" && fixed.given != fixed.stored {
				return service, domain.Errorf(domain.Invalid, "%s: %s cannot be changed from %q to %q", path, fixed.key, fixed.stored, fixed.given)
			}
		}
		if !service.UpdatedAt.IsZero() && !service.UpdatedAt.Equal(old.UpdatedAt) {
			return service, domain.Errorf(domain.Conflict, "%s was changed at %s, after this copy of it was read; read it again and repeat the edit",
				path, old.UpdatedAt.Format(time.RFC3339))
		}
		result.Warnings = slices.Concat(warnings, template.Inert([]domain.Service{service}))
		if service.DesiredState != desired(app.Controls[old.ID]) && !service.UpdatedAt.IsZero() {
			result.Warnings = append(result.Warnings, "an edit does not change DesiredState; use `serviced service start` or `stop`")
		}
		service.ID, service.ParentServiceID, service.DeploymentID = old.ID, old.ParentServiceID, old.DeploymentID
		service.PoolID, service.CreatedAt, service.UpdatedAt = cmp.Or(service.PoolID, old.PoolID), old.CreatedAt, old.UpdatedAt
		service.DesiredState, service.CurrentState = old.DesiredState, old.CurrentState
		return service, nil
	}
}

// Tune changes a service's instance count, requests or launch mode.
func (s Services) Tune(ctx context.Context, id string, tuning api.Tuning) (api.Result, error) {
	return s.replace(ctx, id, "tune", func(_ *dao.App, old *domain.Service, result *api.Result) (domain.Service, error) {
		if tuning.Instances != nil && old.IsGroup() {
			return *old, domain.Errorf(domain.Invalid,
				"%s is a worker group, so its jobs decide how many instances it has; change Workers.Max with `serviced service edit %s`", old.Name, old.ID)
		}
		service := *old
		set(&service.Instances, tuning.Instances)
		set(&service.RAMCommitment, tuning.RAMCommitment)
		set(&service.CPUCommitment, tuning.CPUCommitment)
		set(&service.RAMThreshold, tuning.RAMThreshold)
		set(&service.Launch, tuning.Launch)
		if tuning.Instances != nil && service.EveryHost {
			result.Warnings = append(result.Warnings, service.Name+" runs on every host, whatever its instance count")
		}
		if doubt := service.RAMCommitment.Doubt(); doubt != "" && tuning.RAMCommitment != nil {
			result.Warnings = append(result.Warnings, doubt)
		}
		if service.Instances > old.Instances && service.Runtime() == "" {
			result.Warnings = append(result.Warnings, service.Name+" has no image and no command, so it runs nothing")
		}
		return service, template.ValidateService(&service)
	})
}

func (s Services) replace(ctx context.Context, id, cause string, change serviceChange) (api.Result, error) {
	return s.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		app, old, err := s.service(ctx, id)
		if err != nil {
			return err
		}
		service, err := change(app, old, result)
		if service.ImagePin = keptPin(old, &service); err != nil || sameJSON(&service, old) {
			return err
		}
		if err := s.checkReplacement(ctx, app, old, &service); err != nil {
			return err
		}
		service.UpdatedAt = now()
		tree, err := s.revise(ctx, tx, result, cause+" of "+service.Name, edited(app, append(servicesBut(app, old), service)))
		if err != nil {
			return err
		}
		result.IDs = append(result.IDs, id)
		if slices.ContainsFunc(app.Subtree(id), func(s *domain.Service) bool {
			return app.Controls[s.ID].Wants(s) && app.Tree.Shape(s.ID, 0) != tree.Shape(s.ID, 0)
		}) {
			result.Warnings = append(result.Warnings, "running instances keep their old settings until `serviced service restart`")
		}
		return nil
	})
}

// checkReplacement checks a new pool and a new name against what lies outside the application.
func (s Services) checkReplacement(ctx context.Context, app *dao.App, old, next *domain.Service) error {
	if next.PoolID != old.PoolID {
		if err := s.checkMove(ctx, app, old.ID, next.PoolID); err != nil {
			return err
		}
	}
	if old.ID == app.ID && next.Name != old.Name && s.hasRoot(old.DeploymentID, next.Name) {
		return domain.Errorf(domain.Invalid, "%s: deployment %s has an application named %q already", app.Tree.Path(old.ID), old.DeploymentID, next.Name)
	}
	return nil
}

// hasRoot looks among a deployment's applications, whose roots are siblings though no one tree holds them.
func (s state) hasRoot(deploymentID, name string) bool {
	return slices.ContainsFunc(s.store.Apps(), func(app *dao.App) bool { return app.Root().DeploymentID == deploymentID && app.Root().Name == name })
}

func sameJSON[T any](a, b T) bool {
	first, errA := json.Marshal(a)
	second, errB := json.Marshal(b)
	return errA == nil && errB == nil && bytes.Equal(first, second)
}

// checkMove lets a service change pools only when nothing of it runs, since two leaders cannot order a stop before a start.
func (s Services) checkMove(ctx context.Context, app *dao.App, id, poolID string) error {
	if err := s.sync(ctx); err != nil {
		return err
	}
	if s.pool(ctx, poolID) == nil {
		return noPool(poolID)
	}
	if app.Controls[id].Run || len(takeSurvey(s.store).placed[id]) > 0 {
		return runningMove(app, id)
	}
	return nil
}

func runningMove(app *dao.App, id string) error {
	return domain.Errorf(domain.Conflict, "%s can move to another pool only while it is stopped; run `serviced service stop --sync` first", app.Tree.Path(id))
}

// Remove removes a service and all below it, unless any of them is meant to be running. Their data is kept.
func (s Services) Remove(ctx context.Context, id string) (api.Result, error) {
	return s.remove(ctx, id, false)
}

// RemoveWithVolumes is Remove that also has the volumes deleted that no other service uses.
func (s Services) RemoveWithVolumes(ctx context.Context, id string) (api.Result, error) {
	return s.remove(ctx, id, true)
}

func (s Services) remove(ctx context.Context, id string, volumes bool) (api.Result, error) {
	return s.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		app, err := s.wholeApp(ctx, id)
		if err != nil {
			return err
		}
		doomed := app.Subtree(id)
		if err := s.checkDependants(ctx, tx, app, servicesBut(app, doomed...)); err != nil {
			return err
		}
		for _, service := range doomed {
			if app.Controls[service.ID].Enabled(service) {
				return domain.Errorf(domain.Conflict, "%s is running; stop it first with `serviced service stop %s`", app.Tree.Path(service.ID), id)
			}
		}
		if err := s.checkNoOperation(tx, app.ID, app.Tree.Path(app.ID), touchesVolumes); err != nil {
			return err
		}
		if app, err = s.leaveData(ctx, result, app, id, volumes); err != nil {
			return err
		}
		result.IDs = append(result.IDs, id)
		if id == app.ID {
			tx.RemoveApp(app)
			return nil
		}
		_, err = s.revise(ctx, tx, result, "removal of "+doomed[0].Name, edited(app, servicesBut(app, doomed...)))
		return err
	})
}
