package facade

import (
	"cmp"
	"context"
	"slices"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/pki"
)

const (
	defaultTokenLife = time.Hour
	maxTokenLife     = 366 * 24 * time.Hour
)

// Token makes a join token.
func (h Hosts) Token(ctx context.Context, request api.TokenRequest) (api.JoinToken, error) {
	if request.Master && CallerOf(ctx).Limited() {
		return api.JoinToken{}, beyondPools(ctx, "a master has a say in every pool")
	}
	life, err := tokenLife(request.TTLSeconds, defaultTokenLife)
	if err != nil {
		return api.JoinToken{}, err
	}
	var made api.JoinToken
	err = h.transact(ctx, func(tx *dao.Tx) (err error) {
		made, err = h.issue(ctx, tx, dao.JoinToken{PoolID: cmp.Or(request.PoolID, domain.DefaultPool), Master: request.Master}, life)
		return err
	})
	if err != nil {
		return api.JoinToken{}, err
	}
	return made, nil
}

func tokenLife(seconds int64, usual time.Duration) (time.Duration, error) {
	if seconds < 0 || seconds > int64(maxTokenLife.Seconds()) {
		return 0, domain.Errorf(domain.Invalid, "a token must last between a second and a year")
	}
	return cmp.Or(time.Duration(seconds)*time.Second, usual), nil
}

// issue stores a token for a grant, if the caller may let a machine into its pool.
func (h Hosts) issue(ctx context.Context, tx *dao.Tx, grant dao.JoinToken, life time.Duration) (api.JoinToken, error) {
	if h.embedded {
		return api.JoinToken{}, domain.Errorf(domain.Conflict,
			"this cluster runs on the embedded coordinator, which serves one machine; more hosts need ZooKeeper: start the master with `serviced server --zk HOST:PORT,...`")
	}
	pool := h.pool(ctx, grant.PoolID)
	if pool == nil {
		return api.JoinToken{}, noPool(grant.PoolID)
	}
	if pool.Permissions.Admin { // a host can speak for its containers
		if err := h.checkAPIRights(ctx, "add a host to pool "+pool.ID); err != nil {
			return api.JoinToken{}, err
		}
	}
	grant.By, grant.CreatedAt, grant.Expires = CallerOf(ctx).String(), now(), now().Add(life)
	token := pki.NewToken(h.store.Cluster().CA.Cert, h.store.MasterAddresses())
	tx.AddToken(pki.SecretID(token.Secret), grant)
	made := describeJoinToken(pki.SecretID(token.Secret), &grant)
	made.Token = token.String()
	return made, nil
}

func describeJoinToken(hash string, t *dao.JoinToken) api.JoinToken {
	return api.JoinToken{ID: hash[:min(len(hash), api.JoinTokenIDLength)], PoolID: t.PoolID, Master: t.Master, HostID: t.HostID, By: t.By, CreatedAt: t.CreatedAt, Expires: t.Expires}
}

// joinTokens are those that still work and that the caller could have made, by the hash of their secrets.
func (s state) joinTokens(ctx context.Context) (map[string]api.JoinToken, error) {
	stored, err := s.store.JoinTokens(ctx)
	caller, tokens := CallerOf(ctx), map[string]api.JoinToken{}
	for hash, token := range stored {
		if token.Expires.After(now()) && !s.spent(token) && caller.Reaches(token.PoolID) && (!token.Master || !caller.Limited()) {
			tokens[hash] = describeJoinToken(hash, token)
		}
	}
	return tokens, err
}

// Tokens lists the join tokens that still work, oldest first.
func (h Hosts) Tokens(ctx context.Context) ([]api.JoinToken, error) {
	if err := h.sync(ctx); err != nil {
		return nil, err
	}
	tokens, err := h.joinTokens(ctx)
	list := make([]api.JoinToken, 0, len(tokens))
	for _, token := range tokens {
		list = append(list, token)
	}
	slices.SortFunc(list, func(a, b api.JoinToken) int { return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID)) })
	return list, err
}

// RevokeToken ends a join token. No master caches those, so it holds on all of them at once.
func (h Hosts) RevokeToken(ctx context.Context, id string) (api.Result, error) {
	return h.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		tokens, err := h.joinTokens(ctx)
		if err != nil {
			return err
		}
		for hash, token := range tokens {
			if token.ID == id {
				tx.RemoveJoinToken(hash)
				result.IDs = append(result.IDs, id)
			}
		}
		if len(result.IDs) == 0 {
			return domain.Errorf(domain.NotFound, "no join token that still works has that ID; see `serviced host list-tokens`")
		}
		return nil
	})
}
