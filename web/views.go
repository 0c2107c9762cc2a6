package web

import (
	"serviced/facade"
)

func viewRoutes(f *facade.Facade) []route {
	pool := func(r *request) (string, error) { return r.query.Get("pool"), nil }
	return []route{
		{get, "/overview", "cluster.overview", viewer, "The cluster at a glance, with one problem for each cause", plain(f.Views.Overview)},
		{get, "/placements", "cluster.placements", viewer, "Every host with its instances", withQuery(pool, f.Views.Placements, textParam("pool", "Only this pool's"))},
		{get, "/hosts/:id/instances", "host.instances", viewer, "A host's instances", byID(f.Views.HostInstances)},
		{get, "/waiting", "cluster.waiting", viewer, "What has yet to start or move, and why", plain(f.Views.Waiting)},
		{get, "/changes", "cluster.changes", viewer, "Server-sent events that say what to read again", changes(f.Views.Changes)},

		{post, "/templates/compile", "template.compile", operator, "Check a template, or make one of a Compose file", withBody(f.Templates.Compile).changingNothing()},
		{post, "/deployments/preview", "template.preview", operator, "Where a deployment's instances would go", withBody(f.Templates.Preview).changingNothing()},
		{post, "/services/:id/preview", "service.preview", operator, "What an edit would change", withDocument(f.Services.PreviewEdit).changingNothing()},
	}
}
