package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"serviced/domain"
	"serviced/domain/api"
)

func serviceChangeCommands() []*cli.Command {
	return []*cli.Command{{
		Name: "tune", ArgsUsage: "SERVICE",
		Usage: "Change a service's instance count, requests or launch mode",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "instances", Usage: "run `N` instances"},
			&cli.StringFlag{Name: "ramCommitment", Aliases: []string{"ram-commitment"}, Usage: "request this `SIZE` of memory for each, such as 512M"},
			&cli.StringFlag{Name: "cpuCommitment", Aliases: []string{"cpu-commitment"}, Usage: "request so many `CORES` for each, such as 0.5"},
			&cli.StringFlag{Name: "ramThreshold", Aliases: []string{"ram-threshold"}, Usage: "set RAMThreshold to `N%` of the memory request"},
			&cli.StringFlag{Name: "launchMode", Aliases: []string{"launch-mode"}, Usage: "`MODE` is auto to start with its parent, or manual"},
		},
		Action: remote(tuneService),
	}, {
		Name: "edit", ArgsUsage: "SERVICE",
		Usage:       "Edit a service as JSON",
		Description: "On a terminal this opens $VISUAL or $EDITOR. Otherwise it reads the edited service from standard input.",
		Flags:       []cli.Flag{editorFlag()},
		Action:      withService(editService),
	}, {
		Name: "add", ArgsUsage: "NAME IMAGE COMMAND",
		Usage:       "Add a stopped service below another",
		Description: "Quote COMMAND as one argument. With an empty IMAGE it runs as a process, where hosts allow that.",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "parent-id", Required: true, Usage: "the `SERVICE` to add it below"},
			&cli.StringSliceFlag{Name: "p", Usage: "export a port, as `PROTO:PORT:APP`; may be repeated"},
			&cli.StringSliceFlag{Name: "q", Usage: "import an application onto a port of localhost, as `PROTO:PORT:APP`; may be repeated"},
		},
		Action: remote(addService),
	}, {
		Name: "clone", ArgsUsage: "SERVICE",
		Usage: "Copy a service, stopped and without those below it",
		Flags: []cli.Flag{&cli.StringFlag{
			Name: "suffix", Usage: "the `TEXT` added to its name, exports and volume paths; by default a dash and a part of its ID",
		}},
		Action: remote(cloneService),
	}, {
		Name: "remove", Aliases: []string{"rm"}, ArgsUsage: "SERVICE",
		Usage:  "Remove a stopped service and all below it, and keep their data",
		Flags:  []cli.Flag{&cli.BoolFlag{Name: "volumes", Usage: "also delete the volumes that no other service uses; snapshots are kept"}},
		Action: remote(removeService),
	}}
}

func tuneService(s *session) error {
	var faults []error
	tuning := api.Tuning{
		Instances:     optional(s, "instances", parseCount, &faults),
		RAMCommitment: optional(s, "ramCommitment", parseSize, &faults),
		CPUCommitment: optional(s, "cpuCommitment", parseAmount, &faults),
		RAMThreshold:  optional(s, "ramThreshold", parsePercent, &faults),
		Launch:        optional(s, "launchMode", parseLaunch, &faults),
	}
	if len(faults) > 0 {
		return errors.Join(faults...)
	}
	if tuning == (api.Tuning{}) {
		return usageErrorf("name a setting to change, such as --instances 3")
	}
	match, err := s.findService(s.arg(0))
	if err != nil {
		return err
	}
	return s.report(s.cluster.TuneService(s.ctx, match.ID, tuning))
}

func parseSize(text string) (domain.Size, error) {
	if text = strings.TrimSpace(text); text == "" {
		return "", errors.New("the size is empty; write 0 to request nothing")
	}
	_, err := domain.ParseSize(text)
	return domain.Size(text), err
}

func parsePercent(text string) (uint, error) {
	n, err := strconv.ParseUint(strings.TrimSuffix(text, "%"), 10, 32)
	if err != nil {
		return 0, fmt.Errorf("%q is not a whole percentage, such as 80%%", text)
	}
	return uint(n), nil
}

func parseLaunch(text string) (domain.Launch, error) {
	mode := domain.Launch(strings.ToLower(text))
	if mode != domain.LaunchAuto && mode != domain.LaunchManual {
		return "", fmt.Errorf("%q is neither %s nor %s", text, domain.LaunchAuto, domain.LaunchManual)
	}
	return mode, nil
}

func addService(s *session) error {
	endpoints, err := parseEndpoints(s)
	if err != nil {
		return err
	}
	parent, err := s.findService(s.String("parent-id"))
	if err != nil {
		return fmt.Errorf("--parent-id: %w", err)
	}
	return s.report(s.cluster.AddService(s.ctx, api.NewService{ParentID: parent.ID, Name: s.arg(0), ImageID: s.arg(1), Command: s.arg(2), Endpoints: endpoints}))
}

func cloneService(s *session) error {
	match, err := s.findService(s.arg(0))
	if err != nil {
		return err
	}
	return s.report(s.cluster.CloneService(s.ctx, match.ID, api.Clone{Suffix: s.String("suffix")}))
}

func removeService(s *session) error {
	match, err := s.findService(s.arg(0))
	if err != nil {
		return err
	}
	remove := s.cluster.RemoveService
	if s.Bool("volumes") {
		remove = s.cluster.RemoveServiceWithVolumes
	}
	result, err := remove(s.ctx, match.ID)
	if err != nil {
		return err
	}
	// Scripts expect the one ID, however many services went with it.
	result.IDs = []string{match.ID}
	return s.report(result, nil)
}
