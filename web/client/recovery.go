package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"serviced/domain/api"
)

// Recover fills a ZooKeeper that has lost data from the newest of the masters' copies. With force, that may lack changes.
func (c *Client) Recover(ctx context.Context, force bool) (api.Result, error) {
	return call[api.Result](ctx, c, &request{method: http.MethodPost, path: []string{"cluster", "recover"}, query: url.Values{"force": {strconv.FormatBool(force)}}})
}
