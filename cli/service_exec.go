package cli

import "github.com/urfave/cli/v2"

func execCommands() []*cli.Command { return nil }
