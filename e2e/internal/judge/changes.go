package judge

import (
	"fmt"
	"slices"
	"time"
)

// A Call is one of a single user's, which do not overlap. It is a read if it
// has Parts, and otherwise a change that gives every part one Version.
type Call struct {
	At           time.Time
	Version      int
	Acknowledged bool
	// Parts has the version that was found in each.
	Parts []int
}

// Durable finds reads that show part of a change, or that miss one that was acknowledged or had been read.
// A change that was not acknowledged may take effect once, at any later time. All parts begin at version 0.
func Durable(subject string, calls []Call) (violations []string) {
	current := 0
	var uncertain []int
	for _, c := range calls {
		switch {
		case c.Parts == nil && c.Acknowledged:
			current = c.Version
		case c.Parts == nil:
			uncertain = append(uncertain, c.Version)
		case slices.Min(c.Parts) != slices.Max(c.Parts):
			violations = append(violations, fmt.Sprintf("%s: %s holds part of a change: its versions are %v", clock(c.At), subject, c.Parts))
		case c.Parts[0] != current:
			if i := slices.Index(uncertain, c.Parts[0]); i >= 0 {
				uncertain = slices.Delete(uncertain, i, i+1)
			} else {
				violations = append(violations, fmt.Sprintf("%s: %s lost a change: it is at version %d, not %d", clock(c.At), subject, c.Parts[0], current))
			}
			current = c.Parts[0]
		}
	}
	return violations
}
