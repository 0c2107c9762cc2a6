package custody

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/template"
	"serviced/scheduler/rollout"
)

// revise is the application with a snapshot's services, as the cluster allows them now. It makes the edit depend on what they need.
func revise(store *dao.Store, e *edit, stored []domain.Service, snapshotID string, now time.Time) (next *dao.App, warnings []string, err error) {
	switch {
	case e.app == nil:
		return nil, nil, errors.New("the application has been removed")
	case stored[0].ID != e.app.ID:
		return nil, nil, fmt.Errorf("snapshot %s is of another application, %s", snapshotID, stored[0].ID)
	}
	services := returning(e.app, stored, now)
	controls := keptControls(e.app, services)
	renamed := services[0].Name != e.app.Root().Name
	if renamed || !sameClaims(e.app, services, controls) {
		e.tx.Alone()
		others := slices.DeleteFunc(store.Apps(), func(app *dao.App) bool { return app.ID == e.app.ID })
		if renamed && slices.ContainsFunc(others, func(app *dao.App) bool {
			return strings.EqualFold(app.Root().DeploymentID, services[0].DeploymentID) && strings.EqualFold(app.Root().Name, services[0].Name)
		}) {
			warnings = append(warnings, fmt.Sprintf("it was named %q then, and keeps its present name, as another application has that one", services[0].Name))
			services[0].Name = e.app.Root().Name
		}
		warnings = append(warnings, giveWay(e.app, services, controls, others)...)
	}
	if err := e.tx.NeedResources(services); err != nil {
		return nil, nil, err
	}
	revision, err := store.Draft(services)
	if err != nil {
		return nil, nil, err
	}
	next = e.app.Revised(revision, "rollback to "+snapshotID, now)
	next.Controls, next.Current().Rollback = controls, true
	rollout.Release(next) // the rollout that held them back is over
	return next, warnings, nil
}

// returning is a snapshot's services as they come back. Those that still exist keep their pools, where their volumes are.
// The present SnapshotPolicy stays, as an earlier one might delete the very snapshots that can undo the rollback.
func returning(app *dao.App, stored []domain.Service, now time.Time) []domain.Service {
	services := slices.Clone(stored)
	services[0].SnapshotPolicy = app.Root().SnapshotPolicy
	for i := range services {
		s := &services[i]
		s.DeploymentID = app.Root().DeploymentID
		if present := app.Tree.Service(s.ID); present != nil {
			s.PoolID, s.UpdatedAt = present.PoolID, present.UpdatedAt
		}
	}
	// UpdatedAt is a version, so an edit that was begun before the rollback must not fit after it.
	if len(template.Diff(app.CopyServices(), services)) > 0 {
		for i := range services {
			services[i].UpdatedAt = now
		}
	}
	return services
}

// keptControls leaves each service as it is asked to be. One that comes back runs if the root does, and has the address that it had.
func keptControls(app *dao.App, services []domain.Service) map[string]domain.Control {
	controls := map[string]domain.Control{}
	for i := range services {
		s := &services[i]
		if app.Tree.Service(s.ID) != nil {
			if control, ok := app.Controls[s.ID]; ok {
				control.Slots = nil // the leader calls for workers anew
				controls[s.ID] = control
			}
			continue
		}
		var control domain.Control
		for _, entry := range app.History {
			if dropped, ok := entry.Dropped[s.ID]; ok {
				control = dropped.Stopped()
			}
		}
		control.Run = app.Controls[app.ID].Run && s.Launch != domain.LaunchManual
		controls[s.ID] = control
	}
	return controls
}
