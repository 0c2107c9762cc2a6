package facade

import (
	"context"
	"crypto/subtle"
	"slices"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/pki"
)

// adminToken is the name of the token in admin.conf.
const adminToken = "admin"

var (
	errBadToken = domain.Errorf(domain.Unauthenticated,
		"the token has expired, was revoked or is not this cluster's; run `serviced login`, or use the one in a master's admin.conf")
	errSignedOut     = domain.Errorf(domain.Unauthenticated, "the session has ended; sign in again")
	errNoCommonPool  = domain.Errorf(domain.Unauthenticated, "the token's user no longer has rights in any of its pools")
	errRightsChanged = domain.Errorf(domain.Forbidden, "your rights have changed; try again")
)

// Access says who a caller is, and keeps the users, tokens and sessions by which it knows.
type Access struct {
	state
	passwords passwords
	throttle  *throttle
	keyPairs  *keyPairs
}

func newAccess(s state) Access {
	return Access{state: s, passwords: newPasswords(), throttle: newThrottle(), keyPairs: &keyPairs{byName: map[string]keyPair{}}}
}

// ClusterID tells this cluster from others on the same machine.
func (a Access) ClusterID() string { return a.store.Cluster().ID }

// Bearer says whose token this is.
func (a Access) Bearer(ctx context.Context, secret string) (domain.Caller, error) {
	hash := pki.TokenHash(secret)
	return a.recognize(ctx, secret, func() (domain.Caller, error) {
		if t := a.store.Ticket(hash); t != nil && t.Kind != dao.TicketToken && t.Kind != dao.TicketSession {
			return domain.Caller{}, errBadToken
		}
		return a.caller(hash, now())
	})
}

// Browser says whose cookie and key these are.
func (a Access) Browser(ctx context.Context, cookie, key string) (domain.Caller, error) {
	hash := pki.TokenHash(cookie)
	return a.recognize(ctx, cookie, func() (domain.Caller, error) {
		if t := a.store.Ticket(hash); t == nil || t.Kind != dao.TicketBrowser || !sameHash(t.KeyHash, pki.TokenHash(key)) {
			return domain.Caller{}, errSignedOut
		}
		return a.caller(hash, now())
	})
}

// recognize answers from the cache if it can. It refuses a secret of the cluster's own only once it has
// caught up, since another master may have made it just now.
func (a Access) recognize(ctx context.Context, secret string, look func() (domain.Caller, error)) (domain.Caller, error) {
	caller, refusal := look()
	mayBeKnown := a.store.Cluster().Key.Issued(secret) || pki.IsSecret(secret) && !a.store.Connected()
	if refusal == nil || !mayBeKnown {
		return caller, refusal
	}
	stale, err := a.store.Refresh(ctx)
	if err != nil {
		return domain.Caller{}, err
	}
	if caller, refusal = look(); refusal != nil && stale != "" {
		return domain.Caller{}, domain.Errorf(domain.Unavailable, "cannot check the credential: %s", stale)
	}
	return caller, refusal
}

