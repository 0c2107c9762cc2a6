package web

import (
	"net/http"

	"serviced/facade"
)

func dataRoutes(f *facade.Facade) []route {
	return []route{
		{http.MethodGet, "/operations", nil, plain(f.Operations.List)},
		{http.MethodGet, "/operations/:id", nil, byID(f.Operations.Get)},
		{http.MethodPost, "/operations/:id/cancel", nil, byID(f.Operations.Cancel)},
	}
}
