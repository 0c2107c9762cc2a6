package facade

import (
	"context"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
)

// Cluster concerns the cluster as a whole.
type Cluster struct {
	state
	strays  *strays
	history History
}

// Self gives the name and the version of the master that answers.
func (c Cluster) Self() (name, version string) { return c.store.Self().Name, c.store.Self().Version }

// Status gives the state of the cluster. Without the coordinator it gives what is known, and says so.
func (c Cluster) Status(ctx context.Context) (api.Status, error) {
	status, survey := c.look(ctx)
	status.Instances = map[domain.InstanceState]int{}
	for app, service := range survey.tenants(CallerOf(ctx).Rights) {
		for _, instance := range survey.instances(app, service) {
			status.Instances[instance.State]++
		}
	}
	status.Problems = c.problems(ctx, survey, status.Stale, bySubject).capped()
	return status, nil
}

// look describes the masters, and the pools and hosts that the caller reaches.
func (c Cluster) look(ctx context.Context) (api.Status, *survey) {
	stale := staleness(ctx, c.store)
	notice(ctx, stale)
	survey := takeSurvey(c.store)
	pools := within(ctx, survey.pools(), func(pool api.Pool) string { return pool.ID })
	return api.Status{
		ClusterID: c.store.Cluster().ID, Coordinator: c.store.Coordinator(), Stale: stale, Masters: survey.describeMasters(pools), Pools: pools,
		Hosts: c.withVolumes(describeHosts(within(ctx, survey.hosts, hostPool))...),
	}, survey
}

// describeMasters tells of no other pools than those given.
func (s *survey) describeMasters(pools []api.Pool) []api.Master {
	list := make([]api.Master, len(s.masters))
	for i, master := range s.masters {
		list[i] = api.Master{ID: master.ID, Name: master.Name, Address: master.Address, Version: master.Version, Up: master.Up, Leads: []string{}, RenewedAt: master.RenewedAt}
		for _, pool := range pools {
			if pool.Leader == master.ID {
				list[i].Leads = append(list[i].Leads, pool.ID)
				list[i].Queued += pool.Waiting
			}
		}
	}
	return list
}

func masterIdentity(master *dao.Master) (id, name string) { return master.ID, master.Name }

// RemoveMaster forgets a master that is down for good. It is named by ID, or by a name that only it has.
func (c Cluster) RemoveMaster(ctx context.Context, name string) (api.Result, error) {
	return c.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		master, err := pick("master", name, c.store.Masters(), masterIdentity)
		if err != nil {
			return err
		}
		if master.Up {
			return domain.Errorf(domain.Conflict, "master %s is running; stop it first", master.Name)
		}
		if result.Warnings, err = releaseStores(c.store, master); err != nil {
			return err
		}
		tx.RemoveMaster(master.ID)
		result.IDs = append(result.IDs, master.ID)
		result.Warnings = append(result.Warnings, "its data directory holds the cluster key, with which it can join again: erase that")
		return nil
	})
}
