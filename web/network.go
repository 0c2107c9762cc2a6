package web

import (
	"context"

	"serviced/domain/api"
	"serviced/facade"
)

func networkRoutes(f *facade.Facade) []route {
	allPublic := func(ctx context.Context) ([]api.PublicEndpoint, error) { return f.Services.PublicEndpoints(ctx, "") }
	verify := func(r *request) (bool, error) { return r.flag("verify") }
	endpoints := parsed(verify, f.Instances.Endpoints).taking(flagParam("verify", "Try each import from the importer's host"))
	return []route{
		{get, "/pools/:id/ips", "ip.list", viewer, "A pool's addresses, and who has them", byID(f.Pools.IPs)},
		{post, "/pools/:id/ips", "ip.add", admin, "Add a virtual IP to a pool", byIDWithBody(f.Pools.AddVirtualIP)},
		{remove, "/pools/:id/ips/:ip", "ip.remove", admin, "Remove a virtual IP", byIDAnd("ip", f.Pools.RemoveVirtualIP)},

		{post, "/services/:id/assign-ip", "service.assign-ip", operator, "Assign an address to a service and its descendants", byIDWithBody(f.Services.AssignIP)},
		{post, "/services/:id/set-ip", "service.set-ip", operator, "Give an endpoint an address and a port", byIDWithBody(f.Services.SetIP)},
		{post, "/services/:id/remove-ip", "service.remove-ip", operator, "Take a service's address away", byIDWithBody(f.Services.RemoveIP)},
		{get, "/services/:id/endpoints", "service.endpoints", viewer, "What a service exports and imports", endpoints},

		{get, "/public-endpoints", "public-endpoint.list", viewer, "All virtual hosts and public ports", plain(allPublic)},
		{get, "/services/:id/public-endpoints", "service.public-endpoints", viewer, "A service's virtual hosts and public ports", byID(f.Services.PublicEndpoints)},
		{post, "/services/:id/public-endpoints", "public-endpoint.add", operator, "Add a virtual host or a public port", byIDWithBody(f.Services.Publish)},
		{post, "/services/:id/public-endpoints/enable", "public-endpoint.switch", operator, "Enable or disable a virtual host or a public port", byIDWithBody(f.Services.SwitchPublic)},
		{post, "/services/:id/public-endpoints/remove", "public-endpoint.remove", operator, "Remove a virtual host or a public port", byIDWithBody(f.Services.Unpublish)},
	}
}
