package web

import (
	"context"
	"runtime"

	"serviced/facade"
	"serviced/web/internal/legacy"
)

// legacyFactRoutes tell of the original's build, its UI and the services that it ran for itself.
func legacyFactRoutes(f *facade.Facade) []route {
	version := plain(func(context.Context) (legacy.Version, error) {
		_, own := f.Cluster.Self()
		return legacy.Version{Version: own, GoVersion: runtime.Version()}, nil
	})
	measured := instead("read measured use from GET " + prefix + "/usage, or have Prometheus scrape /metrics")
	history := instead("search logs and events with GET " + prefix + "/history")
	routes := []route{
		{get, "/version", "cluster.version", public, "This master's version", version},
		{get, "/stats", "legacy.absent", viewer, "", measured},
		{get, "/config", "legacy.absent", viewer, "", instead("the UI has no settings and does not poll; follow changes with GET " + prefix + "/changes")},
		{get, "/dockerIsLoggedIn", "legacy.absent", viewer, "", instead("masters pull no images; run `docker login` on each host")},
	}
	for _, method := range []string{get, post} {
		routes = append(routes,
			route{method, "/metrics/api/*", "legacy.absent", viewer, "", measured},
			route{method, "/api/controlplane/elastic/*", "legacy.absent", viewer, "", history},
			route{method, "/api/controlplane/kibana/*", "legacy.absent", viewer, "", history})
	}
	return routes
}
