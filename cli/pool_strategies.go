package cli

import (
	"github.com/urfave/cli/v2"

	"serviced/domain/api"
	"serviced/web/client"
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
		Name:   "list-strategies",
		Usage:  "List the strategies that a pool or a service may choose",
		Flags:  listFlags(strategies),
		Action: listAll(strategies, (*client.Client).Strategies),
	}
}
