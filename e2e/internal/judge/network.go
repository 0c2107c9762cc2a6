package judge

import (
	"fmt"
	"time"
)

// A Failure is an exchange between two services that did not succeed.
type Failure struct {
	Span
	Cause string
}

// Uncut finds the failures that touch none of the excused spans.
func Uncut(failures []Failure, excused []Span) (violations []string) {
	for _, f := range failures {
		if !f.touches(excused) {
			violations = append(violations, fmt.Sprintf("%s: traffic was cut: %s", clock(f.To), f.Cause))
		}
	}
	return violations
}

// A Sighting is which of the hosts that can hear each other had an address.
type Sighting struct {
	At      time.Time
	Holders []string
}

// OneHolder finds each time that several hosts kept an address for longer than the grace.
func OneHolder(sightings []Sighting, grace time.Duration) (violations []string) {
	var first *Sighting
	told := false
	for i, s := range sightings {
		switch {
		case len(s.Holders) < 2:
			first, told = nil, false
		case first == nil:
			first = &sightings[i]
		case !told && s.At.Sub(first.At) > grace:
			told = true
			violations = append(violations, fmt.Sprintf("%s: %v had held the virtual IP together for over %s", clock(s.At), s.Holders, grace))
		}
	}
	return violations
}
