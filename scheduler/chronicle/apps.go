package chronicle

import (
	"fmt"
	"strconv"
	"strings"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/scheduler/rollout"
)

func (a *app) about(serviceID string) domain.Record {
	return domain.Record{PoolID: a.Tree.Service(serviceID).PoolID, AppID: a.ID, ServiceID: serviceID, Path: a.Tree.Path(serviceID)}
}

func appEvents(before, after *app) (events []domain.Record) {
	switch {
	case before == nil && after == nil:
		return nil
	case after == nil:
		about := before.about(before.ID)
		return []domain.Record{event(about, domain.LevelInfo, "app.removed", "%s was removed", about.Path)}
	case before == nil:
		about := after.about(after.ID)
		events = append(events, event(about, domain.LevelInfo, "app.deployed", "%s was deployed in pool %s", about.Path, about.PoolID))
		before = &app{App: &dao.App{}, agenda: &dao.Agenda{Ended: after.agenda.Ended}} // those are a removed namesake's
	}
	events = append(events, operationEvents(before.agenda, after)...)
	if before.App == after.App {
		return events
	}
	for i := range after.History {
		entry := &after.History[i]
		events = append(events, rolloutEvents(before.Entry(entry.Number), entry, after)...)
	}
	for _, service := range after.Services {
		switch was, is := before.Controls[service.ID].Emergency, after.Controls[service.ID].Emergency; {
		case was == "" && is != "":
			about := after.about(service.ID)
			events = append(events, event(about, domain.LevelError, "service.emergency",
				"%s is being stopped in an emergency: %s; make room, then run `serviced service clear-emergency`", about.Path, is))
		case was != "" && is == "":
			about := after.about(service.ID)
			events = append(events, event(about, domain.LevelInfo, "service.cleared", "the emergency stop of %s was cleared", about.Path))
		}
	}
	return events
}

// rolloutEvents tells what became of one revision, which may be new.
func rolloutEvents(was, is *dao.Entry, a *app) (events []domain.Record) {
	if was != nil && was.State == is.State || is.State == api.RolloutStored {
		return nil
	}
	about := a.about(a.ID)
	about.Fields = map[string]string{"revision": strconv.Itoa(is.Number)}
	tell := func(level domain.Level, eventType, words string) {
		events = append(events, event(about, level, eventType, "revision %d of %s %s", is.Number, about.Path, words))
	}
	if previous := a.Entry(is.Number - 1); was == nil && (previous == nil || previous.CarriedBy != is.Number) {
		tell(domain.LevelInfo, "rollout.begun", "is being rolled out ("+is.Cause+")")
	}
	switch is.State {
	case api.RolloutRolling:
		if was != nil && was.State == api.RolloutCanary {
			tell(domain.LevelInfo, "rollout.promoted", "was promoted past its canaries")
		}
	case api.RolloutCanary:
		tell(domain.LevelInfo, "rollout.canary", "is healthy at its canaries; go on with `serviced promote`, or back with `serviced revert`")
	case api.RolloutHealthy:
		tell(domain.LevelInfo, "rollout.healthy", "is healthy")
	case api.RolloutFailed:
		tell(domain.LevelError, "rollout.failed", "failed"+because(is.Message)+"; "+rollout.Remedy(a.App))
	case api.RolloutReverted:
		tell(domain.LevelError, "rollout.reverted", fmt.Sprintf("failed, and is being reverted by revision %d%s", is.RevertedBy, because(is.Message)))
	}
	return events
}

func operationEvents(before *dao.Agenda, a *app) (events []domain.Record) {
	tell := func(op *domain.Operation, level domain.Level, outcome, words string) {
		about := a.about(a.ID)
		about.Fields = map[string]string{"operation": op.ID}
		if op.Snapshot != "" {
			about.Fields["snapshot"] = op.Snapshot
		}
		events = append(events, event(about, level, string(op.Kind)+"."+outcome, "%s %s", describeOperation(op, about.Path), words))
	}
	for i := range a.agenda.Ended {
		switch op, was := &a.agenda.Ended[i], before.Operation(a.agenda.Ended[i].ID); {
		case was != nil && was.Ended():
		case op.State == domain.OperationFailed && op.Canceled:
			tell(op, domain.LevelInfo, "canceled", "was canceled")
		case op.State == domain.OperationFailed:
			tell(op, domain.LevelError, "failed", "failed"+because(op.Error))
		case len(op.Warnings) > 0:
			tell(op, domain.LevelWarning, "done", "is done, with warnings: "+strings.Join(op.Warnings, "; "))
		case op.Kind != domain.OperationReclaim:
			tell(op, domain.LevelInfo, "done", "is done")
		}
	}
	for i := range a.agenda.Queue {
		op := &a.agenda.Queue[i].Operation
		stopsInstances := op.Kind == domain.OperationRollback || op.Kind == domain.OperationRestore || op.Kind == domain.OperationMove
		if was := before.Operation(op.ID); stopsInstances && op.State == domain.OperationRunning && (was == nil || was.State != op.State) {
			tell(op, domain.LevelInfo, "begun", "has begun")
		}
	}
	return events
}

func describeOperation(op *domain.Operation, path string) string {
	subject := path
	if len(op.Volumes) > 0 {
		subject = "volume " + strings.Join(op.Volumes, ", ") + " of " + path
	}
	switch {
	case op.Kind == domain.OperationReclaim:
		return "the freeing of space from removed snapshots of " + subject
	case op.Kind == domain.OperationVerify:
		return "the verification of snapshot " + op.Snapshot + " of " + subject
	case op.Snapshot == "":
		return "the " + string(op.Kind) + " of " + subject
	case op.Kind == domain.OperationSnapshot:
		return "snapshot " + op.Snapshot + " of " + subject
	default:
		return "the " + string(op.Kind) + " of " + subject + " (snapshot " + op.Snapshot + ")"
	}
}
