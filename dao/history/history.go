// Package history keeps events, the audit trail and logs, on a master's own disk or in Elasticsearch.
// Both engines give the same answer to the same query.
package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"serviced/domain"
	"serviced/domain/api"
)

// The limits that a Config has unless it sets others.
const (
	DefaultMaxAge                   = 30 * 24 * time.Hour
	DefaultMaxSize     domain.Bytes = 1 << 30
	DefaultMaxBuffered domain.Bytes = 256 << 20
)

// Config says where a history is kept, and how much of it.
type Config struct {
	// Dir belongs to the history alone.
	Dir string
	// Elastic is used if it has a URL.
	Elastic Elastic
	// ClusterID keeps apart the clusters that share an Elasticsearch.
	ClusterID string
	MaxAge    time.Duration
	MaxSize   domain.Bytes
	// MaxBuffered bounds what waits in Dir for Elasticsearch.
	MaxBuffered domain.Bytes
	Log         *slog.Logger

	// AgeTime is the time by which records age. By default it is the wall clock's.
	AgeTime func() time.Time

	now func() time.Time
}

// cutoff is the time of the oldest record that is still kept.
func (c Config) cutoff() time.Time {
	if c.AgeTime != nil {
		return c.AgeTime().Add(-c.MaxAge)
	}
	return c.now().Add(-c.MaxAge)
}

// engine is a place for records. Its methods may be called at the same time.
type engine interface {
	// add stores tidy records of one kind, in their order, and returns once they would survive a crash.
	add(ctx context.Context, kind domain.RecordKind, records []domain.Record) error
	find(ctx context.Context, s search) ([]domain.Record, error)
	// run does the engine's upkeep until ctx ends.
	run(ctx context.Context)
	// status does no I/O.
	status() api.HistoryStore
	close() error
}

// Archive is one master's way to the history. It is safe for concurrent use.
type Archive struct {
	cfg    Config
	engine engine
	// audit is grouped, as every request that changes something waits for its record.
	audit group
}

// Open opens a history without waiting for the network. Damaged files do not fail it, but show in Status.
func Open(cfg Config) (*Archive, error) {
	if cfg.MaxAge < 0 || cfg.MaxSize < 0 || cfg.MaxBuffered < 0 {
		return nil, errors.New("a limit of the history is negative")
	}
	cfg.MaxAge = cmp.Or(cfg.MaxAge, DefaultMaxAge)
	cfg.MaxSize = cmp.Or(cfg.MaxSize, DefaultMaxSize)
	cfg.MaxBuffered = cmp.Or(cfg.MaxBuffered, DefaultMaxBuffered)
	cfg.Log = cmp.Or(cfg.Log, slog.New(slog.DiscardHandler))
	if cfg.now == nil {
		cfg.now = time.Now
	}
	a := &Archive{cfg: cfg}
	var err error
	recordsDir, bufferDir := filepath.Join(cfg.Dir, "records"), filepath.Join(cfg.Dir, "buffer")
	if a.Shared() {
		warnOfLeftovers(cfg.Log, recordsDir)
		a.engine, err = openElastic(cfg, bufferDir)
	} else {
		warnOfLeftovers(cfg.Log, bufferDir)
		a.engine, err = openLocal(cfg, recordsDir)
	}
	if err != nil {
		return nil, fmt.Errorf("open the history: %w", err)
	}
	a.audit.write = func(ctx context.Context, records []domain.Record) error {
		return a.engine.add(ctx, domain.RecordAudit, records)
	}
	return a, nil
}

func warnOfLeftovers(log *slog.Logger, dir string) {
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		log.Warn("the history was kept in another way before; what is left of that is neither searched nor removed", "dir", dir)
	}
}

// Run removes old records, and sends buffered ones to Elasticsearch, until ctx ends.
func (a *Archive) Run(ctx context.Context) { a.engine.run(ctx) }

// Close releases the files, once Run has returned.
func (a *Archive) Close() error { return a.engine.close() }

// Append returns once the records are on this master's disk, and never waits for Elasticsearch.
// A record with the ID and time of an earlier one is kept once, so a failed call may be repeated.
func (a *Archive) Append(ctx context.Context, records []domain.Record) error {
	batches, err := sortOut(records, a.cfg.cutoff())
	if err != nil {
		return err
	}
	for _, kind := range kinds() {
		switch batch := batches[kind]; {
		case len(batch) == 0:
		case kind == domain.RecordAudit:
			err = a.audit.add(ctx, batch)
		default:
			err = a.engine.add(ctx, kind, batch)
		}
		if err != nil {
			return fmt.Errorf("write to the history: %w", err)
		}
	}
	return nil
}

// Search returns the first records that match, in the order asked for.
// With Elasticsearch, a record is found about a second after it was sent there.
func (a *Archive) Search(ctx context.Context, query domain.Query) ([]domain.Record, error) {
	s, err := newSearch(query, a.cfg.cutoff())
	if err != nil || s.from > s.to {
		return nil, err
	}
	return a.engine.find(ctx, s)
}

// Shared reports whether a search also finds what other masters have written.
func (a *Archive) Shared() bool { return a.cfg.Elastic.URL != "" }

// Status is the state as last seen, without the master's name. It does no I/O.
func (a *Archive) Status() api.HistoryStore {
	status := a.engine.status()
	status.MaxSize, status.MaxAge = a.cfg.MaxSize, FormatAge(a.cfg.MaxAge)
	if cutoff := a.cfg.cutoff().UTC(); !status.Oldest.IsZero() && status.Oldest.Before(cutoff) {
		status.Oldest = cutoff
	}
	return status
}
