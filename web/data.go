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

		{http.MethodGet, "/snapshots", nil, plain(f.Snapshots.List)},
		{http.MethodPost, "/apps/:id/snapshots", nil, byIDWithBody(f.Snapshots.Add)},
		{http.MethodPost, "/apps/:id/snapshots/verify", nil, byID(f.Snapshots.VerifyAll)},
		{http.MethodDelete, "/snapshots/:id", nil, byID(f.Snapshots.Remove)},
		{http.MethodPost, "/snapshots/:id/tag", nil, byIDWithBody(f.Snapshots.Tag)},
		{http.MethodPost, "/snapshots/:id/untag", nil, byIDWithBody(f.Snapshots.Untag)},
		{http.MethodPost, "/snapshots/:id/verify", nil, byID(f.Snapshots.Verify)},
		{http.MethodPost, "/snapshots/:id/rollback", nil, byIDWithBody(f.Snapshots.Rollback)},

		{http.MethodGet, "/volumes", nil, plain(f.Volumes.List)},
		{http.MethodGet, "/volumes/status", nil, plain(f.Volumes.Status)},
		{http.MethodPost, "/apps/:id/volumes/remove", nil, byIDWithBody(f.Volumes.Remove)},
		{http.MethodPost, "/apps/:id/volumes/move", nil, byIDWithBody(f.Volumes.Move)},
		{http.MethodPost, "/apps/:id/volumes/restore", nil, byIDWithBody(f.Volumes.Restore)},
		{http.MethodPost, "/services/:id/clear-emergency", nil, byIDWithBody(f.Instances.ClearEmergency)},
	}
}
