package history

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/await"
)

const (
	// indexFormat is part of each index's name. Raise it also when words change.
	indexFormat = "v1"

	firstRetry, lastRetry = 100 * time.Millisecond, 5 * time.Second
	// probeInterval is how soon a master with nothing to send notices an outage.
	probeInterval = 15 * time.Second

	topicSending = "sending"
)

// elastic is the engine that keeps records in Elasticsearch, in one index for each kind and day.
// A record's time picks its index, so a record that any master sends again meets itself there.
type elastic struct {
	cfg Config
	// prefix begins the name of each index, and is that of their template.
	prefix   string
	client   *client
	buffer   *buffer
	troubles *troubles

	mu     sync.Mutex
	size   domain.Bytes
	oldest time.Time
}

func openElastic(cfg Config, bufferDir string) (_ *elastic, err error) {
	if cfg.ClusterID == "" || strings.Trim(cfg.ClusterID, "0123456789abcdefghijklmnopqrstuvwxyz") != "" {
		return nil, fmt.Errorf("the cluster's ID %q cannot be part of an index's name", cfg.ClusterID)
	}
	e := &elastic{cfg: cfg, prefix: "serviced-" + cfg.ClusterID + "-" + indexFormat, troubles: newTroubles(cfg.Log)}
	if e.client, err = newClient(cfg.Elastic); err != nil {
		return nil, err
	}
	if e.buffer, err = openBuffer(bufferDir, cfg.MaxBuffered, e.troubles); err != nil {
		return nil, err
	}
	return e, nil
}

func (e *elastic) add(_ context.Context, kind domain.RecordKind, records []domain.Record) error {
	return e.buffer.put(kind, records)
}

func (e *elastic) run(ctx context.Context) {
	var upkeep sync.WaitGroup
	defer upkeep.Wait()
	// Removing records can take minutes, which sending must not wait for.
	reached := await.NewSignal()
	upkeep.Go(func() { e.keepPruning(ctx, reached) })

	retry, prepared := firstRetry, false
	for ctx.Err() == nil {
		var err error
		if !prepared {
			err = e.putTemplate(ctx)
		}
		if err == nil {
			err = e.sendNext(ctx)
		}
		if ctx.Err() != nil {
			return
		}
		e.troubles.note(topicSending, err)
		if prepared = err == nil; !prepared { // the server that comes back may be a new one
			await.Pause(ctx, retry)
			retry = min(2*retry, lastRetry)
			continue
		}
		retry = firstRetry
		reached.Wake()
		if waiting, _ := e.buffer.status(); waiting == 0 {
			select {
			case <-e.buffer.filled:
			case <-time.After(probeInterval):
				prepared = false
			case <-ctx.Done():
			}
		}
	}
}

// keepPruning prunes from time to time, while the server answers. An outage is thereby reported only once.
func (e *elastic) keepPruning(ctx context.Context, reached await.Signal) {
	for {
		select {
		case <-reached:
		case <-ctx.Done():
			return
		}
		err := e.prune(ctx)
		answers := err == nil || e.putTemplate(ctx) == nil
		if err != nil && answers { // an outage may have ended in between
			err = e.prune(ctx)
		}
		if ctx.Err() != nil {
			return
		}
		if answers {
			e.troubles.note("pruning", wrap(err, "cannot remove old records"))
		}
		await.Pause(ctx, upkeepInterval)
	}
}

func (e *elastic) status() api.HistoryStore {
	status := api.HistoryStore{Engine: e.client.address, Problem: e.troubles.String(), MaxBuffered: e.cfg.MaxBuffered}
	status.Buffered, status.Dropped = e.buffer.status()
	status.Stuck = status.Buffered > 0 && e.troubles.has(topicSending)
	e.mu.Lock()
	defer e.mu.Unlock()
	status.Size, status.Oldest = e.size, e.oldest
	return status
}

func (e *elastic) close() error {
	e.client.http.CloseIdleConnections()
	return nil
}
