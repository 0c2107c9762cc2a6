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

// lateness is how long after it was begun a change may take effect. Its caller and its master have both given up long before.
const lateness = 5 * time.Minute

// Durable finds reads that show part of a change, or that miss one that was acknowledged or had been read.
// A change that was not acknowledged may take effect once, even after later ones. All parts begin at version 0.
func Durable(subject string, calls []Call) (violations []string) {
	current := 0
	var uncertain []Call
	for _, c := range calls {
		switch {
		case c.Parts == nil && c.Acknowledged:
			current = c.Version
		case c.Parts == nil:
			uncertain = append(uncertain, c)
		case slices.Min(c.Parts) != slices.Max(c.Parts):
			violations = append(violations, fmt.Sprintf("%s: %s holds part of a change: its versions are %v", clock(c.At), subject, c.Parts))
		case c.Parts[0] != current:
			if i := slices.IndexFunc(uncertain, func(u Call) bool { return u.Version == c.Parts[0] }); i >= 0 {
				uncertain = slices.Delete(uncertain, i, i+1)
			} else {
				violations = append(violations, fmt.Sprintf("%s: %s lost a change: it is at version %d, not %d", clock(c.At), subject, c.Parts[0], current))
			}
			current = c.Parts[0]
		}
		if c.Parts != nil {
			uncertain = slices.DeleteFunc(uncertain, func(u Call) bool { return c.At.Sub(u.At) > lateness })
		}
	}
	return violations
}
