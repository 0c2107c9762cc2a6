package chronicle

import (
	"testing"

	"serviced/domain"
)

func TestACardThatComesOrGoesIsToldOnce(t *testing.T) {
	t.Parallel()
	s := newStory(t, 1)
	with := func(ids ...string) *host {
		h := liveHost("a")
		for _, id := range ids {
			h.report.Cards = append(h.report.Cards, domain.Card{ID: id, Vendor: "nvidia", Model: "T4"})
		}
		return h
	}
	s.tells(s.changeHosts(with("x")), "info card.found: host a has found card x (nvidia T4)")
	s.changeHosts(with("x", "y"))
	s.tells(s.changeHosts(with("y", "x")))
	s.tells(s.changeHosts(with("y")), "error card.lost: host a no longer reports card x (nvidia T4), so any instances on it are moved")
}
