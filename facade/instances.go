package facade

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
)

// Instances starts, stops and restarts services, and reads their output.
type Instances struct {
	state
	agents Agents
}

// Start starts services, and their descendants but for those launched manually.
func (in Instances) Start(ctx context.Context, request api.Control) (api.Result, error) {
	return in.control(ctx, request, false, func(c domain.Control) (domain.Control, bool) { return c.Started(), !c.Run })
}

// Stop stops services and their descendants.
func (in Instances) Stop(ctx context.Context, request api.Control) (api.Result, error) {
	return in.control(ctx, request, false, func(c domain.Control) (domain.Control, bool) { return c.Stopped(), c.Run })
}

// Restart restarts services one instance at a time, and starts those that are stopped.
func (in Instances) Restart(ctx context.Context, request api.Control) (api.Result, error) {
	return in.control(ctx, request, true, func(c domain.Control) (domain.Control, bool) {
		if request.Rebalance {
			return c.Stopped().Started(), true
		}
		return c.Restarted(), true
	})
}

// verb is what a request does to one service, and whether that is a change.
type verb func(domain.Control) (next domain.Control, changed bool)

func (in Instances) control(ctx context.Context, request api.Control, restart bool, act verb) (api.Result, error) {
	switch {
	case len(request.Targets) == 0:
		return api.Result{}, domain.Errorf(domain.Invalid, "no service was named")
	case !restart && (request.Rebalance || slices.ContainsFunc(request.Targets, func(t api.Target) bool { return t.Index != nil })):
		return api.Result{}, domain.Errorf(domain.Invalid, "only a restart can rebalance or pick one instance; to run fewer, use `serviced service tune --instances`")
	}
	var change *controlChange
	result, err := in.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		change = newControlChange(request)
		for _, target := range request.Targets {
			app, service, err := in.service(target.ID)
			if err != nil {
				return err
			}
			if err := change.apply(app, service, target.Index, act); err != nil {
				return err
			}
		}
		for app, controls := range change.controls {
			tx.SetControls(app, controls)
		}
		result.IDs = append(result.IDs, change.changed...)
		return nil
	})
	if err == nil && request.Sync {
		result.Warnings = in.awaitLeaders(ctx, change.covered)
	}
	return result, err
}

// controlChange gathers what one request does to the controls of several applications.
type controlChange struct {
	request  api.Control
	apps     map[string]*dao.App // each as it was first read
	controls map[*dao.App]map[string]domain.Control
	covered  map[string]bool
	acted    map[string]bool
	changed  []string
}

func newControlChange(request api.Control) *controlChange {
	return &controlChange{
		request: request, apps: map[string]*dao.App{}, controls: map[*dao.App]map[string]domain.Control{},
		covered: map[string]bool{}, acted: map[string]bool{},
	}
}

func (c *controlChange) apply(app *dao.App, target *domain.Service, index *int, act verb) error {
	if c.apps[app.ID] == nil {
		c.apps[app.ID] = app
	}
	app = c.apps[app.ID]
	if index != nil {
		if count := c.get(app, target.ID).Count(target); *index < 0 || *index >= count {
			return noInstance(app, target, *index, count)
		}
		c.put(app, target.ID, c.get(app, target.ID).Replacing(*index))
		c.covered[target.ID] = true
		return nil
	}
	services := []*domain.Service{target}
	if !c.request.Alone {
		services = app.Subtree(target.ID)
	}
	for _, service := range services {
		control := c.get(app, service.ID)
		if c.acted[service.ID] || (service.ID != target.ID && service.Launch == domain.LaunchManual && !control.Run) {
			continue
		}
		c.acted[service.ID], c.covered[service.ID] = true, true
		if next, changed := act(control); changed {
			c.put(app, service.ID, next)
		}
	}
	return nil
}

func noInstance(app *dao.App, service *domain.Service, index, count int) error {
	if count == 0 {
		return domain.Errorf(domain.NotFound, "%s runs no instances", app.Tree.Path(service.ID))
	}
	return domain.Errorf(domain.NotFound, "%s has no instance %d; it has 0 to %d", app.Tree.Path(service.ID), index, count-1)
}

func (c *controlChange) get(app *dao.App, id string) domain.Control {
	if controls, ok := c.controls[app]; ok {
		return controls[id]
	}
	return app.Controls[id]
}

func (c *controlChange) put(app *dao.App, id string, control domain.Control) {
	if c.controls[app] == nil {
		c.controls[app] = map[string]domain.Control{}
		maps.Copy(c.controls[app], app.Controls)
	}
	if c.controls[app][id].Generation == app.Controls[id].Generation {
		c.changed = append(c.changed, id)
	}
	c.controls[app][id] = control
}

// awaitLeaders waits until the services have been placed or stopped, and says what must wait longer.
func (in Instances) awaitLeaders(ctx context.Context, ids map[string]bool) (warnings []string) {
	done := in.await(ctx, func() bool {
		survey, finished := takeSurvey(in.store), true
		warnings = nil
		for _, app := range survey.apps {
			for _, service := range app.Services {
				if !ids[service.ID] {
					continue
				}
				stuck, moving := progress(app.Controls[service.ID], survey.instances(app, service))
				finished = finished && !moving
				if stuck != "" {
					warnings = append(warnings, fmt.Sprintf("%s: %s", app.Tree.Path(service.ID), stuck))
				}
			}
		}
		return finished
	})
	if !done {
		warnings = append(warnings, "the request is recorded but not carried out in full yet; follow it with `serviced service status`")
	}
	return warnings
}

// progress says why a service cannot get further, and whether any of it is still on its way.
func progress(control domain.Control, instances []instance) (stuck string, moving bool) {
	for _, i := range instances {
		a := i.assignment
		switch {
		case i.State == domain.InstanceUnknown, i.explained:
			stuck = i.Message
		case a == nil, a.Order != domain.OrderRun, control.Replaces(a), control.Restarts(a):
			moving = true
		}
	}
	return stuck, moving
}

// Logs opens the output of an instance, as lines of domain.LogChunk.
func (in Instances) Logs(ctx context.Context, serviceID string, index int, options domain.LogOptions) (io.ReadCloser, error) {
	if err := in.refresh(ctx); err != nil {
		return nil, err
	}
	app, service, err := in.service(serviceID)
	if err != nil {
		return nil, err
	}
	instances := takeSurvey(in.store).instances(app, service)
	var found *instance
	for i := range instances {
		candidate := &instances[i]
		if candidate.Index == index && (found == nil || (candidate.assignment != nil && candidate.assignment.Order == domain.OrderRun)) {
			found = candidate
		}
	}
	switch {
	case found == nil:
		return nil, noInstance(app, service, index, app.Controls[serviceID].Count(service))
	case found.assignment == nil:
		return nil, domain.Errorf(domain.Conflict, "%s/%d has no output, as it waits: %s", app.Tree.Path(serviceID), index, found.Message)
	}
	report := found.host.Report
	stream, err := in.agents.Logs(ctx, found.HostID, report.Address, found.assignment.Key(), options)
	if domain.KindOf(err) == domain.Unavailable {
		return nil, fmt.Errorf("cannot reach host %s at %s: %w; check that its agent runs and that masters can reach its port", report.Name, report.Address, err)
	}
	return stream, err
}
