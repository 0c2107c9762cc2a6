package facade

import (
	"cmp"
	"context"

	"serviced/dao"
	"serviced/domain"
	"serviced/internal/pki"
	"serviced/internal/rpc"
)

const hostIDLength = 12

// JoinHost admits a host that shows a token, which may be a key file's.
func (m Members) JoinHost(ctx context.Context, request rpc.HostJoin) (*rpc.HostWelcome, error) {
	return m.admit(ctx, request, func(tx *dao.Tx, applicant pki.Applicant) (*domain.Host, error) {
		token, err := m.token(ctx, request.Secret)
		if err != nil {
			return nil, err
		}
		tx.NeedJoinToken(pki.SecretID(request.Secret))
		if token.HostID != "" {
			return m.register(ctx, tx, token, request, applicant)
		}
		return m.enter(tx, token.PoolID, request, applicant)
	})
}

// Enroll admits a host that runs in this master's own process, and so needs no token.
func (m Members) Enroll(ctx context.Context, poolID string, request rpc.HostJoin) (*rpc.HostWelcome, error) {
	return m.admit(ctx, request, func(tx *dao.Tx, applicant pki.Applicant) (*domain.Host, error) {
		return m.enter(tx, poolID, request, applicant)
	})
}

// admit certifies the applicant as the host that record finds or stores.
func (m Members) admit(ctx context.Context, request rpc.HostJoin, record func(*dao.Tx, pki.Applicant) (*domain.Host, error)) (*rpc.HostWelcome, error) {
	if err := domain.ValidateName("host name", request.Name); err != nil {
		return nil, err
	}
	applicant, err := pki.ReadRequest(request.CertRequest)
	if err != nil {
		return nil, domain.Errorf(domain.Invalid, "%v", err)
	}
	var host *domain.Host
	err = m.store.Update(ctx, func(tx *dao.Tx) (err error) {
		host, err = record(tx, applicant)
		return err
	})
	if err != nil {
		return nil, err
	}
	cluster := m.store.Cluster()
	cert, err := cluster.CA.Issue(applicant, rpc.HostName(host.ID))
	if err != nil {
		return nil, err
	}
	return &rpc.HostWelcome{
		ClusterID: cluster.ID, HostID: host.ID, PoolID: host.PoolID, NATAddress: host.NATAddress, CA: cluster.CA.Cert, Cert: cert,
		Password: cluster.HostPassword(host.ID), Epoch: m.store.Stamp().Epoch, Directory: m.directory(),
	}, nil
}

// enter makes a host of a machine. Its ID comes from its key, unless the CA has certified that key under another.
func (m Members) enter(tx *dao.Tx, poolID string, request rpc.HostJoin, applicant pki.Applicant) (*domain.Host, error) {
	_, formerID := rpc.Bearer(m.store.Cluster().CA.NameGiven(applicant, request.FormerCert))
	id := cmp.Or(formerID, applicant.KeyHash[:hostIDLength])
	switch known := m.store.Host(id); {
	case known != nil && known.KeyHash != applicant.KeyHash:
		return nil, domain.Errorf(domain.Conflict, "another host has the ID %s; start this one with an empty data directory", id)
	case known != nil && known.Removing:
		return nil, beingRemoved(id)
	case known != nil:
		return &known.Host, nil
	case m.store.Pool(poolID) == nil:
		return nil, noPool(poolID)
	}
	host := domain.Host{ID: id, PoolID: poolID, Name: request.Name, KeyHash: applicant.KeyHash, PublicKey: applicant.PublicKey, CreatedAt: now(), UpdatedAt: now()}
	tx.AddHost(host, domain.Report{Name: request.Name, Address: request.Address})
	return &host, nil
}

func beingRemoved(hostID string) error {
	return domain.Errorf(domain.Conflict, "host %s is being removed; join it again once it is gone from `serviced host list`", hostID)
}

// register gives a key file's host the applicant's key. That spends the file, but the same applicant may repeat it.
func (m Members) register(ctx context.Context, tx *dao.Tx, token *dao.JoinToken, request rpc.HostJoin, applicant pki.Applicant) (*domain.Host, error) {
	if err := m.sync(ctx); err != nil {
		return nil, err
	}
	old := m.store.Host(token.HostID)
	switch {
	case old == nil || old.Removing:
		return nil, domain.Errorf(domain.Unauthenticated, "the key file is for host %s, which was removed; add the machine again with `serviced host add`", token.HostID)
	case old.KeyHash == applicant.KeyHash:
		return &old.Host, nil
	case old.KeyHash != token.Replaces:
		return nil, domain.Errorf(domain.Unauthenticated, "the key file has been used already, by %s at %s; each machine needs its own from `serviced host add`",
			old.Report.Name, old.Report.Address)
	case old.Alive:
		return nil, domain.Errorf(domain.Conflict, "host %s is up at %s; stop its daemon there before another machine takes its place", old.Report.Name, old.Report.Address)
	}
	host := old.Host
	host.Name, host.KeyHash, host.PublicKey, host.Unregistered, host.UpdatedAt = cmp.Or(old.Name, request.Name), applicant.KeyHash, applicant.PublicKey, false, now()
	tx.SetHost(old, host)
	if old.Unregistered {
		tx.SetFirstReport(host.ID, domain.Report{Name: host.Name, Address: cmp.Or(host.NATAddress, request.Address)})
	}
	return &host, nil
}

// CheckKey refuses the holder of a key that a host no longer has.
func (m Members) CheckKey(ctx context.Context, hostID string, holder pki.Applicant) error {
	if !m.store.HasOtherKey(hostID, holder.KeyHash) {
		return nil
	}
	// This master may be behind the one that registered it.
	switch stale, err := m.store.Refresh(ctx); {
	case err != nil || !m.store.HasOtherKey(hostID, holder.KeyHash):
		return err
	case stale != "":
		return domain.Errorf(domain.Unavailable, "cannot tell whether host %s has that key: %s", hostID, stale)
	default:
		return domain.Errorf(domain.Unauthenticated, "host %s has been given another key; if this machine is to be that host, use `serviced key reset %[1]s`", hostID)
	}
}
