package facade

import (
	"context"
	"errors"
	"net/netip"
	"regexp"
	"slices"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/pki"
)

const maxUsers = 1000

// userNamePattern leaves no two names that look alike in the audit record.
var userNamePattern = regexp.MustCompile(`^[a-z0-9][a-z0-9._@+-]{0,63}$`)

func checkUserName(name string) error {
	if !userNamePattern.MatchString(name) {
		return domain.Errorf(domain.Invalid, "user name %q must be 1 to 64 of a-z, 0-9 and . _ @ + -, starting with a letter or a digit", name)
	}
	if name == CallerOf(context.Background()).User {
		return domain.Errorf(domain.Invalid, "user name %q is how the audit record names the cluster itself; choose another", name)
	}
	return nil
}

func describeUser(user *dao.User) api.User {
	return api.User{Name: user.Name, Rights: user.Rights, CreatedAt: user.CreatedAt, UpdatedAt: user.UpdatedAt}
}

// Users lists the users by name.
func (a Access) Users(ctx context.Context) ([]api.User, error) {
	if err := a.refresh(ctx); err != nil {
		return nil, err
	}
	list := []api.User{}
	for _, user := range a.store.Users() {
		list = append(list, describeUser(user))
	}
	return list, nil
}

// AddUser makes a user.
func (a Access) AddUser(ctx context.Context, asked api.NewUser) (api.Result, error) {
	if err := errors.Join(checkUserName(asked.Name), checkRole(asked.Role)); err != nil {
		return api.Result{}, err
	}
	hash, err := a.passwords.hash(ctx, asked.Password)
	if err != nil {
		return api.Result{}, err
	}
	return a.enact(ctx, func(tx *dao.Tx, result *api.Result) error {
		rights, err := a.checkRights(asked.Rights)
		switch {
		case err != nil:
			return err
		case a.store.User(asked.Name) != nil:
			return domain.Errorf(domain.Conflict, "user %s exists already; change them with `serviced user set`", asked.Name)
		case len(a.store.Users()) >= maxUsers:
			return domain.Errorf(domain.Conflict, "the cluster has %d users, which is the most; remove one with `serviced user remove`", maxUsers)
		}
		at := now()
		tx.AddUser(dao.User{Name: asked.Name, Rights: rights, Password: hash, CreatedAt: at, UpdatedAt: at})
		result.IDs = append(result.IDs, asked.Name)
		return nil
	})
}

func (a Access) user(name string) (*dao.User, error) {
	if user := a.store.User(name); user != nil {
		return user, nil
	}
	return nil, domain.Errorf(domain.NotFound, "user %q not found", name)
}

// ChangeUser changes a user's rights or password. Their sessions and tokens obey at once.
func (a Access) ChangeUser(ctx context.Context, name string, change api.UserChange) (_ api.Result, err error) {
	var hash pki.PasswordHash
	if change.Password != nil {
		if hash, err = a.passwords.hash(ctx, *change.Password); err != nil {
			return api.Result{}, err
		}
	}
	return a.revoke(ctx, func(tx *dao.Tx, result *api.Result) error {
		user, err := a.user(name)
		if err != nil {
			return err
		}
		rights, err := a.changedRights(user.Rights, change)
		if err != nil || hash == "" && rights.Role == user.Role && slices.Equal(rights.Pools, user.Pools) {
			return err
		}
		result.IDs, result.Warnings = append(result.IDs, name), a.lastAdminWarning(user, rights)
		user.Rights, user.UpdatedAt = rights, now()
		if hash != "" {
			setPassword(tx, user, hash, "")
		} else {
			tx.SetUser(*user)
		}
		return nil
	})
}

// changedRights checks only the pools that the change names: one that the user has may have been removed since.
func (a Access) changedRights(rights domain.Rights, change api.UserChange) (domain.Rights, error) {
	set(&rights.Role, change.Role)
	if change.Pools == nil {
		return rights, checkRole(rights.Role)
	}
	return a.checkRights(domain.Rights{Role: rights.Role, Pools: *change.Pools})
}

// setPassword also ends the user's sessions and links, but for the one with the hash spared.
func setPassword(tx *dao.Tx, user *dao.User, hash pki.PasswordHash, spared string) {
	user.Password, user.UpdatedAt = hash, now()
	tx.SetUser(*user)
	tx.RemoveTickets(func(t *dao.Ticket) bool { return t.User == user.Name && t.Kind != dao.TicketToken && t.Hash != spared })
}

func (a Access) lastAdminWarning(user *dao.User, next domain.Rights) []string {
	isAdmin := func(rights domain.Rights) bool { return runsCluster(domain.Caller{Rights: rights}) }
	isOtherAdmin := func(other *dao.User) bool { return other.Name != user.Name && isAdmin(other.Rights) }
	if !isAdmin(user.Rights) || isAdmin(next) || slices.ContainsFunc(a.store.Users(), isOtherAdmin) {
		return nil
	}
	return []string{"no user is an admin of the whole cluster now; the token in a master's admin.conf still is"}
}

// RemoveUser removes a user, with their sessions and tokens.
func (a Access) RemoveUser(ctx context.Context, name string) (api.Result, error) {
	return a.revoke(ctx, func(tx *dao.Tx, result *api.Result) error {
		user, err := a.user(name)
		if err != nil {
			return err
		}
		tx.RemoveUser(user)
		result.IDs, result.Warnings = append(result.IDs, name), a.lastAdminWarning(user, domain.Rights{})
		return nil
	})
}

// ChangePassword changes the caller's own password, and ends their other sessions.
func (a Access) ChangePassword(ctx context.Context, change api.PasswordChange, from netip.Addr) (api.Result, error) {
	caller := CallerOf(ctx)
	if caller.Token != "" {
		return api.Result{}, domain.Errorf(domain.Invalid, "a token has no password; sign in as the user, or have an admin run `serviced user passwd NAME`")
	}
	// Not Unauthenticated, which would tell a client that its session has ended.
	errWrongOld := domain.Errorf(domain.Invalid, "the present password is wrong")
	old, err := a.verify(ctx, caller.User, change.Old, networkOf(from))
	if errors.Is(err, errWrongPassword) {
		return api.Result{}, errWrongOld
	}
	if err != nil {
		return api.Result{}, err
	}
	hash, err := a.passwords.hash(ctx, change.New)
	if err != nil {
		return api.Result{}, err
	}
	return a.revoke(ctx, func(tx *dao.Tx, result *api.Result) error {
		user := a.store.User(caller.User)
		if user == nil || user.Password != old {
			return errWrongOld
		}
		setPassword(tx, user, hash, caller.Ticket)
		result.IDs = append(result.IDs, user.Name)
		return nil
	})
}
