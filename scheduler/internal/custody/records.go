package custody

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"

	"serviced/coordinator"
	"serviced/dao"
	"serviced/domain"
	"serviced/internal/await"
)

// maxConflicts ends a write that something refuses however often it is built.
const maxConflicts = 100

var (
	// errNotOurs means that the application or its task has gone, or passed to another leader.
	errNotOurs   = errors.New("it is no longer this leader's concern")
	errUnchanged = errors.New("there is nothing to write")
)

// records are what the coordinator has of one application's data.
type records struct {
	holdings *dao.Holdings
	// app is nil once it has been removed.
	app     *dao.App
	data    domain.Data
	agenda  *dao.Agenda
	catalog *dao.Catalog
}

// cached reads the records of an application that is this leader's.
func (l *loop) cached(appID string) (*records, error) {
	h := l.Store.Holdings(appID)
	if err := l.Store.DataFault(appID); err != nil {
		return nil, err
	}
	if h == nil || h.PoolID != l.PoolID {
		return nil, errNotOurs
	}
	return &records{holdings: h, app: h.App, data: h.Data, agenda: l.Store.Agenda(appID), catalog: l.Store.Catalog(appID)}, nil
}

// current is cached, once the cache has every change so far.
func (l *loop) current(ctx context.Context, appID string) (*records, error) {
	for {
		err := l.Store.Sync(ctx)
		if err == nil {
			return l.cached(appID)
		}
		if !away(err) || !await.Pause(ctx, firstRetry) {
			return nil, err
		}
	}
}

// idle reports whether there is nothing that the loop could ever have to do, until a record changes.
func (r *records) idle() bool {
	return r.app != nil && r.app.Root().SnapshotPolicy.Schedule == "" && r.data.Halted == "" && r.empty() && r.catalog.Scheduled.IsZero()
}

func (r *records) empty() bool {
	return len(r.data.Volumes)+len(r.data.Spares)+len(r.agenda.Queue)+len(r.catalog.Snapshots)+len(littered(r.catalog)) == 0
}

// edit is a copy of the records, in which decisions are made.
type edit struct {
	records
	was *records
	// tx takes what else the change depends on.
	tx     *dao.Tx
	forget bool
}

func (r *records) edit() *edit {
	e, agenda, catalog := &edit{records: *r, was: r}, *r.agenda, *r.catalog
	agenda.Queue, agenda.Ended = slices.Clone(agenda.Queue), slices.Clone(agenda.Ended)
	catalog.Snapshots, catalog.Indexes, catalog.Discarded = slices.Clone(catalog.Snapshots), maps.Clone(catalog.Indexes), maps.Clone(catalog.Discarded)
	e.data, e.agenda, e.catalog = r.data.Clone(), &agenda, &catalog
	return e
}

func (e *edit) changes() (data, agenda, catalog bool) {
	return e.app != e.was.app || !reflect.DeepEqual(e.data, e.was.data.Clone()),
		!reflect.DeepEqual(e.agenda, e.was.agenda), !reflect.DeepEqual(e.catalog, e.was.catalog)
}

func (e *edit) changed() bool {
	data, agenda, catalog := e.changes()
	return data || agenda || catalog || e.forget
}

// put writes what has changed, provided that the rest has not.
func (e *edit) put() error {
	data, agenda, catalog := e.changes()
	switch {
	case e.forget:
		e.tx.Forget(e.holdings, e.catalog, e.agenda)
		return nil
	case !data && !agenda && !catalog:
		return errUnchanged
	case e.app != e.was.app:
		e.app.Data = e.data
		e.tx.PutApp(e.app)
	case data:
		e.tx.SetData(e.holdings, e.data)
	default:
		e.tx.NeedHoldings(e.holdings)
	}
	if agenda {
		e.tx.PutAgenda(e.agenda)
	} else {
		e.tx.NeedAgenda(e.agenda)
	}
	if catalog {
		e.tx.PutCatalog(e.catalog)
	} else {
		e.tx.NeedCatalog(e.catalog)
	}
	return nil
}

// change makes one fenced write. It decides again after a conflict or a lost reply, so decide must know its own work when it sees it.
func (l *loop) change(ctx context.Context, appID string, decide func(*edit) error) error {
	for conflicts := 0; ; {
		var refusal error
		err := l.Store.Sync(ctx)
		if err == nil {
			err = l.Term.Update(ctx, func(tx *dao.Tx) error {
				refusal = l.build(tx, appID, decide)
				return refusal
			})
		}
		switch {
		case err == nil, errors.Is(err, errUnchanged):
			return nil
		case refusal != nil, errors.Is(err, coordinator.ErrDeposed):
			return err
		case overtaken(err) && conflicts < maxConflicts:
			conflicts++
		case !away(err):
			return err
		}
		if !await.Pause(ctx, firstRetry/2+rand.N(firstRetry)) {
			return context.Cause(ctx)
		}
	}
}

func (l *loop) build(tx *dao.Tx, appID string, decide func(*edit) error) error {
	r, err := l.cached(appID)
	if err != nil {
		return err
	}
	e := r.edit()
	e.tx = tx
	if err := decide(e); err != nil {
		return err
	}
	return e.put()
}

func overtaken(err error) bool {
	return errors.Is(err, coordinator.ErrBadVersion) || errors.Is(err, coordinator.ErrExists) || errors.Is(err, coordinator.ErrNoNode)
}

// away reports whether an error is the coordinator's absence rather than its answer, in its words or in the store's.
func away(err error) bool {
	kind := domain.KindOf(err)
	return kind == domain.Unavailable || kind == domain.Uncertain || coordinator.Unanswered(err)
}
