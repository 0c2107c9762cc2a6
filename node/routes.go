package node

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"os"
	"sync"
	"time"

	"serviced/domain"
	"serviced/internal/await"
	"serviced/internal/format"
	"serviced/internal/route"
)

const (
	routesFormat format.Version = 1
	// saveEvery keeps a busy cluster from wearing the disk. The saved table matters only while no master answers.
	saveEvery = time.Second
	// quietOutage is how long the stream may be away before that is worth a warning.
	quietOutage = 10 * time.Second
)

// routes is the host's table: the newest that a master gave, or else the one on disk.
type routes struct {
	path    string
	log     *slog.Logger
	saveDue await.Signal

	mu      sync.Mutex
	offered *route.Table // the stream's newest
	table   *route.Table
	passes  map[string]*domain.Pass
	changed chan struct{}
}

type savedRoutes struct{ Table *route.Table }

func openRoutes(path string, log *slog.Logger) *routes {
	var saved savedRoutes
	if err := routesFormat.ReadFile(path, &saved); err != nil {
		log.Warn("the host has no routes until a master answers", "error", err)
		saved.Table = nil
	}
	return &routes{path: path, log: log, saveDue: await.NewSignal(), table: saved.Table, changed: make(chan struct{})}
}

// Routes implements runner.Network.
func (r *routes) Routes() (*route.Table, <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.table, r.changed
}

// Pass implements runner.Network.
func (r *routes) Pass(appID string) *domain.Pass {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.passes[appID]
}

func (r *routes) setPasses(passes map[string]*domain.Pass) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.passes = passes
	close(r.changed)
	r.changed = make(chan struct{})
}

// follow keeps a stream open until ctx ends, and wakes offered whenever there is a table to take.
func (r *routes) follow(ctx context.Context, stream func(context.Context, func(route.Update)) error, offered await.Signal) {
	lastHeard, warned := time.Now(), false
	for pause := retryPause; ; pause = min(2*pause, reconnectPause) {
		var table *route.Table
		err := stream(ctx, func(update route.Update) {
			if table == nil {
				table = &route.Table{}
			}
			table = table.With(update)
			r.mu.Lock()
			r.offered = table
			r.mu.Unlock()
			offered.Wake()
		})
		if table != nil {
			lastHeard, warned, pause = time.Now(), false, retryPause
		}
		if !warned && time.Since(lastHeard) > quietOutage && ctx.Err() == nil {
			warned = true
			r.log.Warn("no master gives routes; the last ones stay in use", "reason", err)
		}
		if !await.Pause(ctx, pause/2+rand.N(pause)) {
			return
		}
	}
}

// take puts the stream's newest table into use. It returns nil if that is no news.
func (r *routes) take() *route.Table {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.offered == nil || r.offered == r.table {
		return nil
	}
	r.table = r.offered
	close(r.changed)
	r.changed = make(chan struct{})
	r.saveDue.Wake()
	return r.table
}

// save keeps the table on disk until ctx ends.
func (r *routes) save(ctx context.Context) {
	for failing := false; ; await.Pause(ctx, saveEvery) {
		select {
		case <-r.saveDue:
		case <-ctx.Done():
			if len(r.saveDue) == 0 {
				return
			}
			<-r.saveDue
		}
		table, _ := r.Routes()
		err := routesFormat.WriteFile(r.path, savedRoutes{Table: table})
		if err != nil && !failing {
			r.log.Warn("cannot save the host's routes", "error", err)
		}
		failing = err != nil
	}
}

func (r *routes) forget() error { return os.RemoveAll(r.path) }
