package history

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"serviced/domain"
)

// insert adds ordered records, none of which it holds, in one transaction. Only one may run at a time.
func (s *segment) insert(ctx context.Context, records []domain.Record) error {
	defer s.measure()
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // which does nothing after a commit
	// The transaction heeds ctx. A statement that did so too would cost a goroutine for each row.
	rowCtx := context.WithoutCancel(ctx)
	w, err := newSegmentWriter(rowCtx, tx)
	if err != nil {
		return err
	}
	// Origins come first: the statement that adds one makes the text index write out all that it has gathered.
	origins := make([]origin, len(records))
	for i, r := range records {
		if origins[i], err = w.originOf(rowCtx, r); err != nil {
			return err
		}
	}
	for i, r := range records {
		if err := w.write(rowCtx, r, origins[i], s.to.Load()); err != nil {
			return err
		}
	}
	// Before the commit, so that the bounds hold every record even if its outcome is unknown.
	s.from.Store(min(s.from.Load(), records[0].At.UnixNano()))
	s.to.Store(max(s.to.Load(), records[len(records)-1].At.UnixNano()))
	return tx.Commit()
}

// segmentWriter lasts for one transaction, which closes its statements.
type segmentWriter struct {
	addOrigin, lastKey, addRecord, addTokens *sql.Stmt

	origins map[string]origin
	key     int64 // the latest record's
}

type origin struct {
	id   int64
	tags string
}

func newSegmentWriter(ctx context.Context, tx *sql.Tx) (w *segmentWriter, err error) {
	prepare := func(query string) (stmt *sql.Stmt) {
		if err == nil {
			stmt, err = tx.PrepareContext(ctx, query)
		}
		return stmt
	}
	w = &segmentWriter{
		addOrigin: prepare("INSERT INTO origins (json) VALUES (?) ON CONFLICT DO UPDATE SET json = json RETURNING id"),
		lastKey:   prepare("SELECT coalesce(max(key), ?1 - 1) FROM records WHERE key BETWEEN ?1 AND ?2"),
		addRecord: prepare("INSERT INTO records (key, at, id, origin, message) VALUES (?, ?, ?, ?, ?)"),
		addTokens: prepare("INSERT INTO lookup (rowid, tokens) VALUES (?, ?)"),
		origins:   map[string]origin{}, key: -1,
	}
	return w, err
}

// write adds a record to a segment whose newest, before the transaction, was at that nanosecond.
func (w *segmentWriter) write(ctx context.Context, r domain.Record, from origin, newest int64) error {
	at := r.At.UnixNano()
	first := firstKey(at)
	if w.key < first {
		if w.key = first - 1; first <= firstKey(newest) {
			if err := w.lastKey.QueryRowContext(ctx, first, first+lastSlot).Scan(&w.key); err != nil {
				return err
			}
		}
	}
	if w.key++; w.key > first+lastSlot {
		return fmt.Errorf("over %d records have the time %s", lastSlot, r.At.Format(time.RFC3339Nano))
	}
	if _, err := w.addRecord.ExecContext(ctx, w.key, at, r.ID, from.id, r.Message); err != nil {
		return err
	}
	_, err := w.addTokens.ExecContext(ctx, w.key, from.tags+" "+words(r.Message))
	return err
}

func (w *segmentWriter) originOf(ctx context.Context, r domain.Record) (origin, error) {
	r.ID, r.At, r.Message = "", time.Time{}, ""
	encoded, err := json.Marshal(r)
	if err != nil {
		return origin{}, err
	}
	o, known := w.origins[string(encoded)]
	if known {
		return o, nil
	}
	var all []string
	own := facetsOf(r)
	for _, field := range slices.Sorted(maps.Keys(own)) {
		all = append(all, tags(field, own[field])...)
	}
	o.tags = strings.Join(all, " ")
	if err := w.addOrigin.QueryRowContext(ctx, encoded).Scan(&o.id); err != nil {
		return origin{}, err
	}
	w.origins[string(encoded)] = o
	return o, nil
}
