package cli

import (
	"maps"
	"time"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/await"
)

const (
	recordPoll = 500 * time.Millisecond
	// lateness is how far behind the newest record another may turn up while all is well, as when a new leader takes over.
	lateness = 2 * time.Minute
	// maxLateness is the same after an outage, of a master or of Elasticsearch.
	maxLateness = time.Hour
)

// followRecords prints the last records and then new ones, through any outage, until it is interrupted.
// It also ends once over says so, which is asked after each look that succeeded.
func (s *session) followRecords(query domain.Query, tail int, show func(domain.Record) error, over func() bool) error {
	trail := &recordTrail{seen: map[string]time.Time{}}
	printNew := func(record domain.Record) error {
		if !trail.admit(record) {
			return nil
		}
		return show(record)
	}
	_, leftOut, err := s.printRecords(query, tail, printNew)
	if leftOut != nil {
		trail.startAfter(leftOut.Position())
	}
	since, away := query.Since, false
	query.OldestFirst = true
	for err == nil && await.Pause(s.ctx, recordPoll) {
		from := trail.since(time.Now())
		if query.Since = from; from.Before(since) {
			query.Since = since
		}
		whole := true
		err = s.eachPage(query, allRecords, func(page api.Records) error {
			whole = whole && len(page.Warnings) == 0
			return printEach(page.Records, printNew)
		})
		trail.looked(from, whole && err == nil, time.Now())
		if err == nil && over() {
			return nil
		}
		unavailable := domain.KindOf(err) == domain.Unavailable && s.ctx.Err() == nil
		if unavailable && !away {
			s.notef("Still following, although %v", err)
		}
		if away = unavailable; away {
			err = nil
		}
	}
	if s.ctx.Err() != nil {
		return nil //nolint:nilerr // an interrupt is how following ends
	}
	return err
}

// recordTrail tells new records from those that were printed. Records do not arrive in the order of their times,
// so each look goes back over a stretch that was read before.
type recordTrail struct {
	floor  domain.Position // nothing up to here is wanted
	newest time.Time
	seen   map[string]time.Time // by ID
	// gap is how far back answers may have lacked records. It is nil once that has been made good.
	gap *time.Time
	// wholeSince is when answers began to be whole again. It is zero while they are not.
	wholeSince time.Time
}

func (t *recordTrail) startAfter(floor domain.Position) {
	if t.floor = floor; floor.At.After(t.newest) {
		t.newest = floor.At
	}
}

// admit reports whether a record is new, and notes it.
func (t *recordTrail) admit(record domain.Record) bool {
	if _, seen := t.seen[record.ID]; seen || record.Position().Compare(t.floor) <= 0 {
		return false
	}
	if t.seen[record.ID] = record.At; record.At.After(t.newest) {
		t.newest = record.At
	}
	return true
}

// since is where the next look starts.
func (t *recordTrail) since(now time.Time) time.Time {
	if t.gap != nil && !t.wholeSince.IsZero() {
		return *t.gap
	}
	return t.back(lateness, now)
}

// back goes by the masters' clocks, unless one of them is ahead of this machine's.
func (t *recordTrail) back(by time.Duration, now time.Time) time.Time {
	switch {
	case t.newest.IsZero():
		return time.Time{}
	case t.newest.After(now):
		return now.Add(-by)
	default:
		return t.newest.Add(-by)
	}
}

// looked notes whether a look got every master's records, and forgets those that no later look will get.
func (t *recordTrail) looked(from time.Time, whole bool, now time.Time) {
	switch {
	case !whole:
		if t.wholeSince = (time.Time{}); t.gap == nil {
			t.gap = &from
		}
	case t.wholeSince.IsZero():
		t.wholeSince = now
	case now.Sub(t.wholeSince) > lateness: // every master has had time to send what it buffered
		t.gap = nil
	}
	horizon := t.back(maxLateness, now)
	if t.gap != nil && t.gap.Before(horizon) {
		t.gap = &horizon
	}
	if horizon.After(t.floor.At) {
		t.floor = domain.Position{At: horizon}
		maps.DeleteFunc(t.seen, func(_ string, at time.Time) bool { return at.Before(horizon) })
	}
}
