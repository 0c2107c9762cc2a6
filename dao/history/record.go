package history

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"serviced/domain"
	"serviced/internal/clip"
)

const (
	maxIDBytes = 256
	// lastNano is in the year 2200. Times from 1970 to then fit both engines.
	lastNano = 7_258_118_400 * int64(time.Second)
)

// kinds lists the kinds of record, the most precious first.
func kinds() []domain.RecordKind {
	return []domain.RecordKind{domain.RecordAudit, domain.RecordEvent, domain.RecordLog}
}

// compareRecords orders records oldest first.
func compareRecords(a, b domain.Record) int {
	return cmp.Or(a.At.Compare(b.At), strings.Compare(a.ID, b.ID))
}

// Merge joins the answers that several archives gave to one query into the answer of one that held all their records.
func Merge(query domain.Query, answers ...[]domain.Record) []domain.Record {
	all := inOrder(slices.Concat(answers...))
	if !query.OldestFirst {
		slices.Reverse(all)
	}
	return all[:min(len(all), cmp.Or(query.Limit, defaultLimit))]
}

// inOrder sorts records in place, and drops those that repeat.
func inOrder(records []domain.Record) []domain.Record {
	slices.SortStableFunc(records, compareRecords)
	return slices.CompactFunc(records, func(a, b domain.Record) bool { return compareRecords(a, b) == 0 })
}

// sortOut checks and tidies records, and returns those from cutoff on, by kind and in order.
func sortOut(records []domain.Record, cutoff time.Time) (map[domain.RecordKind][]domain.Record, error) {
	batches := map[domain.RecordKind][]domain.Record{}
	for _, r := range records {
		if err := checkRecord(r); err != nil {
			return nil, err
		}
		if r.At.Before(cutoff) {
			continue
		}
		r.At, r.Message = r.At.UTC(), clip.Bytes(strings.ToValidUTF8(r.Message, "\uFFFD"), domain.MaxRecordBytes)
		batches[r.Kind] = append(batches[r.Kind], r)
	}
	for kind, batch := range batches {
		batches[kind] = inOrder(batch)
	}
	return batches, nil
}

func checkRecord(r domain.Record) error {
	switch {
	case r.ID == "" || len(r.ID) > maxIDBytes || strings.ContainsFunc(r.ID, func(c rune) bool { return c < ' ' || c > '~' }):
		return domain.Errorf(domain.Invalid, "a record's ID must be 1 to %d characters of printable ASCII, not %.40q", maxIDBytes, r.ID)
	case !slices.Contains(kinds(), r.Kind):
		return domain.Errorf(domain.Invalid, "record %s has the unknown kind %.40q", r.ID, r.Kind)
	case nanos(r.At) < 0 || nanos(r.At) > lastNano:
		return domain.Errorf(domain.Invalid, "record %s has the impossible time %s", r.ID, r.At.Format(time.RFC3339))
	}
	return nil
}

// nanos is UnixNano, except that a time which no record can have becomes the nearest such time.
func nanos(t time.Time) int64 {
	switch {
	case t.Before(time.Unix(0, 0)):
		return -1
	case t.After(time.Unix(0, lastNano)):
		return lastNano + 1
	}
	return t.UnixNano()
}

// The fields by which records are picked. In Elasticsearch these are their names.
const (
	fieldKind    = "Kind"
	fieldLevel   = "Level"
	fieldType    = "Type"
	fieldPool    = "PoolID"
	fieldHost    = "HostID"
	fieldService = "ServiceID"
	fieldWithin  = "Within"
	fieldIndex   = "Index"
	fieldFile    = "File"
	fieldActor   = "Actor"
)

// facets are values by field: those that a record has, or those of which a query wants one.
type facets map[string][]string

func facetsOf(r domain.Record) facets {
	return facets{
		fieldKind: some(r.Kind), fieldLevel: some(r.Level), fieldType: some(r.Type),
		fieldPool: some(r.PoolID), fieldHost: some(r.HostID), fieldService: some(r.ServiceID),
		fieldWithin: lineage(r.Path), fieldIndex: someIndex(r.Index), fieldFile: some(r.File), fieldActor: actors(r.Actor),
	}
}

func some[S ~string](value S) []string {
	if value == "" {
		return nil
	}
	return []string{string(value)}
}

// actors lets a user's name find what they did through a token too.
func actors(actor string) []string {
	if user, _, byToken := strings.Cut(actor, " (token "); byToken {
		return []string{actor, user}
	}
	return some(actor)
}

func someIndex(index *int) []string {
	if index == nil {
		return nil
	}
	return []string{strconv.Itoa(*index)}
}

// lineage is a path and all those above it.
func lineage(path string) []string {
	var paths []string
	for path = strings.Trim(path, "/"); path != ""; path = path[:max(0, strings.LastIndexByte(path, '/'))] {
		paths = append(paths, path)
	}
	return paths
}
