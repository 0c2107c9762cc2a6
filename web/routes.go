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

// routes lists the API. The first route that matches wins.
func routes(f *facade.Facade) []route {
	return slices.Concat(
		clusterRoutes(f),
		appRoutes(f), importRoutes(f),
		serviceRoutes(f),
		networkRoutes(f),
		gpuRoutes(f),
		hostKeyRoutes(f),
		certificateRoutes(f),
		execRoutes(f),
		storeRoutes(f), historyRoutes(f),
		dataRoutes(f),
		jobRoutes(f),
		backupRoutes(f),
		viewRoutes(f),
		accessRoutes(f),
		openAPIRoutes(),
		usageRoutes(f),
	)
}

func clusterRoutes(f *facade.Facade) []route {
	force := flagParam("force", "Remove it although it holds volumes")
	recoverCluster := either(flagParam("force", "Go on although the copy may lack changes"), plain(f.Cluster.Recover), plain(f.Cluster.ForceRecover))
	now := flagParam("now", "Shut it out at once, without its help, and give up its volumes")
	removeHost := either(now, either(force, byID(f.Hosts.Remove), byID(f.Hosts.ForceRemove)), byID(f.Hosts.Abandon))
	return []route{
		{get, "/status", "cluster.status", viewer, "The masters, pools, hosts and problems", plain(f.Cluster.Status)},
		{get, "/checkup", "cluster.checkup", admin | clusterWide, "Examine every machine, and say how to mend what is wrong", plain(f.Doctor.Checkup)},
		{get, "/parts", "cluster.parts", viewer | clusterWide, "Quick checks of the masters and what they rely on", plain(f.Cluster.Parts)},
		{post, "/cluster/confirm", "cluster.confirm", admin | clusterWide, "Accept a coordinator that has lost data", plain(f.Cluster.Confirm)},
		{post, "/cluster/recover", "cluster.recover", admin | clusterWide, "Fill a coordinator that has lost data from the masters' copies", recoverCluster},
		{remove, "/masters/:id", "master.remove", admin | clusterWide, "Forget a master that is down", byID(f.Cluster.RemoveMaster)},

		{get, "/strategies", "strategy.list", viewer, "The placement strategies", plain(f.Pools.Strategies)},
		{get, "/pools", "pool.list", viewer, "The pools", plain(f.Pools.List)},
		{post, "/pools", "pool.add", admin | clusterWide, "Add a pool", withBody(f.Pools.Add)},
		{get, "/pools/:id", "pool.get", viewer, "A pool", byID(f.Pools.Get)},
		{patch, "/pools/:id", "pool.change", admin, "Change a pool's settings or permissions", byIDWithBody(f.Pools.Change)},
		{remove, "/pools/:id", "pool.remove", admin | clusterWide, "Remove an empty pool", byID(f.Pools.Remove)},
		{post, "/pools/:id/rebalance", "pool.rebalance", operator, "Even out a pool's load", byIDWithBody(f.Pools.Rebalance)},

		{get, "/hosts", "host.list", viewer, "The hosts", plain(f.Hosts.List)},
		{get, "/hosts/:id", "host.get", viewer, "A host", byID(f.Hosts.Get)},
		{patch, "/hosts/:id", "host.change", admin, "Change a host's name, memory limit, labels or taints", byIDWithBody(f.Hosts.Change)},
		{remove, "/hosts/:id", "host.remove", admin, "Remove a host", removeHost},
		{post, "/hosts/:id/declare-gone", "host.declare-gone", admin, "Vouch that a silent host runs nothing", byID(f.Hosts.DeclareGone)},
		{post, "/hosts/:id/cordon", "host.cordon", operator, "Place nothing new on a host", byID(f.Hosts.Cordon)},
		{post, "/hosts/:id/uncordon", "host.uncordon", operator, "Place instances on a host again", byID(f.Hosts.Uncordon)},
		{post, "/hosts/:id/drain", "host.drain", operator, "Move a host's instances elsewhere", byIDWithBody(f.Hosts.Drain)},
		{get, "/join-tokens", "join-token.list", admin, "The join tokens that still work, without their secrets", plain(f.Hosts.Tokens)},
		{remove, "/join-tokens/:id", "join-token.revoke", admin, "Revoke a join token", byID(f.Hosts.RevokeToken)},
		{post, "/join-tokens", "join-token.create", admin, "Make a token with which machines join", withBody(f.Hosts.Token)},
	}
}

