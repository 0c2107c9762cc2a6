package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"

	"github.com/urfave/cli/v2"

	"serviced/domain"
)

func serviceLogsCommand() *cli.Command {
	return &cli.Command{
		Name: "logs", ArgsUsage: "SERVICE[/N]",
		Usage: "Print the output of all of a service's instances, or of one",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "follow", Aliases: []string{"f"}, Usage: "keep printing until interrupted"},
			&cli.StringFlag{Name: "tail", Aliases: []string{"n"}, Value: "all", DefaultText: "all", Usage: "start with the last `N` lines of each instance"},
			&cli.BoolFlag{Name: "timestamps", Aliases: []string{"t"}, Usage: "put the time before each line"},
			&cli.StringFlag{Name: "since", Hidden: true},
			&cli.StringFlag{Name: "until", Hidden: true},
			jsonFlag(),
		},
		Action: remote(serviceLogs),
	}
}

func serviceLogs(s *session) error {
	if s.IsSet("since") || s.IsSet("until") { // as `docker logs` takes
		return usageErrorf("--since and --until are for the history; use: serviced log search --service %s --since TIME", shellWord(s.arg(0)))
	}
	tail, err := s.tail()
	if err != nil {
		return err
	}
	options := domain.LogOptions{Follow: s.Bool("follow"), Timestamps: s.Bool("timestamps"), Tail: tail}
	target, err := s.findTarget(s.arg(0))
	if err != nil {
		return err
	}
	if options.Follow {
		if err := s.followLogs(target, options); !errors.Is(err, context.Canceled) {
			return err
		}
		return nil // an interrupt is how following ends
	}
	if target.Index != nil {
		return s.printInstanceLogs(target.ID, *target.Index, options)
	}
	runs, err := s.listRuns(target)
	switch {
	case err != nil:
		return err
	case len(runs) == 0:
		return domain.Errorf(domain.NotFound, "%s runs no instances, so it has no output", target.Path)
	case len(runs) == 1:
		return s.printInstanceLogs(runs[0].serviceID, runs[0].Index, options)
	default:
		return s.mergeLogs(runs, options)
	}
}

// printInstanceLogs passes on one instance's output exactly as it is.
func (s *session) printInstanceLogs(serviceID string, index int, options domain.LogOptions) error {
	return s.cluster.Logs(s.ctx, serviceID, index, options, func(chunk domain.LogChunk) error { return s.printChunk("", chunk) })
}

// printLine puts the instance before a line if there are several, and then also ends the line.
func (s *session) printLine(line logLine, several bool) error {
	var text []byte
	if several && !s.Bool("json") {
		text = append(text, escape(line.instance)+" | "...)
	}
	if s.Bool("timestamps") && line.stamp != "" {
		text = append(text, line.stamp+" "...)
	}
	text = append(text, line.text...)
	if !several {
		line.instance = ""
	} else if !bytes.HasSuffix(text, []byte("\n")) {
		text = append(text, '\n')
	}
	return s.printChunk(line.instance, domain.LogChunk{Stderr: line.stderr, Data: text})
}

func (s *session) printChunk(instance string, chunk domain.LogChunk) error {
	if s.Bool("json") {
		return json.NewEncoder(s.App.Writer).Encode(struct {
			Instance string `json:",omitempty"`
			Stderr   bool
			Text     string
		}{instance, chunk.Stderr, string(chunk.Data)})
	}
	out := s.App.Writer
	if chunk.Stderr {
		out = s.App.ErrWriter
	}
	_, err := out.Write(chunk.Data)
	return err
}
