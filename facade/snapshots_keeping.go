package facade

import (
	"fmt"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/template"
	"serviced/internal/retention"
)

// termsOf has one for each snapshot. Those of a removed application do not end.
func termsOf(h *dao.Holdings, snapshots []domain.Snapshot) []retention.Term {
	if h.App == nil {
		return make([]retention.Term, len(snapshots))
	}
	policy, _ := template.ParsePolicy(h.App.Root().SnapshotPolicy) // it was checked when it was stored
	return retention.Terms(snapshots, policy)
}

// keeping says until when a snapshot is kept, or else for how long.
func keeping(s domain.Snapshot, term retention.Term) (until time.Time, kept string) {
	switch {
	case s.Origin == domain.OriginBackup && len(s.Tags) == 0:
		return until, "until its backup ends"
	case term.Among > 0:
		return until, fmt.Sprintf("while among the last %d", term.Among)
	case term.Until.IsZero():
		return until, "for ever"
	case term.Spared && term.Until.Before(now()):
		return until, "until there is a newer one"
	default:
		return term.Until, ""
	}
}
