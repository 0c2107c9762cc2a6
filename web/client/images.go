package client

import (
	"context"
	"net/http"

	"serviced/domain/api"
)

// Commit makes a saved shell its application's image, which may take minutes. The result has the ID of the operation that then takes a snapshot.
func (c *Client) Commit(ctx context.Context, commit api.Commit) (api.Result, error) {
	return callWith[api.Result](ctx, c, &request{method: http.MethodPost, path: []string{"commits"}, slow: true}, commit)
}
