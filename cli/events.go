package cli

import (
	"errors"
	"slices"

	"github.com/urfave/cli/v2"

	"serviced/domain"
)

func eventsCommand() *cli.Command {
	return &cli.Command{
		Name: "events", ArgsUsage: "[SERVICE]",
		Usage:       "List what has happened in the cluster, or who changed what",
		Description: "SERVICE includes those below it, and SERVICE/N is one instance. Name one that was removed by its whole path.",
		Flags: append([]cli.Flag{
			&cli.BoolFlag{Name: "follow", Aliases: []string{"f"}, Usage: "keep printing until interrupted"},
			&cli.StringFlag{Name: "level", Usage: "only this `LEVEL` and worse: info, warning or error"},
			&cli.StringSliceFlag{Name: "type", Usage: "only this `TYPE`, such as instance.exited; may be repeated"},
			&cli.BoolFlag{Name: "audit", Usage: "list the changes that users made or tried, and not events"},
			&cli.StringFlag{Name: "user", Usage: "like --audit, but only those of this `USER`"},
		}, recordFlags("events")...),
		Action: remote(listEvents),
	}
}

func listEvents(s *session) error {
	var faults []error
	levels := optional(s, "level", parseLevels, &faults)
	if s.Bool("follow") && s.IsSet("until") {
		faults = append(faults, usageErrorf("--follow has no end, so it takes no --until"))
	}
	if s.IsSet("user") && s.String("user") == "" {
		faults = append(faults, usageErrorf("--user is empty"))
	}
	if err := errors.Join(faults...); err != nil {
		return err
	}
	query, tail, err := s.recordQuery(s.arg(0), s.NArg() > 0)
	if err != nil {
		return err
	}
	query.Kinds, query.Types, query.Actor = []domain.RecordKind{domain.RecordEvent}, s.StringSlice("type"), s.String("user")
	if levels != nil {
		query.Levels = *levels
	}
	noun := "events"
	if s.Bool("audit") || query.Actor != "" {
		query.Kinds, noun = []domain.RecordKind{domain.RecordAudit}, "changes"
	}
	if s.Bool("follow") {
		return s.followRecords(query, tail, s.printRecord, func() bool { return false })
	}
	return s.listRecords(query, tail, noun)
}

// parseLevels gives a level and those that are worse.
func parseLevels(least string) ([]domain.Level, error) {
	levels := []domain.Level{domain.LevelInfo, domain.LevelWarning, domain.LevelError}
	if i := slices.Index(levels, domain.Level(least)); i >= 0 {
		return levels[i:], nil
	}
	return nil, errors.New("the levels are info, warning and error")
}
