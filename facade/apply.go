package facade

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/domain/template"
	"serviced/scheduler"
	"serviced/scheduler/rollout"
)

// Apps changes whole applications, and tells of their revisions. An application is named by the ID of any of its services.
type Apps struct {
	state
	agents Agents
}

// Apply creates or updates the applications of a template, all or none, and rolls them out.
func (a Apps) Apply(ctx context.Context, request api.Apply) (api.Outcome, error) {
	if request.IfRevision < 0 {
		return api.Outcome{}, badRevision(request.IfRevision)
	}
	source, warnings, err := template.Parse(cmp.Or(request.Template.Name, "template"), request.Template.Content)
	if err != nil {
		return api.Outcome{}, withWarnings(err, warnings)
	}
	deployment := cmp.Or(request.DeploymentID, source.Name)
	if err := domain.ValidateName("deployment ID", deployment); err != nil {
		if request.DeploymentID == "" {
			err = fmt.Errorf("%w; it is the template's Name unless --deployment gives another", err)
		}
		return api.Outcome{}, err
	}
	apps, err := template.Instantiate(source, template.Deployment{
		ID: deployment, PoolID: cmp.Or(request.PoolID, domain.DefaultPool), Now: now(), NewID: newServiceID,
	})
	if err != nil {
		return api.Outcome{}, withWarnings(err, warnings)
	}
	pulled, doubts, err := a.pull(ctx, request, deployment, apps)
	if err != nil {
		return api.Outcome{}, err
	}
	warnings = slices.Concat(warnings, doubts, idle(apps))
	return a.change(ctx, request.DryRun, func(c *appsChange) error {
		c.outcome.Warnings, c.assigning = slices.Clone(warnings), assignUnless(request.ManualAssignIPs)
		return c.apply(ctx, request, deployment, apps, a.pinner(pulled))
	})
}

func badRevision(number int) error {
	return domain.Errorf(domain.Invalid, "%d is not a revision's number, which is 1 or more", number)
}

func (c *appsChange) apply(ctx context.Context, request api.Apply, deployment string, apps [][]domain.Service, pins *pinner) error {
	if err := c.checkDeploymentOwned(ctx, deployment); err != nil {
		return err
	}
	existing := map[string]*dao.App{}
	for _, app := range c.store.Apps() {
		if app.Root().DeploymentID == deployment {
			existing[app.Root().Name] = app
		}
	}
	named := map[string]bool{}
	for _, services := range apps {
		named[services[0].Name] = true
	}
	known := len(existing) > 0
	if !known && c.store.HasDeployment(deployment, "") {
		return domain.Errorf(domain.Conflict, "deployment ID %s is in use in another letter case; see `serviced service list`", deployment)
	}
	if !known {
		c.writes = append(c.writes, func(tx *dao.Tx) { tx.AddDeployment(deployment) })
	}
	for _, services := range apps {
		old, path := existing[services[0].Name], deployment+"/"+services[0].Name
		delete(existing, services[0].Name)
		if err := checkRevision(old, path, request.IfRevision); err != nil {
			return err
		}
		switch {
		case old != nil:
			services = merged(old, services, request.PoolID)
			if removesAllThatRuns(old, services) {
				return domain.Errorf(domain.Conflict, "the template leaves %s nothing to run, so it may be cut short or have a key misspelt; "+
					"if that is meant, first run `serviced service stop %s`", path, old.ID)
			}
		case slices.ContainsFunc(slices.Collect(maps.Keys(existing)), func(name string) bool { return strings.EqualFold(name, services[0].Name) && !named[name] }):
			return domain.Errorf(domain.Conflict, "%s exists in another letter case, and would be deployed a second time; rename it with `serviced service edit`", path)
		case known && len(c.store.UnreadableApps()) > 0:
			return domain.Errorf(domain.Conflict, "%s may be an application whose record cannot be read; see `serviced status`", path)
		case known:
			c.writes = append(c.writes, (*dao.Tx).Alone) // or two could each add it
		}
		c.outcome.Warnings = append(c.outcome.Warnings, pins.afresh(old, services, now())...)
		if err := c.revise(ctx, old, services, rollout.Change{Cause: "apply"}); err != nil {
			return err
		}
	}
	for _, app := range c.store.Apps() {
		if root := app.Root(); root.DeploymentID == deployment && existing[root.Name] != nil {
			c.warn("%s is not in the template, and is left as it is; remove it with `serviced service remove %s`", app.Tree.Path(app.ID), app.ID)
		}
	}
	return nil
}

