package cli

import (
	"github.com/urfave/cli/v2"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/domain/template"
	"serviced/web/client"
)

func tokenCommand() *cli.Command {
	return &cli.Command{
		Name:  "token",
		Usage: "Manage the API tokens of scripts",
		Subcommands: []*cli.Command{{
			Name: "create", ArgsUsage: "NAME",
			Usage: "Make a token, and print its secret this once",
			Description: "It never may do more than you may, and goes when your user does. Without --pool it has your pools.\n" +
				"A script gives it as SERVICED_TOKEN, or as the header 'Authorization: Bearer SECRET'.",
			Flags: []cli.Flag{
				roleFlag(domain.RoleViewer), poolsFlag(),
				&cli.StringFlag{Name: "ttl", DefaultText: "until it is revoked", Usage: "how long it lasts, as a `DURATION` such as 12h or 30d"},
				jsonFlag(),
			},
			Action: remote(createToken),
		}, {
			Name:   "list",
			Usage:  "List your tokens, or as an admin everyone's and those that came with backups",
			Flags:  listFlags(tokenTable()),
			Action: listAll(tokenTable(), (*client.Client).Tokens),
		}, {
			Name: "revoke", ArgsUsage: "TOKEN...",
			Usage:  "Revoke tokens, given by ID or by name",
			Action: remote(func(s *session) error { return s.forEachArg(s.cluster.RevokeToken) }),
		}},
	}
}

func tokenTable() table[api.Token] {
	return table[api.Token]{
		empty: "no tokens found; make one with: serviced token create NAME --role ROLE",
		columns: []column[api.Token]{
			{"ID", func(t api.Token) string { return t.ID }},
			{"Name", func(t api.Token) string { return t.Name }},
			{"User", func(t api.Token) string { return t.User }},
			{"Role", func(t api.Token) string { return string(t.Role) }},
			{"Pools", func(t api.Token) string { return poolsOf(t.Rights) }},
			{"Created", func(t api.Token) string { return timestamp(t.CreatedAt) }},
			{"Expires", tokenExpiry},
		},
	}
}

func tokenExpiry(t api.Token) string {
	if t.Expires.IsZero() {
		return "never"
	}
	return timestamp(t.Expires)
}

func createToken(s *session) error {
	rights, err := s.rights()
	if err != nil {
		return err
	}
	if _, err := template.ParseTTL(s.String("ttl")); err != nil && s.IsSet("ttl") {
		return usageErrorf("--ttl: %w", err)
	}
	issued, err := s.cluster.CreateToken(s.ctx, api.NewToken{Name: s.arg(0), Rights: rights, TTL: s.String("ttl")})
	if err != nil || s.Bool("json") {
		return s.show(issued, err)
	}
	s.linef("%s", issued.Secret)
	s.notef("This is the only time that the secret is shown. ID: %s, role: %s, pools: %s, expires: %s.",
		issued.ID, issued.Role, poolsOf(issued.Rights), tokenExpiry(issued.Token))
	return nil
}
