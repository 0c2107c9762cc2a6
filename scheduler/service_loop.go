package scheduler

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"time"

	"serviced/coordinator"
	"serviced/dao"
	"serviced/domain"
	"serviced/scheduler/internal/plan"
	"serviced/scheduler/strategy"
)

const (
	firstRetry = 10 * time.Millisecond
	lastRetry  = 2 * time.Second
)

var errPoolRemoved = errors.New("the pool was removed")

// serviceLoop carries changes from the cache to the planner, and plans from the planner to the coordinator.
type serviceLoop struct {
	store      *dao.Store
	term       *dao.Term
	feed       *dao.Feed
	poolID     string
	strategies strategy.Registry
	timings    Timings // may be nil
	log        *slog.Logger

	// stamp is the store's, and restamp wakes when that may have changed.
	stamp   dao.Stamp
	restamp *dao.Feed

	// edits tells of a burst, and patience is how long the next step may gather one.
	edits    *dao.Feed
	patience time.Duration

	view *poolView // nil until the pool has been loaded
	// link is the connection that the cache was last caught up on.
	link coordinator.Link
	// unsure is set when the last plan may be only partly written.
	unsure bool
	// backlog is the planner's latest, and stored is the last one written.
	backlog, stored *domain.Backlog
}

func runServiceLoop(ctx context.Context, store *dao.Store, term *dao.Term, poolID string, strategies strategy.Registry, timings Timings, log *slog.Logger) {
	l := &serviceLoop{
		store: store, term: term, poolID: poolID, strategies: strategies, timings: timings, log: log,
		feed:    store.Watch(dao.TopicPools | dao.TopicSeats | dao.TopicHosts | dao.TopicApps | dao.TopicStocks | dao.TopicData | dao.TopicJobs),
		restamp: store.Watch(dao.TopicPools | dao.TopicSeats),
		edits:   store.Watch(dao.TopicApps),
	}
	defer l.feed.Close()
	defer l.restamp.Close()
	defer l.edits.Close()
	l.stamp = store.Stamp()
	retry := firstRetry
	for {
		gatherBurst(ctx, l.patience, func() bool { return len(l.edits.Take().Apps) > 0 || l.store.Changing() })
		l.patience = 0
		link, linkChanged := term.Link()
		var wake <-chan struct{}
		var alarm <-chan time.Time
		if link.Up {
			recheck, err := l.step(ctx, link)
			switch {
			case ctx.Err() != nil, errors.Is(err, errPoolRemoved), errors.Is(err, coordinator.ErrDeposed):
				return
			case err != nil:
				if retry < lastRetry && 2*retry >= lastRetry { // a conflict or two is routine
					log.Warn("cannot place instances; trying on", "error", err)
				}
				l.unsure, alarm, retry = true, time.After(retry), min(2*retry, lastRetry)
			default:
				wake, retry = l.feed.Wake(), firstRetry
				if !recheck.IsZero() {
					alarm = time.After(time.Until(recheck))
				}
			}
		}
		select {
		case <-wake:
		case <-alarm:
		case <-linkChanged:
		case <-ctx.Done():
			return
		}
	}
}

func (l *serviceLoop) step(ctx context.Context, link coordinator.Link) (recheck time.Time, err error) {
	if err := l.observe(ctx, link); err != nil {
		return time.Time{}, err
	}
	if recheck, err = l.settleTasks(ctx); err != nil {
		return time.Time{}, err
	}
	began := time.Now()
	next := l.view.plan(began)
	planned := time.Now()
	for _, name := range next.Lost {
		l.log.Info("a silent host's time is up", "host", name)
	}
	if next.Backlog != nil {
		l.backlog = next.Backlog
	}
	written := len(next.Work)
	if err = l.carryOut(ctx, next); err == nil {
		l.patience = burstPatience(len(l.view.hosts), written, time.Since(began))
	}
	if l.timings != nil {
		l.timings(planned.Sub(began), time.Since(planned), err)
	}
	if !next.Recheck.IsZero() && (recheck.IsZero() || next.Recheck.Before(recheck)) {
		recheck = next.Recheck
	}
	return recheck, err
}

// observe brings the planner up to date.
func (l *serviceLoop) observe(ctx context.Context, link coordinator.Link) error {
	if link != l.link || l.unsure {
		if err := l.store.Sync(ctx); err != nil {
			return err
		}
	}
	changes, now := l.feed.Take(), time.Now()
	pool := l.store.Pool(l.poolID)
	if pool == nil {
		return errPoolRemoved
	}
	var err error
	if l.view == nil {
		l.view, err = loadPool(l.store, pool.Pool, plan.New(pool.Pool, l.strategies, l.term.SessionTimeout(), now), now)
	} else {
		if link != l.link {
			l.view.planner.Reconnected(now)
		}
		err = l.view.update(pool.Pool, changes, now)
	}
	if err != nil {
		l.view = nil
		return err
	}
	l.link, l.unsure = link, false
	return nil
}

func (l *serviceLoop) carryOut(ctx context.Context, next plan.Plan) error {
	select {
	case <-l.restamp.Wake():
		l.stamp = l.store.Stamp()
	default:
	}
	stamp := l.stamp
	if changes := l.view.propose(next.Work, stamp); len(changes) > 0 {
		if err := l.term.SetWork(ctx, stamp, changes, l.view.premises(next)); err != nil {
			return fmt.Errorf("write the work of %d hosts: %w", len(changes), err)
		}
		l.view.written(changes, stamp)
	}
	if err := l.recordVolumes(ctx, next); err != nil {
		return err
	}
	drained, notes := l.view.removable(next.Drained)
	backlog := l.backlog
	if len(notes) > 0 {
		backlog = &domain.Backlog{Notes: slices.Concat(backlog.Notes, notes), Waits: backlog.Waits, Queue: backlog.Queue, Gangs: backlog.Gangs}
	}
	if !reflect.DeepEqual(backlog, l.stored) {
		l.stored = nil
		if err := l.term.SetBacklog(ctx, *backlog); err != nil {
			return fmt.Errorf("write what waits: %w", err)
		}
		l.stored = backlog
	}
	for _, id := range drained {
		known := l.view.hosts[id]
		l.unsure = true // the cache must catch up, or the host would seem to have joined again
		if err := l.term.RemoveHost(ctx, known.Host, known.version); err != nil {
			return fmt.Errorf("remove host %s: %w", known.Report.Name, err)
		}
		l.log.Info("removed a host", "host", known.Report.Name)
	}
	return nil
}

// recordVolumes writes what the planner has changed in applications' records of their volumes. One that fails holds up no other.
func (l *serviceLoop) recordVolumes(ctx context.Context, next plan.Plan) (err error) {
	for id, data := range next.Data {
		app := *l.view.apps[id]
		app.Data = *data
		l.unsure = true // the cache must catch up, or the next plan would make the same change
		if failed := putApp(ctx, l.term, &app); failed != nil {
			err = errors.Join(err, fmt.Errorf("record the volumes of %s: %w", app.Tree.Path(id), failed))
		}
	}
	return err
}
