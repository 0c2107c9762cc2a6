package facade

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/template"
)

// What leaders keep where the policy does not say.
const (
	defaultSnapshotTTL  = 12 * time.Hour
	rescueSnapshotTTL   = 7 * 24 * time.Hour
	defaultSnapshotKeep = 7
)

// keeping says until when the first of some snapshots is kept, or else for how long. The others are those that came after it.
func keeping(h *dao.Holdings, snapshots []domain.Snapshot) (until time.Time, kept string) {
	s := snapshots[0]
	if h.App == nil || len(s.Tags) > 0 {
		return until, "for ever"
	}
	policy, _ := template.ParsePolicy(h.App.Root().SnapshotPolicy) // it was checked when it was stored
	lastGood := s.Damage == "" && !slices.ContainsFunc(snapshots[1:], func(later domain.Snapshot) bool {
		return later.Damage == "" && later.Origin != domain.OriginBackup && (later.Expires.IsZero() || len(later.Tags) > 0) &&
			(len(later.Missing) == 0 || len(s.Missing) > 0)
	})
	switch {
	case s.Origin == domain.OriginBackup:
		return until, "until its backup ends"
	case !s.Expires.IsZero():
		return s.Expires, ""
	case s.Origin == domain.OriginSchedule && (policy.Keep > 0 || !policy.HasTTL):
		return until, fmt.Sprintf("while among the last %d", cmp.Or(policy.Keep, defaultSnapshotKeep))
	case policy.HasTTL && policy.TTL == 0:
		return until, "for ever"
	case policy.HasTTL:
		until = s.TakenAt.Add(policy.TTL)
	case s.Origin == domain.OriginRollback, s.Origin == domain.OriginRestore:
		until = s.TakenAt.Add(rescueSnapshotTTL)
	default:
		until = s.TakenAt.Add(defaultSnapshotTTL)
	}
	if lastGood && until.Before(now()) {
		return time.Time{}, "until there is a newer one"
	}
	return until, ""
}
