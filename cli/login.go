package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/urfave/cli/v2"

	"serviced/cli/internal/conf"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/web/client"
)

func accessCommands() []*cli.Command {
	return []*cli.Command{uiCommand(), loginCommand(), {
		Name:   "logout",
		Usage:  "End your session, and remove the file that login wrote",
		Action: remote(logout),
	}, {
		Name:   "whoami",
		Usage:  "Say who the cluster takes you for, and what you may do",
		Flags:  []cli.Flag{jsonFlag()},
		Action: remote(whoami),
	}, userCommand(), tokenCommand()}
}

func loginCommand() *cli.Command {
	return &cli.Command{
		Name: "login", ArgsUsage: "[ADDRESS]",
		Usage: "Sign in to a cluster with a password, so that later commands go there",
		Description: "ADDRESS is a master's HOST[:PORT]; without it, the cluster is the one that commands go to now.\n" +
			"The password is sent only once the cluster's CA is trusted. Its users see the fingerprint in 'serviced whoami'.",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "user", Aliases: []string{"u"}, Usage: "the user's `NAME`; by default it is asked for"},
			passwordFlag(),
			&cli.StringFlag{Name: "ca", Usage: "trust the CA in this PEM `FILE`"},
			&cli.StringFlag{Name: "fingerprint", Usage: "trust the CA that has this `SHA256`"},
			&cli.StringFlag{Name: "save", DefaultText: "~/.config/serviced/login.conf", Usage: "the `FILE` to write; name any other with --config-file afterwards"},
		},
		Action: local(login),
	}
}

func login(s *session) error {
	file, err := loginFile(s)
	if err != nil {
		return err
	}
	settings, err := s.chooseCluster()
	if err != nil {
		return err
	}
	asked, err := s.askLogin()
	if err != nil {
		return err
	}
	stranger, err := client.New(client.Config{Endpoints: settings.Endpoints, CA: settings.CA, Anonymous: true})
	if err != nil {
		return err
	}
	defer stranger.Close()
	signedIn, err := stranger.Login(s.ctx, asked)
	if err != nil {
		return err
	}
	settings.Token = signedIn.Token
	settings.Endpoints = s.withOtherMasters(settings)
	if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), conf.Write(file, settings)); err != nil {
		return fmt.Errorf("save the session: %w", err)
	}
	s.notef("Signed in as %s (role: %s, pools: %s) until %s. The session is in %s.",
		signedIn.User, signedIn.Role, poolsOf(signedIn.Rights), timestamp(signedIn.Expires), file)
	if os.Getenv(conf.KeyToken) != "" && !s.IsSet("save") {
		s.warn(conf.KeyToken + " is set, and commands use it in place of this session")
	}
	return nil
}

func loginFile(s *session) (string, error) {
	switch file := cmp.Or(s.String("save"), conf.LoginFile()); {
	case file == "" || s.IsSet("save") && s.String("save") == "":
		return "", usageErrorf("name the file for the session with --save")
	case filepath.Base(file) == conf.AdminFile:
		return "", usageErrorf("--save: %s is the name of a master's own file; choose another", conf.AdminFile)
	default:
		return file, nil
	}
}

func (s *session) askLogin() (login api.Login, err error) {
	if login.Name = s.String("user"); login.Name == "" && isTerminal(s.App.Reader) {
		if login.Name, err = s.askOpenly("User: "); err != nil {
			return login, err
		}
	}
	if login.Name == "" {
		return login, usageErrorf("name the user with --user")
	}
	login.Password, err = s.passwords().known("Password")
	return login, err
}

// withOtherMasters lets later commands outlive the master that was named. If it cannot learn of others, that one will do.
func (s *session) withOtherMasters(settings conf.Client) []string {
	endpoints := settings.Endpoints
	cluster, err := client.New(client.Config{Endpoints: endpoints, CA: settings.CA, Token: settings.Token})
	if err != nil {
		return endpoints
	}
	defer cluster.Close()
	status, _ := cluster.Status(s.ctx)
	for _, master := range status.Masters {
		if len(status.Masters) > 1 && !slices.Contains(endpoints, master.Address) {
			endpoints = append(endpoints, master.Address)
		}
	}
	return endpoints
}

func logout(s *session) error {
	result, err := s.cluster.Logout(s.ctx)
	file := s.sessionFile()
	lapsed := domain.KindOf(err) == domain.Unauthenticated && file != "" && file == conf.LoginFile()
	if !lapsed && (err != nil || len(result.IDs) == 0) {
		return s.reportQuietly(result, err)
	}
	if file != "" {
		if err := os.Remove(file); err != nil {
			return fmt.Errorf("the session has ended, but its file remains: %w", err)
		}
	}
	s.notef("Signed out.")
	return nil
}

// sessionFile is the file that gave the token, if one did.
func (s *session) sessionFile() string {
	for _, file := range []string{s.String("config-file"), conf.LoginFile()} {
		if settings, err := conf.Read(file); err == nil && settings.Token == s.location.Token {
			return file
		}
	}
	return ""
}

func whoami(s *session) error {
	caller, err := s.cluster.Me(s.ctx)
	if err != nil {
		return err
	}
	if s.Bool("json") {
		return s.printJSON(struct {
			domain.Caller
			Master, Fingerprint string
		}{caller, s.cluster.Master(), fingerprint(s.location.CA)})
	}
	s.linef("Name:         %s", caller)
	s.linef("Role:         %s", caller.Role)
	s.linef("Pools:        %s", poolsOf(caller.Rights))
	s.linef("Master:       %s", s.cluster.Master())
	s.linef("Fingerprint:  %s", fingerprint(s.location.CA))
	return nil
}
