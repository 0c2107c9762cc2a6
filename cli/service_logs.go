package cli

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/urfave/cli/v2"

	"serviced/domain"
)

func serviceLogsCommand() *cli.Command {
	return &cli.Command{
		Name: "logs", ArgsUsage: "SERVICE[/N]",
		Usage: "Print the output of an instance, by default the first",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "follow", Aliases: []string{"f"}, Usage: "keep printing until interrupted"},
			&cli.StringFlag{Name: "tail", Aliases: []string{"n"}, Value: "all", DefaultText: "all", Usage: "start with the last `N` lines"},
			&cli.BoolFlag{Name: "timestamps", Aliases: []string{"t"}, Usage: "put the time before each line"},
			jsonFlag(),
		},
		Action: remote(serviceLogs),
	}
}

func serviceLogs(s *session) error {
	options := domain.LogOptions{Follow: s.Bool("follow"), Timestamps: s.Bool("timestamps"), Tail: -1}
	if tail := s.String("tail"); tail != "all" {
		var err error
		if options.Tail, err = parseCount(tail); err != nil {
			return usageErrorf("--tail: %w", err)
		}
	}
	target, err := s.findTarget(s.arg(0))
	if err != nil {
		return err
	}
	index := 0
	if target.Index != nil {
		index = *target.Index
	}
	err = s.cluster.Logs(s.ctx, target.ID, index, options, s.printChunk)
	if options.Follow && errors.Is(err, context.Canceled) {
		return nil // an interrupt is how following ends
	}
	return err
}

func (s *session) printChunk(chunk domain.LogChunk) error {
	if s.Bool("json") {
		return json.NewEncoder(s.App.Writer).Encode(struct {
			Stderr bool
			Text   string
		}{chunk.Stderr, string(chunk.Data)})
	}
	out := s.App.Writer
	if chunk.Stderr {
		out = s.App.ErrWriter
	}
	_, err := out.Write(chunk.Data)
	return err
}