func sameHash(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

// caller is who holds the secret with that hash, with the rights that they have at that moment.
func (a Access) caller(hash string, at time.Time) (domain.Caller, error) {
	ticket := a.store.Ticket(hash)
	if ticket == nil {
		return a.admin(hash)
	}
	return a.holder(ticket, at)
}

// admin knows this cluster's admin token, and those that came with backups.
func (a Access) admin(hash string) (domain.Caller, error) {
	for cluster, known := range a.tokenHashes() {
		if !sameHash(hash, known) {
			continue
		}
		caller := domain.Caller{Token: adminToken, Rights: domain.Rights{Role: domain.RoleAdmin}, Ticket: hash}
		if cluster != a.ClusterID() {
			caller.Token = restoredTokenName(cluster)
		}
		return caller, nil
	}
	return domain.Caller{}, errBadToken
}

func (a Access) holder(ticket *dao.Ticket, at time.Time) (domain.Caller, error) {
	ended := errSignedOut
	if ticket.Kind == dao.TicketToken {
		ended = errBadToken
	}
	if ticket.Expired(at) {
		return domain.Caller{}, ended
	}
	if ticket.Via != "" {
		caller, err := a.caller(ticket.Via, at)
		if err != nil {
			return domain.Caller{}, ended
		}
		caller.Ticket = ticket.Hash
		return caller, nil
	}
	caller := domain.Caller{User: ticket.User, Token: ticket.Name, Rights: ticket.Rights, Ticket: ticket.Hash}
	switch user := a.store.User(ticket.User); {
	case ticket.Kind == dao.TicketToken && ticket.User == "":
	case user == nil:
		return domain.Caller{}, ended
	case ticket.Kind != dao.TicketToken:
		caller.Rights = user.Rights
	default:
		var some bool
		if caller.Rights, some = ticket.Rights.Within(user.Rights); !some {
			return domain.Caller{}, errNoCommonPool
		}
	}
	return caller, nil
}

// Me is the caller.
func (Access) Me(ctx context.Context) (domain.Caller, error) { return CallerOf(ctx), nil }

// While returns a context that ends, with the reason as its cause, once the caller's credential does or their rights change.
func (a Access) While(ctx context.Context, caller domain.Caller) (context.Context, context.CancelFunc) {
	ctx, end := context.WithCancelCause(ctx)
	if caller.Ticket != "" && caller.Ticket != a.tokenHashes()[a.ClusterID()] {
		go func() { end(a.awaitLapse(ctx, caller)) }()
	}
	return ctx, func() { end(nil) }
}

// lapse says why a caller who was let in would not be now, or not with the same rights.
func (a Access) lapse(was domain.Caller) error {
	if was.Ticket == containerTicket {
		if !slices.Equal(a.apiRights().Pools, was.Pools) {
			return errRightsChanged
		}
		return nil
	}
	is, err := a.caller(was.Ticket, now())
	if err == nil && (is.Role != was.Role || !slices.Equal(is.Pools, was.Pools)) {
		return errRightsChanged
	}
	return err
}

func (a Access) awaitLapse(ctx context.Context, was domain.Caller) error {
	feed := a.store.Watch(dao.TopicAccess | dao.TopicPools)
	defer feed.Close()
	for {
		if err := a.lapse(was); err != nil {
			return err
		}
		var expiry <-chan time.Time
		if ticket := a.store.Ticket(was.Ticket); ticket != nil && !ticket.Expires.IsZero() {
			expiry = time.After(time.Until(ticket.Expires))
		}
		select {
		case <-feed.Wake():
		case <-expiry:
		case <-ctx.Done():
			return nil
		}
	}
}

// enact makes one change, and sees that this master obeys it from the next request on.
func (a Access) enact(ctx context.Context, build func(*dao.Tx, *api.Result) error) (api.Result, error) {
	result, err := a.update(ctx, build)
	if err == nil {
		_ = a.sync(ctx) // the change is made, and its news is on the way whatever this says
	}
	return result, err
}

// revoke is enact for a change that may end credentials or lessen rights, which every master is to obey before it returns.
func (a Access) revoke(ctx context.Context, build func(*dao.Tx, *api.Result) error) (api.Result, error) {
	result, err := a.update(ctx, build)
	if err == nil && len(result.IDs) > 0 {
		result.Warnings = append(result.Warnings, a.spread(ctx)...)
	}
	return result, err
}

// checkRights gives rights in the form in which they are stored.
func (a Access) checkRights(rights domain.Rights) (domain.Rights, error) {
	if err := checkRole(rights.Role); err != nil {
		return rights, err
	}
	for _, id := range rights.Pools {
		if a.store.Pool(id) == nil {
			return rights, domain.Errorf(domain.Invalid, "there is no pool %q; see `serviced pool list`", id)
		}
	}
	rights.Pools = slices.Compact(slices.Sorted(slices.Values(rights.Pools)))
	return rights, nil
}

func checkRole(role domain.Role) error {
	if !slices.Contains(domain.Roles(), role) {
		return domain.Errorf(domain.Invalid, "the role must be viewer, operator or admin, not %q", role)
	}
	return nil
}

// runsCluster reports whether the caller may manage users, and everyone's tokens.
func runsCluster(caller domain.Caller) bool {
	return caller.Covers(domain.Rights{Role: domain.RoleAdmin})
}
