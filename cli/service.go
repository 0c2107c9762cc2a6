package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"serviced/domain"
	"serviced/domain/api"
)

const (
	noServices    = "no services found; deploy some with: serviced apply FILE"
	serviceNaming = "SERVICE is a service's ID, its name or a part of that, in any case; an exact name wins.\n" +
		"Put ancestors or the deployment before it to tell services apart: prod/shop/db. A final /N picks an instance."
)

func serviceCommand() *cli.Command {
	commands := slices.Concat(
		[]*cli.Command{serviceListCommand(), serviceStatusCommand(), serviceWhyCommand(), serviceLogsCommand()},
		serviceControlCommands(),
		serviceChangeCommands(),
		serviceSettingsCommands(),
		[]*cli.Command{serviceEndpointsCommand(), publicEndpointsCommand()},
		serviceAddressCommands(),
		[]*cli.Command{takeSnapshotCommand("snapshot", "SERVICE"), listSnapshotsCommand("list-snapshots", "SERVICE")},
		execCommands(),
	)
	addServiceNaming(commands)
	return &cli.Command{Name: "service", Usage: "Inspect, control and change services", Description: serviceNaming, Subcommands: commands}
}

func addServiceNaming(commands []*cli.Command) {
	for _, command := range commands {
		if len(command.Subcommands) > 0 {
			addServiceNaming(command.Subcommands)
			continue
		}
		command.Description = strings.TrimSpace(command.Description + "\n\n" + serviceNaming)
		command.Flags = append(command.Flags,
			&cli.BoolFlag{Name: "no-prefix-match", Aliases: []string{"np"}, Usage: "match a part of a name only at its end"})
	}
}

// findTarget finds the one service, or instance, that a name stands for.
func (s *session) findTarget(name string) (api.Match, error) {
	if strings.TrimSpace(name) == "" {
		return api.Match{}, usageErrorf("the service's name is empty")
	}
	matches, err := s.cluster.FindServices(s.ctx, name, s.Bool("no-prefix-match"))
	switch {
	case err != nil:
		return api.Match{}, err
	case len(matches) == 0:
		return api.Match{}, s.noService(name)
	case len(matches) > 1:
		return api.Match{}, s.ambiguous(name, matches)
	}
	return matches[0], nil
}

// noService points to the job that has the name, if one does.
func (s *session) noService(name string) error {
	if job, err := s.cluster.Job(s.ctx, name); err == nil {
		return domain.Errorf(domain.NotFound, "service not found: %s is a job; see: serviced job status %s", job.Path, job.ID)
	}
	return domain.Errorf(domain.NotFound, "service not found: nothing matches %q; see: serviced service list", name)
}

// ambiguous lists what a name could stand for.
func (s *session) ambiguous(name string, matches []api.Match) error {
	fmt.Fprint(s.App.ErrWriter, render([]column[api.Match]{
		{"Name", func(m api.Match) string { return m.Name }},
		{"ServiceID", func(m api.Match) string { return m.ID }},
		{"DepID/Path", func(m api.Match) string { return m.Path }},
	}, matches))
	return domain.Errorf(domain.Conflict, "%q: multiple results found; select one from list", name)
}

// findService is findTarget for the commands that cannot act on one instance.
func (s *session) findService(name string) (api.Match, error) {
	match, err := s.findTarget(name)
	if err == nil && match.Index != nil {
		return api.Match{}, usageErrorf("%q names one instance, but %s takes a whole service, such as %s", name, s.Command.Name, shellWord(match.Path))
	}
	return match, err
}

func asciiFlag() cli.Flag {
	return &cli.BoolFlag{Name: "ascii", Aliases: []string{"a"}, Usage: "draw the tree in ASCII"}
}
