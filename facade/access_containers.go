package facade

import (
	"context"
	"slices"
	"strconv"

	"serviced/dao"
	"serviced/domain"
	"serviced/internal/rpc"
)

// containerTicket marks a caller that is a container. No secret has it as its hash.
const containerTicket = "container"

var errContainerCredential = domain.Errorf(domain.Forbidden, "a container cannot make a credential, which would outlast its pool's permission")

// Container says who a container is, if its pool has the permission Admin. With a refusal it may still give a name, but no role.
func (a Access) Container(ctx context.Context, from rpc.Container) (domain.Caller, error) {
	if err := a.refresh(ctx); err != nil {
		return domain.Caller{}, err
	}
	host := a.store.Host(from.HostID)
	if host == nil {
		return domain.Caller{}, notMember(from.HostID)
	}
	name, err := a.containerName(ctx, host, from)
	if err != nil {
		return domain.Caller{}, err
	}
	// A user's name has no space, so this is nobody else's.
	caller, rights := domain.Caller{User: name, Ticket: containerTicket}, a.apiRights()
	if !slices.Contains(rights.Pools, host.PoolID) {
		return caller, domain.Errorf(domain.Forbidden,
			"the containers of pool %[1]s may not use the API; to allow it, an admin runs `serviced pool set-permission %[1]s --admin`", host.PoolID)
	}
	caller.Rights = rights
	return caller, nil
}

// containerName takes a host's word only for what it was given to run, or could be given a shell of.
func (a Access) containerName(ctx context.Context, host *dao.Host, from rpc.Container) (string, error) {
	unknown := domain.Errorf(domain.Forbidden, "this container no longer belongs on host %s", host.Report.Name)
	if from.Shell {
		app := a.store.App(from.App)
		if app == nil || app.Tree.Service(from.Service) == nil || app.Tree.Service(from.Service).PoolID != host.PoolID {
			return "", unknown
		}
		return "shell of " + app.Tree.Path(from.Service), nil
	}
	for _, assigned := range assignments(host) {
		if assigned.App != from.App || assigned.Service != from.Service || assigned.Index != from.Index {
			continue
		}
		revision, err := a.store.Revision(ctx, assigned.App, assigned.Revision)
		if err != nil {
			return "", err
		}
		path := from.Service
		if revision != nil && revision.Tree.Service(from.Service) != nil {
			path = revision.Tree.Path(from.Service)
		}
		return "service " + path + "/" + strconv.Itoa(from.Index), nil
	}
	return "", unknown
}
