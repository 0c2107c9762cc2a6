package web

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/facade"
	"serviced/web/internal/legacy"
)

type v2 struct{ *facade.Facade }

func v2Routes(f *facade.Facade) []route {
	v := v2{f}
	tune := byIDWithBody(func(ctx context.Context, id string, t legacy.Tuning) (api.Result, error) {
		return f.Services.Amend(ctx, id, t.Apply)
	})
	setContext := byIDWithBody(func(ctx context.Context, id string, c legacy.Context) (api.Result, error) {
		return f.Services.Amend(ctx, id, c.Apply)
	})
	addFile := byIDWithBody(func(ctx context.Context, id string, file legacy.File) (api.Result, error) {
		return f.Services.Amend(ctx, id, file.Add)
	})
	routes := []route{
		{get, "/pools", "pool.list", viewer, "The pools", each(f.Pools.List, legacy.NewPoolSummary)},
		{get, "/pools/:id/hosts", "host.list", viewer, "A pool's hosts", inPool(f, legacy.NewHostSummary)},
		{get, "/hosts", "host.list", viewer, "The hosts", each(f.Hosts.List, legacy.NewHostSummary)},
		{get, "/hosts/:id/instances", "host.instances", viewer, "A host's instances", onHost(f, legacy.NewInstance)},
		{get, "/hoststatuses", "host.list", viewer, "How hosts fare", custom(v.hostStatuses)},

		{get, "/services", "service.list", viewer, "The services", filtered(f, serviceFilter, legacy.Tree.Summary)},
		{get, "/statuses", "service.statuses", viewer, "How services fare", custom(v.statuses)},
		{get, "/services/:id", "service.get", viewer, "A service", inApp(f, v2Summary)},
		{put, "/services/:id", "service.edit", operator, "Change a service's main settings", tune.answering(inWords("Service Updated."))},
		{get, "/services/:id/services", "service.list", viewer, "A service's children", inApp(f, v2Children)},
		{get, "/services/:id/context", "service.get", viewer, "A service's own context", inApp(f, v2Context)},
		{put, "/services/:id/context", "service.edit", operator, "Replace that", setContext.answering(inWords("Service Context Updated."))},
		{get, "/services/:id/instances", "service.status", viewer, "A service's instances", ofService(f, legacy.NewInstance)},
		{get, "/services/:id/publicendpoints", "service.public-endpoints", viewer, "Virtual hosts and public ports", custom(v.publicEndpoints)},
		{get, "/services/:id/exportendpoints", "service.endpoints", viewer, "Exports", inApp(f, v2Exports)},
		{get, "/services/:id/ipassignments", "service.endpoints", viewer, "Assigned addresses", custom(v.ipAssignments)},
		{get, "/services/:id/descendantstates", "service.status", viewer, "The descendants, counted by state", inApp(f, v2DescendantStates)},
		{get, "/services/:id/monitoringprofile", "service.get", viewer, "The profile as it was given", inApp(f, v2Profile)},

		{get, "/services/:id/serviceconfigs", "service.get", viewer, "A service's files", inApp(f, v2FileNames)},
		{post, "/services/:id/serviceconfigs", "service.edit", operator, "Add a file", addFile.answering(inWords("Service Config File Added."))},
		{get, "/serviceconfigs/:id.:file", "service.get", viewer, "A file", inApp(f, v2File)},
		{put, "/serviceconfigs/:id.:file", "service.edit", operator, "Replace a file", sent(v.replaceFile).answering(inWords("Service Config File Updated."))},
		{remove, "/serviceconfigs/:id.:file", "service.edit", operator, "Remove a file", custom(v.removeFile).answering(inWords("Service Config File Deleted."))},

		{get, "/internalservices", "cluster.parts", viewer | clusterWide, "What masters provide or rely on", each(v.internals, legacy.Internal.Summary)},
		{get, "/internalservices/:id", "cluster.parts", viewer | clusterWide, "One of those", ofInternal(v, legacy.Internal.Summary)},
		{get, "/internalservices/:id/instances", "cluster.parts", viewer | clusterWide, "Its instances", ofInternal(v, legacy.Internal.Instances)},
		{get, "/internalservicestatuses", "cluster.parts", viewer | clusterWide, "How they fare", each(v.internals, legacy.Internal.Status)},
	}
	for i := range routes {
		routes[i].path = "/api/v2" + routes[i].path
	}
	return routes
}

