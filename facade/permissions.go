package facade

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/template"
)

// A service that has its host's powers gives them to whoever can change it, enter it, or feed it through its application's
// settings, volumes, images and secrets. So unless its pool allows it, its whole application is guarded: kept for admins.
// In the same way, one that may use the API is kept for those who have the rights that this gives.

// power is a service's use of something that not every operator of its pool may have.
type power struct {
	path, poolID string
	permission   domain.Permission
	cause        string
	// needs are the least rights of those who may have it.
	needs domain.Rights
	// apart is set for a job that names no application and has no volume, and so shares nothing with the others in its home.
	apart bool
}

func (p power) String() string {
	return fmt.Sprintf("%s has %s, which pool %s does not allow operators", p.path, p.cause, p.poolID)
}

func (p power) command() string {
	return fmt.Sprintf("`serviced pool set-permission %s --%s`", p.poolID, p.permission)
}

// powersOf lists a service's power over its host, and over the API.
func (s state) powersOf(path string, service *domain.Service) (powers []power) {
	if p := s.powerOf(path, service); p != nil {
		powers = append(powers, *p)
	}
	if service.Runtime() != "" && s.poolOf(service).Permissions.Admin {
		powers = append(powers, power{path: path, poolID: service.PoolID, permission: domain.PermitAdmin, needs: s.apiRights()})
	}
	return powers
}

// powerOf is a service's power over its host. It is nil if its pool allows that.
func (s state) powerOf(path string, service *domain.Service) *power {
	permission, cause := s.poolOf(service).Permissions.Lacks(service)
	if permission == "" {
		return nil
	}
	needs := domain.Rights{Role: domain.RoleAdmin, Pools: []string{service.PoolID}}
	return &power{path: path, poolID: service.PoolID, permission: permission, cause: cause, needs: needs}
}

// refuse fails unless the caller may have all of the powers.
func refuse(ctx context.Context, deed string, powers ...power) error {
	for _, p := range powers {
		switch {
		case CallerOf(ctx).Covers(p.needs):
		case p.permission == domain.PermitAdmin:
			return beyondPools(ctx, p.path+" can use the API in every pool with the permission Admin, so only an operator of them all may "+deed)
		default:
			return domain.Errorf(domain.Forbidden, "%s, so only an admin may %s; to allow it, an admin runs %s", p, deed, p.command())
		}
	}
	return nil
}

// checkPowerless refuses a deed that concerns a service which itself has a power.
func (s state) checkPowerless(ctx context.Context, deed, path string, service *domain.Service) error {
	return refuse(ctx, deed, s.powersOf(path, service)...)
}

// declared yields an application's services, and those of its schedules and active jobs, with their paths.
func (s state) declared(app *dao.App, dependants []dependant) iter.Seq2[string, *domain.Service] {
	return func(yield func(string, *domain.Service) bool) {
		for _, service := range app.Services {
			if !yield(app.Tree.Path(service.ID), service) {
				return
			}
		}
		for _, d := range dependants {
			if d.appID != app.ID {
				continue
			}
			if service := s.ownService(&d); service != nil && !yield(d.path, service) {
				return
			}
		}
	}
}

// powers are those of all that an application declares, and of its instances that still run on earlier settings.
func (s state) powers(ctx context.Context, app *dao.App) ([]power, error) {
	ctx, cancel := context.WithTimeout(ctx, syncPatience)
	defer cancel()
	var powers []power
	add := func(path string, service *domain.Service) {
		for _, p := range s.powersOf(path, service) {
			p.apart = app.Root().DeploymentID == domain.JobsDeployment && service.JobKind != "" && !service.HasData()
			powers = append(powers, p)
		}
	}
	for path, service := range s.declared(app, s.dependants()) {
		add(path, service)
	}
	seen := map[[2]string]bool{}
	for _, host := range s.store.Hosts() {
		for _, a := range assignments(host) {
			key := [2]string{a.Revision, a.Service}
			if a.App != app.ID || a.Revision == app.Name || seen[key] {
				continue
			}
			seen[key] = true
			revision, err := s.store.Revision(ctx, a.App, a.Revision)
			if err != nil {
				return nil, err
			}
			if revision != nil && revision.Tree.Service(a.Service) != nil {
				add("a running instance of "+revision.Tree.Path(a.Service), revision.Tree.Service(a.Service))
			}
		}
	}
	return powers, nil
}

// checkUnguarded refuses a deed in a guarded application, such as "open a terminal in".
func (s state) checkUnguarded(ctx context.Context, deed string, app *dao.App) error {
	if runsCluster(CallerOf(ctx)) {
		return nil
	}
	powers, err := s.powers(ctx, app)
	if err != nil {
		return err
	}
	return refuse(ctx, deed+" "+app.Tree.Path(app.ID), slices.DeleteFunc(powers, func(p power) bool { return p.apart })...)
}

// checkPowers refuses a change that would bring a power, or that alters what a guarded application runs.
func (s state) checkPowers(ctx context.Context, p *proposal) error {
	if runsCluster(CallerOf(ctx)) {
		return nil
	}
	if job := &p.services[0]; job.JobKind != "" {
		if err := s.checkPowerless(ctx, "run it", "job "+job.Name, job); err != nil {
			return err
		}
		return s.checkUnguarded(ctx, "run a job in", p.old)
	}
	powers := s.proposedPowers(p)
	if p.old != nil {
		present, err := s.powers(ctx, p.old)
		if err != nil {
			return err
		}
		powers = append(powers, present...)
	}
	if len(powers) == 0 || p.old != nil && onlyTunes(p) {
		return nil
	}
	return refuse(ctx, "deploy or change its application", powers...)
}

