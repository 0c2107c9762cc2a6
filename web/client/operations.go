package client

import (
	"context"
	"net/http"

	"serviced/domain/api"
)

// Operations lists those that are queued or under way, and the latest that have ended, oldest first.
func (c *Client) Operations(ctx context.Context) ([]api.Operation, error) {
	return get[[]api.Operation](ctx, c, "operations")
}

// Operation is one operation. Poll it until it has ended.
func (c *Client) Operation(ctx context.Context, id string) (api.Operation, error) {
	return get[api.Operation](ctx, c, "operations", id)
}

// CancelOperation drops an operation, or has it undone if it has begun.
func (c *Client) CancelOperation(ctx context.Context, id string) (api.Result, error) {
	return c.change(ctx, http.MethodPost, nil, "operations", id, "cancel")
}
