package web

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/facade"
)

type serveFunc func(context.Context, *request) (any, error)

type route struct {
	method string
	path   string   // below the prefix
	query  []string // the parameters that it takes
	serve  serveFunc
}

// routes lists the API. The first route that matches wins.
func routes(f *facade.Facade) []route {
	const get, post, put, patch, remove = http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete
	allStatuses := func(ctx context.Context) ([]api.ServiceStatus, error) { return f.Services.Status(ctx, "") }
	return slices.Concat([]route{
		{get, "/status", nil, plain(f.Cluster.Status)},
		{post, "/cluster/confirm", nil, plain(f.Cluster.Confirm)},
		{remove, "/masters/:id", nil, byID(f.Cluster.RemoveMaster)},

		{get, "/pools", nil, plain(f.Pools.List)},
		{post, "/pools", nil, withBody(f.Pools.Add)},
		{get, "/pools/:id", nil, byID(f.Pools.Get)},
		{patch, "/pools/:id", nil, byIDWithBody(f.Pools.Change)},
		{remove, "/pools/:id", nil, byID(f.Pools.Remove)},
		{post, "/pools/:id/rebalance", nil, byIDWithBody(f.Pools.Rebalance)},

		{get, "/hosts", nil, plain(f.Hosts.List)},
		{get, "/hosts/:id", nil, byID(f.Hosts.Get)},
		{patch, "/hosts/:id", nil, byIDWithBody(f.Hosts.Change)},
		{remove, "/hosts/:id", []string{"force"}, either("force", byID(f.Hosts.Remove), byID(f.Hosts.ForceRemove))},
		{post, "/hosts/:id/declare-gone", nil, byID(f.Hosts.DeclareGone)},
		{post, "/hosts/:id/cordon", nil, byID(f.Hosts.Cordon)},
		{post, "/hosts/:id/uncordon", nil, byID(f.Hosts.Uncordon)},
		{post, "/hosts/:id/drain", nil, byIDWithBody(f.Hosts.Drain)},
		{post, "/join-tokens", nil, withBody(f.Hosts.Token)},

		{get, "/templates", nil, plain(f.Templates.List)},
		{post, "/templates", []string{"name"}, addTemplate(f.Templates.Add)},
		{get, "/templates/:id", nil, byID(f.Templates.Get)},
		{remove, "/templates/:id", nil, byID(f.Templates.Remove)},
		{post, "/deployments", nil, withBody(f.Templates.Deploy)},

		{post, "/apply", nil, withBody(f.Apps.Apply)},
		{get, "/apps/:id/revisions", nil, byID(f.Apps.History)},
		{get, "/apps/:id/revisions/:number", nil, revision(f.Apps.Rollout)},
		{post, "/apps/:id/revert", nil, byIDWithBody(f.Apps.Revert)},
		{post, "/apps/:id/promote", nil, byID(f.Apps.Promote)},

		{get, "/secrets", nil, plain(f.Secrets.List)},
		{put, "/secrets/:id", nil, setSecret(f.Secrets.Set)},
		{remove, "/secrets/:id", nil, byID(f.Secrets.Remove)},

		{get, "/certificates", nil, plain(f.Certificates.List)},
		{put, "/certificates/:id", nil, addCertificate(f.Certificates.Add)},
		{remove, "/certificates/:id", nil, byID(f.Certificates.Remove)},

		{get, "/services", nil, plain(f.Services.List)},
		{post, "/services", nil, withBody(f.Services.Add)},
		{get, "/services/find", []string{"name", "suffix"}, findServices(f.Services.Find)},
		{get, "/services/status", nil, plain(allStatuses)},
		{post, "/services/start", nil, withBody(f.Instances.Start)},
		{post, "/services/stop", nil, withBody(f.Instances.Stop)},
		{post, "/services/pause", nil, withBody(f.Instances.Pause)},
		{post, "/services/restart", nil, withBody(f.Instances.Restart)},
		{get, "/services/:id", nil, byID(f.Services.Get)},
		{put, "/services/:id", []string{"name"}, editService(f.Services.Edit)},
		{patch, "/services/:id", nil, byIDWithBody(f.Services.Tune)},
		{remove, "/services/:id", []string{"volumes"}, either("volumes", byID(f.Services.Remove), byID(f.Services.RemoveWithVolumes))},
		{get, "/services/:id/status", nil, byID(f.Services.Status)},
		{get, "/services/:id/why", nil, byID(f.Services.Why)},
		{post, "/services/:id/clone", nil, byIDWithBody(f.Services.Clone)},
		{get, "/services/:id/instances/:index/logs", []string{"follow", "tail", "timestamps"}, logs(f.Instances.Logs)},
	}, networkRoutes(f), execRoutes(f), storeRoutes(f), dataRoutes(f), backupRoutes(f))
}

