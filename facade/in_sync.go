package facade

import (
	"context"
	"reflect"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/template"
)

const revisionPatience = time.Second

// revisionReader reads each old revision once for a request.
type revisionReader struct {
	store *dao.Store
	read  map[string]*dao.Revision
}

// inSync reports whether a restart would leave an instance as it is. It says no if it cannot tell.
func (r revisionReader) inSync(ctx context.Context, app *dao.App, a *domain.Assignment) bool {
	if a.Revision == app.Name {
		return true
	}
	old, known := r.read[a.Revision]
	if !known {
		old, _ = r.store.Revision(ctx, app.ID, a.Revision) // a status is wanted most when the coordinator is away
		r.read[a.Revision] = old
	}
	return old != nil && runsAlike(old.Tree, app.Tree, a.Service, a.Index)
}

// runsAlike reports whether an instance would run, and count against its host, the same in both trees.
func runsAlike(before, after *template.Tree, id string, index int) bool {
	specBefore, errBefore := before.Spec(id, index)
	specAfter, errAfter := after.Spec(id, index)
	if errBefore != nil || errAfter != nil {
		return false
	}
	was, is := before.Service(id), after.Service(id)
	return was.Request() == is.Request() && was.Disconnect() == is.Disconnect() && was.FenceSeconds == is.FenceSeconds &&
		reflect.DeepEqual(specBefore, specAfter)
}
