package web

import "serviced/facade"

func importRoutes(f *facade.Facade) []route {
	return []route{
		{post, "/imports", "app.import", operator, "Import deployed services, or ZenPacks' service files", withBody(f.Apps.Import)},
		{post, "/apps/:id/image", "image.use", operator, "Give an image to the services that run one of its name", byIDWithBody(f.Apps.UseImage)},
	}
}
