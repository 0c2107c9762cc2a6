package history

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"serviced/domain"
)

// segmentFormat is kept as SQLite's user_version. Raise it also when words or tags change.
const segmentFormat = 1

// A record's key is its millisecond, followed by a slot that tells it from the others of that millisecond.
// So the text index, which yields keys in order, yields records in nearly their order, and a search can stop early.
const (
	slotBits = 20
	lastSlot = 1<<slotBits - 1
)

// An origin is all of a record but its ID, time and message, which the lines of one log have in common.
const segmentSchema = `
	CREATE TABLE origins (id INTEGER PRIMARY KEY, json BLOB NOT NULL UNIQUE);
	CREATE TABLE records (key INTEGER PRIMARY KEY, at INTEGER NOT NULL, id TEXT NOT NULL, origin INTEGER NOT NULL, message BLOB NOT NULL);
	CREATE VIRTUAL TABLE lookup USING fts5(tokens, content='', columnsize=0, tokenize="ascii tokenchars '_'");`

func firstKey(nanos int64) int64 { return nanos / int64(time.Millisecond) << slotBits }

// segment is one SQLite file of records of one kind. Nothing is ever deleted from it: it is removed whole,
// which costs nothing, and gives all its room back at once.
type segment struct {
	path  string
	kind  domain.RecordKind
	begun time.Time
	db    *sql.DB

	// from and to bound the records' times, in nanoseconds. While there are none, from is the greater.
	from, to atomic.Int64
	size     atomic.Int64
	// closed tells a search that it failed only because the segment was taken away.
	closed atomic.Bool
}

// openSegment opens or makes a file that is meant to grow to about fullSize.
func openSegment(ctx context.Context, path string, kind domain.RecordKind, begun time.Time, fullSize domain.Bytes) (*segment, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600) // SQLite would let everyone read it
	if err != nil {
		return nil, err
	}
	if err := file.Close(); err != nil {
		return nil, err
	}
	const pageSize = 4096
	journalSize := int(min(fullSize/4, 4<<20))
	options := url.Values{"mode": {"rw"}, "_txlock": {"immediate"}, "_pragma": {
		"busy_timeout(5000)", "journal_mode(WAL)", "synchronous(FULL)",
		fmt.Sprintf("wal_autocheckpoint(%d)", journalSize/pageSize+1), fmt.Sprintf("journal_size_limit(%d)", journalSize),
	}}
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", OmitHost: true, Path: path, RawQuery: options.Encode()}).String())
	if err != nil {
		return nil, err
	}
	db.SetConnMaxIdleTime(time.Minute) // each connection has a cache of its own
	s := &segment{path: path, kind: kind, begun: begun, db: db}
	if err := s.load(ctx); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return s, nil
}

func (s *segment) load(ctx context.Context) error {
	var version int
	if err := s.db.QueryRowContext(ctx, "PRAGMA user_version").Scan(&version); err != nil {
		return err
	}
	switch version {
	case segmentFormat:
	case 0:
		if _, err := s.db.ExecContext(ctx, "BEGIN;"+segmentSchema+"PRAGMA user_version = "+strconv.Itoa(segmentFormat)+"; COMMIT"); err != nil {
			return err
		}
	default:
		return fmt.Errorf("it has format %d, and this version of serviced reads format %d", version, segmentFormat)
	}
	var from, to int64
	err := s.db.QueryRowContext(ctx, `SELECT
		coalesce((SELECT min(at) FROM records WHERE key <= (SELECT min(key) | ?1 FROM records)), ?2),
		coalesce((SELECT max(at) FROM records WHERE key >= (SELECT max(key) & ~?1 FROM records)), -1)`, lastSlot, lastNano+1).Scan(&from, &to)
	s.from.Store(from)
	s.to.Store(to)
	s.measure()
	return err
}

func (s *segment) overlaps(from, to int64) bool { return s.from.Load() <= to && s.to.Load() >= from }

func (s *segment) measure() {
	var size int64
	for _, path := range segmentFiles(s.path) {
		if info, err := os.Stat(path); err == nil {
			size += info.Size()
		}
	}
	s.size.Store(size)
}

// lacking returns those of the ordered records that the segment does not hold. It may reuse the slice.
func (s *segment) lacking(ctx context.Context, records []domain.Record) ([]domain.Record, error) {
	type place struct {
		at int64
		id string
	}
	var starts []int64
	for _, r := range records {
		if at := r.At.UnixNano(); s.overlaps(at, at) {
			starts = append(starts, firstKey(at))
		}
	}
	if len(starts) == 0 {
		return records, nil
	}
	list, err := json.Marshal(slices.Compact(starts))
	if err != nil {
		return nil, err
	}
	rows, err := s.db.QueryContext(ctx, `SELECT r.at, r.id FROM json_each(?) j CROSS JOIN records r ON r.key BETWEEN j.value AND j.value + ?`, string(list), lastSlot)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	held := map[place]bool{}
	for rows.Next() {
		var p place
		if err := rows.Scan(&p.at, &p.id); err != nil {
			return nil, err
		}
		held[p] = true
	}
	if err := rows.Err(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(records, func(r domain.Record) bool { return held[place{r.At.UnixNano(), r.ID}] }), nil
}

// emptyJournal gives back the room of a segment's journal. Should a search be in the way,
// that happens when its last connection closes.
func (s *segment) emptyJournal(ctx context.Context) {
	_, _ = s.db.ExecContext(ctx, "PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE); PRAGMA busy_timeout = 5000")
	s.measure()
}

func (s *segment) close() error {
	s.closed.Store(true)
	return s.db.Close()
}

func segmentFiles(path string) []string { return []string{path + "-wal", path + "-shm", path} }

func removeSegmentFiles(path string) error {
	for _, file := range segmentFiles(path) {
		if err := os.Remove(file); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// isDamage reports whether an error is the fault of a file's content, so that no later try will do better.
func isDamage(err error) bool {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		code := failure.Code() & 0xff
		return code == sqlite3.SQLITE_CORRUPT || code == sqlite3.SQLITE_NOTADB
	}
	_, garbled := errors.AsType[*json.SyntaxError](err)
	return garbled
}
