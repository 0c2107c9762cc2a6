package cli

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"serviced/domain"
	"serviced/domain/api"
)

// startPatience is how long a rollback's command waits for what it stopped to start again.
const startPatience = 30 * time.Second

// glancePatience bounds a look that a command can do without.
const glancePatience = time.Second

var snapshotIDPattern = regexp.MustCompile(`_\d{8}_\d{6}\.\d{3}$`)

func snapshotCommand() *cli.Command {
	return &cli.Command{
		Name:        "snapshot",
		Usage:       "Take snapshots of applications, and go back to them",
		Description: "A snapshot is one moment of a whole application: its data, its services and their images.\n" + appNaming,
		Subcommands: []*cli.Command{
			takeSnapshotCommand("add", "APP"),
			listSnapshotsCommand("list", "[APP]"),
			{
				Name: "remove", Aliases: []string{"rm"}, ArgsUsage: "[SNAPSHOT...]",
				Usage:       "Remove snapshots; their space is reclaimed soon after",
				Description: "APP TAG names a snapshot too.",
				Flags:       []cli.Flag{&cli.BoolFlag{Name: "force", Aliases: []string{"f"}, Usage: "with no argument, remove every snapshot of every application"}},
				Action:      remote(removeSnapshots),
			}, {
				Name: "tag", ArgsUsage: "SNAPSHOT TAG",
				Usage:  "Name a snapshot, which keeps it from expiring",
				Action: remote(func(s *session) error { return s.reportQuietly(s.cluster.TagSnapshot(s.ctx, s.arg(0), s.arg(1))) }),
			}, {
				Name: "untag", ArgsUsage: "APP TAG",
				Usage:  "Take a tag off the snapshot that has it",
				Action: remote(untagSnapshot),
			}, {
				Name: "verify", ArgsUsage: "[SNAPSHOT|APP]",
				Usage:  "Read every byte of a snapshot, of an application's or of all, and exit 1 if any is damaged",
				Flags:  []cli.Flag{noWaitFlag()},
				Action: remote(verifySnapshots),
			}, {
				Name: "rollback", ArgsUsage: "SNAPSHOT|APP [TAG]",
				Usage:       "Put an application's data, services and images back to a snapshot",
				Description: "The state that it replaces is saved first, as another snapshot. The change is made whole or not at all.",
				Flags: []cli.Flag{
					&cli.BoolFlag{Name: "force-restart", Usage: "stop what is running, and start it again afterwards"},
					&cli.StringFlag{Name: "to", Usage: "the `HOST` for the volumes whose own are gone"},
					&cli.BoolFlag{Name: "unsaved", Usage: "go on even if the state that it replaces cannot be saved"},
					noWaitFlag(),
				},
				Action: remote(rollBack),
			},
			snapshotCommitCommand(),
			snapshotStoreCommand(),
		},
	}
}

func takeSnapshotCommand(name, args string) *cli.Command {
	return &cli.Command{
		Name: name, ArgsUsage: args,
		Usage: "Take a snapshot of a whole application, and print its ID",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "description", Aliases: []string{"d"}, Usage: "`TEXT` that says what it is for"},
			&cli.StringFlag{Name: "tag", Aliases: []string{"t"}, Usage: "a `NAME` for it, which keeps it from expiring"},
			&cli.StringFlag{Name: "ttl", Usage: "keep it for this `DURATION`, such as 12h or 30d, whatever the application's policy"},
			noWaitFlag(),
		},
		Action: remote(takeSnapshot),
	}
}

func listSnapshotsCommand(name, args string) *cli.Command {
	return &cli.Command{
		Name: name, ArgsUsage: args,
		Usage:       "List snapshots, oldest first",
		Description: "A terminal gets a table. Otherwise each line is an ID and any description, unless a flag asks for more.",
		Flags:       snapshotListFlags(),
		Action:      remote(listSnapshots),
	}
}

func takeSnapshot(s *session) error {
	if err := s.checkChangeFlags("ttl"); err != nil {
		return err
	}
	app, err := s.findApp(s.arg(0))
	if err != nil {
		return err
	}
	result, err := s.cluster.AddSnapshot(s.ctx, app.ID, api.NewSnapshot{Description: s.String("description"), Tag: s.String("tag"), TTL: s.String("ttl")})
	return s.operate(result, err, func(op api.Operation) {
		s.linef("%s", op.Snapshot)
		s.warnUnresumed(op.AppID)
	})
}

// warnUnresumed takes one look, as a snapshot does not wait for Snapshot.Resume. What fails later is left to `serviced status`.
func (s *session) warnUnresumed(appID string) {
	ctx, cancel := context.WithTimeout(s.ctx, glancePatience)
	defer cancel()
	if services, err := s.cluster.ServiceStatus(ctx, appID); err == nil {
		s.warn(unresumedNotes(services)...)
	}
}

func unresumedNotes(services []api.ServiceStatus) (notes []string) {
	for _, service := range services {
		if i := slices.IndexFunc(service.Status, func(i api.Instance) bool { return i.ResumeFailed }); i >= 0 {
			notes = append(notes, fmt.Sprintf("the snapshot is good, but %s/%d may still be paused: %s", service.Path, service.Status[i].Index, service.Status[i].Message))
		}
	}
	return notes
}

