// Package retention is the rule for how long snapshots are kept. Leaders act on it, and masters show it.
package retention

import (
	"slices"
	"time"

	"serviced/domain"
	"serviced/domain/template"
)

// What is kept where the policy does not say. No policy shortens rescueTTL.
const (
	defaultTTL  = 12 * time.Hour
	rescueTTL   = 7 * 24 * time.Hour
	defaultKeep = 7
)

// Term is how long a policy keeps one snapshot. The zero Term does not end.
type Term struct {
	// Until is when it ends, if it goes by time.
	Until time.Time
	// Among is how many scheduled snapshots are kept, if it goes by count. Surplus says that this is not one of them.
	Among   int
	Surplus bool
	// Spared keeps it past its end, until there is a newer one as good.
	Spared bool
}

// Due reports whether the snapshot is to go.
func (t Term) Due(now time.Time) bool {
	return !t.Spared && (t.Surplus || !t.Until.IsZero() && !t.Until.After(now))
}

// Terms has one for each of an application's snapshots, which are given oldest first.
// A backup's snapshot is no concern of the policy: it goes when its backup ends.
func Terms(snapshots []domain.Snapshot, policy template.Policy, grace Grace) []Term {
	terms, keep := make([]Term, len(snapshots)), count(policy)
	// A policy spares the newest good snapshot, and if that lacks volumes, the newest that does not.
	scheduled, haveGood, haveWhole := 0, false, false
	for i, s := range slices.Backward(snapshots) {
		if s.Origin == domain.OriginBackup {
			continue
		}
		good := s.Damage == ""
		whole := good && len(s.Missing) == 0
		spared := (good && !haveGood) || (whole && !haveWhole)
		if s.Expires.IsZero() || len(s.Tags) > 0 { // one that is about to go shields no other from being the last
			haveGood, haveWhole = haveGood || good, haveWhole || whole
		}
		born, floor := grace.of(s)
		switch ttl := life(policy, s.Origin); {
		case len(s.Tags) > 0:
		case !s.Expires.IsZero():
			terms[i] = Term{Until: s.Expires.Add(born.Sub(s.TakenAt))}
		case s.Origin == domain.OriginSchedule && keep > 0:
			terms[i] = Term{Among: keep, Surplus: scheduled >= keep, Spared: spared}
			if terms[i].Surplus && !floor.IsZero() {
				terms[i] = Term{Until: floor, Spared: spared}
			}
			if good {
				scheduled++
			}
		case ttl > 0:
			terms[i] = Term{Until: later(born.Add(ttl), floor), Spared: spared}
		}
	}
	return terms
}

// count is how many scheduled snapshots are kept, or 0 if they go by age.
func count(policy template.Policy) int {
	if policy.Keep == 0 && !policy.HasTTL {
		return defaultKeep
	}
	return policy.Keep
}

// life is 0 for ever.
func life(policy template.Policy, origin domain.Origin) time.Duration {
	switch {
	case policy.HasTTL && policy.TTL == 0:
		return 0
	case origin == domain.OriginRollback, origin == domain.OriginRestore, origin == domain.OriginScript:
		return max(policy.TTL, rescueTTL)
	case policy.HasTTL:
		return policy.TTL
	default:
		return defaultTTL
	}
}
