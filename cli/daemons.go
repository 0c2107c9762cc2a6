package cli

import "github.com/urfave/cli/v2"

func daemonCommands() []*cli.Command { return nil }
