package web

import (
	"context"
	"slices"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/facade"
	"serviced/web/internal/legacy"
)

type legacyPools struct{ *facade.Facade }

func legacyPoolRoutes(f *facade.Facade) []route {
	p := legacyPools{f}
	return []route{
		{get, "/pools", "pool.list", viewer, "The pools, by ID", plain(p.all)},
		{post, "/pools/add", "pool.add", admin | clusterWide, "Add a pool",
			restating(withBody(p.add), legacy.PoolEdit.Addition).answering(said("Added resource pool", legacy.Pools))},
		{get, "/pools/:id", "pool.get", viewer, "A pool", byID(p.one)},
		{put, "/pools/:id", "pool.change", admin, "Change a pool",
			restating(byIDWithBody(p.edit), legacy.PoolEdit.Change).answering(said("Updated resource pool", legacy.Pools))},
		{remove, "/pools/:id", "pool.remove", admin | clusterWide, "Remove an empty pool", byID(f.Pools.Remove).answering(saidOfAll("Removed resource pool", legacy.Pools))},
		{get, "/pools/:id/hosts", "host.list", viewer, "A pool's hosts", inPool(f, legacy.NewPoolHost)},
		{get, "/pools/:id/ips", "ip.list", viewer, "A pool's addresses", byID(p.addresses)},
		{put, "/pools/:id/virtualip", "ip.add", admin, "Add a virtual IP", byIDWithBody(f.Pools.AddVirtualIP).answering(quietly)},
		{remove, "/pools/:id/virtualip/:ip", "ip.remove", admin, "Remove a virtual IP", byIDAnd("ip", f.Pools.RemoveVirtualIP).answering(quietly)},
	}
}

func (p legacyPools) all(ctx context.Context) (map[string]legacy.Pool, error) {
	pools, err := p.Pools.List(ctx)
	byID := map[string]legacy.Pool{}
	for _, pool := range pools {
		byID[pool.ID] = legacy.NewPool(pool)
	}
	return byID, err
}

func (p legacyPools) one(ctx context.Context, id string) (legacy.Pool, error) {
	pool, err := p.Pools.Get(ctx, id)
	return legacy.NewPool(pool), err
}

func (p legacyPools) add(ctx context.Context, edit legacy.PoolEdit) (api.Result, error) {
	warnings, err := edit.Check(domain.Pool{ID: edit.ID})
	if err != nil {
		return api.Result{}, err
	}
	result, err := p.Pools.Add(ctx, edit.Addition())
	return warned(result, warnings...), err
}

func (p legacyPools) edit(ctx context.Context, id string, edit legacy.PoolEdit) (api.Result, error) {
	pool, err := p.Pools.Get(ctx, id)
	if err != nil {
		return api.Result{}, err
	}
	warnings, err := edit.Check(pool.Pool)
	if err != nil {
		return api.Result{}, err
	}
	result, err := p.Pools.Change(ctx, id, edit.Change())
	return warned(result, warnings...), err
}

func warned(result api.Result, warnings ...string) api.Result {
	result.Warnings = append(result.Warnings, warnings...)
	return result
}

func (p legacyPools) addresses(ctx context.Context, id string) (legacy.PoolIPs, error) {
	pool, err := p.Pools.Get(ctx, id)
	if err != nil {
		return legacy.PoolIPs{}, err
	}
	addresses, err := p.Pools.IPs(ctx, id)
	return legacy.NewPoolIPs(pool, addresses), err
}

// inPool converts the hosts of the path's pool.
func inPool[Out any](f *facade.Facade, convert func(api.Host) Out) handler {
	return byID(func(ctx context.Context, id string) ([]Out, error) {
		if _, err := f.Pools.Get(ctx, id); err != nil {
			return nil, err
		}
		hosts, err := f.Hosts.List(ctx)
		return legacy.Map(slices.DeleteFunc(hosts, func(h api.Host) bool { return h.PoolID != id }), convert), err
	})
}
