// Package custody is a leader's snapshot loop: it does the operations on the data of the applications whose roots are in its pool,
// and the chores around them. All that must outlast it is in their holdings, agendas and catalogs.
package custody

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"serviced/coordinator"
	"serviced/dao"
	"serviced/internal/await"
	"serviced/internal/rpc"
)

const (
	// These bound how many applications are served at once. Those that users wait for do not queue behind the loop's own.
	maxAsked, maxRoutine, maxChores, maxDeletions = 8, 4, 8, 4

	firstRetry, lastRetry = 20 * time.Millisecond, time.Minute
	// maxSleep bounds how long a step of the wall clock goes unnoticed.
	maxSleep = time.Hour
)

// Custodians reaches the hosts.
type Custodians interface {
	Custodian(hostID, address string) rpc.Custodian
}

// Config is what the loop needs.
type Config struct {
	Store      *dao.Store
	Term       *dao.Term
	PoolID     string
	Custodians Custodians
	Placer     Placer
	Log        *slog.Logger
}

type loop struct {
	Config
	asked, routine, chores, deletions slots

	// wards are the applications that have anything to do with data. unfilled are those that wait for word of a new copy.
	wards    map[string]*ward
	unfilled map[string]bool
	hosts    map[string]hostState
	ttl      string // the cluster's default, as last seen
	jobs     sync.WaitGroup
	events   chan event
}

// ward is what the loop remembers of an application.
type ward struct {
	task, chores, deletions job
	// news wakes its task.
	news  await.Signal
	alarm *time.Timer
	// litteredAt is when its stores were first seen to need reclaiming.
	litteredAt time.Time
}

// job is work of one kind, of which an application has one at a time.
type job struct {
	busy      bool
	failures  int
	notBefore time.Time
}

// event is the end of a job, or with none an alarm.
type event struct {
	appID string
	job   *job
	err   error
}

// hostState is as much of a host as chores depend on.
type hostState struct{ exists, alive, leaving bool }

func stateOf(host *dao.Host) hostState {
	if host == nil {
		return hostState{}
	}
	return hostState{exists: true, alive: host.Alive, leaving: host.Draining || host.Removing}
}

// Run works until ctx ends, which it must when the term does.
func Run(ctx context.Context, cfg Config) {
	l := &loop{
		Config: cfg, asked: make(slots, maxAsked), routine: make(slots, maxRoutine), chores: make(slots, maxChores), deletions: make(slots, maxDeletions),
		wards: map[string]*ward{}, unfilled: map[string]bool{}, hosts: map[string]hostState{}, events: make(chan event),
	}
	feed := l.Store.Watch(dao.TopicApps | dao.TopicData | dao.TopicHosts | dao.TopicStocks | dao.TopicSeats)
	defer feed.Close()
	defer l.stop()
	l.ttl = l.Store.SnapshotTTL()
	for _, host := range l.Store.Hosts() {
		l.hosts[host.ID] = stateOf(host)
	}
	for _, holdings := range l.Store.AllHoldings() {
		l.look(ctx, holdings.ID)
	}
	for {
		select {
		case <-feed.Wake():
			for appID := range l.concerned(feed.Take()) {
				l.look(ctx, appID)
			}
		case e := <-l.events:
			if e.job != nil {
				l.finish(e)
			}
			l.look(ctx, e.appID)
		case <-ctx.Done():
			return
		}
	}
}

func (l *loop) stop() {
	for _, w := range l.wards {
		w.alarm.Stop()
	}
	l.jobs.Wait()
}

// concerned names the applications to look at after some changes.
func (l *loop) concerned(changes dao.Changes) map[string]struct{} {
	ttl := l.Store.SnapshotTTL()
	ids, shaken := changes.Apps, ttl != l.ttl
	l.ttl = ttl
	for id := range changes.Data {
		ids[id] = struct{}{}
	}
	for id := range changes.Hosts {
		state := stateOf(l.Store.Host(id))
		shaken = shaken || state != l.hosts[id]
		if l.hosts[id] = state; !state.exists {
			delete(l.hosts, id)
		}
	}
	if shaken {
		for id := range l.wards {
			ids[id] = struct{}{}
		}
	} else if len(changes.Stocks) > 0 {
		for id := range l.unfilled {
			ids[id] = struct{}{}
		}
	}
	return ids
}

