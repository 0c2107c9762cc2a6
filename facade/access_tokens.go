package facade

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/domain/template"
	"serviced/internal/pki"
)

const (
	maxTokens       = 1000
	maxTokensOfUser = 50
	ticketIDDigits  = 12
)

func ticketID(ticket *dao.Ticket) string { return ticket.Hash[:min(len(ticket.Hash), ticketIDDigits)] }

func restoredTokenName(cluster string) string { return adminToken + " of cluster " + cluster }

func describeToken(t *dao.Ticket) api.Token {
	return api.Token{ID: ticketID(t), Name: t.Name, User: t.User, Rights: t.Rights, CreatedAt: t.CreatedAt, Expires: t.Expires}
}

// liveTokens lists the API tokens that have not expired, oldest first.
func (s state) liveTokens() []*dao.Ticket {
	at := now()
	return slices.DeleteFunc(s.store.Tickets(), func(t *dao.Ticket) bool { return t.Kind != dao.TicketToken || t.Expired(at) })
}

// token is an API token, or the admin token of a cluster whose backup was restored here.
type token struct {
	api.Token
	hash string
}

// tokensOf lists what a caller may see and revoke: an admin all, a user their own, and any other token only itself.
func (a Access) tokensOf(caller domain.Caller) []*token {
	var tokens []*token
	itself := a.tokenBehind(caller)
	for _, t := range a.liveTokens() {
		if runsCluster(caller) || t.Hash == itself || caller.Token == "" && t.User == caller.User {
			tokens = append(tokens, &token{Token: describeToken(t), hash: t.Hash})
		}
	}
	if runsCluster(caller) {
		for _, c := range a.store.Credentials() {
			restored := api.Token{ID: c.Cluster, Name: restoredTokenName(c.Cluster), Rights: domain.Rights{Role: domain.RoleAdmin}, CreatedAt: c.RestoredAt}
			tokens = append(tokens, &token{Token: restored, hash: c.Hash})
		}
	}
	return tokens
}

// Tokens lists the tokens that the caller may revoke, less their secrets.
func (a Access) Tokens(ctx context.Context) ([]api.Token, error) {
	if err := a.refresh(ctx); err != nil {
		return nil, err
	}
	list := []api.Token{}
	for _, t := range a.tokensOf(CallerOf(ctx)) {
		list = append(list, t.Token)
	}
	slices.SortFunc(list, func(a, b api.Token) int { return cmp.Or(cmp.Compare(a.User, b.User), cmp.Compare(a.Name, b.Name)) })
	return list, nil
}

func checkTokenName(name string) error {
	if name == adminToken || strings.HasPrefix(name, restoredTokenName("")) {
		return domain.Errorf(domain.Invalid, "token name %q is kept for the token in admin.conf; choose another", name)
	}
	return domain.ValidateName("token name", name)
}

// CreateToken makes a token of the caller's. Without pools it has the caller's.
func (a Access) CreateToken(ctx context.Context, asked api.NewToken) (api.IssuedToken, error) {
	caller := CallerOf(ctx)
	ttl, ttlErr := template.ParseTTL(cmp.Or(asked.TTL, "0"))
	if err := errors.Join(checkTokenName(asked.Name), checkRole(asked.Role), ttlErr); err != nil {
		return api.IssuedToken{}, err
	}
	if !asked.Limited() {
		asked.Pools = caller.Pools
	}
	if !caller.Covers(asked.Rights) {
		return api.IssuedToken{}, domain.Errorf(domain.Forbidden, "a token cannot have rights that you lack; see `serviced whoami`")
	}
	secret := a.store.Cluster().Key.NewSecret()
	ticket := dao.Ticket{Hash: pki.TokenHash(secret), Kind: dao.TicketToken, Name: asked.Name, User: caller.User}
	_, err := a.enact(ctx, func(tx *dao.Tx, _ *api.Result) (err error) {
		if err := a.needCaller(tx, caller); err != nil {
			return err
		}
		if a.store.Ticket(a.tokenBehind(caller)) != nil {
			return domain.Errorf(domain.Forbidden, "an API token cannot make another, which would outlast it; run `serviced login`, or use a master's admin.conf")
		}
		if ticket.Rights, err = a.checkRights(asked.Rights); err != nil {
			return err
		}
		ticket.CreatedAt, ticket.Expires = lifetime(ttl)
		tx.AddTicket(ticket)
		return roomForToken(a.liveTokens(), &ticket)
	})
	if err != nil {
		return api.IssuedToken{}, err
	}
	return api.IssuedToken{Token: describeToken(&ticket), Secret: secret}, nil
}

// lifetime starts now, and with a ttl of 0 has no end.
func lifetime(ttl time.Duration) (start, end time.Time) {
	if start = now(); ttl > 0 {
		end = start.Add(ttl)
	}
	return start, end
}

func roomForToken(tokens []*dao.Ticket, next *dao.Ticket) error {
	const advice = "revoke one with `serviced token revoke`"
	own := slices.DeleteFunc(slices.Clone(tokens), func(t *dao.Ticket) bool { return t.User != next.User })
	switch {
	case slices.ContainsFunc(own, func(t *dao.Ticket) bool { return t.Name == next.Name }):
		return domain.Errorf(domain.Conflict, "there is a token named %q already; choose another name, or revoke that one", next.Name)
	case next.User != "" && len(own) >= maxTokensOfUser:
		return domain.Errorf(domain.Conflict, "user %s has %d tokens, which is the most; %s", next.User, maxTokensOfUser, advice)
	case len(tokens) >= maxTokens:
		return domain.Errorf(domain.Conflict, "the cluster has %d tokens, which is the most; %s", maxTokens, advice)
	default:
		return nil
	}
}

// RevokeToken ends a token, and the sessions that its links began. It is named by ID, or by a name that only it has.
func (a Access) RevokeToken(ctx context.Context, name string) (api.Result, error) {
	if name == adminToken {
		return api.Result{}, domain.Errorf(domain.Invalid, "the token in admin.conf comes from the cluster key, and cannot be revoked")
	}
	return a.revoke(ctx, func(tx *dao.Tx, result *api.Result) error {
		revoked, err := pick("token", name, a.tokensOf(CallerOf(ctx)), func(t *token) (string, string) { return t.ID, t.Name })
		if err != nil {
			return err
		}
		if a.store.Ticket(revoked.hash) == nil {
			tx.SetCredentials(slices.DeleteFunc(a.store.Credentials(), func(c dao.Credential) bool { return c.Cluster == revoked.ID }))
		}
		tx.RemoveTickets(func(t *dao.Ticket) bool { return t.Hash == revoked.hash || t.Via == revoked.hash })
		result.IDs = append(result.IDs, revoked.ID)
		return nil
	})
}
