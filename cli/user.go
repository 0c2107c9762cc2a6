package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"serviced/cli/internal/conf"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/web/client"
)

func userCommand() *cli.Command {
	return &cli.Command{
		Name:  "user",
		Usage: "Manage the people who may sign in",
		Subcommands: []*cli.Command{{
			Name: "add", ArgsUsage: "NAME",
			Usage:       "Add a user, and ask for their password",
			Description: "A viewer looks, an operator runs applications, and an admin runs the cluster.",
			Flags:       []cli.Flag{roleFlag(domain.RoleViewer), poolsFlag(), passwordFlag()},
			Action:      remote(addUser),
		}, {
			Name:   "list",
			Usage:  "List the users and their rights",
			Flags:  listFlags(userTable()),
			Action: listAll(userTable(), (*client.Client).Users),
		}, {
			Name: "set", ArgsUsage: "NAME",
			Usage:       "Change a user's role or pools",
			Description: "Their sessions and tokens obey at once.",
			Flags:       []cli.Flag{roleFlag(""), poolsFlag(), &cli.BoolFlag{Name: "all-pools", Usage: "lift the limit to pools"}},
			Action:      remote(setUser),
		}, {
			Name: "passwd", ArgsUsage: "[NAME]",
			Usage: "Change your own password, or as an admin that of the named user",
			Description: "It ends the user's other sessions, and leaves their tokens.\n" +
				"Without NAME, --password-stdin reads two lines: the present password, and the new one.",
			Flags:  []cli.Flag{passwordFlag()},
			Action: remote(changePassword),
		}, {
			Name: "remove", Aliases: []string{"rm"}, ArgsUsage: "NAME...",
			Usage:  "Remove users, with their sessions and tokens",
			Action: remote(func(s *session) error { return s.forEachArg(s.cluster.RemoveUser) }),
		}},
	}
}

func roleFlag(usual domain.Role) cli.Flag {
	return &cli.StringFlag{Name: "role", Value: string(usual), Usage: "the `ROLE`: viewer, operator or admin"}
}

func poolsFlag() cli.Flag {
	return &cli.StringSliceFlag{Name: "pool", Usage: "limit the role to this `POOL`; may be repeated"}
}

// rights reads --role and --pool. An empty pool is refused, since an unset shell variable would otherwise lift the limit.
func (s *session) rights() (domain.Rights, error) {
	rights := domain.Rights{Role: domain.Role(strings.ToLower(s.String("role")))}
	if s.IsSet("role") && !rights.Role.Covers(domain.RoleViewer) {
		return rights, usageErrorf("--role must be viewer, operator or admin, not %q", s.String("role"))
	}
	rights.Pools = s.StringSlice("pool")
	if s.IsSet("pool") && len(conf.SplitList(strings.Join(rights.Pools, ","))) == 0 {
		return rights, usageErrorf("--pool is empty")
	}
	return rights, nil
}

func poolsOf(rights domain.Rights) string { return cmp.Or(strings.Join(rights.Pools, ","), "all") }

func userTable() table[api.User] {
	return table[api.User]{
		empty: "no users found; add one with: serviced user add NAME --role ROLE",
		columns: []column[api.User]{
			{"Name", func(u api.User) string { return u.Name }},
			{"Role", func(u api.User) string { return string(u.Role) }},
			{"Pools", func(u api.User) string { return poolsOf(u.Rights) }},
			{"Created", func(u api.User) string { return timestamp(u.CreatedAt) }},
			{"Updated", func(u api.User) string { return timestamp(u.UpdatedAt) }},
		},
	}
}

func addUser(s *session) (err error) {
	user := api.NewUser{Name: s.arg(0)}
	if user.Rights, err = s.rights(); err != nil {
		return err
	}
	if user.Password, err = s.passwords().fresh("Password for " + user.Name); err != nil {
		return err
	}
	if err := s.report(s.cluster.AddUser(s.ctx, user)); err != nil {
		return err
	}
	s.notef("They sign in to the web UI, or with: %s login %s --user %s --fingerprint %s",
		programName, shellWord(s.cluster.Master()), shellWord(user.Name), fingerprint(s.location.CA))
	return nil
}

func setUser(s *session) error {
	rights, err := s.rights()
	if err != nil {
		return err
	}
	var change api.UserChange
	if s.IsSet("role") {
		change.Role = &rights.Role
	}
	switch all := s.Bool("all-pools"); {
	case all && rights.Limited():
		return usageErrorf("give --pool or --all-pools, not both")
	case all:
		change.Pools = &[]string{}
	case rights.Limited():
		change.Pools = &rights.Pools
	case change.Role == nil:
		return usageErrorf("say what to change, with --role, --pool or --all-pools")
	}
	return s.report(s.cluster.ChangeUser(s.ctx, s.arg(0), change))
}

func changePassword(s *session) (err error) {
	var change api.PasswordChange
	passwords := s.passwords()
	if s.NArg() == 0 {
		if change.Old, err = passwords.known("Present password"); err != nil {
			return err
		}
	}
	if change.New, err = passwords.fresh("New password"); err != nil {
		return err
	}
	if s.NArg() == 0 {
		return s.report(s.cluster.ChangePassword(s.ctx, change))
	}
	err = s.report(s.cluster.ChangeUser(s.ctx, s.arg(0), api.UserChange{Password: &change.New}))
	if domain.KindOf(err) == domain.Forbidden {
		return fmt.Errorf("%w; to change your own password, leave out the name", err)
	}
	return err
}
