package facade

import (
	"context"
	"fmt"
	"path"
	"slices"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
)

// lastPart is what the original knows an image by within an application: its name without registry, path and tag.
func (n imageName) lastPart() string {
	if n.repository == "" {
		return ""
	}
	return path.Base(n.repository)
}

// UseImage pulls an image, and gives it to those of an application's services that run one of its name.
func (a Apps) UseImage(ctx context.Context, id string, request api.ImageUse) (api.Result, error) {
	for _, name := range append([]string{request.Image}, request.Replace...) {
		if repository := parseImageName(name).repository; repository == "" || repository == domain.BuiltinImage {
			return api.Result{}, domain.Errorf(domain.Invalid, "%q is not an image name such as nginx:1.27 or registry.example.com/team/app", name)
		}
	}
	if err := a.sync(ctx); err != nil {
		return api.Result{}, err
	}
	_, users, err := a.imageUsers(ctx, id, request)
	if err != nil {
		return api.Result{}, err
	}
	pulled, doubts, err := a.pullFor(ctx, users)
	if err != nil {
		return api.Result{}, err
	}
	return a.update(ctx, func(tx *dao.Tx, result *api.Result) error {
		app, users, err := a.imageUsers(ctx, id, request)
		if err != nil {
			return err
		}
		result.Warnings = slices.Clone(doubts)
		if len(users) == 0 {
			result.Warnings = append(result.Warnings, fmt.Sprintf("no service of %s runs an image that %s would replace, so nothing changed", app.Tree.Path(app.ID), request.Image))
		}
		pins, services := a.pinner(pulled), app.CopyServices()
		for _, user := range users {
			old := app.Tree.Service(user.ID)
			if user.ImagePin = pins.resolve(&user, ""); user.ImageID == old.ImageID && user.ImagePin.ID == app.ImageOf(old).ID {
				continue
			}
			if old.ImagePin.Base != "" {
				pins.warn("what was committed to %s is left behind", old.ImageID)
			}
			user.UpdatedAt = now()
			services[slices.Index(app.Services, old)], result.IDs = user, append(result.IDs, user.ID)
		}
		if result.Warnings = append(result.Warnings, pins.warnings...); len(result.IDs) == 0 {
			return nil
		}
		_, err = a.revise(ctx, tx, result, "use of image "+request.Image, edited(app, services))
		return err
	})
}

// imageUsers lists the services that are to run an image, with that as their ImageID.
func (a Apps) imageUsers(ctx context.Context, id string, request api.ImageUse) (app *dao.App, users []domain.Service, err error) {
	if app, err = a.wholeApp(ctx, id); err != nil {
		return nil, nil, err
	}
	if request.ServiceID != "" && app.Tree.Service(request.ServiceID) == nil {
		return nil, nil, domain.Errorf(domain.NotFound, "%s has no service with the ID %q", app.Tree.Path(app.ID), request.ServiceID)
	}
	own, replaced := parseImageName(request.Image).lastPart(), map[string]bool{}
	for _, name := range request.Replace {
		replaced[parseImageName(name).lastPart()] = true
	}
	for _, service := range app.CopyServices() {
		if part := parseImageName(service.ImageID).lastPart(); part == own || replaced[part] && (request.ServiceID == "" || request.ServiceID == service.ID) {
			service.ImageID = request.Image
			users = append(users, service)
		}
	}
	return app, users, a.checkUnguarded(ctx, "change the images of", app)
}