func (v v2) hostStatuses(ctx context.Context, r *request) ([]legacy.HostStatus, error) {
	hosts, err := v.Hosts.List(ctx)
	if wanted := r.query["hostId"]; wanted != nil {
		hosts = slices.DeleteFunc(hosts, func(h api.Host) bool { return !slices.Contains(wanted, h.ID) })
	}
	return legacy.Map(hosts, legacy.NewHostStatus), err
}

func (v v2) statuses(ctx context.Context, r *request) ([]legacy.Status, error) {
	services, err := v.Services.Whole(ctx, "")
	ids := r.query["serviceId"]
	if ids == nil {
		ids = legacy.Map(services, func(s api.WholeService) string { return s.ID })
	}
	return legacy.Map(slices.Compact(slices.Sorted(slices.Values(ids))), legacy.NewTree(services).Status), err
}

func v2Summary(r *request, tree legacy.Tree, s api.WholeService) (legacy.Summary, error) {
	if legacy.Flag(r.query, "ancestors") {
		return tree.Lineage(s), nil
	}
	return tree.Summary(s), nil
}

func v2Children(r *request, tree legacy.Tree, parent api.WholeService) ([]legacy.Summary, error) {
	filter, err := serviceFilter(r)
	children := tree.Where(func(s api.WholeService) bool { return s.ParentServiceID == parent.ID && filter.Picks(s) })
	return legacy.Map(children, tree.Summary), err
}

func v2Context(_ *request, _ legacy.Tree, s api.WholeService) (legacy.Context, error) {
	if s.Context == nil {
		return legacy.Context{}, nil
	}
	return s.Context, nil
}

// scope is a service, with its descendants if the request asks for them.
func scope(r *request, tree legacy.Tree, s api.WholeService) []api.WholeService {
	if legacy.Flag(r.query, "includeChildren") {
		return tree.Subtree(s.ID)
	}
	return []api.WholeService{s}
}

func v2Exports(r *request, tree legacy.Tree, s api.WholeService) ([]legacy.Export, error) {
	return legacy.Exports(scope(r, tree, s)), nil
}

func (v v2) publicEndpoints(ctx context.Context, r *request) ([]legacy.PublicEndpoint, error) {
	list, err := v.Services.PublicEndpoints(ctx, r.id())
	if !legacy.Flag(r.query, "includeChildren") {
		list = slices.DeleteFunc(list, func(p api.PublicEndpoint) bool { return p.ServiceID != r.id() })
	}
	return legacy.Map(list, legacy.NewPublicEndpoint), err
}

func (v v2) ipAssignments(ctx context.Context, r *request) ([]legacy.IPAssignment, error) {
	tree, service, err := findService(ctx, v.Facade, r.id())
	if err != nil {
		return nil, err
	}
	hosts, err := v.Hosts.List(ctx)
	return legacy.IPAssignments(scope(r, tree, service), hosts), err
}

func v2DescendantStates(_ *request, tree legacy.Tree, s api.WholeService) (map[domain.Launch]map[string]int, error) {
	return tree.DescendantStates(s.ID), nil
}

func v2Profile(_ *request, _ legacy.Tree, s api.WholeService) (json.RawMessage, error) {
	return legacy.Profile(&s.Settings), nil
}

func v2FileNames(_ *request, _ legacy.Tree, s api.WholeService) ([]legacy.FileName, error) {
	return legacy.FileNames(&s.Service), nil
}

func v2File(r *request, _ legacy.Tree, s api.WholeService) (legacy.File, error) {
	file, _, err := legacy.FindFile(&s.Service, r.params["file"])
	return file, err
}

func (v v2) replaceFile(ctx context.Context, r *request, file legacy.File) (api.Result, error) {
	return v.Services.Amend(ctx, r.id(), func(s *domain.Service) error { return file.Replace(s, r.params["file"]) })
}

func (v v2) removeFile(ctx context.Context, r *request) (api.Result, error) {
	return v.Services.Amend(ctx, r.id(), func(s *domain.Service) error { return legacy.RemoveFile(s, r.params["file"]) })
}

// internals groups the cluster's parts into the original's internal services.
func (v v2) internals(ctx context.Context) ([]legacy.Internal, error) {
	parts, err := v.Cluster.Parts(ctx)
	return legacy.Internals(parts), err
}

func ofInternal[Out any](v v2, convert func(legacy.Internal) Out) handler {
	return byID(func(ctx context.Context, id string) (none Out, _ error) {
		all, err := v.internals(ctx)
		if i := slices.IndexFunc(all, func(s legacy.Internal) bool { return s.ID == id }); i >= 0 {
			return convert(all[i]), nil
		}
		return none, cmp.Or(err, domain.Errorf(domain.NotFound, "internal service %q not found", id))
	})
}
