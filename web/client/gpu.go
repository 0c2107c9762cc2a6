package client

import (
	"context"
	"net/http"

	"serviced/domain/api"
)

// DisableCard keeps new instances off one of a host's GPUs.
func (c *Client) DisableCard(ctx context.Context, host, card string) (api.Result, error) {
	return c.change(ctx, http.MethodPost, nil, "hosts", host, "cards", card, "disable")
}

// EnableCard lets a GPU take instances again, and ends its drain.
func (c *Client) EnableCard(ctx context.Context, host, card string) (api.Result, error) {
	return c.change(ctx, http.MethodPost, nil, "hosts", host, "cards", card, "enable")
}

// DrainCard disables a GPU and starts to move its instances to others. That is done when the card's Instances is 0.
func (c *Client) DrainCard(ctx context.Context, host, card string, options api.DryRun) (api.Outcome, error) {
	return c.plan(ctx, options.DryRun, options, "hosts", host, "cards", card, "drain")
}
