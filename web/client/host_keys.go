package client

import (
	"context"
	"net/http"

	"serviced/domain/api"
)

// AddHost records a host before its machine joins, and gives the key file with which that does.
func (c *Client) AddHost(ctx context.Context, host api.NewHost) (api.HostKeyFile, error) {
	return submit[api.HostKeyFile](ctx, c, http.MethodPost, host, "hosts")
}

// HostKey is a host's public key.
func (c *Client) HostKey(ctx context.Context, host string) (api.HostKey, error) {
	return get[api.HostKey](ctx, c, "hosts", host, "key")
}

// ResetHostKey gives a key file with which a machine becomes the host under a new key.
func (c *Client) ResetHostKey(ctx context.Context, host string, reset api.KeyReset) (api.HostKeyFile, error) {
	return submit[api.HostKeyFile](ctx, c, http.MethodPost, reset, "hosts", host, "key")
}
