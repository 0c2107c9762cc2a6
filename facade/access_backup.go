package facade

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/archive"
	"serviced/internal/pki"
)

// backUpAccess gives the users and the API tokens. Sessions stay behind.
func (s state) backUpAccess() (users []archive.User, tokens []archive.Token) {
	for _, user := range s.store.Users() {
		users = append(users, archive.User{Name: user.Name, Rights: user.Rights, Password: user.Password, CreatedAt: user.CreatedAt})
	}
	for _, t := range s.liveTokens() {
		tokens = append(tokens, archive.Token{Hash: t.Hash, Name: t.Name, User: t.User, Rights: t.Rights, CreatedAt: t.CreatedAt, Expires: t.Expires})
	}
	return users, tokens
}

func (r *restore) checkAccess() error {
	seen := map[string]bool{}
	for _, user := range r.Records.Users {
		if err := errors.Join(checkUserName(user.Name), checkRole(user.Role), user.Password.Validate()); err != nil {
			return fmt.Errorf("user %q: %w", user.Name, err)
		}
		seen["user "+user.Name] = true
	}
	for _, token := range r.Records.APITokens {
		if err := errors.Join(checkTokenName(token.Name), checkRole(token.Role)); err != nil {
			return fmt.Errorf("token %q: %w", token.Name, err)
		}
		if !pki.IsTokenHash(token.Hash) {
			return domain.Errorf(domain.Invalid, "token %q: its hash is damaged", token.Name)
		}
		seen["token "+token.Hash] = true
	}
	if len(seen) < len(r.Records.Users)+len(r.Records.APITokens) {
		return domain.Errorf(domain.Invalid, "a user or a token is listed twice")
	}
	return nil
}

// putAccess adds the users and tokens that the cluster lacks.
func (r *restore) putAccess(ctx context.Context) error {
	if r.request.NoCredentials {
		return nil
	}
	users, err := r.putUsers(ctx)
	if err != nil {
		return err
	}
	if len(users) > 0 {
		r.report.note("These users sign in with the passwords that they had then: %s", strings.Join(users, ", "))
	}
	tokens, err := r.putTokens(ctx)
	if err == nil && len(tokens) > 0 {
		r.report.note("These API tokens work here, even if they were revoked after the backup: %s", strings.Join(tokens, ", "))
	}
	return err
}

func (r *restore) putUsers(ctx context.Context) (added []string, err error) {
	err = r.change(ctx, func(tx *dao.Tx, result *api.Result) error {
		added = nil
		for _, user := range r.Records.Users {
			switch here := r.store.User(user.Name); {
			case here == nil:
				tx.AddUser(dao.User{Name: user.Name, Rights: user.Rights, Password: user.Password, CreatedAt: user.CreatedAt, UpdatedAt: now()})
				added = append(added, user.Name)
			case !here.CreatedAt.Equal(user.CreatedAt):
				result.Warnings = append(result.Warnings, keptAsItIs("user", user.Name)+", without the backup's tokens")
			}
		}
		if len(r.store.Users())+len(added) > maxUsers {
			return domain.Errorf(domain.Conflict, "a cluster has at most %d users; use --no-credentials", maxUsers)
		}
		return nil
	})
	return added, err
}

func (r *restore) putTokens(ctx context.Context) (added []string, err error) {
	err = r.change(ctx, func(tx *dao.Tx, result *api.Result) error {
		added = nil
		tx.Alone()
		tokens := r.liveTokens()
		for _, t := range r.Records.APITokens {
			ticket := dao.Ticket{Hash: t.Hash, Kind: dao.TicketToken, Name: t.Name, User: t.User, Rights: t.Rights, CreatedAt: t.CreatedAt, Expires: t.Expires}
			if r.store.Ticket(t.Hash) != nil || ticket.Expired(now()) || t.User != "" && !r.isSameUser(t.User) {
				continue
			}
			if err := roomForToken(tokens, &ticket); err != nil {
				result.Warnings = append(result.Warnings, fmt.Sprintf("token %s is not restored: %v", t.Name, err))
				continue
			}
			tx.AddTicket(ticket)
			tokens, added = append(tokens, &ticket), append(added, t.Name)
		}
		return nil
	})
	return added, err
}

// isSameUser tells the backup's user from a namesake here, in whose name the backup's tokens must not act.
func (r *restore) isSameUser(name string) bool {
	here := r.store.User(name)
	return here != nil && slices.ContainsFunc(r.Records.Users, func(u archive.User) bool { return u.Name == name && u.CreatedAt.Equal(here.CreatedAt) })
}
