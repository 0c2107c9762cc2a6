package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/web/client"
)

func operationCommand() *cli.Command {
	return &cli.Command{
		Name:        "operation",
		Usage:       "Follow and cancel snapshots, rollbacks and other long work",
		Description: "An application's operations are done one at a time, and go on whether or not a command follows them.",
		Subcommands: []*cli.Command{{
			Name:   "list",
			Usage:  "List the operations that are queued or under way, and the latest that have ended",
			Flags:  listFlags(operationTable()),
			Action: listAll(operationTable(), (*client.Client).Operations),
		}, {
			Name: "wait", ArgsUsage: "ID",
			Usage:  "Follow an operation to its end, and exit 1 if it fails",
			Flags:  []cli.Flag{jsonFlag()},
			Action: remote(waitForOperation),
		}, {
			Name: "cancel", ArgsUsage: "ID...",
			Usage:  "Drop operations, or have them undone if they have begun",
			Action: remote(func(s *session) error { return s.forEachArg(s.cluster.CancelOperation) }),
		}},
	}
}

func operationTable() table[api.Operation] {
	return table[api.Operation]{
		empty: "no operations found",
		columns: []column[api.Operation]{
			{"ID", func(o api.Operation) string { return o.ID }},
			{"Application", func(o api.Operation) string { return o.App }},
			{"Kind", func(o api.Operation) string { return string(o.Kind) }},
			{"State", func(o api.Operation) string { return string(o.State) }},
			{"Asked", func(o api.Operation) string { return timestamp(o.AskedAt) }},
			{"Subject", func(o api.Operation) string { return cmp.Or(strings.Join(o.Volumes, ","), o.Snapshot) }},
			{"Message", func(o api.Operation) string { return cmp.Or(o.Error, progressLine(operationProgress(o), 0)) }},
		},
	}
}

func operationNoun(op api.Operation) string {
	switch {
	case op.Kind == domain.OperationVerify:
		return "verification"
	case len(op.Volumes) > 0:
		return fmt.Sprintf("%s of volume %s", op.Kind, strings.Join(op.Volumes, ", "))
	default:
		return string(op.Kind)
	}
}

func operationProgress(op api.Operation) domain.Progress {
	if op.Behind != "" {
		return domain.Progress{Step: "waiting for operation " + op.Behind + " to end"}
	}
	return op.Progress
}

func waitForOperation(s *session) error {
	op, err := s.followOperation(s.arg(0))
	switch {
	case s.Bool("json") && op.Ended():
		return cmp.Or(err, s.printJSON(op))
	case err != nil:
		return err
	case op.Snapshot != "":
		s.linef("%s", op.Snapshot)
	}
	s.notef("The %s of %s has succeeded.", operationNoun(op), op.App)
	s.noteSaved(op)
	return nil
}

func noWaitFlag() cli.Flag {
	return &cli.BoolFlag{Name: "no-wait", Usage: "print the operation's ID, and do not follow it"}
}

// followOperation shows an operation's progress and warnings until it has ended, and fails if it did.
func (s *session) followOperation(id string) (api.Operation, error) {
	var op api.Operation
	bar := s.newProgress()
	defer bar.end()
	carriesOn := fmt.Sprintf("the operation carries on.\nFollow it with: serviced operation wait %s\nCancel it with: serviced operation cancel %[1]s", shellWord(id))
	err := s.poll(carriesOn, func() (bool, error) {
		latest, err := fresh(s, func() (api.Operation, error) { return s.cluster.Operation(s.ctx, id) })
		if err != nil {
			return domain.KindOf(err) == domain.NotFound, err
		}
		op = latest
		s.warn(op.Warnings...)
		bar.update(operationProgress(op))
		return op.Ended(), nil
	})
	if err == nil && op.State == domain.OperationFailed {
		err = fmt.Errorf("the %s of %s failed: %s", operationNoun(op), op.App, op.Error)
	}
	return op, err
}

// operate follows the operations that a request has queued, and calls done for each that succeeds. With --no-wait it only prints their IDs.
func (s *session) operate(result api.Result, err error, done func(api.Operation)) error {
	if domain.KindOf(err) == domain.Uncertain {
		return fmt.Errorf("%w\nIf the operation was queued, it carries on, and is shown by: serviced operation list", err)
	}
	if err != nil {
		return err
	}
	s.warn(result.Warnings...)
	var failures []error
	for _, id := range result.IDs {
		if s.Bool("no-wait") {
			s.linef("%s", id)
			s.notef("Follow it with: serviced operation wait %s", id)
			continue
		}
		op, err := s.followOperation(id)
		if failures = append(failures, err); !op.Ended() {
			break
		}
		if err == nil {
			done(op)
		}
	}
	return errors.Join(failures...)
}

func (s *session) noteSaved(op api.Operation) {
	if op.Saved != "" {
		s.notef("The state that it replaced is in snapshot %s.", op.Saved)
	}
}
