package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"serviced/domain"
	"serviced/domain/api"
)

// Checkup examines every machine, which may take 20 s.
func (c *Client) Checkup(ctx context.Context) (api.Checkup, error) {
	return get[api.Checkup](ctx, c, "checkup")
}

// Status is the state of the cluster.
func (c *Client) Status(ctx context.Context) (api.Status, error) {
	return get[api.Status](ctx, c, "status")
}

// Confirm accepts a ZooKeeper that came back older than the cluster last saw it.
func (c *Client) Confirm(ctx context.Context) (api.Result, error) {
	return c.change(ctx, http.MethodPost, nil, "cluster", "confirm")
}

// RemoveMaster forgets a master, by ID or name.
func (c *Client) RemoveMaster(ctx context.Context, master string) (api.Result, error) {
	return c.change(ctx, http.MethodDelete, nil, "masters", master)
}

// Strategies lists the placement strategies.
func (c *Client) Strategies(ctx context.Context) ([]api.Strategy, error) {
	return get[[]api.Strategy](ctx, c, "strategies")
}

// Pools lists the pools.
func (c *Client) Pools(ctx context.Context) ([]api.Pool, error) {
	return get[[]api.Pool](ctx, c, "pools")
}

// Pool is one pool.
func (c *Client) Pool(ctx context.Context, id string) (api.Pool, error) {
	return get[api.Pool](ctx, c, "pools", id)
}

// AddPool makes a pool.
func (c *Client) AddPool(ctx context.Context, pool api.NewPool) (api.Result, error) {
	return c.change(ctx, http.MethodPost, pool, "pools")
}

// ChangePool changes a pool's settings.
func (c *Client) ChangePool(ctx context.Context, id string, change api.PoolChange) (api.Result, error) {
	return c.change(ctx, http.MethodPatch, change, "pools", id)
}

// RemovePool removes a pool that has no hosts and no services.
func (c *Client) RemovePool(ctx context.Context, id string) (api.Result, error) {
	return c.change(ctx, http.MethodDelete, nil, "pools", id)
}

// Hosts lists the hosts.
func (c *Client) Hosts(ctx context.Context) ([]api.Host, error) {
	return get[[]api.Host](ctx, c, "hosts")
}

// Host is one host, by ID or unique name.
func (c *Client) Host(ctx context.Context, host string) (api.Host, error) {
	return get[api.Host](ctx, c, "hosts", host)
}

// HostToken makes a token with which machines join the cluster.
func (c *Client) HostToken(ctx context.Context, request api.TokenRequest) (api.JoinToken, error) {
	return submit[api.JoinToken](ctx, c, http.MethodPost, request, "join-tokens")
}

// HostTokens lists the join tokens that still work.
func (c *Client) HostTokens(ctx context.Context) ([]api.JoinToken, error) {
	return call[[]api.JoinToken](ctx, c, &request{method: http.MethodGet, path: []string{"join-tokens"}})
}

// RevokeHostToken ends a join token.
func (c *Client) RevokeHostToken(ctx context.Context, id string) (api.Result, error) {
	return c.change(ctx, http.MethodDelete, nil, "join-tokens", id)
}

// ChangeHost changes a host's settings.
func (c *Client) ChangeHost(ctx context.Context, host string, change api.HostChange) (api.Result, error) {
	return c.change(ctx, http.MethodPatch, change, "hosts", host)
}

// RemoveHost moves a host's instances away, and removes it.
func (c *Client) RemoveHost(ctx context.Context, host string) (api.Result, error) {
	return c.change(ctx, http.MethodDelete, nil, "hosts", host)
}

// DeclareHostGone vouches that nothing runs on a silent host, so that its instances are replaced.
func (c *Client) DeclareHostGone(ctx context.Context, host string) (api.Result, error) {
	return c.change(ctx, http.MethodPost, nil, "hosts", host, "declare-gone")
}

// Templates lists the stored templates.
func (c *Client) Templates(ctx context.Context) ([]api.TemplateSummary, error) {
	return get[[]api.TemplateSummary](ctx, c, "templates")
}

// Template is one stored template, by ID or unique name.
func (c *Client) Template(ctx context.Context, template string) (*domain.Template, error) {
	return get[*domain.Template](ctx, c, "templates", template)
}

// AddTemplate stores a template, given as JSON or YAML.
func (c *Client) AddTemplate(ctx context.Context, doc api.Document) (api.Result, error) {
	return c.upload(ctx, http.MethodPost, doc, "templates")
}

// RemoveTemplate removes a stored template. What was deployed from it stays.
func (c *Client) RemoveTemplate(ctx context.Context, template string) (api.Result, error) {
	return c.change(ctx, http.MethodDelete, nil, "templates", template)
}

// Deploy makes applications from a template.
func (c *Client) Deploy(ctx context.Context, deployment api.Deployment) (api.Result, error) {
	return c.change(ctx, http.MethodPost, deployment, "deployments")
}

// Services lists the services, in tree order.
func (c *Client) Services(ctx context.Context) ([]api.ServiceSummary, error) {
	return get[[]api.ServiceSummary](ctx, c, "services")
}

// FindServices lists the services that a name or a path stands for, which may be none.
// With suffixOnly, a part of a name must be its end.
func (c *Client) FindServices(ctx context.Context, name string, suffixOnly bool) ([]api.Match, error) {
	return call[[]api.Match](ctx, c, &request{
		method: http.MethodGet,
		path:   []string{"services", "find"},
		query:  url.Values{"name": {name}, "suffix": {strconv.FormatBool(suffixOnly)}},
	})
}

// Service is one service, by ID.
func (c *Client) Service(ctx context.Context, id string) (domain.Service, error) {
	return get[domain.Service](ctx, c, "services", id)
}

// ServiceStatus lists a service, its ancestors and its descendants with their instances. An empty id lists all services.
func (c *Client) ServiceStatus(ctx context.Context, id string) ([]api.ServiceStatus, error) {
	if id == "" {
		return get[[]api.ServiceStatus](ctx, c, "services", "status")
	}
	return get[[]api.ServiceStatus](ctx, c, "services", id, "status")
}

// AddService adds a service below another.
func (c *Client) AddService(ctx context.Context, service api.NewService) (api.Result, error) {
	return c.change(ctx, http.MethodPost, service, "services")
}

// EditService replaces a service with an edited copy of what Service returned.
func (c *Client) EditService(ctx context.Context, id string, doc api.Document) (api.Result, error) {
	return c.upload(ctx, http.MethodPut, doc, "services", id)
}

// TuneService changes some of a service's settings.
func (c *Client) TuneService(ctx context.Context, id string, tuning api.Tuning) (api.Result, error) {
	return c.change(ctx, http.MethodPatch, tuning, "services", id)
}

// RemoveService removes a stopped service and all below it.
func (c *Client) RemoveService(ctx context.Context, id string) (api.Result, error) {
	return c.change(ctx, http.MethodDelete, nil, "services", id)
}

// Start starts services.
func (c *Client) Start(ctx context.Context, control api.Control) (api.Result, error) {
	return c.change(ctx, http.MethodPost, control, "services", "start")
}

// Stop stops services.
func (c *Client) Stop(ctx context.Context, control api.Control) (api.Result, error) {
	return c.change(ctx, http.MethodPost, control, "services", "stop")
}

// Restart restarts services, or single instances.
func (c *Client) Restart(ctx context.Context, control api.Control) (api.Result, error) {
	return c.change(ctx, http.MethodPost, control, "services", "restart")
}
