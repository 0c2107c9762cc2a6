package facade

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
)

// Instances starts, stops, pauses and restarts services, and reads their output.
type Instances struct {
	state
	agents Agents
}

// Start starts or resumes services, their descendants but for those launched manually, and all that they depend on.
func (in Instances) Start(ctx context.Context, request api.Control) (api.Result, error) {
	return in.control(ctx, request, verb{starts: true, act: func(c domain.Control) (domain.Control, bool) { return c.Started(), !c.Run || c.Paused }})
}

// Stop stops services and their descendants.
func (in Instances) Stop(ctx context.Context, request api.Control) (api.Result, error) {
	return in.control(ctx, request, verb{act: func(c domain.Control) (domain.Control, bool) { return c.Stopped(), c.Run }})
}

// Pause pauses services and their descendants. Those that are stopped stay so.
func (in Instances) Pause(ctx context.Context, request api.Control) (api.Result, error) {
	return in.control(ctx, request, verb{act: func(c domain.Control) (domain.Control, bool) {
		changed := c.Run && !c.Paused
		c.Paused = true
		return c, changed
	}})
}

// Restart restarts services one instance at a time, and starts those that are stopped.
func (in Instances) Restart(ctx context.Context, request api.Control) (api.Result, error) {
	return in.control(ctx, request, verb{restarts: true, act: func(c domain.Control) (domain.Control, bool) {
		if request.Rebalance {
			return c.Stopped().Started(), true
		}
		return c.Restarted(), true
	}})
}

type verb struct {
	// act is what a request does to one service, and whether that is a change.
	act              func(domain.Control) (next domain.Control, changed bool)
	starts, restarts bool
}

func (v verb) check(app *dao.App, next map[string]domain.Control) error {
	if !v.restarts {
		return nil
	}
	return checkWithheld(app, next)
}

func (in Instances) control(ctx context.Context, request api.Control, v verb) (api.Result, error) {
	switch {
	case len(request.Targets) == 0:
		return api.Result{}, domain.Errorf(domain.Invalid, "no service was named")
	case !v.restarts && (request.Rebalance || slices.ContainsFunc(request.Targets, func(t api.Target) bool { return t.Index != nil })):
		return api.Result{}, domain.Errorf(domain.Invalid, "only a restart can rebalance or pick one instance; to run fewer, use `serviced service tune --instances`")
	}
	var change *controlChange
	result, err := in.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		change = newControlChange(request)
		for _, target := range request.Targets {
			app, service, err := in.service(ctx, target.ID)
			if err != nil {
				return err
			}
			if target.Index == nil {
				change.apply(app, service, v)
				continue
			}
			if err := in.checkIndex(ctx, app, service, *target.Index); err != nil {
				return err
			}
			change.replace(app, service, *target.Index)
		}
		for _, app := range change.apps {
			if err := checkReached(ctx, app, func(id string) bool { return slices.Contains(change.changed, id) }); err != nil {
				return err
			}
		}
		if v.starts || v.restarts {
			var err error
			if result.Warnings, err = change.checkHeldBack(); err != nil {
				return err
			}
		}
		for app, controls := range change.controls {
			if err := v.check(app, controls); err != nil {
				return err
			}
			tx.SetControls(app, controls)
		}
		result.IDs = append(result.IDs, change.changed...)
		return nil
	})
	if err == nil && request.Sync {
		result.Warnings = append(result.Warnings, in.awaitLeaders(ctx, change.covered)...)
	}
	return result, err
}

// checkWithheld refuses a restart that would carry an update to the instances that it is being kept from.
func checkWithheld(app *dao.App, next map[string]domain.Control) error {
	for _, service := range app.Services {
		was, is := app.Controls[service.ID], next[service.ID]
		reaches := func(from int) bool {
			for index, generation := range is.ReplaceOne {
				if index >= from && generation > was.Generation {
					return true
				}
			}
			return max(is.Restart, is.Replace) > was.Generation
		}
		switch path := app.Tree.Path(service.ID); {
		case !was.Run:
		case was.Halted && reaches(0):
			return domain.Errorf(domain.Conflict, "a restart would give %s the update that failed; use `serviced revert`, or apply a correction", path)
		case was.Canary > 0 && app.Current().Rolling() && reaches(was.Canary):
			return domain.Errorf(domain.Conflict, "a restart would take the update of %s past its canaries; "+
				"restart a canary as SERVICE/0, or first use `serviced promote` or `serviced revert`", path)
		}
	}
	return nil
}