func removesAllThatRuns(old *dao.App, next []domain.Service) bool {
	return slices.ContainsFunc(old.Services, func(s *domain.Service) bool { return old.Controls[s.ID].Enabled(s) }) &&
		!slices.ContainsFunc(next, func(s domain.Service) bool { return s.Runtime() != "" })
}

func checkRevision(app *dao.App, path string, expected int) error {
	switch {
	case expected == 0:
		return nil
	case app == nil:
		return domain.Errorf(domain.Conflict, "%s does not exist, so it is not at revision %d", path, expected)
	case app.Current().Number != expected:
		return domain.Errorf(domain.Conflict, "%s is at revision %d (%s), not %d; see what changed with `serviced history`",
			path, app.Current().Number, app.Current().Cause, expected)
	default:
		return nil
	}
}

func merged(old *dao.App, services []domain.Service, poolID string) []domain.Service {
	services = slices.Clone(services)
	for i := range services {
		services[i].PoolID = poolID // with none, each keeps its own
	}
	return template.Merge(unpinned(old), services, now())
}

// Revert makes an earlier revision current again, as a new one, and rolls it out.
func (a Apps) Revert(ctx context.Context, id string, request api.Revert) (api.Outcome, error) {
	return a.change(ctx, request.DryRun, func(c *appsChange) error {
		app, err := a.wholeApp(ctx, id)
		if err != nil {
			return err
		}
		path, target := app.Tree.Path(app.ID), rollout.Fallback(app)
		switch {
		case request.Revision != 0:
			if target, err = findEntry(app, request.Revision); err != nil {
				return err
			}
		case target == nil:
			return domain.Errorf(domain.Conflict, "%s has no earlier revision that differs from this one and did not fail; see `serviced history`", path)
		default:
			c.warn("no revision was named, so %s goes back to revision %d (%s)", path, target.Number, target.Cause)
			if by := rollout.LeftBy(app, target); by != 0 {
				c.warn("revision %d is one that the revert in revision %d had left; to go further back, name a revision from `serviced history`", target.Number, by)
			}
		}
		earlier, err := a.revision(ctx, app, target)
		if err != nil {
			return err
		}
		if name := earlier.Root().Name; name != app.Root().Name && a.hasRoot(app.Root().DeploymentID, name) {
			return domain.Errorf(domain.Conflict, "%s was named %q in revision %d, and another application has that name now", path, name, target.Number)
		}
		if target.State == api.RolloutFailed || target.State == api.RolloutReverted {
			c.warn("revision %d failed when it was rolled out", target.Number)
		}
		if len(app.Data.Volumes) > 0 {
			c.warn("the data in its volumes is not reverted; to put that back too, use `serviced snapshot rollback`")
		}
		return c.revise(ctx, app, rollout.Restored(app, earlier), rollout.Change{Cause: fmt.Sprintf("revert to %d", target.Number), Back: true})
	})
}

// appsChange gathers one attempt at an apply or a revert.
type appsChange struct {
	state
	tx      *dao.Tx
	outcome api.Outcome
	apps    []*dao.App
	// after and proposals have an entry for each of the outcome's applications, changed or not.
	after     []*dao.App
	proposals []*proposal
	assigning assigning
	// writes are held back from the transaction, which in a dry run only checks.
	writes []func(*dao.Tx)
	// fresh holds the services whose IDs a dry run has only made up.
	fresh map[string]bool
}

func (a Apps) change(ctx context.Context, dryRun bool, build func(*appsChange) error) (api.Outcome, error) {
	return a.plan(ctx, dryRun, func(tx *dao.Tx) (api.Outcome, error) {
		c := &appsChange{state: a.state, tx: tx, fresh: map[string]bool{}}
		err := build(c)
		if err != nil {
			return api.Outcome{}, err
		}
		if err := c.publish(ctx); err != nil {
			return api.Outcome{}, err
		}
		if c.outcome.Steps, err = scheduler.Preview(a.store, a.strategies, scheduler.Proposal{Apps: c.apps}); err != nil {
			return api.Outcome{}, err
		}
		switch {
		case dryRun:
			c.hideFreshIDs()
		case len(c.apps) == 0:
			return c.outcome, errNothingToWrite
		default:
			for _, write := range c.writes {
				write(tx)
			}
		}
		return c.outcome, nil
	})
}

