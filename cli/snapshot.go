package cli

import "github.com/urfave/cli/v2"

func snapshotCommand() *cli.Command {
	return &cli.Command{
		Name:  "snapshot",
		Usage: "Take snapshots of applications, and go back to them",
		Subcommands: []*cli.Command{
			snapshotStoreCommand(),
		},
	}
}
