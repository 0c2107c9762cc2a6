package facade

import (
	"context"
	"slices"
	"strings"

	"serviced/dao"
	"serviced/domain"
)

// The web layer checks a caller's role. The facade keeps callers to their pools: what lies elsewhere is not found,
// and a change that starts in their pools but would reach beyond them is forbidden.

// pool is nil for one that the caller does not reach, as for one that does not exist.
func (s state) pool(ctx context.Context, id string) *dao.Pool {
	if !CallerOf(ctx).Reaches(id) {
		return nil
	}
	return s.store.Pool(id)
}

// hosts are those that the caller reaches.
func (s state) hosts(ctx context.Context) []*dao.Host {
	return within(ctx, s.store.Hosts(), hostPool)
}

// allHoldings are those of the applications that the caller reaches, wholly or in part.
func (s state) allHoldings(ctx context.Context) []*dao.Holdings {
	rights := CallerOf(ctx).Rights
	return slices.DeleteFunc(s.store.AllHoldings(), func(h *dao.Holdings) bool { return !sees(rights, h) })
}

// within keeps what lies in the caller's pools. It leaves the list that it is given as it is.
func within[T any](ctx context.Context, list []T, poolOf func(T) string) []T {
	rights := CallerOf(ctx).Rights
	if !rights.Limited() {
		return list
	}
	return slices.DeleteFunc(slices.Clone(list), func(item T) bool { return !rights.Reaches(poolOf(item)) })
}

func hostPool(host *dao.Host) string { return host.PoolID }

func servicePool(service *domain.Service) string { return service.PoolID }

func sees(rights domain.Rights, h *dao.Holdings) bool {
	return !rights.Limited() || slices.ContainsFunc(h.Pools(), rights.Reaches)
}

// owns reports whether rights hold wherever an application has services or data.
func owns(rights domain.Rights, h *dao.Holdings) bool {
	if !rights.Limited() {
		return true
	}
	pools := h.Pools()
	return len(pools) > 0 && !slices.ContainsFunc(pools, func(id string) bool { return !rights.Reaches(id) })
}

// beyondPools words a refusal without naming the pools that the caller cannot see.
func beyondPools(ctx context.Context, cause string) error {
	caller := CallerOf(ctx)
	return domain.Errorf(domain.Forbidden, "%s, and the rights of %s hold only in: %s", cause, caller, strings.Join(caller.Pools, ", "))
}

func checkOwned(ctx context.Context, h *dao.Holdings) error {
	if !owns(CallerOf(ctx).Rights, h) {
		return beyondPools(ctx, "this concerns all of "+h.Label()+", which has services or data in other pools")
	}
	return nil
}

// wholeApp finds a service's application, for what concerns all of that.
func (s state) wholeApp(ctx context.Context, serviceID string) (*dao.App, error) {
	app, _, err := s.service(ctx, serviceID)
	if err != nil {
		return nil, err
	}
	return app, checkOwned(ctx, app.Holdings())
}

// checkReached refuses a change that spreads to services in other pools.
func checkReached(ctx context.Context, app *dao.App, changes func(serviceID string) bool) error {
	rights := CallerOf(ctx).Rights
	if slices.ContainsFunc(app.Services, func(s *domain.Service) bool { return !rights.Reaches(s.PoolID) && changes(s.ID) }) {
		return beyondPools(ctx, "this would also change services of "+app.Tree.Path(app.ID)+" in other pools")
	}
	return nil
}

// checkDeploymentOwned keeps an apply out of a deployment that has applications in other pools.
func (s state) checkDeploymentOwned(ctx context.Context, deployment string) error {
	rights := CallerOf(ctx).Rights
	for _, app := range s.store.Apps() {
		if app.Root().DeploymentID == deployment && !owns(rights, app.Holdings()) {
			return beyondPools(ctx, "deployment "+deployment+" has services or data in other pools")
		}
	}
	return nil
}

// checkProposal holds a new revision or job to the caller's rights. Every change to what runs passes it.
func (s state) checkProposal(ctx context.Context, p *proposal) error {
	if err := s.checkWithinPools(ctx, p); err != nil {
		return err
	}
	return s.checkPowers(ctx, p)
}

// checkWithinPools keeps a proposal to the caller's pools and secrets. It needs all of the application,
// since a service's settings can read those of any other.
func (s state) checkWithinPools(ctx context.Context, p *proposal) error {
	rights := CallerOf(ctx).Rights
	if !rights.Limited() {
		return nil
	}
	if p.old != nil {
		if err := checkOwned(ctx, p.old.Holdings()); err != nil {
			return err
		}
	}
	uses := Secrets{s}.uses()
	for i := range p.services {
		service := &p.services[i]
		if err := checkPlace(ctx, service); err != nil {
			return err
		}
		for _, use := range service.Secrets {
			if !mayName(rights, uses[use.Name]) {
				return beyondPools(ctx, "secret "+use.Name+" belongs to services in other pools")
			}
		}
	}
	return nil
}

// checkReturn is checkProposal for a rollback, which brings back removed services in the pools that they had.
func (s state) checkReturn(ctx context.Context, app *dao.App, snapshot domain.Snapshot) error {
	if runsCluster(CallerOf(ctx)) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, searchPatience)
	defer cancel()
	manifest, err := s.manifestReader(ctx, app.ID)(snapshot)
	if err != nil {
		return domain.Errorf(domain.Conflict, "cannot read snapshot %s: %v", snapshot.ID, err)
	}
	services, err := s.store.OpenServices(manifest.Services)
	if err != nil {
		return domain.Errorf(domain.Conflict, "cannot read the services of snapshot %s: %v", snapshot.ID, err)
	}
	for i := range services {
		if present := app.Tree.Service(services[i].ID); present != nil {
			services[i].PoolID = present.PoolID
		}
	}
	return s.checkProposal(ctx, &proposal{old: app, services: services})
}

func checkPlace(ctx context.Context, service *domain.Service) error {
	if !CallerOf(ctx).Reaches(service.PoolID) {
		return beyondPools(ctx, service.Name+" would be in pool "+service.PoolID)
	}
	return nil
}

// mayName reports whether rights may see a secret and give it to a service: one that is unused, or that their pools have already.
func mayName(rights domain.Rights, uses []secretUse) bool {
	return len(uses) == 0 || slices.ContainsFunc(uses, func(use secretUse) bool { return rights.Reaches(use.poolID) })
}

// checkSecretOwned refuses a change to a secret that other pools use.
func checkSecretOwned(ctx context.Context, name string, uses []secretUse) error {
	rights := CallerOf(ctx).Rights
	if slices.ContainsFunc(uses, func(use secretUse) bool { return !rights.Reaches(use.poolID) }) {
		return beyondPools(ctx, "secret "+name+" is used in other pools")
	}
	return nil
}
