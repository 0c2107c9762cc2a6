package client

import (
	"context"
	"net/http"

	"serviced/domain/api"
)

// Import records services that come from the original serviced, all or none.
func (c *Client) Import(ctx context.Context, in api.Import) (api.Imported, error) {
	return callWith[api.Imported](ctx, c, &request{method: http.MethodPost, path: []string{"imports"}, dryRun: in.DryRun}, in)
}

// UseImage has a host pull an image, which may take minutes, and gives it to some of the services of an application.
func (c *Client) UseImage(ctx context.Context, id string, use api.ImageUse) (api.Result, error) {
	return callWith[api.Result](ctx, c, &request{method: http.MethodPost, path: []string{"apps", id, "image"}, slow: true}, use)
}
