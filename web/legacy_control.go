package web

import (
	"context"
	"net/url"
	"slices"
	"strconv"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/facade"
	"serviced/web/internal/legacy"
)

type controlVerb = func(context.Context, api.Control) (api.Result, error)

func legacyControlRoutes(f *facade.Facade) []route {
	start, stop, restart := unlessInEmergency(f, f.Instances.Start), f.Instances.Stop, unlessInEmergency(f, f.Instances.Restart)
	several := func(do controlVerb, text string) handler {
		return translated(legacy.Control.Request, do).answering(saidOfAll(text, legacy.Services))
	}
	return slices.Concat([]route{
		{put, "/services/startServices", "service.start", operator, "Start services", several(start, "Started services")},
		{put, "/services/stopServices", "service.stop", operator, "Stop services", several(stop, "Stopped services")},
		{put, "/services/restartServices", "service.restart", operator, "Restart services", several(restart, "Restarted services")},
		{put, "/services/:id/startService", "service.start", operator, "Start a service", controlOne(start, "Started service")},
		{put, "/services/:id/stopService", "service.stop", operator, "Stop a service", controlOne(stop, "Stopped service")},
		{put, "/services/:id/restartService", "service.restart", operator, "Restart a service", controlOne(restart, "Restarted service")},
		{put, "/services/:id/ip", "service.assign-ip", operator, "Assign any address", assignIP(f.Services)},
		{put, "/services/:id/ip/:ip", "service.assign-ip", operator, "Assign an address", assignIP(f.Services)},
	}, publicRoutes(f.Services, api.PublicVHost), publicRoutes(f.Services, api.PublicPort))
}

// unlessInEmergency gives the refusal to start after an emergency stop the status that the original does.
func unlessInEmergency(f *facade.Facade, do controlVerb) controlVerb {
	return func(ctx context.Context, request api.Control) (api.Result, error) {
		result, err := do(ctx, request)
		if domain.KindOf(err) != domain.Conflict {
			return result, err
		}
		services, _ := f.Services.Whole(ctx, "") // without them the refusal stands as it is
		if slices.ContainsFunc(services, func(s api.WholeService) bool {
			return legacy.InEmergency(s) && slices.Contains(request.Targets, api.Target{ID: s.ID})
		}) {
			err = domain.Errorf(domain.Unavailable, "%v", err)
		}
		return result, err
	}
}

func controlOne(do controlVerb, text string) handler {
	control := func(id string, query url.Values) (api.Control, error) {
		request := api.Control{Targets: []api.Target{{ID: id}}}
		if given := query.Get("auto"); given != "" {
			auto, err := strconv.ParseBool(given)
			if err != nil {
				return request, domain.Errorf(domain.Invalid, "auto must be true or false, not %q", given)
			}
			request.Alone = !auto
		}
		return request, nil
	}
	h := withQuery(func(r *request) (api.Control, error) { return control(r.id(), r.query) }, do)
	h.means = func(s scene) any {
		request, _ := control(s.id, s.query)
		return request
	}
	return h.answering(said(text, legacy.Services))
}

func assignIP(services facade.Services) handler {
	h := parsed(func(r *request) (api.AssignIP, error) { return api.AssignIP{IP: r.params["ip"]}, nil }, services.AssignIP)
	h.means = func(s scene) any { return api.AssignIP{IP: s.params["ip"]} }
	return h.answering(quietly)
}

// publicRoutes are those of virtual hosts, or of public ports.
func publicRoutes(services facade.Services, kind string) []route {
	name := func(params map[string]string) api.PublicName {
		return api.PublicName{Type: kind, Endpoint: params["application"], Name: params["name"]}
	}
	unpublish := parsed(func(r *request) (api.PublicName, error) { return name(r.params), nil }, services.Unpublish)
	unpublish.means = func(s scene) any { return name(s.params) }
	path := "/services/:id/endpoint/:application/" + kind + "s/:name"
	return []route{
		{put, path, "public-endpoint.add", operator, "Publish an export", publishing(name, legacy.Publication.Added, services.Publish)},
		{post, path, "public-endpoint.switch", operator, "Enable or disable that", publishing(name, legacy.Publication.Switched, services.SwitchPublic)},
		{remove, path, "public-endpoint.remove", operator, "Remove that", unpublish.answering(quietly)},
	}
}

func publishing[In any](name func(map[string]string) api.PublicName, convert func(legacy.Publication, api.PublicName) In, do func(context.Context, string, In) (api.Result, error)) handler {
	h := sent(func(ctx context.Context, r *request, old legacy.Publication) (api.Result, error) {
		return do(ctx, r.id(), convert(old, name(r.params)))
	})
	h.means = func(s scene) any {
		old, _ := s.body.(legacy.Publication)
		return convert(old, name(s.params))
	}
	return h.answering(quietly)
}
