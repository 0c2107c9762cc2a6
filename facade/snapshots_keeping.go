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
func (s state) termsOf(h *dao.Holdings, catalog *dao.Catalog) []retention.Term {
	if h.App == nil {
		return make([]retention.Term, len(catalog.Snapshots))
	}
	return s.termsUnder(h.App.Root().SnapshotPolicy, catalog, h.Data.TakenOver)
}

// termsUnder are the terms that a leader would set, were it to find that policy in force now.
func (s state) termsUnder(given domain.SnapshotPolicy, catalog *dao.Catalog, takenOver time.Time) []retention.Term {
	given = retention.WithDefault(given, s.store.SnapshotTTL())
	policy, _ := template.ParsePolicy(given) // it is checked before it is stored
	grace := retention.Grace{Reprieve: catalog.Retention.Following(given, now()).Reprieve, TakenOver: takenOver}
	return retention.Terms(catalog.Snapshots, policy, grace)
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
