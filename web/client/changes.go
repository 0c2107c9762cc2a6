package client

import (
	"context"
	"net/http"
	"strconv"

	"serviced/domain/api"
)

// Apply creates or updates the applications of a template. It returns before they are healthy: see Rollout.
func (c *Client) Apply(ctx context.Context, apply api.Apply) (api.Outcome, error) {
	return callWith[api.Outcome](ctx, c, &request{method: http.MethodPost, path: []string{"apply"}, dryRun: apply.DryRun, slow: apply.Pull}, apply)
}

// History lists an application's revisions, newest first. The ID of any of its services names an application.
func (c *Client) History(ctx context.Context, id string) ([]api.Revision, error) {
	return get[[]api.Revision](ctx, c, "apps", id, "revisions")
}

// Rollout is one revision of an application in full. Number 0 is the current one.
func (c *Client) Rollout(ctx context.Context, id string, number int) (api.Rollout, error) {
	return get[api.Rollout](ctx, c, "apps", id, "revisions", strconv.Itoa(number))
}

// Revert makes an earlier revision of an application current again, as a new one.
func (c *Client) Revert(ctx context.Context, id string, revert api.Revert) (api.Outcome, error) {
	return c.plan(ctx, revert.DryRun, revert, "apps", id, "revert")
}

// Promote lets an application's update go on past its canaries.
func (c *Client) Promote(ctx context.Context, id string) (api.Result, error) {
	return c.change(ctx, http.MethodPost, nil, "apps", id, "promote")
}

// CordonHost keeps new instances off a host.
func (c *Client) CordonHost(ctx context.Context, host string) (api.Result, error) {
	return c.change(ctx, http.MethodPost, nil, "hosts", host, "cordon")
}

// UncordonHost lets a host take instances again, and ends its drain.
func (c *Client) UncordonHost(ctx context.Context, host string) (api.Result, error) {
	return c.change(ctx, http.MethodPost, nil, "hosts", host, "uncordon")
}

// DrainHost cordons a host and starts to move its instances away. That is done when the host's Instances is 0.
func (c *Client) DrainHost(ctx context.Context, host string, options api.DryRun) (api.Outcome, error) {
	return c.plan(ctx, options.DryRun, options, "hosts", host, "drain")
}

// RebalancePool starts to move instances so that a pool's load is even.
func (c *Client) RebalancePool(ctx context.Context, id string, options api.DryRun) (api.Outcome, error) {
	return c.plan(ctx, options.DryRun, options, "pools", id, "rebalance")
}

// Secrets lists the secrets, without their values.
func (c *Client) Secrets(ctx context.Context) ([]api.Secret, error) {
	return get[[]api.Secret](ctx, c, "secrets")
}

// SetSecret makes a secret, or replaces its value.
func (c *Client) SetSecret(ctx context.Context, name string, value api.SecretValue) (api.Result, error) {
	return c.change(ctx, http.MethodPut, value, "secrets", name)
}

// RemoveSecret removes a secret that no service names.
func (c *Client) RemoveSecret(ctx context.Context, name string) (api.Result, error) {
	return c.change(ctx, http.MethodDelete, nil, "secrets", name)
}

// Why explains where a service's instances are, and what would let those that wait fit.
func (c *Client) Why(ctx context.Context, id string) (api.Why, error) {
	return get[api.Why](ctx, c, "services", id, "why")
}

// CloneService copies a service, stopped and without its children.
func (c *Client) CloneService(ctx context.Context, id string, clone api.Clone) (api.Result, error) {
	return c.change(ctx, http.MethodPost, clone, "services", id, "clone")
}

// Pause pauses services. Start resumes them.
func (c *Client) Pause(ctx context.Context, control api.Control) (api.Result, error) {
	return c.change(ctx, http.MethodPost, control, "services", "pause")
}
