package facade

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strings"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/domain/template"
	"serviced/scheduler"
)

// Templates stores and deploys templates, which are named by ID or by a name that only one has.
type Templates struct {
	state
}

func (t Templates) find(name string) (*dao.Template, error) {
	return pick("template", name, t.store.Templates(), func(t *dao.Template) (string, string) { return t.ID, t.Name })
}

// List gives every template.
func (t Templates) List(ctx context.Context) ([]api.TemplateSummary, error) {
	if err := t.refresh(ctx); err != nil {
		return nil, err
	}
	list := []api.TemplateSummary{}
	for _, stored := range t.store.Templates() {
		list = append(list, api.TemplateSummary{ID: stored.ID, Name: stored.Name, Version: stored.Version, Description: stored.Description})
	}
	return list, nil
}

// Get gives one template whole.
func (t Templates) Get(ctx context.Context, name string) (*domain.Template, error) {
	if err := t.refresh(ctx); err != nil {
		return nil, err
	}
	whole, err := t.load(ctx, name)
	if err != nil || readsValues(ctx) {
		return whole, err
	}
	return redactTemplate(*whole), nil
}

func (t Templates) load(ctx context.Context, name string) (*domain.Template, error) {
	stored, err := t.find(name)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, syncPatience)
	defer cancel()
	return t.store.LoadTemplate(ctx, stored)
}

// Add stores a template. Adding equal content again gives the same ID.
func (t Templates) Add(ctx context.Context, document api.Document) (api.Result, error) {
	parsed, warnings, err := template.Parse(cmp.Or(document.Name, "template"), document.Content)
	if err != nil {
		return api.Result{}, withWarnings(err, warnings)
	}
	return t.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		*result = api.Result{IDs: []string{parsed.ID}, Warnings: warnings}
		if slices.ContainsFunc(t.store.Templates(), func(stored *dao.Template) bool { return stored.ID == parsed.ID }) {
			return nil
		}
		return tx.AddTemplate(parsed)
	})
}

// withWarnings keeps the warnings with a refusal, since a misspelt key is often its cause.
func withWarnings(err error, warnings []string) error {
	if len(warnings) == 0 {
		return err
	}
	return domain.Errorf(domain.KindOf(err), "%v\nwarning: %s", err, strings.Join(warnings, "\nwarning: "))
}

// Remove removes a template. What was deployed from it is not affected.
func (t Templates) Remove(ctx context.Context, name string) (api.Result, error) {
	return t.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		stored, err := t.find(name)
		if err != nil {
			return err
		}
		tx.RemoveTemplate(stored.ID)
		result.IDs = append(result.IDs, stored.ID)
		return nil
	})
}

// Deploy makes an application of each top-level service in a template, all or none.
func (t Templates) Deploy(ctx context.Context, request api.Deployment) (api.Result, error) {
	apps, warnings, err := t.instantiate(ctx, request)
	if err != nil {
		return api.Result{}, err
	}
	return t.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		heirs, proposals, doubts, err := t.propose(ctx, tx, request, apps)
		if err != nil {
			return err
		}
		result.Warnings = slices.Concat(warnings, doubts)
		for i, p := range proposals {
			result.IDs = append(result.IDs, p.services[0].ID)
			if err := t.addApp(tx, heirs[i], p); err != nil {
				return err
			}
		}
		return nil
	})
}

// Preview checks a deployment as Deploy does, and says where its instances would go once started. It changes nothing.
func (t Templates) Preview(ctx context.Context, request api.Deployment) (api.Outcome, error) {
	request.Start = true
	apps, warnings, err := t.instantiate(ctx, request)
	if err != nil {
		return api.Outcome{}, err
	}
	return t.plan(ctx, true, func(tx *dao.Tx) (api.Outcome, error) {
		heirs, proposals, doubts, err := t.propose(ctx, tx, request, apps)
		if err != nil {
			return api.Outcome{}, err
		}
		c := &appsChange{state: t.state, outcome: api.Outcome{Warnings: slices.Concat(warnings, doubts)}, fresh: map[string]bool{}}
		for i, p := range proposals {
			if err := c.suppose(heirs[i], p); err != nil {
				return api.Outcome{}, err
			}
		}
		c.outcome.Steps, err = scheduler.Preview(t.store, t.strategies, scheduler.Proposal{Apps: c.apps})
		c.hideFreshIDs()
		return c.outcome, err
	})
}

