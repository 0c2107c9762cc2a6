package rollout

import (
	"reflect"
	"slices"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
)

// Refuge is the revision that a failed rollout is reverted to, or nil. Unlike Fallback, it puts any that
// was healthy before one that was only stored.
func Refuge(app *dao.App) *dao.Entry {
	if entry := target(app); entry != nil {
		return entry
	}
	for i := range slices.Backward(app.History) {
		if entry := &app.History[i]; entry.State == api.RolloutHealthy && entry.Revision != app.Name {
			return entry
		}
	}
	return Fallback(app)
}

// target is the revision that ran before the current one, if that is known and differs from it.
func target(app *dao.App) *dao.Entry {
	if entry := app.Entry(app.Current().Target); app.Current().Target != 0 && entry != nil && entry.Revision != app.Name {
		return entry
	}
	return nil
}

// Inherited reports whether a rollout failed only for want of a place that an earlier revision never found either.
// A revert to that would lose the user's change and mend nothing.
func Inherited(failure Verdict, earlier *dao.Entry, revision *dao.Revision) bool {
	return failure.Run == nil && earlier.State != api.RolloutHealthy && reflect.DeepEqual(revision.Tree.Service(failure.Service.ID), failure.Service)
}

// LeftBy is the number of the last revert that turned away from an entry's services since the entry was made, or 0.
func LeftBy(app *dao.App, entry *dao.Entry) (number int) {
	for i := range app.History {
		if other := &app.History[i]; other.Number >= entry.Number && other.Revision == entry.Revision {
			number = max(number, other.LeftBy)
		}
	}
	return number
}

// Fallback is the revision that ran before the current one, or else the newest earlier one that differs from it and
// did not fail, or nil. One that was superseded before it was judged is taken only if there is no other.
func Fallback(app *dao.App) *dao.Entry {
	if entry := target(app); entry != nil {
		return entry
	}
	failed := map[string]bool{}
	var unproven *dao.Entry
	for i := range slices.Backward(app.History) {
		switch entry := &app.History[i]; {
		case entry.Revision == app.Name:
		case entry.State == api.RolloutHealthy:
			return entry
		case entry.State == api.RolloutFailed, entry.State == api.RolloutReverted, entry.CarriedBy != 0, failed[entry.Revision]:
			failed[entry.Revision] = true
		case entry.State == api.RolloutStored:
			return entry
		case unproven == nil:
			unproven = entry
		}
	}
	return unproven
}

// Remedy says what to do about an application's failed revision.
func Remedy(app *dao.App) string {
	if Fallback(app) == nil {
		return "mend the cause, or apply a correction"
	}
	return "apply a correction, or use `serviced revert`"
}

// Restored is an earlier revision's services as a revert makes them current: those that still exist keep their pools.
func Restored(app *dao.App, earlier *dao.Revision) []domain.Service {
	services := earlier.CopyServices()
	for i := range services {
		if current := app.Tree.Service(services[i].ID); current != nil {
			services[i].PoolID = current.PoolID
		}
	}
	return services
}

// Halt keeps the update of an application, which must be a copy, from reaching any further instance.
func Halt(app *dao.App, w *World) {
	for _, id := range app.Current().Judged {
		control := app.Controls[id]
		if control.Halted = countBehind(app, app.Tree.Service(id), w) > 0; control.Halted {
			app.Controls[id] = control
		}
	}
}

// countBehind counts the instances that an update has yet to reach.
func countBehind(app *dao.App, service *domain.Service, w *World) (count int) {
	control := app.Controls[service.ID]
	for _, r := range w.Runs[service.ID] {
		if r.stays(service, control) && control.Updates(r.Assignment, app.Tree.Shape(service.ID, r.Index)) {
			count++
		}
	}
	return count
}

// Release lets the update of an application, which must be a copy, reach every instance. It returns the services that were held back.
func Release(app *dao.App) (ids []string) {
	for _, service := range app.Services {
		if control := app.Controls[service.ID]; control.Canary > 0 || control.Halted {
			control.Canary, control.Halted = 0, false
			app.Controls[service.ID], ids = control, append(ids, service.ID)
		}
	}
	return ids
}
