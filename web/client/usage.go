package client

import (
	"context"
	"net/http"
	"net/url"

	"serviced/domain/api"
)

// ClusterUsage gives the measured use of all hosts. A span is "1h" or "24h".
func (c *Client) ClusterUsage(ctx context.Context, span string) (api.Series, error) {
	return c.series(ctx, span, "usage")
}

// PoolUsage gives the measured use of a pool's hosts.
func (c *Client) PoolUsage(ctx context.Context, id, span string) (api.Series, error) {
	return c.series(ctx, span, "pools", id, "usage")
}

// HostUsage gives a host's measured use.
func (c *Client) HostUsage(ctx context.Context, host, span string) (api.Series, error) {
	return c.series(ctx, span, "hosts", host, "usage")
}

// ServiceUsage gives the measured use of a service and its descendants.
func (c *Client) ServiceUsage(ctx context.Context, id, span string) (api.Series, error) {
	return c.series(ctx, span, "services", id, "usage")
}

func (c *Client) series(ctx context.Context, span string, path ...string) (api.Series, error) {
	return call[api.Series](ctx, c, &request{method: http.MethodGet, path: path, query: url.Values{"range": {span}}})
}

// MetricsAccess gives what Prometheus needs to scrape the cluster.
func (c *Client) MetricsAccess(ctx context.Context) (api.MetricsAccess, error) {
	return get[api.MetricsAccess](ctx, c, "metrics", "access")
}
