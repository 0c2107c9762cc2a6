package web

import (
	"context"
	"net/http"

	"serviced/domain/api"
	"serviced/facade"
)

func networkRoutes(f *facade.Facade) []route {
	const get, post, remove = http.MethodGet, http.MethodPost, http.MethodDelete
	allPublic := func(ctx context.Context) ([]api.PublicEndpoint, error) { return f.Services.PublicEndpoints(ctx, "") }
	return []route{
		{get, "/pools/:id/ips", nil, byID(f.Pools.IPs)},
		{post, "/pools/:id/ips", nil, byIDWithBody(f.Pools.AddVirtualIP)},
		{remove, "/pools/:id/ips/:ip", nil, removeVirtualIP(f.Pools.RemoveVirtualIP)},

		{post, "/services/:id/assign-ip", nil, byIDWithBody(f.Services.AssignIP)},
		{post, "/services/:id/set-ip", nil, byIDWithBody(f.Services.SetIP)},
		{post, "/services/:id/remove-ip", nil, byIDWithBody(f.Services.RemoveIP)},
		{get, "/services/:id/endpoints", []string{"verify"}, endpoints(f.Instances.Endpoints)},

		{get, "/public-endpoints", nil, plain(allPublic)},
		{get, "/services/:id/public-endpoints", nil, byID(f.Services.PublicEndpoints)},
		{post, "/services/:id/public-endpoints", nil, byIDWithBody(f.Services.Publish)},
		{post, "/services/:id/public-endpoints/enable", nil, byIDWithBody(f.Services.SwitchPublic)},
		{post, "/services/:id/public-endpoints/remove", nil, byIDWithBody(f.Services.Unpublish)},
	}
}

func removeVirtualIP(remove func(ctx context.Context, poolID, ip string) (api.Result, error)) serveFunc {
	return func(ctx context.Context, r *request) (any, error) {
		if err := r.noBody(); err != nil {
			return nil, err
		}
		return remove(ctx, r.id(), r.params["ip"])
	}
}

func endpoints(list func(context.Context, string, bool) (api.Endpoints, error)) serveFunc {
	return func(ctx context.Context, r *request) (any, error) {
		verify, err := r.flag("verify")
		if err != nil {
			return nil, err
		}
		if err := r.noBody(); err != nil {
			return nil, err
		}
		return list(ctx, r.id(), verify)
	}
}
