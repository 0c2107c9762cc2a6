package facade

import (
	"context"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/pki"
)

const maxCredentials = 100

// tokenHashes has those of all the admin tokens that the cluster accepts, by the cluster that made each.
func (s state) tokenHashes() map[string]string {
	own := s.store.Cluster()
	hashes := map[string]string{own.ID: pki.TokenHash(own.Key.AdminToken())}
	for _, credential := range s.store.Credentials() {
		hashes[credential.Cluster] = credential.Hash
	}
	return hashes
}

func (r *restore) putCredentials(ctx context.Context) error {
	if r.request.NoCredentials {
		return nil
	}
	result, err := r.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		credentials, known := r.store.Credentials(), r.tokenHashes()
		for _, cluster := range sortedNames(r.Records.Tokens) {
			if known[cluster] == "" {
				credentials, result.IDs = append(credentials, dao.Credential{Cluster: cluster, Hash: r.Records.Tokens[cluster], RestoredAt: now()}), append(result.IDs, cluster)
			}
		}
		if len(credentials) > maxCredentials {
			return domain.Errorf(domain.Conflict, "a cluster accepts the admin tokens of at most %d others; use --no-credentials", maxCredentials)
		}
		if len(result.IDs) > 0 {
			tx.SetCredentials(credentials)
		}
		return nil
	})
	for _, cluster := range result.IDs {
		r.report.note("The admin token of cluster %s now works here too, with this cluster's CA. To end that: serviced token revoke %[1]s", cluster)
	}
	return err
}
