package web

import (
	"context"
	"net/http"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/facade"
	"serviced/web/internal/legacy"
)

func legacyTemplateRoutes(f *facade.Facade) []route {
	// A deploy is one transaction, so none is ever seen under way.
	status := plain(func(context.Context) (legacy.Detail, error) {
		return legacy.Detail{Links: legacy.Services.Links("")}, nil
	})
	active := plain(func(context.Context) ([]legacy.Deployment, error) { return nil, nil })
	add := withQuery(uploadedTemplate, f.Templates.Add).reading(body{media: mediaBytes})
	return []route{
		{get, "/templates", "template.get", viewer, "Whole templates, by ID", wholeTemplates(f.Templates)},
		{post, "/templates/add", "template.add", operator | clusterWide, "Store a template, given in a form", add.answering(eachID)},
		{remove, "/templates/:id", "template.remove", operator | clusterWide, "Remove a template", byID(f.Templates.Remove).answering(saidOfAll("Removed template", legacy.Templates))},
		{post, "/templates/deploy", "template.deploy", operator, "Deploy a template", translated(legacy.Deployment.Request, f.Templates.Deploy).answering(eachID)},
		{post, "/templates/deploy/status", "deployment.status", viewer, "How far a deploy has come", status.changingNothing()},
		{get, "/templates/deploy/active", "deployment.status", viewer, "The deploys under way", active},
	}
}

func wholeTemplates(templates facade.Templates) handler {
	return plain(func(ctx context.Context) (map[string]legacy.Template, error) {
		list, err := templates.List(ctx)
		byID := map[string]legacy.Template{}
		for _, summary := range list {
			switch whole, err := templates.Get(ctx, summary.ID); {
			case err == nil:
				byID[summary.ID] = legacy.NewTemplate(whole)
			case domain.KindOf(err) != domain.NotFound: // or else it has just been removed
				return nil, err
			}
		}
		return byID, err
	})
}

func uploadedTemplate(r *request) (api.Document, error) {
	form, err := r.body(fileBody())
	if err != nil {
		return api.Document{}, err
	}
	return legacy.Upload(r.r.Header.Get("Content-Type"), form)
}

// eachID gives a Detail for each thing that was made.
func eachID(_ *request, result api.Result) http.Handler {
	details := legacy.Map(result.IDs, func(id string) legacy.Detail { return legacy.Detail{Detail: id, Links: legacy.Services.Links("")} })
	return inJSON(details...)
}