// suppose describes a new application as addApp would store it.
func (c *appsChange) suppose(h heir, p *proposal) error {
	app, err := c.draftApp(p, "deploy")
	if err != nil {
		return err
	}
	if h.remains != nil {
		app.Data = h.remains.Data
	}
	for _, service := range app.Services {
		c.fresh[service.ID] = true
	}
	c.apps, c.outcome.Apps = append(c.apps, app), append(c.outcome.Apps, api.AppChange{
		Path: app.Tree.Path(app.ID), Created: true, Changed: true, Revision: app.Current().Number,
		Differences: append([]domain.Difference{}, template.Diff(nil, app.CopyServices())...), Public: c.network().entrances(app),
	})
	return nil
}

// instantiate gives the services of each of a deployment's applications.
func (t Templates) instantiate(ctx context.Context, request api.Deployment) ([][]domain.Service, []string, error) {
	if err := domain.ValidateName("deployment ID", request.DeploymentID); err != nil {
		return nil, nil, err
	}
	source, warnings, err := t.source(ctx, request)
	if err != nil {
		return nil, nil, withWarnings(err, warnings)
	}
	apps, err := template.Instantiate(source, template.Deployment{
		ID: request.DeploymentID, PoolID: cmp.Or(request.PoolID, domain.DefaultPool), Now: now(), NewID: newServiceID,
	})
	if err != nil {
		return nil, nil, withWarnings(err, warnings)
	}
	if len(apps) == 0 {
		return nil, nil, domain.Errorf(domain.Invalid, "template %s has no services to deploy", source.Name)
	}
	return apps, append(warnings, idle(apps)...), nil
}

// propose checks a deployment against the cluster, and settles its images and addresses.
func (t Templates) propose(ctx context.Context, tx *dao.Tx, request api.Deployment, apps [][]domain.Service) (heirs []heir, proposals []*proposal, warnings []string, err error) {
	if poolID := cmp.Or(request.PoolID, domain.DefaultPool); t.pool(ctx, poolID) == nil {
		return nil, nil, nil, noPool(poolID)
	}
	if t.store.HasDeployment(request.DeploymentID, "") {
		return nil, nil, nil, domain.Errorf(domain.Conflict, "deployment ID %s is in use; choose another, or remove its services first", request.DeploymentID)
	}
	tx.Cause = "deploy"
	tx.AddDeployment(request.DeploymentID)
	pins := t.pinner(nil)
	for _, services := range apps {
		warnings = append(warnings, pins.afresh(nil, services, now())...)
		heir, err := t.inherit(ctx, tx, services)
		if err != nil {
			return nil, nil, nil, err
		}
		heirs, warnings = append(heirs, heir), append(warnings, heir.warnings...)
		proposals = append(proposals, &proposal{
			services: slices.Clone(heir.services), controls: firstControls(heir.services, request.Start), assigning: assignUnless(request.ManualAssignIPs), disables: true,
		})
	}
	doubts, err := t.admit(ctx, tx, proposals...)
	for i := 0; i < len(proposals) && err == nil; i++ {
		err = tx.NeedResources(proposals[i].services)
	}
	return heirs, proposals, append(warnings, doubts...), err
}

func (t Templates) source(ctx context.Context, request api.Deployment) (*domain.Template, []string, error) {
	switch {
	case (request.Template == nil) == (request.TemplateID == ""):
		return nil, nil, domain.Errorf(domain.Invalid, "a deployment needs either TemplateID or Template")
	case request.Template != nil:
		return template.Parse(cmp.Or(request.Template.Name, "template"), request.Template.Content)
	}
	if err := t.sync(ctx); err != nil {
		return nil, nil, err
	}
	stored, err := t.load(ctx, request.TemplateID)
	return stored, nil, err
}

func firstControls(services []domain.Service, start bool) map[string]domain.Control {
	controls := map[string]domain.Control{}
	for i := range services {
		if start && services[i].Launch != domain.LaunchManual {
			controls[services[i].ID] = domain.Control{Run: true}
		}
	}
	return controls
}

// newServiceID is 25 random letters and digits, which fit the original's base 36.
func newServiceID() string { return strings.ToLower(rand.Text()[:25]) }
