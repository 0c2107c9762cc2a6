package client

import (
	"context"

	"serviced/domain/api"
)

// Parts checks what the masters themselves provide or rely on.
func (c *Client) Parts(ctx context.Context) ([]api.Part, error) {
	return get[[]api.Part](ctx, c, "parts")
}
