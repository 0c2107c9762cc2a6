package cli

import (
	"context"
	"slices"

	"github.com/urfave/cli/v2"

	"serviced/domain/api"
)

func serviceControlCommands() []*cli.Command {
	return []*cli.Command{{
		Name: "start", ArgsUsage: "SERVICE...",
		Usage:  "Start services and those below them",
		Flags:  controlFlags(),
		Action: remote(func(s *session) error { return schedule(s, s.cluster.Start, "start", "started") }),
	}, {
		Name: "stop", ArgsUsage: "SERVICE...",
		Usage:  "Stop services and those below them",
		Flags:  controlFlags(),
		Action: remote(func(s *session) error { return schedule(s, s.cluster.Stop, "stop", "stopped") }),
	}, {
		Name: "pause", ArgsUsage: "SERVICE...",
		Usage:       "Pause services and those below them; start resumes them",
		Description: "Each instance keeps its place, and runs its service's Snapshot.Pause script.",
		Flags:       controlFlags(),
		Action:      remote(func(s *session) error { return schedule(s, s.cluster.Pause, "pause", "paused") }),
	}, {
		Name: "restart", ArgsUsage: "SERVICE[/N]...",
		Usage:  "Restart services and those below them, or single instances",
		Flags:  append(controlFlags(), &cli.BoolFlag{Name: "rebalance", Usage: "place every instance afresh"}),
		Action: remote(restart),
	}, {
		Name: "clear-emergency", ArgsUsage: "SERVICE",
		Usage:       "Let a service and those below it run again after an emergency stop",
		Description: "Those that were running start.",
		Flags:       []cli.Flag{&cli.BoolFlag{Name: "force", Usage: "do so although a disk is still filling"}},
		Action:      remote(clearEmergency),
	}}
}

func clearEmergency(s *session) error {
	match, err := s.findService(s.arg(0))
	if err != nil {
		return err
	}
	result, err := s.cluster.ClearEmergency(s.ctx, match.ID, api.EmergencyClearing{Force: s.Bool("force")})
	if err != nil {
		return err
	}
	s.linef("Cleared emergency status for %d services", len(result.IDs))
	s.warn(result.Warnings...)
	return nil
}

func controlFlags() []cli.Flag {
	return []cli.Flag{
		&cli.BoolFlag{Name: "auto-launch", Value: true, Usage: "include the services below; --auto-launch=false leaves them alone"},
		&cli.BoolFlag{Name: "sync", Aliases: []string{"s"}, Usage: "wait until the pools' leaders have acted"},
	}
}

// control finds every target first, so that one bad name changes nothing.
func (s *session) control(find func(string) (api.Match, error)) (api.Control, error) {
	control := api.Control{Alone: !s.Bool("auto-launch"), Sync: s.Bool("sync"), Rebalance: s.Bool("rebalance")}
	for _, name := range s.Args().Slice() {
		match, err := find(name)
		if err != nil {
			return api.Control{}, err
		}
		control.Targets = append(control.Targets, api.Target{ID: match.ID, Index: match.Index})
	}
	return control, nil
}

func schedule(s *session, send func(context.Context, api.Control) (api.Result, error), verb, state string) error {
	control, err := s.control(s.findService)
	if err != nil {
		return err
	}
	result, err := send(s.ctx, control)
	if err != nil {
		return err
	}
	if len(result.IDs) == 0 {
		s.linef("Service(s) already %s", state)
	} else {
		s.linef("Scheduled %d service(s) to %s", len(result.IDs), verb)
	}
	s.warn(result.Warnings...)
	return nil
}

func restart(s *session) error {
	control, err := s.control(s.findTarget)
	if err != nil {
		return err
	}
	result, err := s.cluster.Restart(s.ctx, control)
	if err != nil {
		return err
	}
	whole := slices.Clone(result.IDs)
	for _, target := range control.Targets {
		if target.Index == nil {
			continue
		}
		s.linef("Restarting instance %s/%d", target.ID, *target.Index)
		if !slices.Contains(control.Targets, api.Target{ID: target.ID}) {
			whole = slices.DeleteFunc(whole, func(id string) bool { return id == target.ID })
		}
	}
	if slices.ContainsFunc(control.Targets, func(t api.Target) bool { return t.Index == nil }) {
		s.linef("Restarting %d service(s)", len(whole))
	}
	s.warn(result.Warnings...)
	return nil
}
