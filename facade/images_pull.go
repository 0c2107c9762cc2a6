package facade

import (
	"cmp"
	"context"
	"slices"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/rpc"
)

// engineers is Agents that can also work with images.
type engineers interface {
	Engine(hostID, address string) rpc.Engine
}

func engineOn(agents Agents, host *dao.Host) (rpc.Engine, error) {
	able, ok := agents.(engineers)
	if !ok {
		return nil, domain.Errorf(domain.Conflict, "this master cannot work with its hosts' images")
	}
	return able.Engine(host.ID, host.Report.Address), nil
}

// dockerHosts are those that can be asked about images, in no order.
func (s state) dockerHosts() []*dao.Host {
	hosts := slices.DeleteFunc(s.store.Hosts(), func(h *dao.Host) bool {
		return !reachable(h) || !slices.Contains(h.Report.Runtimes, domain.RuntimeDocker)
	})
	shuffle(hosts)
	return hosts
}

// pull has one host of each pool pull each of a template's images, if the request says so. One that was built on a host may be in no registry.
func (a Apps) pull(ctx context.Context, request api.Apply, deployment string, apps [][]domain.Service) (pulled map[poolImage]domain.Image, warnings []string, err error) {
	if !request.Pull {
		return nil, nil, nil
	}
	if err := a.sync(ctx); err != nil {
		return nil, nil, err
	}
	if err := a.checkDeploymentOwned(ctx, deployment); err != nil {
		return nil, nil, err
	}
	var all []domain.Service
	for _, services := range apps {
		for _, old := range a.store.Apps() {
			if root := old.Root(); root.DeploymentID == deployment && root.Name == services[0].Name {
				services = merged(old, services, request.PoolID) // for their pools
			}
		}
		all = append(all, services...)
	}
	return a.pullFor(ctx, all)
}

func (a Apps) pullFor(ctx context.Context, services []domain.Service) (pulled map[poolImage]domain.Image, warnings []string, err error) {
	pins, pulled, tried := a.pinner(nil), map[poolImage]domain.Image{}, map[poolImage]bool{}
	for _, service := range services {
		if err := checkPlace(ctx, &service); err != nil {
			return nil, nil, err
		}
		wanted := poolImage{service.PoolID, service.ImageID}
		if tried[wanted] || parseImageName(wanted.name).repository == "" {
			continue
		}
		tried[wanted] = true
		known := pins.sightings(wanted)
		image, err := a.pullOne(ctx, wanted, known)
		switch {
		case err == nil:
			pulled[wanted] = *image
		case ctx.Err() == nil && len(known) > 0 && !parseImageName(wanted.name).pin(known[0].Image).InRegistry():
			pins.warn("%v; the one on %s, which may have been built there, is used", err, known[0].Host.Report.Name)
		default:
			return nil, nil, err
		}
	}
	return pulled, pins.warnings, nil
}

// pullOne prefers a host that has the name, as it has most of the layers.
func (a Apps) pullOne(ctx context.Context, wanted poolImage, known []dao.Sighting) (*domain.Image, error) {
	hosts := slices.DeleteFunc(a.dockerHosts(), func(h *dao.Host) bool { return h.PoolID != wanted.pool })
	if len(hosts) == 0 {
		return nil, domain.Errorf(domain.Conflict, "cannot pull %s: pool %s has no live host with the docker runtime", wanted.name, wanted.pool)
	}
	rank := func(h *dao.Host) int {
		return cmp.Or(1+slices.IndexFunc(known, func(s dao.Sighting) bool { return s.Host.ID == h.ID }), 1+len(known))
	}
	host := slices.MinFunc(hosts, func(x, y *dao.Host) int { return cmp.Compare(rank(x), rank(y)) })
	engine, err := engineOn(a.agents, host)
	if err != nil {
		return nil, err
	}
	defer stepAside(ctx)() // a pull may take minutes
	image, err := engine.Pull(ctx, wanted.name)
	if err != nil {
		return nil, domain.Errorf(domain.Conflict, "cannot pull %s on host %s: %v", wanted.name, host.Report.Name, err)
	}
	return image, nil
}
