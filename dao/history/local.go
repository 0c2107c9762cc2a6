package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"serviced/domain"
	"serviced/domain/api"
)

const (
	// segmentsPerKind is into how many files a kind's room, or its span of time, is divided.
	segmentsPerKind = 16
	maxSearches     = 4
)

var errClosed = domain.Errorf(domain.Unavailable, "the history is closed, since this master is stopping")

// local is the engine that keeps records in SQLite files. Each kind has its own, so an audit record never waits behind logs.
type local struct {
	cfg      Config
	dir      string
	troubles *troubles
	searches *semaphore.Weighted
	writers  map[domain.RecordKind]*semaphore.Weighted

	mu       sync.Mutex
	segments []*segment // those of a kind in the order in which they were begun
	// lastBegun keeps files' names new and in order, whatever the clock does.
	lastBegun time.Time
	closed    bool
}

func openLocal(cfg Config, dir string) (*local, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	l := &local{
		cfg: cfg, dir: dir, lastBegun: time.Unix(0, 0), troubles: newTroubles(cfg.Log),
		searches: semaphore.NewWeighted(maxSearches), writers: map[domain.RecordKind]*semaphore.Weighted{},
	}
	for _, kind := range kinds() {
		l.writers[kind] = semaphore.NewWeighted(1)
	}
	if err := l.load(); err != nil {
		return nil, err
	}
	l.upkeep()
	return l, nil
}

// of lists the segments of some kinds.
func (l *local) of(kinds ...domain.RecordKind) []*segment {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(l.segments), func(s *segment) bool { return !slices.Contains(kinds, s.kind) })
}

func (l *local) add(ctx context.Context, kind domain.RecordKind, records []domain.Record) error {
	if err := l.writers[kind].Acquire(ctx, 1); err != nil {
		return err
	}
	defer l.writers[kind].Release(1)
	err := l.write(ctx, kind, records)
	if ctx.Err() == nil && !errors.Is(err, errClosed) {
		l.troubles.note("writing "+string(kind), wrap(err, "cannot write in "+l.dir))
	}
	l.prune()
	return err
}

func (l *local) write(ctx context.Context, kind domain.RecordKind, records []domain.Record) error {
	for _, s := range l.of(kind) {
		lacking, err := s.lacking(ctx, records)
		if err == nil {
			records = lacking
		} else if !l.lost(s, err) {
			return err
		}
	}
	if len(records) == 0 {
		return nil
	}
	for tries := 1; ; tries++ {
		s, err := l.current(ctx, kind)
		if err != nil {
			return err
		}
		err = s.insert(ctx, records)
		if err == nil && domain.Bytes(s.size.Load()) >= l.fullSize(kind) {
			s.emptyJournal(ctx) // it holds a large batch a second time, and the last file is never pruned
		}
		if err == nil || !l.lost(s, err) || tries == 2 {
			return err
		}
	}
}

func (l *local) fullSize(kind domain.RecordKind) domain.Bytes {
	return usage{}.allowance(kind, l.cfg.MaxSize) / segmentsPerKind
}

// current returns the segment to write to, which is a new one if the last is full or old.
func (l *local) current(ctx context.Context, kind domain.RecordKind) (*segment, error) {
	now := l.cfg.now()
	if segments := l.of(kind); len(segments) > 0 {
		last := segments[len(segments)-1]
		if domain.Bytes(last.size.Load()) < l.fullSize(kind) && now.Sub(last.begun) < l.cfg.MaxAge/segmentsPerKind {
			return last, nil
		}
		last.emptyJournal(ctx)
	}
	l.mu.Lock()
	closed := l.closed // it cannot change while a writer has its turn
	begun := time.Unix(0, max(now.UnixNano(), l.lastBegun.UnixNano()+1))
	l.lastBegun = begun
	l.mu.Unlock()
	if closed {
		return nil, errClosed
	}
	path := filepath.Join(l.dir, segmentName(kind, begun))
	s, err := openSegment(ctx, path, kind, begun, l.fullSize(kind))
	if err != nil {
		return nil, errors.Join(err, removeSegmentFiles(path))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.segments = append(l.segments, s)
	return s, nil
}

func (l *local) find(ctx context.Context, wanted search) ([]domain.Record, error) {
	if err := l.searches.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer l.searches.Release(1)
	// The likeliest go first. Once they have filled the answer, the others are seldom opened.
	segments := l.of(wanted.kinds...)
	slices.SortFunc(segments, func(a, b *segment) int { return a.begun.Compare(b.begun) })
	if !wanted.query.OldestFirst {
		slices.Reverse(segments)
	}
	var found []domain.Record
	for _, s := range segments {
		if !s.overlaps(wanted.from, wanted.to) {
			continue
		}
		more, err := s.find(ctx, wanted)
		if err != nil && !l.lost(s, err) {
			return nil, cmp.Or(ctx.Err(), fmt.Errorf("search %s: %w", s.path, err))
		}
		if found = Merge(wanted.query, found, more); len(found) < wanted.query.Limit {
			continue
		}
		if last := found[len(found)-1].At.UnixNano(); wanted.query.OldestFirst {
			wanted.to = last
		} else {
			wanted.from = last
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return nil, errClosed
	}
	return found, nil
}

func (l *local) status() api.HistoryStore {
	status := api.HistoryStore{Engine: "sqlite", Problem: l.troubles.String()}
	oldest := lastNano + 1
	for _, s := range l.of(kinds()...) {
		status.Size += domain.Bytes(s.size.Load())
		oldest = min(oldest, s.from.Load())
	}
	if oldest <= lastNano {
		status.Oldest = time.Unix(0, oldest).UTC()
	}
	return status
}

func (l *local) close() error {
	for _, kind := range kinds() {
		_ = l.writers[kind].Acquire(context.Background(), 1) // only its context can fail it
		defer l.writers[kind].Release(1)
	}
	l.mu.Lock()
	segments := l.segments
	l.segments, l.closed = nil, true
	l.mu.Unlock()
	var errs []error
	for _, s := range segments {
		errs = append(errs, s.close())
	}
	return errors.Join(errs...)
}

// wrap puts context before an error, if there is one.
func wrap(err error, context string) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", context, err)
}
