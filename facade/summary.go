package facade

import (
	"slices"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
)

func desired(control domain.Control) domain.DesiredState {
	switch {
	case !control.Run:
		return domain.DesiredStop
	case control.Paused:
		return domain.DesiredPause
	default:
		return domain.DesiredRun
	}
}

func summarize(app *dao.App, s *domain.Service, instances []instance) api.ServiceSummary {
	summary := api.ServiceSummary{
		ID: s.ID, ParentServiceID: s.ParentServiceID, DeploymentID: s.DeploymentID, PoolID: s.PoolID, Name: s.Name, Path: app.Tree.Path(s.ID),
		ImageID: s.ImageID, Launch: s.Launch, Instances: s.Instances, EveryHost: s.EveryHost, Workers: s.Workers, Request: s.Request(),
		DesiredState: desired(app.Controls[s.ID]), CurrentState: currentState(app, s, instances), HeldBack: heldBack(app, s),
		Used: usedBy(instances),
	}
	countInto(&summary.Tally, instances)
	if s.Elastic() {
		summary.Instances = app.Controls[s.ID].Count(s)
	}
	if s.NeedsAddress() {
		summary.Address = app.Controls[s.ID].Address.IP
	}
	return summary
}

// wanted reports whether a service should have an instance of that index. For one on every host, any may do.
func wanted(control domain.Control, service *domain.Service, index int) bool {
	return control.Has(service, index) || (service.EveryHost && control.Wants(service))
}

// currentState is the least settled state of the instances that are wanted.
func currentState(app *dao.App, service *domain.Service, instances []instance) string {
	control := app.Controls[service.ID]
	running := func(test func(instance) bool) bool {
		return slices.ContainsFunc(instances, func(i instance) bool { return i.has(domain.OrderRun) && wanted(control, service, i.Index) && test(i) })
	}
	switch {
	case control.Emergency != "" && len(instances) > 0:
		return api.ServiceEmergencyStopping
	case control.Emergency != "":
		return api.ServiceEmergencyStopped
	case control.Idle(service) && !control.Paused:
		return api.ServiceIdle
	case !control.Wants(service) && len(instances) > 0:
		return api.ServiceStopping
	case !control.Run:
		return api.ServiceStopped
	case app.Data.Halted != "" && control.Wants(service):
		return api.ServicePendingStart
	case control.Paused && running(func(i instance) bool { return i.State != domain.InstancePaused }):
		return api.ServicePausing
	case control.Paused:
		return api.ServicePaused
	case updating(app, service, instances):
		return api.ServiceUpdating
	case slices.ContainsFunc(instances, func(i instance) bool {
		return i.vacant && i.State == domain.InstanceWaiting && !restarting(control, instances, &i)
	}):
		return api.ServicePendingStart
	case running(func(i instance) bool { return i.State == domain.InstanceUnknown }):
		return api.ServiceUnknown
	case slices.ContainsFunc(instances, func(i instance) bool { return i.vacant && restarting(control, instances, &i) }),
		running(func(i instance) bool {
			return i.State == domain.InstanceRestarting || control.Restarts(i.assignment) || control.Replaces(i.assignment)
		}):
		return api.ServiceRestarting
	case slices.ContainsFunc(instances, func(i instance) bool { return i.vacant }),
		running(func(i instance) bool { return i.State != domain.InstanceStarted }):
		return api.ServiceStarting
	default:
		return api.ServiceStarted
	}
}

// restarting reports whether a hold waits for its predecessor, which a rolling restart has stopped.
func restarting(control domain.Control, instances []instance, hold *instance) bool {
	return control.Restart > 0 && hold.has(domain.OrderHold) && slices.ContainsFunc(instances, func(i instance) bool {
		return i.Index == hold.Index && i.has(domain.OrderStop) && control.Restarts(i.assignment)
	})
}

// updating reports whether an update is still replacing instances, or waits for the last of them to become healthy.
func updating(app *dao.App, service *domain.Service, instances []instance) bool {
	control := app.Controls[service.ID]
	return control.Update > 0 && !control.Halted && slices.ContainsFunc(instances, func(i instance) bool {
		a := i.assignment
		if a == nil || !i.host.Alive || !wanted(control, service, i.Index) {
			return false
		}
		return (a.Generation < control.Update && !inSync(app, a)) ||
			(a.Generation == control.Update && a.Revision == app.Name && app.Current().Rolling() && i.Health != domain.Healthy)
	})
}