func plain[Out any](do func(context.Context) (Out, error)) serveFunc {
	return func(ctx context.Context, r *request) (any, error) {
		if err := r.noBody(); err != nil {
			return nil, err
		}
		return do(ctx)
	}
}

func byID[Out any](do func(context.Context, string) (Out, error)) serveFunc {
	return func(ctx context.Context, r *request) (any, error) {
		if err := r.noBody(); err != nil {
			return nil, err
		}
		return do(ctx, r.id())
	}
}

func withBody[In, Out any](do func(context.Context, In) (Out, error)) serveFunc {
	return byIDWithBody(func(ctx context.Context, _ string, in In) (Out, error) { return do(ctx, in) })
}

func byIDWithBody[In, Out any](do func(context.Context, string, In) (Out, error)) serveFunc {
	return func(ctx context.Context, r *request) (any, error) {
		in, err := decode[In](r)
		if err != nil {
			return nil, err
		}
		return do(ctx, r.id(), in)
	}
}

// either serves a route in one way without a flag, and in another with it.
func either(flag string, without, with serveFunc) serveFunc {
	return func(ctx context.Context, r *request) (any, error) {
		switch given, err := r.flag(flag); {
		case err != nil:
			return nil, err
		case given:
			return with(ctx, r)
		default:
			return without(ctx, r)
		}
	}
}

func addTemplate(add func(context.Context, api.Document) (api.Result, error)) serveFunc {
	return func(ctx context.Context, r *request) (any, error) {
		doc, err := r.document()
		if err != nil {
			return nil, err
		}
		return add(ctx, doc)
	}
}

func editService(edit func(context.Context, string, api.Document) (api.Result, error)) serveFunc {
	return func(ctx context.Context, r *request) (any, error) {
		doc, err := r.document()
		if err != nil {
			return nil, err
		}
		return edit(ctx, r.id(), doc)
	}
}

func revision(read func(context.Context, string, int) (api.Rollout, error)) serveFunc {
	return func(ctx context.Context, r *request) (any, error) {
		number, err := strconv.Atoi(r.params["number"])
		if err != nil || number < 0 {
			return nil, domain.Errorf(domain.Invalid, "the revision must be its number, or 0 for the current one, not %q", r.params["number"])
		}
		if err := r.noBody(); err != nil {
			return nil, err
		}
		return read(ctx, r.id(), number)
	}
}

// setSecret does not say what is wrong with a body, since that would quote it.
func setSecret(set func(context.Context, string, api.SecretValue) (api.Result, error)) serveFunc {
	return func(ctx context.Context, r *request) (any, error) {
		value, err := decode[api.SecretValue](r)
		switch {
		case errors.Is(err, errTooLarge):
			return nil, err
		case err != nil:
			return nil, domain.Errorf(domain.Invalid, `the body must be {"Value": TEXT}, with the value in base64`)
		}
		return set(ctx, r.id(), value)
	}
}

func findServices(find func(context.Context, string, bool) ([]api.Match, error)) serveFunc {
	return func(ctx context.Context, r *request) (any, error) {
		suffixOnly, err := r.flag("suffix")
		if err != nil {
			return nil, err
		}
		if r.query.Get("name") == "" {
			return nil, domain.Errorf(domain.Invalid, "say what to find, as ?name=NAME")
		}
		return find(ctx, r.query.Get("name"), suffixOnly)
	}
}

func logs(open func(context.Context, string, int, domain.LogOptions) (io.ReadCloser, error)) serveFunc {
	return func(ctx context.Context, r *request) (any, error) {
		index, err := strconv.Atoi(r.params["index"])
		if err != nil || index < 0 {
			return nil, domain.Errorf(domain.Invalid, "the instance must be a whole number of 0 or more, not %q", r.params["index"])
		}
		tail, err := strconv.Atoi(cmp.Or(r.query.Get("tail"), "-1"))
		if err != nil {
			return nil, domain.Errorf(domain.Invalid, "tail must be a number of lines, not %q", r.query.Get("tail"))
		}
		follow, followErr := r.flag("follow")
		timestamps, timestampsErr := r.flag("timestamps")
		if err := errors.Join(followErr, timestampsErr); err != nil {
			return nil, err
		}
		lines, err := open(ctx, r.id(), index, domain.LogOptions{Follow: follow, Tail: tail, Timestamps: timestamps})
		return stream{lines}, err
	}
}
