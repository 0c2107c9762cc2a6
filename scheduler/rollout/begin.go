package rollout

import (
	"slices"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
)

// Change is a revision that is to be rolled out.
type Change struct {
	Revision *dao.Revision
	Cause    string
	At       time.Time
	// Back is set for a revert, which waits at no canary.
	Back bool
	// Target is what Running says of the application before the change.
	Target int
}

// Begin is the application as it is once the change is made. Old is nil for a new one.
func Begin(old *dao.App, change Change, w *World) *dao.App {
	var next *dao.App
	if old == nil {
		next = dao.NewApp(change.Revision, change.Cause, change.At)
	} else {
		next = old.RevisedFrom(change.Target, change.Revision, change.Cause, change.At)
		for _, number := range []int{old.Current().Number, change.Target} {
			if left := next.Entry(number); change.Back && left != nil && left.Revision != next.Name {
				left.LeftBy = next.Current().Number
			}
		}
	}
	entry, carried, dormant := next.Current(), map[string]bool{}, old != nil && stopped(old)
	if old != nil && old.Current().State != api.RolloutHealthy {
		for _, id := range old.Current().Judged {
			carried[id] = true // what has not proved itself yet must still do so
		}
	}
	asleep := false
	var notes []string
	for _, service := range next.Services {
		var was *domain.Service
		if old != nil {
			was = old.Tree.Service(service.ID)
		}
		control := next.Controls[service.ID]
		if was == nil {
			control = firstControl(next, service, dormant)
		}
		// A changed shape counts even with nothing placed, since a leader may be placing the old one at this moment.
		reshaped := was != nil && changesShape(old, next, service, w)
		switch {
		case control.Idle(service) && reshaped: // a worker that has yet to stop may be called for again
			control, notes = control.Updating(0), append(notes, idleNote(next, service))
		case !control.Wants(service):
			asleep = asleep || reshaped || (was == nil && service.Runtime() != "" && dormant)
		default:
			var judged bool
			control, judged = roll(next, service, control, reshaped || (was == nil && control.Generation > 0), change.Back, w)
			if judged || was == nil || carried[service.ID] || !placedAlike(was, service) {
				entry.Judged = append(entry.Judged, service.ID)
			}
		}
		if control.Run || control.Generation > 0 {
			next.Controls[service.ID] = control
		}
	}
	switch {
	case len(entry.Judged) > 0:
		entry.State = api.RolloutRolling
	case !asleep && !dormant:
		entry.State, entry.Message = api.RolloutHealthy, joinNotes(notes)
	}
	return next
}

func idleNote(app *dao.App, group *domain.Service) string {
	return app.Tree.Path(group.ID) + " is idle, so no worker has tried the change"
}

// canaries is the index below which an update may go ahead. Those of a worker group are its first workers, whatever their indexes.
func canaries(service *domain.Service, control domain.Control) int {
	if count := service.Update.Canary; count > 0 && service.IsGroup() {
		return control.Slots[min(count, len(control.Slots))-1] + 1
	}
	return service.Update.Canary
}

// roll is the control that brings a running service into shape, and whether there is anything to bring.
func roll(app *dao.App, service *domain.Service, control domain.Control, reshaped, back bool, w *World) (domain.Control, bool) {
	behind, unreached := lag(app, service, control, w)
	switch {
	case back && (reshaped || behind):
		return control.Updating(0), true
	case reshaped || unreached:
		return control.Updating(canaries(service, control)), true
	case behind: // an update is on its way to them, and a promotion that it has had stands
		if control.Canary > 0 {
			control.Canary = canaries(service, control)
		}
		return control, true
	default:
		control.Canary, control.Halted = 0, false
		return control, false
	}
}

// Needed reports whether some running instance is out of shape, with no update on its way to it.
func Needed(app *dao.App, w *World) bool {
	return slices.ContainsFunc(app.Services, func(service *domain.Service) bool {
		control := app.Controls[service.ID]
		_, unreached := lag(app, service, control, w)
		return unreached && control.Wants(service)
	})
}

// lag reports whether any instance is out of shape, and whether any of those would stay so.
func lag(app *dao.App, service *domain.Service, control domain.Control, w *World) (behind, unreached bool) {
	for _, r := range w.Runs[service.ID] {
		if shape := app.Tree.Shape(service.ID, r.Index); r.Shape != shape && r.stays(service, control) {
			behind, unreached = true, unreached || control.Halted || !control.Updates(r.Assignment, shape)
		}
	}
	return behind, unreached
}

func changesShape(old, next *dao.App, service *domain.Service, w *World) bool {
	if old.Name == next.Name {
		return false
	}
	count := min(service.MostInstances(), old.Tree.Service(service.ID).MostInstances())
	if service.EveryHost {
		count = len(w.Runs[service.ID])
	}
	for index := range max(count, 1) {
		if old.Tree.Shape(service.ID, index) != next.Tree.Shape(service.ID, index) {
			return true
		}
	}
	return false
}

// placedAlike reports whether a change leaves a service's instances where they are, and adds none.
func placedAlike(was, is *domain.Service) bool {
	return was.EveryHost == is.EveryHost && was.IsGroup() == is.IsGroup() && (is.EveryHost || is.IsGroup() || was.Instances >= is.Instances) &&
		slices.Equal(was.Constraints, is.Constraints) && was.CPUClass == is.CPUClass && slices.Equal(was.Tolerations, is.Tolerations)
}

// firstControl starts a new service. One that a revert brings back is as it was when it was removed.
func firstControl(app *dao.App, service *domain.Service, dormant bool) domain.Control {
	for i := range slices.Backward(app.History) {
		control, dropped := app.History[i].Dropped[service.ID]
		switch {
		case !dropped:
		case dormant:
			return control.Stopped()
		default:
			control.Generation++ // its instances may not all be gone
			return control
		}
	}
	return domain.Control{Run: !dormant && service.Launch != domain.LaunchManual}
}

// stopped reports whether an operator has left nothing of an application running.
func stopped(app *dao.App) bool {
	startable := false
	for _, service := range app.Services {
		if service.Runtime() == "" {
			continue
		}
		if app.Controls[service.ID].Run {
			return false
		}
		startable = startable || service.Launch != domain.LaunchManual
	}
	return startable || !app.Controls[app.ID].Run
}
