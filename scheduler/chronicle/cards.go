package chronicle

import (
	"slices"

	"serviced/domain"
)

// cardEvents tells of the cards that a host has lost or gained. What an operator does to one is in the audit record.
func cardEvents(before, after *host) (events []domain.Record) {
	tell := func(level domain.Level, kind, format string, from, without []domain.Card) {
		for _, card := range from {
			if !slices.ContainsFunc(without, func(other domain.Card) bool { return other.ID == card.ID }) {
				about := after.about()
				about.Fields = map[string]string{"card": card.ID}
				events = append(events, event(about, level, kind, format, after.report.Name, card.ID, card.Name()))
			}
		}
	}
	tell(domain.LevelError, "card.lost", "host %s no longer reports card %s (%s), so any instances on it are moved", before.report.Cards, after.report.Cards)
	tell(domain.LevelInfo, "card.found", "host %s has found card %s (%s)", after.report.Cards, before.report.Cards)
	return events
}