// look starts the jobs that an application seems to need. The cache may be torn, so each job makes sure for itself.
func (l *loop) look(ctx context.Context, appID string) {
	w := l.wards[appID]
	if w != nil {
		w.news.Wake()
	}
	delete(l.unfilled, appID)
	r, err := l.cached(appID)
	if err != nil || r.idle() {
		if w != nil && !w.task.busy && !w.chores.busy && !w.deletions.busy {
			w.alarm.Stop()
			delete(l.wards, appID)
		}
		return
	}
	if w == nil {
		w = &ward{news: await.NewSignal(), alarm: time.AfterFunc(maxSleep, func() { l.tell(ctx, event{appID: appID}) })}
		l.wards[appID] = w
	}
	if !allFilled(r.data.Volumes) {
		l.unfilled[appID] = true
	}
	now := time.Now()
	if len(littered(r.catalog)) == 0 {
		w.litteredAt = time.Time{}
	} else if w.litteredAt.IsZero() {
		w.litteredAt = now
	}
	var next time.Time
	if len(r.agenda.Queue) > 0 {
		next = l.start(ctx, appID, &w.task, func() error { return l.work(ctx, appID, w.news) })
	}
	if len(deletable(l.Store, r.data)) > 0 {
		next = sooner(next, l.start(ctx, appID, &w.deletions, func() error { return l.deleteDoomed(ctx, appID) }))
	}
	trial, litteredAt := r.edit(), w.litteredAt
	next = sooner(next, tend(trial, l.Store, now, l.Store.AgeTime(), litteredAt))
	if trial.changed() {
		next = sooner(next, l.start(ctx, appID, &w.chores, func() error { return l.doChores(ctx, appID, litteredAt) }))
	}
	if w.alarm.Stop(); !next.IsZero() {
		w.alarm.Reset(min(next.Sub(now), maxSleep))
	}
}

// start runs a job unless it runs already. If it has to rest first, start says until when.
func (l *loop) start(ctx context.Context, appID string, j *job, do func() error) time.Time {
	if j.busy {
		return time.Time{}
	}
	if time.Now().Before(j.notBefore) {
		return j.notBefore
	}
	j.busy = true
	l.jobs.Go(func() { l.tell(ctx, event{appID: appID, job: j, err: do()}) })
	return time.Time{}
}

func (l *loop) tell(ctx context.Context, e event) {
	if ctx.Err() != nil {
		return
	}
	select {
	case l.events <- e:
	case <-ctx.Done():
	}
}

func (l *loop) finish(e event) {
	j, rest := e.job, firstRetry
	if j.busy = false; e.err == nil || errors.Is(e.err, errNotOurs) {
		j.failures = 0
	} else {
		if j.failures++; j.failures == 1 && !errors.Is(e.err, coordinator.ErrDeposed) {
			l.Log.Warn("cannot look after an application's data; trying on", "application", e.appID, "error", e.err)
		}
		rest = doubled(time.Second, j.failures, lastRetry)
	}
	j.notBefore = time.Now().Add(rest)
}

func (l *loop) doChores(ctx context.Context, appID string, litteredAt time.Time) error {
	if !l.chores.take(ctx) {
		return ctx.Err()
	}
	defer l.chores.give()
	return l.change(ctx, appID, func(e *edit) error {
		tend(e, l.Store, time.Now(), l.Store.AgeTime(), litteredAt)
		return nil
	})
}

// slots bound how many do something at once.
type slots chan struct{}

func (s slots) take(ctx context.Context) bool {
	select {
	case s <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (s slots) give() { <-s }

// sooner takes the zero time for never.
func sooner(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}

// doubled is the pause after some failures in a row.
func doubled(first time.Duration, failures int, most time.Duration) time.Duration {
	return min(first<<min(failures-1, 16), most)
}
