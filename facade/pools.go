package facade

import (
	"context"
	"reflect"
	"slices"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
)

// Pools manages resource pools.
type Pools struct {
	state
	agents Agents
}

// List gives every pool.
func (p Pools) List(ctx context.Context) ([]api.Pool, error) {
	if err := p.refresh(ctx); err != nil {
		return nil, err
	}
	return within(ctx, takeSurvey(p.store).pools(), func(pool api.Pool) string { return pool.ID }), nil
}

// Get gives one pool.
func (p Pools) Get(ctx context.Context, id string) (api.Pool, error) {
	pools, err := p.List(ctx)
	if err != nil {
		return api.Pool{}, err
	}
	i := slices.IndexFunc(pools, func(pool api.Pool) bool { return pool.ID == id })
	if i < 0 {
		return api.Pool{}, noPool(id)
	}
	return pools[i], nil
}

func noPool(id string) error { return domain.Errorf(domain.NotFound, "pool %q not found", id) }

// Add makes a pool.
func (p Pools) Add(ctx context.Context, request api.NewPool) (api.Result, error) {
	if request.SharedVolumes != nil && *request.SharedVolumes != "" {
		return api.Result{}, domain.Errorf(domain.Invalid, "a new pool has no host through which to check a shared mount; set that once its hosts have joined")
	}
	pool, err := p.changed(domain.NewPool(request.ID, now()), request.PoolChange)
	if err != nil {
		return api.Result{}, err
	}
	return p.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		if p.store.Pool(pool.ID) != nil {
			return domain.Errorf(domain.Conflict, "pool %s exists already", pool.ID)
		}
		tx.AddPool(pool)
		result.IDs, result.Warnings = append(result.IDs, pool.ID), p.granted(domain.Permissions{}, &pool)
		return nil
	})
}

// Change alters a pool's settings. Instances that are placed stay where they are.
func (p Pools) Change(ctx context.Context, id string, change api.PoolChange) (api.Result, error) {
	var mount domain.SharedMount
	var warnings []string
	if dir := change.SharedVolumes; dir != nil && *dir != "" {
		var err error
		if mount, warnings, err = p.sharedMount(ctx, id, *dir); err != nil {
			return api.Result{}, err
		}
	}
	return p.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		old := p.pool(ctx, id)
		if old == nil {
			return noPool(id)
		}
		pool, err := p.changed(old.Pool, change)
		if change.SharedVolumes != nil {
			pool.Shared, result.Warnings = mount, warnings
		}
		if err != nil || reflect.DeepEqual(pool, old.Pool) {
			return err
		}
		if stays := p.poolVolume(id, func(v domain.LiveVolume) bool { return v.Shared != pool.Shared }); stays != "" && pool.Shared != old.Shared {
			result.Warnings = append(result.Warnings, "the volumes that exist, such as "+stays+", stay where they are; see `serviced volume move`")
		}
		if pool.Permissions.Admin && !old.Permissions.Admin {
			if err := p.checkAPIRights(ctx, "give a pool the permission Admin"); err != nil {
				return err
			}
		}
		if pool.Permissions != old.Permissions {
			result.Warnings = slices.Concat(result.Warnings, p.granted(old.Permissions, &pool), p.withdrawn(&old.Pool, &pool))
		}
		pool.UpdatedAt = now()
		tx.SetPool(old, pool)
		result.IDs = append(result.IDs, id)
		return nil
	})
}

// Preset gives permissions to a pool that has never had settings of its own, and leaves it so that a restore may replace them.
func (p Pools) Preset(ctx context.Context, id string, permissions domain.Permissions) error {
	return p.store.Update(ctx, func(tx *dao.Tx) error {
		if old := p.store.Pool(id); old != nil && old.UpdatedAt.Equal(old.CreatedAt) && old.Permissions != permissions {
			pool := old.Pool
			pool.Permissions = permissions
			tx.SetPool(old, pool)
		}
		return nil
	})
}

func (p Pools) changed(pool domain.Pool, change api.PoolChange) (domain.Pool, error) {
	set(&pool.Description, change.Description)
	set(&pool.ConnectionTimeout, change.ConnectionTimeout)
	set(&pool.MemoryRatio, change.MemoryRatio)
	set(&pool.CPURatio, change.CPURatio)
	set(&pool.Preemption, change.Preemption)
	set(&pool.QueueOrder, change.QueueOrder)
	set(&pool.AppQuota, change.AppQuota)
	set(&pool.Permissions.Admin, change.Permissions.Admin)
	set(&pool.Permissions.DFS, change.Permissions.DFS)
	set(&pool.Permissions.Privileged, change.Permissions.Privileged)
	set(&pool.Permissions.Processes, change.Permissions.Processes)
	if change.Strategy != nil {
		var err error
		if pool.Strategy, err = p.strategies.Spelling(*change.Strategy); err != nil {
			return pool, err
		}
	}
	return pool, pool.Validate()
}

// Remove removes a pool that has no hosts, services, volumes, schedules or active jobs.
func (p Pools) Remove(ctx context.Context, id string) (api.Result, error) {
	if id == domain.DefaultPool {
		return api.Result{}, domain.Errorf(domain.Invalid, "pool %s cannot be removed", id)
	}
	return p.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		if err := p.sync(ctx); err != nil {
			return err
		}
		pool := p.pool(ctx, id)
		if pool == nil {
			return noPool(id)
		}
		for _, host := range p.store.Hosts() {
			if host.PoolID == id {
				return domain.Errorf(domain.Conflict, "pool %s still has hosts, such as %s; remove them first", id, host.Report.Name)
			}
		}
		ofJobs, err := p.clearJobs(ctx, tx, id)
		if err != nil {
			return err
		}
		for _, app := range p.store.Apps() {
			if i := slices.IndexFunc(app.Services, func(s *domain.Service) bool { return s.PoolID == id }); i >= 0 && app.ID != ofJobs {
				return domain.Errorf(domain.Conflict, "pool %s still has services, such as %s; remove them first", id, app.Tree.Path(app.Services[i].ID))
			}
		}
		if volume := p.poolVolume(id, func(domain.LiveVolume) bool { return true }); volume != "" {
			return domain.Errorf(domain.Conflict, "pool %s still has volumes, such as %s; remove them first with `serviced volume remove`", id, volume)
		}
		if len(p.store.UnreadableApps())+len(p.store.UnreadableHosts()) > 0 {
			return domain.Errorf(domain.Conflict, "pool %s may hold an application or a host whose record cannot be read; see `serviced status`", id)
		}
		tx.RemovePool(pool)
		result.IDs = append(result.IDs, id)
		return nil
	})
}
