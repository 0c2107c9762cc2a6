package facade

import (
	"context"
	"net/netip"
	"slices"
	"strings"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/pki"
)

const (
	linkLife    = 10 * time.Minute
	browserLife = 7 * 24 * time.Hour
	sessionLife = 30 * 24 * time.Hour
	// Beyond these, the oldest session or link makes way for a new one.
	maxSessionsEach = 20 // of one kind, in one share
	maxSessions     = 4000
	// maxNetworks is how many of a user's own networks are remembered.
	maxNetworks = 8
)

var (
	errWrongPassword = domain.Errorf(domain.Unauthenticated, "the name or the password is wrong")
	errSpentLink     = domain.Errorf(domain.Unauthenticated, "the link has expired or was used already; get another with `serviced ui`")
)

// SignedIn is a new session. Its Cookie is for a browser, and must stay out of the reply's body.
type SignedIn struct {
	api.Session
	Cookie string
}

// Login trades a password or a link's code for a session.
func (a Access) Login(ctx context.Context, login api.Login, from netip.Addr) (SignedIn, error) {
	switch {
	case login.Code != "" && login.Name == "" && login.Password == "":
		return a.redeem(ctx, login, networkOf(from))
	case login.Code == "" && login.Name != "" && login.Password != "":
		return a.loginByPassword(ctx, login, networkOf(from))
	default:
		return SignedIn{}, domain.Errorf(domain.Invalid, "sign in with a Name and a Password, or with a Code alone")
	}
}

func (a Access) loginByPassword(ctx context.Context, login api.Login, network string) (signedIn SignedIn, err error) {
	name := strings.ToLower(strings.TrimSpace(login.Name))
	hash, err := a.verify(ctx, name, login.Password, network)
	if err != nil {
		return SignedIn{}, err
	}
	_, err = a.enact(ctx, func(tx *dao.Tx, _ *api.Result) error {
		user := a.store.User(name)
		if user == nil || user.Password != hash {
			return errWrongPassword
		}
		others := slices.DeleteFunc(slices.Clone(user.Networks), func(known string) bool { return known == network })
		user.Networks = append([]string{network}, others[:min(len(others), maxNetworks-1)]...)
		tx.SetUser(*user) // which also fails if the password changes meanwhile
		signedIn, err = a.open(tx, dao.Ticket{User: name}, login.Browser)
		return err
	})
	return signedIn, err
}

// verify checks a password under the throttle, with the same work and answer whether or not there is such a user.
// It returns the hash that matched.
func (a Access) verify(ctx context.Context, name, password, network string) (pki.PasswordHash, error) {
	try := attempt{network: network, name: pki.TokenHash(name)}
	if user := a.store.User(name); user != nil && slices.Contains(user.Networks, network) {
		try.name = "" // strangers who use up the name's allowance do not keep its owner out
	}
	var hash pki.PasswordHash
	err := a.throttled(try, func() error {
		if err := a.refresh(ctx); err != nil {
			return err
		}
		if user := a.store.User(name); user != nil {
			hash = user.Password
		}
		matches, err := a.passwords.match(ctx, hash, password)
		if err == nil && !matches {
			return errWrongPassword
		}
		return err
	})
	return hash, err
}

// throttled counts the attempt only if it is refused as wrong.
func (a Access) throttled(try attempt, check func() error) error {
	if err := a.throttle.charge(try, time.Now()); err != nil {
		return err
	}
	err := check()
	if domain.KindOf(err) != domain.Unauthenticated {
		a.throttle.refund(try)
	}
	return err
}

func (a Access) redeem(ctx context.Context, login api.Login, network string) (signedIn SignedIn, err error) {
	spend := func(tx *dao.Tx, _ *api.Result) error {
		link := a.store.Ticket(pki.TokenHash(login.Code))
		if link == nil || link.Kind != dao.TicketLink || link.Expired(now()) {
			return errSpentLink
		}
		tx.RemoveTicket(link)
		signedIn, err = a.open(tx, dao.Ticket{User: link.User, Via: link.Via}, login.Browser)
		return err
	}
	if a.store.Cluster().Key.Issued(login.Code) { // no guess, so the way in for someone whose network is throttled
		_, err = a.enact(ctx, spend)
		return signedIn, err
	}
	return SignedIn{}, a.throttled(attempt{network: network}, func() error { return errSpentLink })
}

