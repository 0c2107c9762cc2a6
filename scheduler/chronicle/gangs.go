package chronicle

import (
	"slices"

	"serviced/domain"
)

// gangEvents tells of the gangs that have run out of time between two of a pool's backlogs.
func (w *world) gangEvents(poolID string, was, is *domain.Backlog) (events []domain.Record) {
	for _, gang := range is.Gangs {
		known := slices.ContainsFunc(was.Gangs, func(old domain.GangWait) bool {
			return old.ServiceID == gang.ServiceID && old.SetbackAt.Equal(gang.SetbackAt)
		})
		if a := w.appOf[gang.ServiceID]; a != nil && gang.Setback != "" && !known {
			about := a.about(gang.ServiceID)
			about.PoolID = poolID
			events = append(events, event(about, domain.LevelWarning, "gang.timeout", "gang %s %s", about.Path, gang.Setback))
		}
	}
	return events
}
