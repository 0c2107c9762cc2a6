package facade

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"serviced/dao"
	"serviced/domain"
)

const catchUpPatience = time.Second

// Subjects names for the audit record what requests refer to. It reads only the cache, and looks past the caller's
// rights: a refused attempt belongs with the pool that it was aimed at. What it does not know keeps the name that was given.
type Subjects struct {
	state
	stored []*dao.App
}

// Subject is what a change concerns.
type Subject struct {
	Name string
	// Place has the fields by which the history finds records of it.
	Place domain.Record
	// Instances is a service's count.
	Instances int
}

// CatchUp brings the cache up to date if that is quick.
func (s Subjects) CatchUp(ctx context.Context) {
	if s.store.Connected() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), catchUpPatience)
		defer cancel()
		_ = s.store.SyncCatalog(ctx) // an ID will do in place of a name
	}
}

// After also knows what a call has just made. If that includes applications it knows only those, as a wait for the cache would slow a burst of deploys.
func (s Subjects) After(ctx context.Context, call *Notices) Subjects {
	if s.stored = call.stored; len(s.stored) == 0 {
		s.CatchUp(ctx)
	}
	return s
}

// Stored is the application that the call wrote last, if any.
func (s Subjects) Stored() Subject {
	if len(s.stored) == 0 {
		return Subject{}
	}
	return s.App(s.stored[len(s.stored)-1].ID)
}

func (s Subjects) appOf(serviceID string) *dao.App {
	for _, app := range slices.Backward(s.stored) {
		if app.Tree.Service(serviceID) != nil {
			return app
		}
	}
	return s.store.Hosting(serviceID)
}

// Service is named by its path.
func (s Subjects) Service(id string) Subject {
	app := s.appOf(id)
	if app == nil {
		return Subject{Name: id}
	}
	service, path := app.Tree.Service(id), app.Tree.Path(id)
	return Subject{Name: path, Instances: service.Instances, Place: domain.Record{PoolID: service.PoolID, AppID: app.ID, ServiceID: id, Path: path}}
}

// App is the application, removed or not, that has a service.
func (s Subjects) App(id string) Subject {
	if app := s.appOf(id); app != nil {
		return s.Service(app.ID)
	}
	h := s.store.Holdings(id)
	if h == nil {
		return Subject{Name: id}
	}
	subject := Subject{Name: h.Label(), Place: domain.Record{AppID: id, ServiceID: id, Path: h.Label()}}
	if pools := h.Pools(); len(pools) > 0 {
		subject.Place.PoolID = pools[0]
	}
	return subject
}

// Snapshot lies where its application does.
func (s Subjects) Snapshot(id string) Subject {
	appID, _, _ := strings.Cut(id, "_")
	subject := s.App(appID)
	if subject.Name = id; subject.Place.Path != "" {
		subject.Name += " of " + subject.Place.Path
	}
	return subject
}

// Operation is named by its kind and its application.
func (s Subjects) Operation(id string) Subject {
	for _, h := range s.store.AllHoldings() {
		if op := s.store.Agenda(h.ID).Operation(id); op != nil {
			return Subject{Name: "the " + string(op.Kind) + " of " + h.Label(), Place: s.App(h.ID).Place}
		}
	}
	return Subject{Name: "operation " + id}
}

// Pool is named by its ID.
func (s Subjects) Pool(id string) Subject {
	if s.store.Pool(id) == nil {
		return Subject{Name: id}
	}
	return Subject{Name: id, Place: domain.Record{PoolID: id}}
}

// Host is given by ID or by name.
func (s Subjects) Host(given string) Subject {
	host, err := pick("host", given, s.store.Hosts(), hostIdentity)
	if err != nil {
		return Subject{Name: given}
	}
	return Subject{Name: cmp.Or(host.Report.Name, host.ID), Place: domain.Record{PoolID: host.PoolID, HostID: host.ID, HostName: host.Report.Name}}
}

// Master is given by ID or by name.
func (s Subjects) Master(given string) Subject {
	return nameAmong(given, s.store.Masters(), masterIdentity)
}

// Template is given by ID or by name.
func (s Subjects) Template(given string) Subject {
	return nameAmong(given, s.store.Templates(), func(t *dao.Template) (string, string) { return t.ID, t.Name })
}

// Token is given by ID or by name.
func (s Subjects) Token(given string) Subject {
	all := Access{state: s.state}.tokensOf(domain.Caller{Rights: domain.Rights{Role: domain.RoleAdmin}})
	return nameAmong(given, all, func(t *token) (string, string) { return t.ID, t.Name })
}

// IsUser reports whether a name is a user's.
func (s Subjects) IsUser(name string) bool { return s.store.User(name) != nil }

func nameAmong[T any](given string, things []*T, identify func(*T) (id, name string)) Subject {
	for _, thing := range things {
		if id, name := identify(thing); id == given {
			return Subject{Name: cmp.Or(name, id)}
		}
	}
	return Subject{Name: given}
}
