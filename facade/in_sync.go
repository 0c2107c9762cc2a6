package facade

import (
	"context"
	"reflect"
	"sync"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/template"
)

// revisionPatience is how long one request waits, in all, for revisions that the coordinator fails to give.
const revisionPatience = time.Second

// revisionReader reads each old revision once for a request.
type revisionReader struct {
	store    *dao.Store
	verdicts *verdicts
	read     map[string]*dao.Revision
	patience time.Duration
}

// inSync reports whether a restart would leave an instance as it is. It says no if it cannot tell.
func (r *revisionReader) inSync(ctx context.Context, app *dao.App, a *domain.Assignment) bool {
	if a.Revision == app.Name {
		return true
	}
	asked := question{revision: a.Revision, service: a.Service, index: a.Index}
	if alike, known := r.verdicts.get(app, asked); known {
		return alike
	}
	old := r.revision(ctx, app, a.Revision)
	if old == nil {
		return false
	}
	alike := runsAlike(old.Tree, app.Tree, a.Service, a.Index)
	r.verdicts.put(app, asked, alike)
	return alike
}

func (r *revisionReader) revision(ctx context.Context, app *dao.App, name string) *dao.Revision {
	revision, known := r.read[name]
	if known {
		return revision
	}
	ctx, cancel := context.WithTimeout(ctx, r.patience)
	defer cancel()
	revision, err := r.store.Revision(ctx, app.ID, name)
	if domain.KindOf(err) == domain.Unavailable {
		r.patience = 0 // a status is wanted most when the coordinator is away, so make do with the cache
	}
	r.read[name] = revision
	return revision
}

// verdicts remembers comparisons of revisions, which never change. One edit leaves every instance of an
// application on an old revision, and each status would otherwise evaluate all their templates twice.
type verdicts struct {
	mu        sync.Mutex
	byCurrent map[string]map[question]bool
}

type question struct {
	revision, service string
	index             int
}

func (v *verdicts) get(app *dao.App, q question) (alike, known bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	alike, known = v.byCurrent[app.Name][q]
	return alike, known
}

func (v *verdicts) put(app *dao.App, q question, alike bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.byCurrent[app.Name] == nil {
		v.byCurrent[app.Name] = map[question]bool{}
	}
	v.byCurrent[app.Name][q] = alike
}

// keepOnly forgets the comparisons with revisions that are no longer current.
func (v *verdicts) keepOnly(apps []*dao.App) {
	v.mu.Lock()
	defer v.mu.Unlock()
	kept := map[string]map[question]bool{}
	for _, app := range apps {
		if known := v.byCurrent[app.Name]; known != nil {
			kept[app.Name] = known
		}
	}
	v.byCurrent = kept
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
