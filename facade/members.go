package facade

import (
	"context"
	"slices"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/internal/pki"
	"serviced/internal/rpc"
)

// Members is what masters do for other daemons: admit them, and tell hosts what to run and where things are.
type Members struct {
	state
	ownHistory
	hub            *routeHub
	reports        *reportDesk
	strays         *strays
	archive        Archive // nil if none is kept
	zooKeeper      []string
	zooKeeperTLS   pki.ClientTLS
	sessionTimeout time.Duration
}

func (m Members) directory() rpc.Directory {
	return rpc.Directory{Masters: m.store.MasterAddresses(), ZooKeeper: m.zooKeeper, ZooKeeperTLS: m.zooKeeperTLS, SessionTimeoutMillis: m.sessionTimeout.Milliseconds()}
}

// token looks a secret up in a coordinator that has been caught up with.
func (m Members) token(ctx context.Context, secret []byte) (*dao.JoinToken, error) {
	token, err := m.store.JoinToken(ctx, pki.SecretID(secret))
	if err == nil && (token == nil || token.Expires.Before(now())) {
		return nil, domain.Errorf(domain.Unauthenticated, "the join token has expired or is unknown, or was revoked; "+
			"make a new one with `serviced host token POOL`, or a new key file with `serviced key reset HOST`")
	}
	return token, err
}

// JoinMaster gives the cluster's secrets to a machine that shows a master's token.
func (m Members) JoinMaster(ctx context.Context, request rpc.MasterJoin) (*rpc.MasterWelcome, error) {
	if err := m.sync(ctx); err != nil {
		return nil, err
	}
	token, err := m.token(ctx, request.Secret)
	if err != nil {
		return nil, err
	}
	if !token.Master {
		return nil, domain.Errorf(domain.Unauthenticated,
			"that token admits hosts only; use it with `serviced agent --join`, or make a master's with `serviced host token POOL --master`")
	}
	cluster := m.store.Cluster()
	return &rpc.MasterWelcome{ClusterID: cluster.ID, Key: cluster.Key, CA: cluster.CA, PoolID: token.PoolID, Directory: m.directory()}, nil
}

// Hello tells a host where the servers are, and whether it is still a member.
func (m Members) Hello(ctx context.Context, hostID string) (*rpc.Greeting, error) {
	stale, err := m.store.Refresh(ctx)
	sure := err == nil && stale == "" && !slices.Contains(m.store.UnreadableHosts(), hostID)
	unknown := sure && m.store.Host(hostID) == nil
	if unknown {
		m.strays.note(hostID, now())
	}
	directory := m.directory()
	if !m.store.IsMember(hostID) {
		directory.ZooKeeperTLS = pki.ClientTLS{} // it holds a key
	}
	return &rpc.Greeting{Directory: directory, Sure: sure, Unknown: unknown, Epoch: m.store.Stamp().Epoch}, nil
}

// Spec evaluates an instance for the host that it is assigned to, and for no other.
func (m Members) Spec(ctx context.Context, hostID string, request domain.SpecRequest) (*domain.InstanceSpec, error) {
	if !m.assigned(hostID, request) {
		if err := m.sync(ctx); err != nil {
			return nil, err
		}
		if !m.assigned(hostID, request) {
			return nil, domain.Errorf(domain.NotFound, "that instance is not assigned to host %s", hostID)
		}
	}
	revision, err := m.store.Revision(ctx, request.App, request.Revision)
	if err != nil {
		return nil, err
	}
	if revision == nil {
		return nil, domain.Errorf(domain.NotFound, "the revision that it was placed from is no longer stored; run `serviced service restart`")
	}
	spec, err := revision.Tree.Spec(request.Service, request.Index)
	if err != nil {
		return nil, err
	}
	// This master may be behind the leader that placed it.
	if err := m.addAssignedData(spec, hostID, request); err != nil {
		if err := m.sync(ctx); err != nil {
			return nil, err
		}
		if err := m.addAssignedData(spec, hostID, request); err != nil {
			return nil, err
		}
	}
	if err := m.addSecretValues(ctx, spec); err != nil {
		return nil, err
	}
	if err := m.addPass(spec, hostID); err != nil {
		return nil, err
	}
	spec.LogTicket = m.logTicket(hostID, spec)
	return spec, nil
}

// addPass lets what runs from a spec on that host reach its application on other hosts.
func (s state) addPass(spec *domain.InstanceSpec, hostID string) (err error) {
	spec.Pass, err = s.store.Cluster().CA.NewPass(rpc.PassName(spec.AppID, hostID))
	return err
}

func (m Members) assigned(hostID string, request domain.SpecRequest) bool {
	host := m.store.Host(hostID)
	return host != nil && len(assignedTo(host, request)) > 0
}

func assignedTo(host *dao.Host, request domain.SpecRequest) (runs []domain.Assignment) {
	for _, a := range assignments(host) {
		if request == a.SpecRequest() {
			runs = append(runs, a)
		}
	}
	return runs
}
