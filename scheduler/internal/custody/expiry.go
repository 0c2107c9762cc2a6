package custody

import (
	"slices"
	"time"

	"serviced/domain"
)

// What is kept where the policy does not say.
const (
	defaultTTL  = 12 * time.Hour
	rescueTTL   = 7 * 24 * time.Hour
	defaultKeep = 7
)

// retention is how long a policy keeps snapshots. A ttl of 0 is for ever.
type retention struct {
	keep   int
	ttl    time.Duration
	hasTTL bool
}

// count is how many scheduled snapshots are kept, or 0 if they go by age.
func (r retention) count() int {
	if r.keep == 0 && !r.hasTTL {
		return defaultKeep
	}
	return r.keep
}

func (r retention) life(origin domain.Origin) time.Duration {
	switch {
	case r.hasTTL:
		return r.ttl
	case origin == domain.OriginRollback, origin == domain.OriginRestore:
		return rescueTTL
	default:
		return defaultTTL
	}
}

// expired lists the snapshots whose time is up, and says when that of another will be.
func expired(snapshots []domain.Snapshot, r retention, named map[string]bool, now time.Time) (due []domain.Snapshot, next time.Time) {
	// A policy spares the newest good snapshot, and if that lacks volumes, the newest that does not.
	scheduled, haveGood, haveWhole := 0, false, false
	for _, s := range slices.Backward(snapshots) {
		if s.Origin == domain.OriginBackup {
			continue
		}
		good := s.Damage == ""
		whole := good && len(s.Missing) == 0
		spared := (good && !haveGood) || (whole && !haveWhole)
		if s.Expires.IsZero() || len(s.Tags) > 0 { // one that is about to go shields no other from being the last
			haveGood, haveWhole = haveGood || good, haveWhole || whole
		}
		var at time.Time
		switch life := r.life(s.Origin); {
		case len(s.Tags) > 0:
		case !s.Expires.IsZero():
			at, spared = s.Expires, false
		case s.Origin == domain.OriginSchedule && r.count() > 0:
			if scheduled >= r.count() {
				at = now
			} else if good {
				scheduled++
			}
		case life > 0:
			at = s.TakenAt.Add(life)
		}
		switch {
		case at.IsZero() || spared || named[s.ID]:
		case at.After(now):
			next = sooner(next, at)
		default:
			due = append(due, s)
		}
	}
	return due, next
}
