// Package judge holds the rules by which a chaos run is judged. Each takes
// what was observed and returns the violations, in words. None does any I/O.
package judge

import (
	"slices"
	"time"
)

// A Span is a stretch of time. One without To has not ended.
type Span struct{ From, To time.Time }

func (s Span) overlaps(o Span) bool {
	return (s.To.IsZero() || !s.To.Before(o.From)) && (o.To.IsZero() || !o.To.Before(s.From))
}

func (s Span) touches(spans []Span) bool { return slices.ContainsFunc(spans, s.overlaps) }

func clock(t time.Time) string { return t.Format("15:04:05.000") }