func (c *appsChange) warn(format string, args ...any) {
	c.outcome.Warnings = append(c.outcome.Warnings, fmt.Sprintf(format, args...))
}

// revise makes services current in place of old's, which is nil for a new application, and rolls them out.
func (c *appsChange) revise(ctx context.Context, old *dao.App, services []domain.Service, change rollout.Change) error {
	before, heir, err := c.predecessor(ctx, old, services)
	if err != nil {
		return err
	}
	services = heir.services
	if err := c.tx.NeedResources(services); err != nil {
		return err
	}
	draft, err := c.store.Draft(services)
	if err != nil {
		return err
	}
	described := api.AppChange{ID: draft.Root().ID, Created: old == nil, Differences: append([]domain.Difference{}, template.Diff(before, draft.CopyServices())...)}
	world := rollout.Observe(c.store, described.ID)
	switch {
	case len(described.Differences) > 0:
		if err := c.check(old, draft, change.Back, world); err != nil {
			return err
		}
		if old != nil {
			c.outcome.Warnings = append(c.outcome.Warnings, c.consequences(old, draft.Tree, services, true)...)
		}
		change.Revision = draft
	case rollout.Needed(old, world):
		change.Revision = old.Revision
	}
	next := old
	if change.Revision != nil {
		if change.Target, err = c.running(ctx, old, world); err != nil {
			return err
		}
		change.At = now()
		next = rollout.Begin(old, change, world)
		if heir.remains != nil {
			next.Data = heir.remains.Data // for the preview
		}
		c.apps, c.writes = append(c.apps, next), append(c.writes, func(tx *dao.Tx) { heir.put(tx, next) })
	}
	described.Path, described.Changed, described.Revision = next.Tree.Path(next.ID), next != old, next.Current().Number
	proposed := &proposal{old: old, services: next.CopyServices(), controls: next.Controls, assigning: c.assigning, reviewed: true}
	if next == old {
		proposed.assigning = assignGiven
	}
	c.outcome.Apps, c.after, c.proposals = append(c.outcome.Apps, described), append(c.after, next), append(c.proposals, proposed)
	return nil
}

// predecessor gives the services that a change replaces, or for a new application what it inherits.
func (c *appsChange) predecessor(ctx context.Context, old *dao.App, services []domain.Service) ([]domain.Service, heir, error) {
	if old != nil {
		return old.CopyServices(), heir{services: services}, c.checkRevisable(c.tx, old)
	}
	h, err := c.inherit(ctx, c.tx, services)
	c.outcome.Warnings = append(c.outcome.Warnings, h.warnings...)
	return nil, h, err
}

// publish admits all the applications at once, since a name may pass from one to another, and says where they are reached.
func (c *appsChange) publish(ctx context.Context) error {
	warnings, err := c.admit(ctx, c.tx, c.proposals...)
	if err != nil {
		return err
	}
	c.outcome.Warnings = append(c.outcome.Warnings, warnings...)
	network := c.network()
	for i, app := range c.after {
		c.outcome.Apps[i].Public = network.entrances(app)
	}
	return nil
}

func (c *appsChange) check(old *dao.App, draft *dao.Revision, back bool, world *rollout.World) error {
	for _, service := range draft.Services {
		var was *domain.Service
		if old != nil {
			was = old.Tree.Service(service.ID)
		}
		if was == nil {
			c.fresh[service.ID] = !back
		} else if was.PoolID != service.PoolID && (old.Controls[was.ID].Enabled(was) || len(world.Runs[was.ID]) > 0) {
			return runningMove(old, was.ID)
		}
	}
	if old == nil {
		return nil // Instantiate has checked these very services
	}
	return draft.Tree.Check()
}

func (c *appsChange) hideFreshIDs() {
	for i := range c.outcome.Apps {
		app := &c.outcome.Apps[i]
		if app.Created {
			app.ID = ""
		}
		for n := range app.Public {
			if public := &app.Public[n]; c.fresh[public.ServiceID] {
				public.ServiceID = ""
			}
		}
	}
	for i := range c.outcome.Steps {
		if step := &c.outcome.Steps[i]; c.fresh[step.ServiceID] {
			step.ServiceID = ""
		}
	}
}
