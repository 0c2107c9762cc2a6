package retention

import (
	"time"

	"serviced/domain"
	"serviced/domain/template"
)

// reprieve is how long an operator has to notice a change that would cost snapshots.
const reprieve = 24 * time.Hour

// Record is what is remembered of an application's policy, so that no change of it, however made, deletes anything at once.
type Record struct {
	// Policy is the one that was last seen, if Seen.
	Policy domain.SnapshotPolicy `json:",omitzero"`
	Seen   bool                  `json:",omitempty"`
	// Reprieve is the time before which nothing expires by policy.
	Reprieve time.Time `json:",omitzero"`
}

// Following is the record once a policy has been seen to be in force.
func (r Record) Following(policy domain.SnapshotPolicy, now time.Time) Record {
	misdated := r.Reprieve.Sub(now) > 2*reprieve // it was given by a clock that was far ahead
	if misdated || r.Seen && r.Policy != policy && shortens(r.Policy, policy) {
		r.Reprieve = now.UTC().Add(reprieve)
	}
	r.Policy, r.Seen = policy, true
	return r
}

// shortens reports whether there can be a snapshot that one policy keeps and the next does not.
func shortens(from, to domain.SnapshotPolicy) bool {
	was, err := template.ParsePolicy(from)
	is, _ := template.ParsePolicy(to) // one that cannot be read is not acted on
	before, after := life(was, domain.OriginRequest), life(is, domain.OriginRequest)
	switch {
	case err != nil, after > 0 && (before == 0 || after < before):
		return true
	case count(is) == 0:
		return count(was) > 0 && after > 0
	default:
		return count(was) == 0 || count(is) < count(was)
	}
}

// Grace is what puts the ends of terms off.
type Grace struct {
	// Reprieve is the Record's.
	Reprieve time.Time
	// TakenOver is when the application inherited from a removed one, whose snapshots had no end until then.
	TakenOver time.Time
}

// of says when a snapshot's age counts from, and before when no policy ends it.
func (g Grace) of(s domain.Snapshot) (born, floor time.Time) {
	born = later(s.TakenAt, s.ImportedAt)
	if born.Before(g.TakenOver) {
		return g.TakenOver, later(g.Reprieve, g.TakenOver.Add(reprieve))
	}
	return born, g.Reprieve
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
