package web

import (
	"context"

	"serviced/domain/api"
	"serviced/facade"
)

func gpuRoutes(f *facade.Facade) []route {
	card := func(r *request) (string, error) { return r.params["card"], nil }
	drain := custom(func(ctx context.Context, r *request) (api.Outcome, error) {
		options, err := decode[api.DryRun](r)
		if err != nil {
			return api.Outcome{}, err
		}
		return f.Hosts.DrainCard(ctx, r.id(), r.params["card"], options)
	}).reading(bodyOf[api.DryRun](mediaJSON))
	return []route{
		{post, "/hosts/:id/cards/:card/disable", "card.disable", operator, "Place nothing new on a GPU", parsed(card, f.Hosts.DisableCard)},
		{post, "/hosts/:id/cards/:card/enable", "card.enable", operator, "Place instances on a GPU again", parsed(card, f.Hosts.EnableCard)},
		{post, "/hosts/:id/cards/:card/drain", "card.drain", operator, "Move a GPU's instances to others", drain},
	}
}

func aboutCard(s scene) []act {
	host := s.Host(s.id)
	return []act{{words("card", s.params["card"], "of host", host.Name), host.Place}}
}
