package web

import (
	"fmt"

	"serviced/domain/api"
	"serviced/facade"
)

func importRoutes(f *facade.Facade) []route {
	return []route{
		{post, "/imports", "app.import", operator, "Import deployed services, or ZenPacks' service files", withBody(f.Apps.Import)},
		{post, "/apps/:id/image", "image.use", operator, "Give an image to the services that run one of its name", byIDWithBody(f.Apps.UseImage)},
	}
}

func imported(s scene) (acts []act) {
	result, _ := s.result.(api.Imported)
	for _, app := range result.Apps {
		acts = append(acts, act{fmt.Sprintf("%d service(s) of %s", len(app.Added), app.Path), s.App(app.ID).Place})
	}
	if in, _ := s.body.(api.Import); acts == nil {
		parent := s.Service(in.ParentID)
		return []act{{words("services", when(parent.Name != "", "below "+parent.Name)), parent.Place}}
	}
	return acts
}

func usedImage(name string, in api.ImageUse) string { return words("image", in.Image, "to", name) }
