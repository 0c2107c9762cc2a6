package web

import (
	"context"

	"serviced/domain/api"
	"serviced/facade"
)

func gpuRoutes(f *facade.Facade) []route {
	drain := sent(func(ctx context.Context, r *request, options api.DryRun) (api.Outcome, error) {
		return f.Hosts.DrainCard(ctx, r.id(), r.params["card"], options)
	})
	return []route{
		{post, "/hosts/:id/cards/:card/disable", "card.disable", operator, "Place nothing new on a GPU", byIDAnd("card", f.Hosts.DisableCard)},
		{post, "/hosts/:id/cards/:card/enable", "card.enable", operator, "Place instances on a GPU again", byIDAnd("card", f.Hosts.EnableCard)},
		{post, "/hosts/:id/cards/:card/drain", "card.drain", operator, "Move a GPU's instances to others", drain},
	}
}
