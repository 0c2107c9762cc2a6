package facade

import (
	"cmp"
	"slices"

	"serviced/dao"
	"serviced/domain"
)

// mountedNames are those of a spec's persistent mounts, sorted.
func mountedNames(spec *domain.InstanceSpec) (names []string) {
	for _, mount := range spec.Mounts {
		if mount.Name != "" {
			names = append(names, mount.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// addData says where that host finds a spec's volumes, and which image it runs if its revision does not say.
func addData(spec *domain.InstanceSpec, app *dao.App, pool *domain.Pool, hostID string) {
	spec.ImagePin.ID, spec.Volumes = cmp.Or(spec.ImagePin.ID, app.Data.Pulled[spec.Image]), nil
	for _, name := range mountedNames(spec) {
		if spec.Volumes == nil {
			spec.Volumes = map[string]domain.LiveVolume{}
		}
		spec.Volumes[name] = app.Data.Live(name, pool, hostID)
	}
}

// addAssignedData is addData for an instance, which must never start on other data than it was placed for.
func (m Members) addAssignedData(spec *domain.InstanceSpec, hostID string, request domain.SpecRequest) error {
	names, app, host := mountedNames(spec), m.store.App(request.App), m.store.Host(hostID)
	var pool *dao.Pool
	if host != nil {
		pool = m.store.Pool(host.PoolID)
	}
	if app == nil || pool == nil {
		if len(names) == 0 {
			return nil
		}
		return domain.Errorf(domain.Unavailable, "the record of its volumes is gone or cannot be read; see `serviced status`")
	}
	addData(spec, app, &pool.Pool, hostID)
	if request.Data != app.Data.Stamp(names, &pool.Pool) {
		return domain.Errorf(domain.Unavailable, "its volumes have been moved or restored since it was placed, so it waits to be placed again")
	}
	for name, live := range spec.Volumes {
		if live.HostID != "" && live.HostID != hostID {
			return domain.Errorf(domain.Unavailable, "its volume %s is on another host, so it waits to be placed again", name)
		}
	}
	return nil
}

// shellHome is the one host on which a shell can have a spec's volumes, or "" if any of its pool can.
func shellHome(spec *domain.InstanceSpec, app *dao.App, pool *domain.Pool) (hostID string, err error) {
	if app.Data.Halted != "" {
		return "", domain.Errorf(domain.Conflict, "%s is halted (%s); try again when that is over: see `serviced operation list`", app.Tree.Path(app.ID), app.Data.Halted)
	}
	for _, name := range mountedNames(spec) {
		switch live, entered := app.Data.Volumes[name]; {
		case !entered:
			return "", domain.Errorf(domain.Conflict, "the volume %s of %s does not exist yet; it is made when the service first starts: run `serviced service start %s`",
				name, spec.Path, spec.ServiceID)
		case live.Locked != "":
			return "", domain.Errorf(domain.Conflict, "the volume %s of %s is locked (%s); try again when that is over: see `serviced operation list`", name, spec.Path, live.Locked)
		case live.PoolID != pool.ID:
			return "", domain.Errorf(domain.Conflict, "the volume %s of %s is in pool %s, not %s; see `serviced volume move`", name, spec.Path, live.PoolID, pool.ID)
		case live.HostID != "" && hostID != "" && live.HostID != hostID:
			return "", domain.Errorf(domain.Conflict, "the volumes of %s are on different hosts; bring them together with `serviced volume move`", spec.Path)
		default:
			hostID = cmp.Or(hostID, live.HostID)
		}
	}
	return hostID, nil
}
