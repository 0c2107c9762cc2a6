package web

import (
	"context"
	"slices"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/facade"
	"serviced/web/internal/legacy"
)

type legacyHosts struct{ *facade.Facade }

func legacyHostRoutes(f *facade.Facade) []route {
	h := legacyHosts{f}
	return []route{
		{get, "/hosts", "host.list", viewer, "The hosts, by ID", plain(h.all)},
		{post, "/hosts/add", "host.add", admin, "Add a host, and make its key file", restating(sent(h.add), legacy.HostAddition.Request)},
		{get, "/hosts/running", "host.list", viewer, "The IDs of the hosts that are up", plain(h.connected)},
		{get, "/hosts/defaultHostAlias", "cluster.status", viewer, "This master's name", plain(h.alias)},
		{get, "/hosts/:id", "host.get", viewer, "A host", byID(h.one)},
		{put, "/hosts/:id", "host.change", admin, "Change a host's name or memory limit",
			restating(byIDWithBody(h.edit), legacy.HostEdit.Change).answering(said("Updated host", legacy.Hosts))},
		{remove, "/hosts/:id", "host.remove", admin, "Remove a host", byID(f.Hosts.Remove).answering(saidOfAll("Removed host", legacy.Hosts))},
		{post, "/hosts/:id/key", "host.reset-key", admin, "Make a host's next key file", custom(h.resetKey)},
		{get, "/hosts/:id/running", "host.instances", viewer, "A host's instances", onHost(f, legacy.NewRunning)},
		{remove, "/hosts/:id/:state", "service.restart", operator, "Replace an instance", h.replaceInstance()},
	}
}

func (h legacyHosts) all(ctx context.Context) (map[string]legacy.Host, error) {
	hosts, err := h.Hosts.List(ctx)
	byID, addresses := map[string]legacy.Host{}, map[string][]api.PoolIP{}
	for _, host := range hosts {
		if addresses[host.PoolID] == nil {
			if addresses[host.PoolID], err = h.Pools.IPs(ctx, host.PoolID); err != nil {
				return nil, err
			}
		}
		byID[host.ID] = legacy.NewHost(host, addresses[host.PoolID])
	}
	return byID, err
}

func (h legacyHosts) one(ctx context.Context, id string) (legacy.Host, error) {
	host, err := h.Hosts.Get(ctx, id)
	if err != nil {
		return legacy.Host{}, err
	}
	addresses, err := h.Pools.IPs(ctx, host.PoolID)
	return legacy.NewHost(host, addresses), err
}

func (h legacyHosts) connected(ctx context.Context) ([]string, error) {
	hosts, err := h.Hosts.List(ctx)
	hosts = slices.DeleteFunc(hosts, func(host api.Host) bool { return host.State != api.HostUp })
	return legacy.Map(hosts, func(host api.Host) string { return host.ID }), err
}

func (h legacyHosts) alias(context.Context) (map[string]string, error) {
	name, _ := h.Cluster.Self()
	return map[string]string{"hostalias": name}, nil
}

func (h legacyHosts) edit(ctx context.Context, id string, edit legacy.HostEdit) (api.Result, error) {
	host, err := h.Hosts.Get(ctx, id)
	if err != nil {
		return api.Result{}, err
	}
	if edit.PoolID != "" && edit.PoolID != host.PoolID {
		return api.Result{}, domain.Errorf(domain.Invalid, "host %s cannot change pools; remove it, and add it to the other", host.Name)
	}
	return h.Hosts.Change(ctx, host.ID, edit.Change())
}

func (h legacyHosts) add(ctx context.Context, r *request, addition legacy.HostAddition) (reworded, error) {
	file, err := h.Hosts.Add(ctx, addition.Request())
	return withKeyFile(r, "Added host", file), err
}

func (h legacyHosts) resetKey(ctx context.Context, r *request) (reworded, error) {
	file, err := h.Hosts.ResetKey(ctx, r.id(), api.KeyReset{})
	return withKeyFile(r, "Reset host key", file), err
}

func withKeyFile(r *request, text string, file api.HostKeyFile) reworded {
	warn(r.w, file.Warnings)
	detail := legacy.Detail{Detail: text, Links: legacy.Hosts.Links(file.HostID)}
	return reworded{file, inJSON(legacy.HostKey{Detail: detail, PrivateKey: file.Content, Registered: file.Joined})}
}

// onHost converts the instances on the path's host.
func onHost[Out any](f *facade.Facade, convert func(legacy.Placed) Out) handler {
	return byID(func(ctx context.Context, id string) ([]Out, error) {
		host, err := f.Hosts.Get(ctx, id)
		if err != nil {
			return nil, err
		}
		services, err := f.Services.Whole(ctx, "")
		return legacy.Map(legacy.PlacedOn(host.ID, services...), convert), err
	})
}

func (h legacyHosts) replaceInstance() handler {
	control := func(id legacy.StateID) api.Control {
		return api.Control{Targets: []api.Target{{ID: id.ServiceID, Index: &id.Index}}}
	}
	replace := custom(func(ctx context.Context, r *request) (api.Result, error) {
		id, err := findInstance(ctx, h.Facade, r, func(id legacy.StateID) bool { return id.HostID == r.id() })
		if err != nil {
			return api.Result{}, err
		}
		return h.Instances.Restart(ctx, control(id))
	})
	replace.means = func(s scene) any {
		if id, err := legacy.ParseStateID(s.params["state"]); err == nil {
			return control(id)
		}
		return nil
	}
	return replace.answering(saidOfAll("Stopping instance", legacy.Services))
}

// findInstance makes sure that the path's instance is still where the caller saw it, and fits the rest of the path.
func findInstance(ctx context.Context, f *facade.Facade, r *request, fits func(legacy.StateID) bool) (legacy.StateID, error) {
	id, err := legacy.ParseStateID(r.params["state"])
	if err != nil {
		return id, err
	}
	services, err := f.Services.Whole(ctx, id.ServiceID)
	if err == nil && (!fits(id) || !slices.ContainsFunc(legacy.PlacedOn(id.HostID, services...), func(p legacy.Placed) bool { return p.StateID() == id })) {
		err = domain.Errorf(domain.NotFound, "%s has no instance %s", r.id(), id)
	}
	return id, err
}
