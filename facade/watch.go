package facade

import (
	"context"
	"iter"
	"sync"
	"time"

	"serviced/dao"
	"serviced/domain/api"
	"serviced/internal/await"
)

const (
	changePause = 500 * time.Millisecond
	heartbeat   = 5 * time.Second
	everyTopic  = ^dao.Topics(0)
)

// Changes yields what to read again: all topics at once, then those that changed, and none as a heartbeat.
// What changes while the reader is busy is gathered into its next turn. It ends with ctx, or with Close.
func (v Views) Changes(ctx context.Context) iter.Seq[api.Changes] {
	return func(yield func(api.Changes) bool) {
		w := v.changes.join()
		defer v.changes.leave(w)
		for next := (api.Changes{Topics: topicsOf(everyTopic), Stale: staleness(ctx, v.store)}); yield(next); next = v.changes.take(w) {
			select {
			case <-w.wake:
			case <-v.changes.closed:
				return
			case <-ctx.Done():
				return
			}
		}
	}
}

// Close ends every stream of changes, so that a master that stops need not wait for them.
func (v Views) Close() { v.changes.close() }

// topicsOf names the parts of the API that are read from some parts of the cache.
func topicsOf(changed dao.Topics) []api.Topic {
	topics := []api.Topic{}
	for _, t := range []struct {
		topic   api.Topic
		sources dao.Topics
	}{
		{api.TopicCluster, dao.TopicPools | dao.TopicSeats | dao.TopicCertificates},
		{api.TopicHosts, dao.TopicHosts},
		{api.TopicApps, dao.TopicApps | dao.TopicBacklogs | dao.TopicLibrary},
		{api.TopicData, dao.TopicData | dao.TopicStocks},
		{api.TopicJobs, dao.TopicJobs | dao.TopicSchedules},
		{api.TopicAccess, dao.TopicAccess},
	} {
		if changed&t.sources != 0 {
			topics = append(topics, t.topic)
		}
	}
	return topics
}

// staleness catches the cache up, or says why it cannot be.
func staleness(ctx context.Context, store *dao.Store) string {
	stale, err := store.Refresh(ctx)
	if err != nil {
		return err.Error()
	}
	return stale
}

// changeHub follows the cache with one feed for all watchers, and only while there are any.
type changeHub struct {
	store  *dao.Store
	closed chan struct{}
	close  func()

	mu       sync.Mutex
	watchers map[*watcher]struct{}
	stop     context.CancelFunc // ends follow
}

// watcher has what one client has yet to be told. The hub's lock guards it.
type watcher struct {
	changed dao.Topics
	stale   string
	wake    await.Signal
}

func newChangeHub(store *dao.Store) *changeHub {
	closed := make(chan struct{})
	return &changeHub{store: store, closed: closed, close: sync.OnceFunc(func() { close(closed) }), watchers: map[*watcher]struct{}{}}
}

func (h *changeHub) join() *watcher {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.watchers) == 0 {
		var ctx context.Context
		ctx, h.stop = context.WithCancel(context.Background())
		go h.follow(ctx, h.store.Watch(everyTopic))
	}
	w := &watcher{wake: await.NewSignal()}
	h.watchers[w] = struct{}{}
	return w
}

func (h *changeHub) leave(w *watcher) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if delete(h.watchers, w); len(h.watchers) == 0 {
		h.stop()
	}
}

func (h *changeHub) take(w *watcher) api.Changes {
	h.mu.Lock()
	defer h.mu.Unlock()
	changes := api.Changes{Topics: topicsOf(w.changed), Stale: w.stale}
	w.changed = 0
	return changes
}

func (h *changeHub) follow(ctx context.Context, feed *dao.Feed) {
	defer feed.Close()
	beat := time.NewTicker(heartbeat)
	defer beat.Stop()
	for wasStale := false; ; {
		beating := false
		select {
		case <-feed.Wake():
		case <-beat.C:
			beating = true
		case <-ctx.Done():
			return
		}
		// Catching up also gathers the rest of a commit, whose nodes arrive one by one.
		stale := staleness(ctx, h.store)
		changed := feed.Take().Topics
		if wasStale && stale == "" {
			changed = everyTopic // whatever was read meanwhile was marked as stale
		}
		if wasStale = stale != ""; changed != 0 || beating {
			h.publish(ctx, changed, stale)
			await.Pause(ctx, changePause)
		}
	}
}

func (h *changeHub) publish(ctx context.Context, changed dao.Topics, stale string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if ctx.Err() != nil {
		return // any watchers are those of a later follow
	}
	for w := range h.watchers {
		w.changed, w.stale = w.changed|changed, stale
		w.wake.Wake()
	}
}
