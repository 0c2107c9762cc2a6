package facade

import (
	"context"
	"crypto/subtle"
	"slices"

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

// isRestoredToken reports whether a token came with a backup.
func (s state) isRestoredToken(token string) bool {
	hash := []byte(pki.TokenHash(token))
	return slices.ContainsFunc(s.store.Credentials(), func(c dao.Credential) bool { return subtle.ConstantTimeCompare(hash, []byte(c.Hash)) == 1 })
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
		r.report.note("The admin token of cluster %s now works here too, with this cluster's CA. To end that: serviced credential revoke %[1]s", cluster)
	}
	return err
}

// Credentials lists the admin tokens of other clusters that this one accepts.
func (b Backups) Credentials(ctx context.Context) ([]api.Credential, error) {
	if err := b.refresh(ctx); err != nil {
		return nil, err
	}
	list := []api.Credential{}
	for _, credential := range b.store.Credentials() {
		list = append(list, api.Credential{Cluster: credential.Cluster, RestoredAt: credential.RestoredAt})
	}
	return list, nil
}

// Revoke stops accepting another cluster's admin token.
func (b Backups) Revoke(ctx context.Context, cluster string) (api.Result, error) {
	result, err := b.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		credentials := b.store.Credentials()
		i := slices.IndexFunc(credentials, func(c dao.Credential) bool { return c.Cluster == cluster })
		if i < 0 {
			return domain.Errorf(domain.NotFound, "no admin token of cluster %q was restored here; see `serviced credential list`", cluster)
		}
		tx.SetCredentials(slices.Delete(credentials, i, i+1))
		result.IDs = append(result.IDs, cluster)
		return nil
	})
	if err == nil {
		_ = b.sync(ctx) // so that this master refuses it from the next request on
	}
	return result, err
}
