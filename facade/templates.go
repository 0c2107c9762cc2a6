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
)

// Templates stores and deploys templates, which are named by ID or by a name that only one has.
type Templates struct{ state }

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
	return t.load(ctx, name)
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
	if err := domain.ValidateName("deployment ID", request.DeploymentID); err != nil {
		return api.Result{}, err
	}
	source, warnings, err := t.source(ctx, request)
	if err != nil {
		return api.Result{}, withWarnings(err, warnings)
	}
	poolID := cmp.Or(request.PoolID, domain.DefaultPool)
	apps, err := template.Instantiate(source, template.Deployment{ID: request.DeploymentID, PoolID: poolID, Now: now(), NewID: newServiceID})
	if err != nil {
		return api.Result{}, withWarnings(err, warnings)
	}
	if len(apps) == 0 {
		return api.Result{}, domain.Errorf(domain.Invalid, "template %s has no services to deploy", source.Name)
	}
	warnings = append(warnings, idle(apps)...)
	return t.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		if t.store.Pool(poolID) == nil {
			return noPool(poolID)
		}
		if t.store.HasDeployment(request.DeploymentID, "") {
			return domain.Errorf(domain.Conflict, "deployment ID %s is in use; choose another, or remove its services first", request.DeploymentID)
		}
		tx.Cause = "deploy"
		tx.AddDeployment(request.DeploymentID)
		result.Warnings = slices.Clone(warnings)
		proposals, heirs := make([]*proposal, len(apps)), make([]heir, len(apps))
		pins := t.pinner(nil)
		for i := range apps {
			result.Warnings = append(result.Warnings, pins.afresh(nil, apps[i], now())...)
			heir, err := t.inherit(tx, apps[i])
			if err != nil {
				return err
			}
			services := heir.services
			heirs[i], result.Warnings = heir, append(result.Warnings, heir.warnings...)
			proposals[i] = &proposal{
				services: slices.Clone(services), controls: firstControls(services, request.Start), assigning: assignUnless(request.ManualAssignIPs), disables: true,
			}
		}
		doubts, err := t.admit(ctx, tx, proposals...)
		if err != nil {
			return err
		}
		result.Warnings = append(result.Warnings, doubts...)
		for i, p := range proposals {
			result.IDs = append(result.IDs, p.services[0].ID)
			if err := tx.NeedResources(p.services); err != nil {
				return err
			}
			if err := t.addApp(tx, heirs[i], p); err != nil {
				return err
			}
		}
		return nil
	})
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
