package plan

import (
	"cmp"
	"slices"

	"serviced/domain"
	"serviced/scheduler/cards"
)

// Instances that must share a host get their cards one after another, so each takes only cards that leave a fit for the rest.
// Nothing is stored of the card that SameCard members share: it is that of the newest of their runs.

// partner is another member of a Colocate group, and what its instance of the same number needs.
type partner struct {
	service *service
	request cards.Request
}

// partnersOf lists the others of a slot's Colocate group that need cards.
func (p *Planner) partnersOf(s *service, index int) (partners []partner) {
	if s.Colocate == "" || p.apps[s.App] == nil {
		return nil
	}
	for id := range p.apps[s.App].wants {
		other := p.services[id]
		if other == nil || other == s || other.Colocate != s.Colocate || !other.has(index) {
			continue
		}
		a := other.draft(index)
		if want := other.askCards(&a); want != nil {
			partners = append(partners, partner{other, want.Request})
		}
	}
	slices.SortFunc(partners, func(a, b partner) int {
		return cmp.Or(cmp.Compare(a.service.Path, b.service.Path), cmp.Compare(a.service.ID, b.service.ID))
	})
	return partners
}

// cardSharer is the run on a host whose card a slot must share, among those that pass a test, or nil.
func (h *host) cardSharer(s *service, index int, counts func(*run) bool) *run {
	for _, r := range slices.Backward(h.runs) {
		if r.Cards.SameCard && r.Index == index && r.service != s && r.App == s.App && s.Colocate != "" && r.service.Colocate == s.Colocate &&
			(r.Order == domain.OrderRun || r.Order == domain.OrderHold) && counts(r) && !r.losesCards() {
			return r
		}
	}
	return nil
}

// leftBehind reports whether those that a run shares its card with have gone to another, as when a drain is called off half way.
func (r *run) leftBehind() bool {
	if !r.Cards.SameCard {
		return false
	}
	sharer := r.host.cardSharer(r.service, r.Index, anyRun)
	return sharer != nil && sharer.Serial > r.Serial && sharer.Cards.IDs != r.Cards.IDs
}

// changeCard is gather for members that do not fit on the card that they must share. Those that have it move to another card with them.
func (t *trial) changeCard(g group, movers []*service, h *host) bool {
	var keepers []*run
	all := slices.DeleteFunc(g.wanted(), func(s *service) bool {
		if slices.Contains(movers, s) {
			return false
		}
		if !cmp.Or(s.hold(g.index), s.keeper(g.index)).Cards.SameCard {
			return true
		}
		if keeper := s.keeper(g.index); keeper != nil && !keeper.due() {
			keepers = append(keepers, keeper)
		}
		return false
	})
	// A keeper that nothing unseats would drop its successor's place again.
	return len(movers) > 0 && len(all) > len(movers) && t.gather(g, all, h) && t.planner.hostOf(g, nil) == h &&
		!slices.ContainsFunc(keepers, func(r *run) bool { return !r.leftBehind() })
}

// cardRequest is an ask's request, narrowed to the card that it must share on a host.
func (a *ask) cardRequest(h *host) cards.Request {
	request := a.gpu.Request
	if request.SameCard != "" {
		if sharer := h.cardSharer(a.service, a.gpu.index, staying); sharer != nil {
			request.Allow = sharer.Cards.IDs.List()
		}
	}
	return request
}

// company is what the others need that have yet to get their cards beside an ask, and whether any has them already.
func (a *ask) company(h *host) (pending []cards.Request, begun bool) {
	if a.mates != nil && (a.home == nil || a.home.host != h) {
		return cardRequests(*a.mates), false
	}
	for _, other := range a.gpu.partners {
		r := cmp.Or(other.service.hold(a.gpu.index), other.service.keeper(a.gpu.index))
		if r == nil || r.leaving || r.host != h || r.Cards.IDs == "" || r.losesCards() || r.Cards.SameCard != (other.request.SameCard != "") {
			pending = append(pending, other.request)
		} else {
			begun = true
		}
	}
	return pending, begun
}

func cardRequests(asks []ask) (requests []cards.Request) {
	for i := range asks {
		if asks[i].gpu != nil {
			requests = append(requests, asks[i].gpu.Request)
		}
	}
	return requests
}

// choicesInCompany is cardChoices for an ask that does not come alone.
func (a *ask) choicesInCompany(h *host, found []cards.Card, own cards.Choice) []cards.Choice {
	request := a.cardRequest(h)
	pending, begun := a.company(h)
	leavesRoom := func(choice cards.Choice) bool {
		chosen := request
		chosen.Allow = choice.IDs(found)
		_, err := cards.FitAll(found, append(slices.Clip(pending), chosen))
		return err == nil
	}
	keeps := own != 0 && request.MetBy(found, own)
	if keeps && leavesRoom(own) {
		return []cards.Choice{own}
	}
	all := h.choices(found, request)
	switch considerate := slices.DeleteFunc(slices.Clone(all), func(choice cards.Choice) bool { return !leavesRoom(choice) }); {
	case len(considerate) > 0:
		return considerate
	case keeps:
		return []cards.Choice{own}
	case begun: // the group is here whatever becomes of the rest
		return all
	}
	return nil
}

// takesCardsOf reports whether a host has cards for several asks at once.
func (h *host) takesCardsOf(asks []ask) bool {
	requests := cardRequests(asks)
	if len(requests) < 2 {
		return true
	}
	_, err := cards.FitAll(h.deck.planned, requests)
	return err == nil
}
