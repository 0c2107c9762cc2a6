package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"serviced/domain"
	"serviced/domain/api"
)

// PoolIPs lists a pool's virtual IPs, and then its hosts' own addresses.
func (c *Client) PoolIPs(ctx context.Context, id string) ([]api.PoolIP, error) {
	return get[[]api.PoolIP](ctx, c, "pools", id, "ips")
}

// AddVirtualIP gives a pool an address, and waits a few seconds for a host to bind it. Its Netmask may be a prefix length.
func (c *Client) AddVirtualIP(ctx context.Context, id string, virtual domain.VirtualIP) (api.Result, error) {
	return c.change(ctx, http.MethodPost, virtual, "pools", id, "ips")
}

// RemoveVirtualIP takes an address that no service uses out of a pool.
func (c *Client) RemoveVirtualIP(ctx context.Context, id, ip string) (api.Result, error) {
	return c.change(ctx, http.MethodDelete, nil, "pools", id, "ips", ip)
}

// AssignIP assigns an address to a service and those below it, as far as they have an AddressConfig.
func (c *Client) AssignIP(ctx context.Context, id string, assign api.AssignIP) (api.Result, error) {
	return c.change(ctx, http.MethodPost, assign, "services", id, "assign-ip")
}

// SetIP sets an export's AddressConfig, and assigns its service the address.
func (c *Client) SetIP(ctx context.Context, id string, set api.SetIP) (api.Result, error) {
	return c.change(ctx, http.MethodPost, set, "services", id, "set-ip")
}

// RemoveIP clears an export's AddressConfig, and with the last one its service's address.
func (c *Client) RemoveIP(ctx context.Context, id string, remove api.RemoveIP) (api.Result, error) {
	return c.change(ctx, http.MethodPost, remove, "services", id, "remove-ip")
}

// Endpoints lists the exports and imports of a service's instances. With verify, their hosts try them.
func (c *Client) Endpoints(ctx context.Context, id string, verify bool) (api.Endpoints, error) {
	return call[api.Endpoints](ctx, c, &request{
		method: http.MethodGet,
		path:   []string{"services", id, "endpoints"},
		query:  url.Values{"verify": {strconv.FormatBool(verify)}},
	})
}

// PublicEndpoints lists the virtual hosts and public ports of a service and those below it. An empty id lists all.
func (c *Client) PublicEndpoints(ctx context.Context, id string) ([]api.PublicEndpoint, error) {
	if id == "" {
		return get[[]api.PublicEndpoint](ctx, c, "public-endpoints")
	}
	return get[[]api.PublicEndpoint](ctx, c, "services", id, "public-endpoints")
}

// Publish adds a virtual host or a public port. The result holds its name as it is stored.
func (c *Client) Publish(ctx context.Context, id string, public api.Publication) (api.Result, error) {
	return c.change(ctx, http.MethodPost, public, "services", id, "public-endpoints")
}

// SwitchPublic enables or disables a virtual host or a public port.
func (c *Client) SwitchPublic(ctx context.Context, id string, public api.PublicSwitch) (api.Result, error) {
	return c.change(ctx, http.MethodPost, public, "services", id, "public-endpoints", "enable")
}

// Unpublish removes a virtual host or a public port.
func (c *Client) Unpublish(ctx context.Context, id string, public api.PublicName) (api.Result, error) {
	return c.change(ctx, http.MethodPost, public, "services", id, "public-endpoints", "remove")
}
