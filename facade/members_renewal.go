package facade

import (
	"context"

	"serviced/domain"
	"serviced/internal/pki"
	"serviced/internal/rpc"
)

// Renew certifies a host's key again, and gives it new passes for its instances.
// It needs the coordinator, since only that can say that the host has not been removed.
// One that is being removed is still served, so that its volumes can be moved.
func (m Members) Renew(ctx context.Context, hostID string, holder pki.Applicant) (*rpc.Renewal, error) {
	if err := m.sync(ctx); err != nil {
		return nil, err
	}
	host := m.store.Host(hostID)
	if host == nil || !m.store.IsMember(hostID) || host.KeyHash != holder.KeyHash {
		return nil, domain.Errorf(domain.NotFound, "the cluster has no host %s with that key", hostID)
	}
	ca := m.store.Cluster().CA
	cert, err := ca.Issue(holder, rpc.HostName(hostID))
	if err != nil {
		return nil, err
	}
	renewal := &rpc.Renewal{Cert: cert, Passes: map[string]*domain.Pass{}}
	for _, a := range assignments(host) {
		if renewal.Passes[a.App] != nil {
			continue
		}
		if renewal.Passes[a.App], err = ca.NewPass(rpc.PassName(a.App, hostID)); err != nil {
			return nil, err
		}
	}
	return renewal, nil
}
