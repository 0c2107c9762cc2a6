package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"serviced/domain/api"
)

// passedOn ends the ArgsUsage of a command that runs another, whose flags are its own.
const passedOn = "[ARG...]"

// passesOn reports whether the remaining words belong to the command that is to be run.
func (l *commandLine) passesOn() bool {
	names := strings.Fields(l.command().ArgsUsage)
	return len(names) > 0 && names[len(names)-1] == passedOn && len(l.args) >= len(names)-1
}

// exitCodeError is the failure of a command that was run for the user, and has said for itself what is wrong.
type exitCodeError int

func (e exitCodeError) Error() string {
	return fmt.Sprintf("the command exited with status %d", int(e))
}

func execCommands() []*cli.Command {
	const wording = "Flags go before %s; every word after it is passed on. The exit code is the command's."
	return []*cli.Command{
		{
			Name: "attach", ArgsUsage: "SERVICE[/N] [COMMAND] " + passedOn,
			Usage:       "Run a command, by default a shell, in a running instance",
			Description: fmt.Sprintf(wording, "COMMAND"),
			Flags:       execFlags(),
			Action:      execAction(api.ExecAttach),
		},
		{
			Name: "action", ArgsUsage: "SERVICE[/N] [NAME] " + passedOn,
			Usage:       "Run one of a service's Actions in a running instance, or list them",
			Description: fmt.Sprintf(wording, "NAME"),
			Flags:       execFlags(),
			Action:      execAction(api.ExecAction),
		},
		{
			Name: "shell", ArgsUsage: "SERVICE [COMMAND] " + passedOn,
			Usage:       "Run a command, by default a shell, in a new container of a service",
			Description: fmt.Sprintf(wording, "COMMAND"),
			Flags: append(execFlags(),
				&cli.StringFlag{Name: "saveas", Aliases: []string{"s"}, Usage: "keep the container as `NAME`, for snapshot commit"},
				&cli.StringSliceFlag{Name: "mount", Hidden: true}),
			Action: execAction(api.ExecShell),
		},
		{
			Name: "run", ArgsUsage: "SERVICE [NAME] " + passedOn,
			Usage:       "Run one of a service's Commands in a new container, or list them",
			Description: fmt.Sprintf(wording, "NAME"),
			Flags: append(execFlags(),
				&cli.StringSliceFlag{Name: "mount", Hidden: true},
				&cli.BoolFlag{Name: "logtostderr", Hidden: true},
				&cli.BoolFlag{Name: "logstash", Hidden: true},
				&cli.StringFlag{Name: "logstash-settle-time", Hidden: true}),
			Action: execAction(api.ExecRun),
		},
	}
}

func execFlags() []cli.Flag {
	return []cli.Flag{
		&cli.BoolFlag{Name: "tty", Aliases: []string{"t", "it"}, Usage: "give the command a terminal, even if this is none"},
		&cli.BoolFlag{Name: "no-tty", Aliases: []string{"T"}, Usage: "give the command no terminal, even if this is one"},
		&cli.BoolFlag{Name: "interactive", Aliases: []string{"i"}, Value: true, Usage: "pass on standard input"},
		&cli.StringFlag{Name: "user", Aliases: []string{"u"}, Usage: "run as `USER[:GROUP]` rather than root"},
	}
}

func execAction(mode api.ExecMode) cli.ActionFunc {
	return remote(func(s *session) error {
		switch {
		case s.Bool("tty") && s.Bool("no-tty"):
			return usageErrorf("--tty and --no-tty contradict each other")
		case s.IsSet("saveas") && s.String("saveas") == "":
			return usageErrorf("--saveas is empty")
		case s.IsSet("mount"):
			return errors.New("--mount is not supported: the container runs on one of the pool's hosts, which cannot see this machine's files; pass them on standard input")
		}
		s.warnIgnored("the command's output comes straight here", "logtostderr", "logstash", "logstash-settle-time")
		find := s.findTarget
		if mode == api.ExecShell || mode == api.ExecRun {
			find = s.findService
		}
		target, err := find(s.arg(0))
		if err != nil {
			return err
		}
		command := api.Exec{Mode: mode, Index: target.Index, Args: s.Args().Tail(), User: s.String("user"), SaveAs: s.String("saveas")}
		if mode == api.ExecAction || mode == api.ExecRun {
			if len(command.Args) == 0 || mode == api.ExecRun && command.Args[0] == "help" {
				return s.listRunnable(mode, target)
			}
			command.Name, command.Args = command.Args[0], command.Args[1:]
		}
		return s.exec(target.ID, command)
	})
}

// listRunnable prints a service's Actions or its Commands.
func (s *session) listRunnable(mode api.ExecMode, target api.Match) error {
	service, err := s.cluster.Service(s.ctx, target.ID)
	switch {
	case err != nil:
		return err
	case mode == api.ExecAction && len(service.Actions) == 0:
		s.notef("%s has no Actions", target.Path)
	case mode == api.ExecAction:
		for _, name := range slices.Sorted(maps.Keys(service.Actions)) {
			s.linef("%s", name)
		}
	case len(service.Commands) == 0:
		s.notef("%s has no Commands", target.Path)
	default:
		s.write(render([]column[string]{
			{"Command", func(name string) string { return name }},
			{"Description", func(name string) string { return service.Commands[name].Description }},
		}, slices.Sorted(maps.Keys(service.Commands))))
	}
	return nil
}
