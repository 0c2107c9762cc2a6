package cli

import (
	"github.com/urfave/cli/v2"

	"serviced/domain/api"
)

func strategiesCommand() *cli.Command {
	strategies := table[api.Strategy]{
		usual: "Name,Prefers",
		columns: []column[api.Strategy]{
			{"Name", func(s api.Strategy) string { return s.Name }},
			{"Prefers", func(s api.Strategy) string { return s.Summary }},
		},
	}
	return &cli.Command{
		Name:  "list-strategies",
		Usage: "List the strategies that a pool or a service may choose",
		Flags: listFlags(strategies),
		Action: remote(func(s *session) error {
			s.warnUnlessTable(!s.Bool("json"))
			rows, err := s.cluster.Strategies(s.ctx)
			if err != nil {
				return err
			}
			return strategies.list(s, rows)
		}),
	}
}