func (s state) proposedPowers(p *proposal) (powers []power) {
	tree := template.NewTree(p.services)
	for i := range p.services {
		powers = append(powers, s.powersOf(tree.Path(p.services[i].ID), &p.services[i])...)
	}
	return powers
}

// onlyTunes reports whether a change leaves all but counts, requests and launch modes as they are.
func onlyTunes(p *proposal) bool {
	return len(p.services) == len(p.old.Services) && !slices.ContainsFunc(p.services, func(next domain.Service) bool {
		was := p.old.Tree.Service(next.ID)
		if was == nil {
			return true
		}
		next.Instances, next.Launch, next.UpdatedAt = was.Instances, was.Launch, was.UpdatedAt
		next.RAMCommitment, next.CPUCommitment, next.RAMThreshold = was.RAMCommitment, was.CPUCommitment, was.RAMThreshold
		return !sameJSON(&next, was)
	})
}

// checkSecretUnguarded refuses a new value for a secret that a guarded application reads.
func (s state) checkSecretUnguarded(ctx context.Context, name string, uses []secretUse) error {
	if runsCluster(CallerOf(ctx)) {
		return nil
	}
	checked := map[string]bool{}
	for _, use := range uses {
		if err := s.checkPowerless(ctx, "set its secret "+name, use.path, use.service); err != nil {
			return err
		}
		if app := s.store.App(use.appID); app != nil && !checked[app.ID] {
			checked[app.ID] = true
			if err := s.checkUnguarded(ctx, "set the secret "+name+" of", app); err != nil {
				return err
			}
		}
	}
	return nil
}

// newlyGuarded tells an admin that a change takes an application out of operators' hands, if the cluster has any.
func (s state) newlyGuarded(p *proposal) []string {
	hasPower := func(service *domain.Service) bool { return s.powerOf("", service) != nil }
	if !slices.ContainsFunc(p.services, func(service domain.Service) bool { return hasPower(&service) }) ||
		p.old != nil && slices.ContainsFunc(p.old.Services, hasPower) || !s.hasOperators() {
		return nil
	}
	powers := slices.DeleteFunc(s.proposedPowers(p), func(p power) bool { return p.permission == domain.PermitAdmin })
	if len(powers) == 0 { // the pool has allowed it since
		return nil
	}
	first := powers[0]
	return []string{fmt.Sprintf("%s, so only admins may change its application or open terminals in it; %s lets operators too", first, first.command())}
}

func (s state) hasOperators() bool {
	return slices.ContainsFunc(s.store.Users(), func(u *dao.User) bool { return u.Role == domain.RoleOperator }) ||
		slices.ContainsFunc(s.store.Tickets(), func(t *dao.Ticket) bool { return t.Rights.Role == domain.RoleOperator })
}

// apiRights are those of the containers that may use the API. With no pool that has Admin, they have no role.
func (s state) apiRights() (rights domain.Rights) {
	for _, pool := range s.store.Pools() {
		if pool.Permissions.Admin {
			rights.Role, rights.Pools = domain.RoleOperator, append(rights.Pools, pool.ID)
		}
	}
	slices.Sort(rights.Pools)
	return rights
}

// checkAPIRights refuses a deed that would lead the caller to apiRights, unless they have those already.
func (s state) checkAPIRights(ctx context.Context, deed string) error {
	if rights := s.apiRights(); rights.Role != "" && !CallerOf(ctx).Covers(rights) {
		return beyondPools(ctx, "containers can use the API in every pool with the permission Admin, so only an admin of them all may "+deed)
	}
	return nil
}

// granted says what is not plain about the permissions that a pool gains.
func (s state) granted(old domain.Permissions, next *domain.Pool) (warnings []string) {
	if next.Permissions.DFS && !old.DFS {
		warnings = append(warnings, "the permission DFS is recorded, but does nothing: every pool may have volumes")
	}
	if others := s.apiRights().Pools; next.Permissions.Admin && !old.Admin && len(others) > 0 {
		warnings = append(warnings, fmt.Sprintf("the containers and hosts of %s and of %s can now act as operators in each other's pools, so review what is there already",
			next.ID, strings.Join(others, ", ")))
	}
	return warnings
}

// withdrawn names what goes on using the permissions that a pool loses.
func (s state) withdrawn(old, next *domain.Pool) []string {
	var paths []string
	dependants := s.dependants()
	for _, app := range s.store.Apps() {
		for path, service := range s.declared(app, dependants) {
			before, _ := old.Permissions.Lacks(service)
			if after, _ := next.Permissions.Lacks(service); service.PoolID == next.ID && before == "" && after != "" {
				paths = append(paths, path)
			}
		}
	}
	slices.Sort(paths)
	if paths = slices.Compact(paths); len(paths) == 0 {
		return nil
	}
	return []string{"nothing is stopped, so review what operators have put there already, which only admins may change from now on: " + firstOf(paths, 10)}
}

// awaitWithdrawal returns the refusal once there is one, or nil when ctx ends.
func (s state) awaitWithdrawal(ctx context.Context, allowed func() error) error {
	feed := s.store.Watch(dao.TopicPools)
	defer feed.Close()
	for {
		if err := allowed(); domain.KindOf(err) == domain.Forbidden {
			return err
		}
		select {
		case <-feed.Wake():
		case <-ctx.Done():
			return nil
		}
	}
}
