package history

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"serviced/domain"
)

// maxLimit is the most records that one search returns.
const maxLimit = 10_000

const (
	defaultLimit  = 100
	maxChoices    = 10_000
	maxValueBytes = 4096
)

// search is a valid query, in the terms that engines work with.
type search struct {
	// query is for its order and its limit.
	query domain.Query
	kinds []domain.RecordKind
	// facets has no empty lists.
	facets facets
	terms  []term
	// from and to are the first and last nanoseconds that match.
	from, to int64
}

func newSearch(q domain.Query, cutoff time.Time) (search, error) {
	q.Limit = cmp.Or(q.Limit, defaultLimit)
	s := search{query: q, kinds: kinds(), from: max(0, nanos(cutoff), nanos(q.Since)), to: lastNano, facets: facets{
		fieldLevel: asStrings(q.Levels), fieldType: q.Types, fieldPool: q.PoolIDs, fieldHost: q.HostIDs, fieldService: q.ServiceIDs,
		fieldWithin: some(strings.Trim(q.Path, "/")), fieldIndex: someIndex(q.Index), fieldFile: q.Files, fieldActor: some(q.Actor),
	}}
	maps.DeleteFunc(s.facets, func(_ string, values []string) bool { return len(values) == 0 })
	if len(q.Kinds) > 0 {
		s.kinds = slices.DeleteFunc(s.kinds, func(kind domain.RecordKind) bool { return !slices.Contains(q.Kinds, kind) })
	}
	if !q.Until.IsZero() {
		s.to = nanos(q.Until) - 1
	}
	switch {
	case q.After != nil && q.OldestFirst:
		s.from = max(s.from, nanos(q.After.At))
	case q.After != nil:
		s.to = min(s.to, nanos(q.After.At))
	}
	err := s.check()
	if err == nil {
		s.terms, err = parseTerms(q.Text)
	}
	return s, err
}

func (s search) check() error {
	q := s.query
	for _, kind := range q.Kinds {
		if !slices.Contains(kinds(), kind) {
			return domain.Errorf(domain.Invalid, "the kind must be event, audit or log, not %.40q", kind)
		}
	}
	for _, level := range q.Levels {
		if level != domain.LevelInfo && level != domain.LevelWarning && level != domain.LevelError {
			return domain.Errorf(domain.Invalid, "the level must be info, warning or error, not %.40q", level)
		}
	}
	values := slices.Concat(slices.Collect(maps.Values(s.facets))...)
	for _, value := range values {
		if len(value) > maxValueBytes {
			return domain.Errorf(domain.Invalid, "%.40q... is longer than the %d bytes that a search may ask for", value, maxValueBytes)
		}
	}
	switch {
	case len(values) > maxChoices:
		return domain.Errorf(domain.Invalid, "a search may name at most %d things, not %d", maxChoices, len(values))
	case q.Limit < 0 || q.Limit > maxLimit:
		return domain.Errorf(domain.Invalid, "the limit must be from 1 to %d, not %d", maxLimit, q.Limit)
	case q.Index != nil && *q.Index < 0:
		return domain.Errorf(domain.Invalid, "an instance's index cannot be negative, as %d is", *q.Index)
	case !q.Until.IsZero() && q.Until.Before(q.Since):
		return domain.Errorf(domain.Invalid, "the search would end (%s) before it begins (%s)", q.Until.Format(time.RFC3339), q.Since.Format(time.RFC3339))
	}
	return nil
}

// covers reports whether a record lies within the search's times, and past the place where it resumes.
func (s search) covers(r domain.Record) bool {
	if at := r.At.UnixNano(); at < s.from || at > s.to {
		return false
	}
	after := s.query.After
	if after == nil {
		return true
	}
	order := compareRecords(r, domain.Record{At: after.At, ID: after.ID})
	return order != 0 && order > 0 == s.query.OldestFirst
}

func asStrings[S ~string](values []S) []string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = string(value)
	}
	return texts
}