func appRoutes(f *facade.Facade) []route {
	addTemplate := func(ctx context.Context, _ string, doc api.Document) (api.Result, error) {
		return f.Templates.Add(ctx, doc)
	}
	setSecret := withSecretBody(f.Secrets.Set, `{"Value": TEXT}, with the value in base64`)
	return []route{
		{get, "/templates", "template.list", viewer, "The templates", plain(f.Templates.List)},
		{post, "/templates", "template.add", operator | clusterWide, "Store a template, given as YAML or JSON", withDocument(addTemplate)},
		{get, "/templates/:id", "template.get", viewer, "A template", byID(f.Templates.Get)},
		{remove, "/templates/:id", "template.remove", operator | clusterWide, "Remove a template", byID(f.Templates.Remove)},
		{post, "/deployments", "template.deploy", operator, "Deploy a template", withBody(f.Templates.Deploy)},

		{post, "/apply", "app.apply", operator, "Make an application match a file", withBody(f.Apps.Apply)},
		{get, "/apps/:id/revisions", "app.revisions", viewer, "An application's revisions", byID(f.Apps.History)},
		{get, "/apps/:id/revisions/:number", "app.rollout", viewer, "How far a revision has got", parsed(revisionNumber, f.Apps.Rollout)},
		{post, "/apps/:id/revert", "app.revert", operator, "Go back to an earlier revision", byIDWithBody(f.Apps.Revert)},
		{post, "/apps/:id/promote", "app.promote", operator, "Let an update go on past its canaries", byID(f.Apps.Promote)},

		{get, "/secrets", "secret.list", viewer, "The secrets, without their values", plain(f.Secrets.List)},
		{put, "/secrets/:id", "secret.set", operator, "Set a secret", setSecret},
		{remove, "/secrets/:id", "secret.remove", operator, "Remove a secret", byID(f.Secrets.Remove)},
	}
}

func serviceRoutes(f *facade.Facade) []route {
	allStatuses := func(ctx context.Context) ([]api.ServiceStatus, error) { return f.Services.Status(ctx, "") }
	volumes := flagParam("volumes", "Delete its volumes too")
	return []route{
		{get, "/services", "service.list", viewer, "The services, in tree order", plain(f.Services.List)},
		{post, "/services", "service.add", operator, "Add a service below another", withBody(f.Services.Add)},
		{get, "/services/find", "service.find", viewer, "The services that a name stands for", findServices(f.Services.Find)},
		{get, "/services/status", "service.statuses", viewer, "Every service with its instances", plain(allStatuses)},
		{post, "/services/start", "service.start", operator, "Start services", withBody(f.Instances.Start)},
		{post, "/services/stop", "service.stop", operator, "Stop services", withBody(f.Instances.Stop)},
		{post, "/services/pause", "service.pause", operator, "Pause services", withBody(f.Instances.Pause)},
		{post, "/services/restart", "service.restart", operator, "Restart services or instances", withBody(f.Instances.Restart)},
		{get, "/services/:id", "service.get", viewer, "A service's definition", byID(f.Services.Get)},
		{put, "/services/:id", "service.edit", operator, "Replace a service's definition, given as YAML or JSON", editService(f.Services)},
		{patch, "/services/:id", "service.tune", operator, "Scale a service, or change its commitments", byIDWithBody(f.Services.Tune)},
		{remove, "/services/:id", "service.remove", operator, "Remove a service and its descendants", either(volumes, byID(f.Services.Remove), byID(f.Services.RemoveWithVolumes))},
		{get, "/services/:id/status", "service.status", viewer, "A service and its descendants, with their instances", byID(f.Services.Status)},
		{get, "/services/:id/why", "service.why", viewer, "Why instances are where they are, or wait", byID(f.Services.Why)},
		{post, "/services/:id/clone", "service.clone", operator, "Copy a service", byIDWithBody(f.Services.Clone)},
		{get, "/services/:id/instances/:index/logs", "instance.logs", viewer, "An instance's output", logs(f.Instances.Logs)},
	}
}

// editService stores an edit, and if asked rolls it out.
func editService(services facade.Services) handler {
	rollout := flagParam("rollout", "Replace the instances now as an apply would, rather than at their next restart")
	return either(rollout, withDocument(services.Edit), withDocument(services.RollOutEdit))
}

func revisionNumber(r *request) (int, error) {
	number, err := strconv.Atoi(r.params["number"])
	if err != nil || number < 0 {
		return 0, domain.Errorf(domain.Invalid, "the revision must be its number, or 0 for the current one, not %q", r.params["number"])
	}
	return number, nil
}

func findServices(find func(context.Context, string, bool) ([]api.Match, error)) handler {
	return custom(func(ctx context.Context, r *request) ([]api.Match, error) {
		suffixOnly, err := r.flag("suffix")
		if err != nil {
			return nil, err
		}
		return find(ctx, r.query.Get("name"), suffixOnly)
	}).taking(textParam("name", "An ID, a path or a part of one").mandatory(), flagParam("suffix", "Match only whole names at the end of a path"))
}

func logs(open func(context.Context, string, int, domain.LogOptions) (io.ReadCloser, error)) handler {
	return logsOf(func(ctx context.Context, r *request, index int, options domain.LogOptions) (io.ReadCloser, error) {
		return open(ctx, r.id(), index, options)
	})
}

func logsOf(open func(context.Context, *request, int, domain.LogOptions) (io.ReadCloser, error)) handler {
	return raw(bodyOf[domain.LogChunk](mediaLines), func(ctx context.Context, r *request) (http.Handler, error) {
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
		lines, err := open(ctx, r, index, domain.LogOptions{Follow: follow, Tail: tail, Timestamps: timestamps})
		return stream{lines}, err
	}).taking(
		flagParam("follow", "Go on sending what it writes"),
		numberParam("tail", "Only that many of the last lines"),
		flagParam("timestamps", "Start each line with its time"),
	)
}
