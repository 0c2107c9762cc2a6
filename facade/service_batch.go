package facade

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/domain/template"
)

// maxGrafts bounds the definitions of one change, since each costs a pass over the application.
const maxGrafts = 200

// Revise modifies, adds and deploys several services of the application that has a service, in one revision or not at all.
func (s Services) Revise(ctx context.Context, id string, request api.ServiceChanges) (api.Result, error) {
	b, err := parseBatch(request)
	if err != nil {
		return api.Result{}, withWarnings(err, b.warnings)
	}
	return s.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		app, err := s.wholeApp(ctx, id)
		if err != nil {
			return err
		}
		added, services := b.add(app, app.CopyServices())
		modified, err := b.modify(result, app, services)
		if err != nil {
			return err
		}
		if err := adopt(app, services); err != nil {
			return err
		}
		for i, graft := range request.Deploy {
			var ids []string
			if services, ids, err = deployBelow(services, graft, b.definitions[i]); err != nil {
				return err
			}
			result.IDs = append(result.IDs, ids...)
		}
		result.IDs, result.Warnings = slices.Concat(result.IDs, added, modified), slices.Concat(b.warnings, result.Warnings)
		if len(result.IDs) == 0 {
			return nil
		}
		if err := s.checkReplacements(ctx, app, services); err != nil {
			return err
		}
		_, err = s.revise(ctx, tx, result, fmt.Sprintf("change of %d service(s)", len(result.IDs)), edited(app, services))
		return err
	})
}

// batch is a ServiceChanges that has been read.
type batch struct {
	modified, added []*domain.Service
	definitions     []*domain.Definition
	// newIDs are those of the added services, by the IDs that their documents give them.
	newIDs   map[string]string
	warnings []string
}

func parseBatch(request api.ServiceChanges) (*batch, error) {
	b := &batch{newIDs: map[string]string{}}
	if len(request.Deploy) > maxGrafts || len(request.Modified)+len(request.Added) > domain.MaxServices {
		return b, domain.Errorf(domain.Invalid, "one change may deploy %d definitions, and modify or add %d services", maxGrafts, domain.MaxServices)
	}
	for i, document := range slices.Concat(request.Modified, request.Added) {
		service, warnings, err := template.ParseService(cmp.Or(document.Name, "service"), document.Content)
		if b.warnings = append(b.warnings, warnings...); err != nil {
			return b, err
		}
		if i < len(request.Modified) {
			b.modified = append(b.modified, service)
			continue
		}
		id := newServiceID()
		b.newIDs[service.ID], service.ID, b.added = id, id, append(b.added, service)
	}
	delete(b.newIDs, "")
	for _, graft := range request.Deploy {
		def, warnings, err := template.ParseDefinition(cmp.Or(graft.Definition.Name, "service"), graft.Definition.Content)
		if b.warnings = append(b.warnings, warnings...); err != nil {
			return b, err
		}
		b.definitions = append(b.definitions, def)
	}
	return b, nil
}

// parent prefers a service that exists, as an added one is often a copy of it that still has its ID.
func (b *batch) parent(app *dao.App, id string) string {
	if app.Tree.Service(id) != nil {
		return id
	}
	return cmp.Or(b.newIDs[id], id)
}

func (b *batch) add(app *dao.App, services []domain.Service) (ids []string, all []domain.Service) {
	at := now()
	for _, given := range b.added {
		s := unstarted(*given)
		s.ParentServiceID, s.DeploymentID, s.CreatedAt, s.UpdatedAt = b.parent(app, s.ParentServiceID), app.Root().DeploymentID, at, at
		ids, services = append(ids, s.ID), append(services, s)
	}
	return ids, services
}

// unstarted is a service from a document, less what only a cluster may say of it.
func unstarted(s domain.Service) domain.Service {
	s.DesiredState, s.CurrentState, s.ImagePin, s.Launch = domain.DesiredStop, "", domain.ImagePin{}, cmp.Or(s.Launch, domain.LaunchAuto)
	return s
}

// modify replaces services in place, and lists those that changed. The application's own come first in the list.
func (b *batch) modify(result *api.Result, app *dao.App, services []domain.Service) (ids []string, err error) {
	for _, given := range b.modified {
		old := app.Tree.Service(given.ID)
		if old == nil {
			return nil, domain.Errorf(domain.NotFound, "%s has no service with the ID %q, so %s cannot be modified", app.Tree.Path(app.ID), given.ID, given.Name)
		}
		unmoved, noted := *given, api.Result{}
		unmoved.ParentServiceID = ""
		service, err := editTo(&unmoved, nil)(app, old, &noted)
		if err != nil {
			return nil, err
		}
		service.ParentServiceID, service.ImagePin = cmp.Or(b.parent(app, given.ParentServiceID), old.ParentServiceID), keptPin(old, &service)
		if !sameJSON(&service, old) {
			service.UpdatedAt = now()
			services[slices.Index(app.Services, old)], ids = service, append(ids, old.ID)
			result.Warnings = append(result.Warnings, noted.Warnings...)
		}
	}
	return ids, nil
}

// adopt makes sure that every service is below the application's root, and gives one that has no pool its parent's.
func adopt(app *dao.App, services []domain.Service) error {
	tree := template.NewTree(services)
	lost := tree.Strays()
	if i := slices.IndexFunc(services, func(s domain.Service) bool { return s.ParentServiceID == "" && s.ID != app.ID }); i >= 0 {
		lost = append(lost, &services[i])
	}
	if len(lost) > 0 {
		return domain.Errorf(domain.Invalid, "%s: the ParentServiceID %q does not lead up to %s", lost[0].Name, lost[0].ParentServiceID, app.Tree.Path(app.ID))
	}
	for i := range services {
		for above := &services[i]; services[i].PoolID == ""; {
			above = tree.Service(above.ParentServiceID)
			services[i].PoolID = above.PoolID
		}
	}
	return nil
}

func deployBelow(services []domain.Service, graft api.Graft, def *domain.Definition) (all []domain.Service, ids []string, err error) {
	tree := template.NewTree(services)
	if old := tree.Child(graft.ParentID, def.Name); old != nil && !graft.Overwrite {
		return nil, nil, domain.Errorf(domain.Conflict, "%s exists already; set Overwrite to replace it", tree.Path(old.ID))
	}
	return template.Graft(services, []string{graft.ParentID}, def, template.Deployment{PoolID: graft.PoolID, Now: now(), NewID: newServiceID})
}

func (s Services) checkReplacements(ctx context.Context, app *dao.App, services []domain.Service) error {
	for i := range services {
		if old := app.Tree.Service(services[i].ID); old != nil {
			if err := s.checkReplacement(ctx, app, old, &services[i]); err != nil {
				return err
			}
		}
	}
	return nil
}
