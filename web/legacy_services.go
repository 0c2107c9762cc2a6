package web

import (
	"context"
	"time"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/facade"
	"serviced/web/internal/legacy"
)

type legacyServices struct{ *facade.Facade }

func legacyServiceRoutes(f *facade.Facade) []route {
	s := legacyServices{f}
	whole := func(_ legacy.Tree, service api.WholeService) legacy.Service { return legacy.NewService(service) }
	tenants := func(*request) (legacy.Filter, error) { return legacy.Filter{Tenants: true}, nil }
	graft := byParent(withBody(s.graft), func(g legacy.Graft) string { return g.ParentID })
	add := byParent(withBody(s.add), func(a legacy.Addition) string { return a.ParentServiceID })
	return []route{
		{get, "/services", "service.list", viewer, "Whole services", filtered(f, serviceFilter, whole)},
		{get, "/top/services", "service.list", viewer, "The applications' roots", filtered(f, tenants, whole)},
		{get, "/servicehealth", "service.statuses", viewer, "The health checks of all instances", plain(s.health)},
		{get, "/servicestatus", "service.statuses", viewer, "All instances, with their checks and memory", plain(s.measured)},
		{post, "/services/add", "service.add", operator, "Add a service below another", add.answering(said("Added service", legacy.Services))},
		{post, "/services/deploy", "service.add", operator, "Deploy a definition below a service", graft.answering(said("Deployed service", legacy.Services))},
		{get, "/services/:id", "service.get", viewer, "A service, or its subtree", inApp(f, wholeOrSubtree)},
		{put, "/services/:id", "service.edit", operator, "Replace a service", withDocument(s.edit).answering(said("Updated service", legacy.Services))},
		{remove, "/services/:id", "service.remove", operator, "Remove a service and its descendants", byID(f.Services.Remove).answering(saidOfAll("Removed service", legacy.Services))},
		{post, "/services/:id/migrate", "service.migrate", operator, "Change several services in one revision", byIDWithBody(s.migrate).answering(said("Migrated services.", legacy.Services))},
		{get, "/services/:id/running", "service.status", viewer, "A service's instances", ofService(f, legacy.NewRunning)},
		{get, "/services/:id/logs", "instance.logs", viewer, "The output of a service's first instance", logDetail(f, s.firstInstance)},
		{get, "/services/:id/:state/logs", "instance.logs", viewer, "An instance's output", logDetail(f, s.namedInstance)},
		{get, "/services/:id/:state/logs/download", "instance.logs", viewer, "An instance's output, as a file", logFile(f, s.namedInstance)},
	}
}

func serviceFilter(r *request) (legacy.Filter, error) { return legacy.ParseFilter(r.query, time.Now()) }

// filtered converts the services that a request picks.
func filtered[Out any](f *facade.Facade, parse func(*request) (legacy.Filter, error), convert func(legacy.Tree, api.WholeService) Out) handler {
	return withQuery(parse, func(ctx context.Context, filter legacy.Filter) ([]Out, error) {
		services, err := f.Services.Whole(ctx, "")
		tree := legacy.NewTree(services)
		return legacy.Map(tree.Where(filter.Picks), func(s api.WholeService) Out { return convert(tree, s) }), err
	})
}

// inApp hands do the path's service, and its application.
func inApp[Out any](f *facade.Facade, do func(*request, legacy.Tree, api.WholeService) (Out, error)) handler {
	return custom(func(ctx context.Context, r *request) (Out, error) {
		tree, service, err := findService(ctx, f, r.id())
		if err != nil {
			var none Out
			return none, err
		}
		return do(r, tree, service)
	})
}

func findService(ctx context.Context, f *facade.Facade, id string) (legacy.Tree, api.WholeService, error) {
	services, err := f.Services.Whole(ctx, id)
	tree := legacy.NewTree(services)
	service, _ := tree.Find(id) // Whole fails without it
	return tree, service, err
}

// ofService converts the instances of the path's service.
func ofService[Out any](f *facade.Facade, convert func(legacy.Placed) Out) handler {
	return inApp(f, func(_ *request, _ legacy.Tree, s api.WholeService) ([]Out, error) {
		return legacy.Map(legacy.PlacedOn("", s), convert), nil
	})
}

func wholeOrSubtree(r *request, tree legacy.Tree, s api.WholeService) (any, error) {
	if legacy.Flag(r.query, "includeChildren") {
		return legacy.Map(tree.Subtree(s.ID), legacy.NewService), nil
	}
	return legacy.NewService(s), nil
}

func (s legacyServices) health(ctx context.Context) (legacy.Health, error) {
	services, err := s.Services.Whole(ctx, "")
	return legacy.NewHealth(services, time.Now()), err
}

func (s legacyServices) measured(ctx context.Context) ([]legacy.Measured, error) {
	services, err := s.Services.Whole(ctx, "")
	return legacy.Map(legacy.PlacedOn("", services...), legacy.NewMeasured), err
}

func byParent[Old any](h handler, parent func(Old) string) handler {
	return restating(h, func(old Old) api.NewService { return api.NewService{ParentID: parent(old)} })
}

func (s legacyServices) add(ctx context.Context, addition legacy.Addition) (api.Result, error) {
	if addition.ParentServiceID == "" {
		return api.Result{}, domain.Errorf(domain.Invalid, "the service needs a ParentServiceID; POST /templates/deploy makes a new application")
	}
	return s.Services.Revise(ctx, addition.ParentServiceID, addition.Changes())
}

func (s legacyServices) graft(ctx context.Context, graft legacy.Graft) (api.Result, error) {
	if graft.ParentID == "" || graft.Service == nil {
		return api.Result{}, domain.Errorf(domain.Invalid, "the body needs a ParentID, and a definition in Service")
	}
	return s.Services.Revise(ctx, graft.ParentID, graft.Changes())
}

func (s legacyServices) edit(ctx context.Context, id string, document api.Document) (api.Result, error) {
	tree, _, err := findService(ctx, s.Facade, id)
	if err != nil {
		return api.Result{}, err
	}
	document.Content = legacy.FoldConfigs(document.Content, id, tree)
	return s.Services.Edit(ctx, id, document)
}

func (s legacyServices) migrate(ctx context.Context, id string, migration legacy.Migration) (api.Result, error) {
	tree, _, err := findService(ctx, s.Facade, id)
	if err != nil {
		return api.Result{}, err
	}
	result, err := s.Services.Revise(ctx, id, migration.Changes(tree))
	if len(migration.LogFilters) > 0 {
		result = warned(result, "LogFilters are not kept: lines are stored as they are written")
	}
	return result, err
}

func (s legacyServices) firstInstance(ctx context.Context, r *request) (int, error) {
	_, service, err := findService(ctx, s.Facade, r.id())
	if placed := legacy.PlacedOn("", service); len(placed) > 0 {
		return placed[0].Index, nil
	}
	return 0, err
}

func (s legacyServices) namedInstance(ctx context.Context, r *request) (int, error) {
	id, err := findInstance(ctx, s.Facade, r, func(id legacy.StateID) bool { return id.ServiceID == r.id() })
	return id.Index, err
}