// snapshotFirst takes a snapshot of each application that an apply would change.
func (s *session) snapshotFirst(request api.Apply) error {
	dryRun := request.DryRun
	request.DryRun = true
	outcome, err := s.cluster.Apply(s.ctx, request)
	if err != nil {
		return err
	}
	for _, app := range outcome.Apps {
		switch {
		case app.Created || !app.Changed:
		case dryRun:
			s.notef("A snapshot of %s would be taken first.", app.Path)
		default:
			result, err := s.cluster.AddSnapshot(s.ctx, app.ID, api.NewSnapshot{Origin: domain.OriginApply, Description: fmt.Sprintf("before revision %d", app.Revision)})
			if err := s.operate(result, err, func(op api.Operation) {
				s.notef("%s as it was is in snapshot %s.", app.Path, op.Snapshot)
				s.warnUnresumed(op.AppID)
			}); err != nil {
				return fmt.Errorf("%w\nNothing was applied", err)
			}
		}
	}
	return nil
}

func removeSnapshots(s *session) error {
	switch {
	case s.NArg() == 2 && !snapshotIDPattern.MatchString(s.arg(0)):
		id, err := s.findTagged(s.arg(0), s.arg(1))
		if err != nil {
			return err
		}
		return s.report(s.cluster.RemoveSnapshot(s.ctx, id))
	case s.NArg() > 0:
		return s.forEachArg(s.cluster.RemoveSnapshot)
	case !s.Bool("force"):
		return usageErrorf("name a snapshot; --force with none removes every snapshot of every application")
	}
	snapshots, err := s.snapshotsOf()
	if err != nil {
		return err
	}
	var ids []string
	for _, snapshot := range snapshots {
		ids = append(ids, snapshot.ID)
	}
	return s.forEach(ids, s.cluster.RemoveSnapshot)
}

func untagSnapshot(s *session) (err error) {
	id := s.arg(0)
	if !snapshotIDPattern.MatchString(id) {
		if id, err = s.findTagged(s.arg(0), s.arg(1)); err != nil {
			return err
		}
	}
	return s.report(s.cluster.UntagSnapshot(s.ctx, id, s.arg(1)))
}

func verifySnapshots(s *session) error {
	if snapshotIDPattern.MatchString(s.arg(0)) {
		result, err := s.cluster.VerifySnapshot(s.ctx, s.arg(0))
		return s.operate(result, err, func(api.Operation) { s.linef("Snapshot %s is intact.", s.arg(0)) })
	}
	snapshots, err := s.snapshotsOf(s.Args().Slice()...)
	if err != nil {
		return err
	}
	if len(snapshots) == 0 {
		s.notef("%s", snapshotTable().empty)
	}
	var failures []error
	for _, first := range slices.CompactFunc(snapshots, func(a, b api.Snapshot) bool { return a.AppID == b.AppID }) {
		if s.ctx.Err() == nil {
			result, err := s.cluster.VerifySnapshots(s.ctx, first.AppID)
			failures = append(failures, s.operate(result, err, func(op api.Operation) { s.linef("The snapshots of %s are intact.", op.App) }))
		}
	}
	return errors.Join(failures...)
}

func rollBack(s *session) (err error) {
	if err := s.checkChangeFlags("to"); err != nil {
		return err
	}
	id := s.arg(0)
	if s.NArg() > 1 {
		if id, err = s.findTagged(s.arg(0), s.arg(1)); err != nil {
			return err
		}
	}
	result, err := s.cluster.Rollback(s.ctx, id, api.Rollback{ForceRestart: s.Bool("force-restart"), ToHost: s.String("to"), Unsaved: s.Bool("unsaved")})
	return s.operate(result, err, func(op api.Operation) {
		s.linef("%s", id)
		s.noteSaved(op)
		s.awaitStart(op)
	})
}

// awaitStart waits a little for what an operation stopped to run again. The operation stands whether or not it does.
func (s *session) awaitStart(op api.Operation) {
	bar, giveUp := s.newProgress(), time.Now().Add(startPatience)
	defer bar.end()
	var late []api.ServiceStatus
	err := s.poll("", func() (bool, error) {
		services, err := s.cluster.ServiceStatus(s.ctx, op.AppID)
		late = slices.DeleteFunc(services, func(service api.ServiceStatus) bool {
			return service.DesiredState != domain.DesiredRun || service.CurrentState == api.ServiceStarted ||
				service.CurrentState == api.ServiceIdle || service.CurrentState == api.ServiceEmergencyStopped
		})
		if len(late) > 0 {
			bar.update(domain.Progress{Step: "starting the services"})
		}
		return err != nil || len(late) == 0 || time.Now().After(giveUp), err
	})
	if err != nil || len(late) > 0 {
		s.warn(statusNotes(late)...)
		s.warn(fmt.Sprintf("the %s is done, but not everything is known to have started; see: serviced service status %s", op.Kind, shellWord(op.App)))
	}
}
