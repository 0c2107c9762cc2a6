package web

import "serviced/facade"

func usageRoutes(f *facade.Facade) []route {
	param := choiceParam("range", "How far back to go; by default 1h", "1h", "24h")
	span := func(r *request) (string, error) { return r.query.Get(param.name), nil }
	return []route{
		{get, "/usage", "cluster.usage", viewer, "The measured use of all hosts over time", withQuery(span, f.Usage.Cluster, param)},
		{get, "/pools/:id/usage", "pool.usage", viewer, "The measured use of a pool's hosts over time", parsed(span, f.Usage.Pool).taking(param)},
		{get, "/hosts/:id/usage", "host.usage", viewer, "A host's measured use over time", parsed(span, f.Usage.Host).taking(param)},
		{get, "/services/:id/usage", "service.usage", viewer, "The measured use of a service and its descendants over time", parsed(span, f.Usage.Service).taking(param)},
		{get, "/metrics/access", "metrics.access", admin | clusterWide, "What Prometheus needs to scrape the cluster", plain(f.Metrics.Access)},
	}
}
