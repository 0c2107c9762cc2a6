// Package cli is the command line: the commands that call a cluster, and those that run its daemons.
//
// A command's files are named after it, as service_logs.go is, and daemon*.go turn flags into a daemon's options.
// All share line.go, which parses; session.go, which calls the cluster; input.go and ask.go, which read;
// and table.go, text.go, progress.go and wait.go, which show.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/urfave/cli/v2"

	"serviced/node"
)

const programName = "serviced"

// The exit codes.
const (
	exitSuccess = 0
	exitFailure = 1
	exitUsage   = 2
	// exitRemoved tells a service manager not to restart the agent, which would join again while its token is good.
	exitRemoved = 3
)

// Run runs one command line, whose first word is the program's name, and returns its exit code:
// 0 for success, 1 for failure, 2 for wrong usage, and 3 for an agent whose host was removed. Calls may overlap.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer, options ...Option) int {
	ctx, err := extend(ctx, options)
	if err != nil {
		fmt.Fprintf(stderr, "%s: %s\n", programName, err)
		return exitFailure
	}
	return run(ctx, rootCommand(), args, stdin, stdout, stderr)
}

func rootCommand() *cli.Command {
	return &cli.Command{
		Name:  programName,
		Usage: "Run applications of many services on pools of hosts",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "config-file", Usage: "the `FILE` of settings to read in place of /etc/default/serviced, such as a master's admin.conf"},
			&cli.StringFlag{Name: "endpoint", Usage: "the masters to call, as `HOST:PORT,...`"},
		},
		Subcommands: slices.Concat(daemonCommands(), []*cli.Command{statusCommand(), healthcheckCommand()}, appCommands(), []*cli.Command{
			serviceCommand(),
			jobCommand(),
			loadTestCommand(),
			templateCommand(),
			secretCommand(),
			certCommand(),
			snapshotCommand(),
			volumeCommand(),
			backupCommand(),
			restoreCommand(),
			operationCommand(),
			eventsCommand(),
			logCommand(),
			hostCommand(),
			keyCommand(),
			gpuCommand(),
			poolCommand(),
			metricsCommand(),
			masterCommand(),
			clusterCommand(),
			doctorCommand(),
			zooKeeperCommand(),
			probeCommand(),
		}, accessCommands(), absentCommands(), completionCommands(), []*cli.Command{manPageCommand(), configCommand(), versionCommand()}),
	}
}

func run(ctx context.Context, root *cli.Command, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	line, err := parseLine(root, args[min(1, len(args)):])
	switch {
	case err != nil:
	case line.help:
		_, err = io.WriteString(stdout, line.helpText())
	case len(line.command().Subcommands) > 0:
		fmt.Fprint(stderr, line.helpText())
		return exitUsage
	default:
		err = newApp(root, stdin, stdout, stderr).RunContext(ctx, line.words())
	}
	if err == nil {
		return exitSuccess
	}
	if code, ok := errors.AsType[exitCodeError](err); ok {
		return int(code)
	}
	fmt.Fprintf(stderr, "%s: %s\n", programName, escapeLines(err.Error()))
	if _, wrong := errors.AsType[*usageError](err); wrong {
		fmt.Fprintf(stderr, "Usage: %s\nRun '%s --help' for more.\n", line.synopsis(), line.name())
		return exitUsage
	}
	if errors.Is(err, node.ErrRemoved) {
		return exitRemoved
	}
	return exitFailure
}

// newApp turns off the library's help, which writes to its globals, and its calls of os.Exit.
func newApp(root *cli.Command, stdin io.Reader, stdout, stderr io.Writer) *cli.App {
	onUsageError := func(_ *cli.Context, err error, _ bool) error { return usageErrorf("%w", err) }
	var settle func(commands []*cli.Command)
	settle = func(commands []*cli.Command) {
		for _, command := range commands {
			command.HideHelp, command.HideHelpCommand, command.OnUsageError = true, true, onUsageError
			settle(command.Subcommands)
		}
	}
	settle(root.Subcommands)
	return &cli.App{
		Name:                      root.Name,
		Flags:                     root.Flags,
		Commands:                  root.Subcommands,
		Reader:                    stdin,
		Writer:                    stdout,
		ErrWriter:                 stderr,
		HideHelp:                  true,
		HideHelpCommand:           true,
		DisableSliceFlagSeparator: true,
		OnUsageError:              onUsageError,
		ExitErrHandler:            func(*cli.Context, error) {},
	}
}

// usageError is a fault in the command line itself.
type usageError struct{ error }

func (e *usageError) Unwrap() error { return e.error }

func usageErrorf(format string, args ...any) error { return &usageError{fmt.Errorf(format, args...)} }
