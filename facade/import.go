package facade

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/domain/template"
)

// Import records applications that the original has exported, or ZenPacks' services below a parent: all or none, and stopped.
func (a Apps) Import(ctx context.Context, request api.Import) (api.Imported, error) {
	switch {
	case len(request.Files) == 0 || len(request.Files) > maxGrafts:
		return api.Imported{}, domain.Errorf(domain.Invalid, "an import takes 1 to %d files, not %d", maxGrafts, len(request.Files))
	case request.ParentID == "" && len(request.Files) > 1:
		return api.Imported{}, domain.Errorf(domain.Invalid, "import one list of deployed services at a time; ZenPacks' service files need --parent")
	case request.ParentID != "" && (request.DeploymentID != "" || len(request.Images) > 0):
		return api.Imported{}, domain.Errorf(domain.Invalid, "DeploymentID and Images are for a list of deployed services, and cannot go with ParentID")
	}
	var done api.Imported
	err := a.transact(ctx, func(tx *dao.Tx) error {
		if err := a.sync(ctx); err != nil {
			return err
		}
		if request.PoolID != "" && a.pool(ctx, request.PoolID) == nil {
			return noPool(request.PoolID)
		}
		im := &importing{state: a.state, tx: tx, request: request, Imported: api.Imported{Apps: []api.ImportedApp{}}}
		read := im.export
		if request.ParentID != "" {
			read = im.zenPacks
		}
		if err := read(ctx); err != nil {
			return err
		}
		if done = im.Imported; request.DryRun || len(tx.Apps()) == 0 {
			return errNothingToWrite
		}
		return nil
	})
	if err != nil && !errors.Is(err, errNothingToWrite) {
		return api.Imported{}, err
	}
	return done, nil
}

// importing gathers one attempt at an import.
type importing struct {
	state
	api.Imported
	tx      *dao.Tx
	request api.Import
}

func (im *importing) warn(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(im.Warnings, warning) {
		im.Warnings = append(im.Warnings, warning)
	}
}

// describe enters an application in the result. Its root comes first among its services, and old is nil if it is new.
func (im *importing) describe(old *dao.App, services []domain.Service) {
	tree := template.NewTree(services)
	app := api.ImportedApp{ID: services[0].ID, Path: tree.Path(services[0].ID), Created: old == nil, Added: []string{}}
	if app.Created && im.request.DryRun {
		app.ID = "" // it may be made up
	}
	named := map[string]bool{}
	for i := range services {
		s := &services[i]
		if old == nil || old.Tree.Service(s.ID) == nil {
			app.Added = append(app.Added, tree.Path(s.ID))
		}
		for index := range max(s.Instances, 1) {
			for _, name := range tree.VolumeNames(s.ID, index) {
				if !named[name] {
					named[name], app.Volumes = true, append(app.Volumes, api.NamedVolume{Name: name, PoolID: s.PoolID, ImageID: s.ImageID})
				}
			}
		}
	}
	slices.SortFunc(app.Volumes, func(a, b api.NamedVolume) int { return cmp.Compare(a.Name, b.Name) })
	im.Apps = append(im.Apps, app)
}

func (im *importing) zenPacks(ctx context.Context) error {
	app, err := im.wholeApp(ctx, im.request.ParentID)
	if err != nil {
		return err
	}
	services, names := app.CopyServices(), []string{}
	for _, file := range im.request.Files {
		file.Name = cmp.Or(file.Name, "file")
		pack, warnings, err := template.ParseZenPack(file.Name, file.Content, app.Root().ImageID)
		if err != nil {
			return withWarnings(err, warnings)
		}
		im.Warnings = append(im.Warnings, warnings...)
		parentIDs, err := im.parents(template.NewTree(services), app.ID, file.Name, pack)
		if err != nil {
			return err
		}
		d := template.Deployment{PoolID: im.request.PoolID, Now: now(), NewID: newServiceID}
		if services, _, err = template.Graft(services, parentIDs, &pack.ServiceDefinition, d); err != nil {
			return err
		}
		if len(parentIDs) > 0 {
			names = append(names, pack.ServiceDefinition.Name)
		}
	}
	added := services[len(app.Services):]
	if im.describe(app, services); len(added) == 0 {
		return nil
	}
	if err := checkContained(app, added); err != nil {
		return err
	}
	change, result := edited(app, services), api.Result{Warnings: template.Inert(added)}
	change.disables = true
	if im.request.ManualAssignIPs {
		change.assigning = assignNone
	}
	_, err = im.revise(ctx, im.tx, &result, "import of "+few(names), change)
	im.Warnings = append(im.Warnings, result.Warnings...)
	return err
}

// checkContained keeps a ZenPack's command off the hosts when there is no image for it to inherit.
func checkContained(app *dao.App, added []domain.Service) error {
	i := slices.IndexFunc(added, func(s domain.Service) bool { return s.Runtime() == domain.RuntimeProcess })
	if i >= 0 && slices.ContainsFunc(app.Services, func(s *domain.Service) bool { return s.ImageID != "" }) {
		return domain.Errorf(domain.Invalid, "%s has no ImageID, which stands for that of %s, and that has none either; give it one", added[i].Name, app.Tree.Path(app.ID))
	}
	return nil
}

// parents lists the services that are to get a copy of a ZenPack's service, and have none yet.
func (im *importing) parents(tree *template.Tree, rootID, file string, pack *template.ZenPack) (ids []string, err error) {
	top := tree.Service(im.request.ParentID)
	within := tree.Path(top.ID) + "/"
	matches := slices.DeleteFunc(pack.Parents(tree), func(s *domain.Service) bool { return !strings.HasPrefix(tree.Path(s.ID)+"/", within) })
	switch {
	case len(matches) > 0:
	case top.ID == rootID:
		return nil, domain.Errorf(domain.NotFound, "%s: the servicePath %q leads to no service of %s: each part is a tag, or = and a name; "+
			"to choose the place yourself, give --parent a service below the top one", file, pack.ServicePath, tree.Path(rootID))
	default:
		im.warn("%s: the servicePath %q leads to nothing at or below %s, so the service goes right below that", file, pack.ServicePath, tree.Path(top.ID))
		matches = append(matches, top)
	}
	for _, parent := range matches {
		if old := tree.Child(parent.ID, pack.ServiceDefinition.Name); old != nil {
			im.warn("%s is here already, and is left as it is", tree.Path(old.ID))
		} else if !slices.Contains(ids, parent.ID) {
			ids = append(ids, parent.ID)
		}
	}
	return ids, nil
}