// open adds a session for the ticket's user or token.
func (a Access) open(tx *dao.Tx, ticket dao.Ticket, browser bool) (signedIn SignedIn, err error) {
	key := a.store.Cluster().Key
	secret, life := key.NewSecret(), sessionLife
	if browser {
		signedIn.Cookie, signedIn.Key, life = secret, key.NewSecret(), browserLife
		ticket.Kind, ticket.KeyHash = dao.TicketBrowser, pki.TokenHash(signedIn.Key)
	} else {
		signedIn.Token, ticket.Kind = secret, dao.TicketSession
	}
	a.addSession(tx, &ticket, secret, life)
	signedIn.Expires = ticket.Expires
	signedIn.Caller, err = a.holder(&ticket, now())
	return signedIn, err
}

// addSession completes a ticket that is not a token, and stores it.
func (a Access) addSession(tx *dao.Tx, ticket *dao.Ticket, secret string, life time.Duration) {
	ticket.Hash, ticket.CreatedAt = pki.TokenHash(secret), now()
	ticket.Expires = ticket.CreatedAt.Add(life)
	if token := a.store.Ticket(ticket.Via); token != nil && token.Expired(ticket.Expires) {
		ticket.Expires = token.Expires
	}
	for _, old := range displaced(a.store.Tickets(), ticket) {
		tx.RemoveTicket(old)
	}
	tx.AddTicket(*ticket)
}

// displaced picks, from tickets in order of age, those that must go to make room for a new session or link.
func displaced(tickets []*dao.Ticket, next *dao.Ticket) []*dao.Ticket {
	var own, sessions []*dao.Ticket
	for _, t := range tickets {
		if t.Kind == next.Kind && sameShare(t, next) {
			own = append(own, t)
		}
		if t.Kind != dao.TicketToken {
			sessions = append(sessions, t)
		}
	}
	switch {
	case len(own) >= maxSessionsEach:
		return own[:len(own)-maxSessionsEach+1]
	case len(tickets) >= maxSessions+maxTokens && len(sessions) > 0:
		return sessions[:1]
	default:
		return nil
	}
}

// sameShare counts all of a user's tokens as one, apart from the user: they can crowd out neither their user's sessions nor the cluster's.
func sameShare(a, b *dao.Ticket) bool {
	return a.User == b.User && (a.Via == b.Via || a.User != "" && a.Via != "" && b.Via != "")
}

// Link makes a link that signs one browser in as the caller.
func (a Access) Link(ctx context.Context) (api.SignInLink, error) {
	caller, code := CallerOf(ctx), a.store.Cluster().Key.NewSecret()
	var link dao.Ticket
	_, err := a.enact(ctx, func(tx *dao.Tx, _ *api.Result) error {
		if err := a.needCaller(tx, caller); err != nil {
			return err
		}
		link = dao.Ticket{Kind: dao.TicketLink, User: caller.User, Via: a.tokenBehind(caller)}
		a.addSession(tx, &link, code, linkLife)
		return nil
	})
	return api.SignInLink{Path: "/sign-in#code=" + code, Expires: link.Expires}, err
}

// needCaller makes a change that hands the caller's rights on depend on their still having them.
func (a Access) needCaller(tx *dao.Tx, caller domain.Caller) error {
	if caller.Ticket == containerTicket {
		return errContainerCredential
	}
	tx.Alone()
	_, err := a.caller(caller.Ticket, now())
	return err
}

// tokenBehind is the hash of the token that the caller acts as. It is empty for a user who has signed in.
func (a Access) tokenBehind(caller domain.Caller) string {
	if ticket := a.store.Ticket(caller.Ticket); ticket != nil && ticket.Kind != dao.TicketToken {
		return ticket.Via
	}
	return caller.Ticket
}

// Logout ends the caller's session. A token is left as it is.
func (a Access) Logout(ctx context.Context) (api.Result, error) {
	caller := CallerOf(ctx)
	return a.revoke(ctx, func(tx *dao.Tx, result *api.Result) error {
		switch session := a.store.Ticket(caller.Ticket); {
		case session != nil && session.Kind != dao.TicketToken:
			tx.RemoveTicket(session)
			result.IDs = append(result.IDs, ticketID(session))
		case caller.Token != "":
			result.Warnings = append(result.Warnings, "a token has no session to end, so it still works; see `serviced token revoke`")
		}
		return nil
	})
}