func (in Instances) checkIndex(ctx context.Context, app *dao.App, service *domain.Service, index int) error {
	control := app.Controls[service.ID]
	exists := index >= 0 && wanted(control, service, index)
	if exists && service.EveryHost {
		if err := in.sync(ctx); err != nil {
			return err
		}
		exists = slices.ContainsFunc(takeSurvey(in.store).placed[service.ID], func(p placement) bool { return p.Index == index })
	}
	if !exists {
		return noInstance(app, service, index)
	}
	return nil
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

func (c *controlChange) first(app *dao.App) *dao.App {
	if c.apps[app.ID] == nil {
		c.apps[app.ID] = app
	}
	return c.apps[app.ID]
}

func (c *controlChange) replace(app *dao.App, target *domain.Service, index int) {
	app = c.first(app)
	c.put(app, target.ID, c.get(app, target.ID).Replacing(index))
	c.covered[target.ID] = true
}

func (c *controlChange) apply(app *dao.App, target *domain.Service, v verb) {
	app = c.first(app)
	ids := []string{target.ID}
	if !c.request.Alone {
		for _, service := range app.Subtree(target.ID) {
			if service.Launch != domain.LaunchManual || c.get(app, service.ID).Run {
				ids = append(ids, service.ID)
			}
		}
	}
	for i := 0; i < len(ids); i++ {
		id := ids[i]
		if c.acted[id] {
			continue
		}
		c.acted[id], c.covered[id] = true, true
		if next, changed := v.act(c.get(app, id)); changed {
			c.put(app, id, next)
		}
		if v.starts && !c.request.Alone {
			ids = append(ids, app.Tree.Dependencies(id)...)
		}
	}
}

func noInstance(app *dao.App, service *domain.Service, index int) error {
	control := app.Controls[service.ID]
	if control.Idle(service) {
		return domain.Errorf(domain.NotFound, "%s is idle: it runs no worker until a job asks for one", app.Tree.Path(service.ID))
	}
	if (service.EveryHost || service.Elastic()) && control.Wants(service) {
		return domain.Errorf(domain.NotFound, "%s has no instance %d; see `serviced service status`", app.Tree.Path(service.ID), index)
	}
	count := control.Count(service)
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
				stuck, moving := progress(app.Controls[service.ID], service, survey.instances(app, service))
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
func progress(control domain.Control, service *domain.Service, instances []instance) (stuck string, moving bool) {
	for _, i := range instances {
		a := i.assignment
		switch {
		case i.State == domain.InstanceUnknown, i.stuck, i.State == domain.InstanceFailed && i.has(domain.OrderHold):
			stuck = i.Message
		case a == nil, a.Order != domain.OrderRun, control.Replaces(a), control.Restarts(a), !wanted(control, service, i.Index):
			moving = true
		case control.Paused:
			moving = moving || !a.Paused || i.State == domain.InstanceStarted || i.State == domain.InstancePausing
		default:
			moving = moving || a.Paused || i.State == domain.InstancePaused || i.State == domain.InstanceResuming
		}
	}
	return stuck, moving
}

// Logs opens the output of an instance, as lines of domain.LogChunk.
func (in Instances) Logs(ctx context.Context, serviceID string, index int, options domain.LogOptions) (io.ReadCloser, error) {
	if err := in.refresh(ctx); err != nil {
		return nil, err
	}
	app, service, err := in.hosted(ctx, serviceID)
	if err != nil {
		return nil, err
	}
	instances := takeSurvey(in.store).instances(app, service)
	var found *instance
	for i := range instances {
		// A slot's instances come from old to new.
		if candidate := &instances[i]; candidate.Index == index && (found == nil || outputRank(candidate) >= outputRank(found)) {
			found = candidate
		}
	}
	switch {
	case found == nil:
		return nil, noInstance(app, service, index)
	case outputRank(found) == 0:
		return nil, domain.Errorf(domain.Conflict, "%s/%d has no output, as it waits: %s", app.Tree.Path(serviceID), index, cmp.Or(found.Message, "its image is being pulled"))
	}
	report := found.host.Report
	stream, err := in.logsOn(ctx, found.host, found.assignment.Key(), options)
	if domain.KindOf(err) == domain.Unavailable {
		return nil, fmt.Errorf("cannot reach host %s at %s: %w; check that its agent runs and that masters can reach its port", report.Name, report.Address, err)
	}
	return stream, err
}

// outputRank is how likely an instance is to have output that can be read. It is 0 for one that never ran.
func outputRank(i *instance) int {
	rank := 1
	switch {
	case i.assignment == nil, i.has(domain.OrderHold):
		return 0
	case !i.host.Alive, i.State == domain.InstanceStopped:
	case !i.StartedAt.IsZero(), i.ContainerID != "", i.LastExit != nil, i.State == domain.InstanceStarted:
		rank = 5
	default:
		rank = 3
	}
	if i.has(domain.OrderRun) {
		rank++
	}
	return rank
}
