package plan

import (
	"fmt"

	"serviced/domain"
)

// explainGroup says why no host can take a whole group.
func (p *Planner) explainGroup(g group) (why string) {
	for _, s := range g.wanted() {
		a := s.draft(g.index)
		if keeper := s.keeper(g.index); keeper != nil && (!keeper.host.up() || !keeper.reachable()) {
			return fmt.Sprintf("it is colocated with %s, whose host %s is out of reach", domain.Slot(s.Path, g.index), keeper.host.Name)
		}
		if want := p.askFor(s, &a, nil); want.berth.obstacle.reason != "" {
			return fmt.Sprintf("its Colocate group %s waits for %s: %s", s.Colocate, domain.Slot(s.Path, g.index), want.berth.obstacle.reason)
		} else if h := p.hosts[want.berth.hostID]; want.berth.hostID != "" && (h == nil || !h.Alive) {
			return fmt.Sprintf("its Colocate group %s waits for %s: %s", s.Colocate, domain.Slot(s.Path, g.index), p.explainBerth(want))
		} else if h != nil {
			return fmt.Sprintf("no host fits: volume %s holds its Colocate group %s to host %s, which is %s; `serviced volume move` takes it elsewhere",
				want.berth.volume, s.Colocate, h.Name, p.describeGroupOn(g, h))
		}
	}
	p.asIfUnplaced(g, func(want ask) {
		if offers := p.offersFor(want); len(offers) > 0 {
			why = fmt.Sprintf("no host fits: of those that are left, %s is %s", offers[0].host.Name, p.describeMates(want, offers[0].host))
		} else if why = p.explain(want); len(g.wanted()) > 1 {
			why = fmt.Sprintf("its Colocate group %s is placed whole, and for %s %s", want.service.Colocate, want.service.Path, why)
		}
	})
	return why
}

func (p *Planner) describeGroupOn(g group, h *host) (text string) {
	p.asIfUnplaced(g, func(want ask) {
		if _, broken := p.consider(want, h); broken != 0 {
			text = p.describeOne(want, broken.first(), h)
		} else {
			text = p.describeMates(want, h)
		}
	})
	return text
}

// describeMates says why a host that could take one of a group cannot take the others as well.
func (p *Planner) describeMates(want ask, h *host) string {
	text, total := fmt.Sprintf("unable to take %s too", matesOf(want.service)), want.request
	for i := 0; want.mates != nil && i < len(*want.mates); i++ {
		mate := (*want.mates)[i]
		if _, broken := p.consider(mate, h); broken&^(ruleMemory|ruleCores) != 0 {
			return fmt.Sprintf("%s (for %s, %s is %s)", text, mate.service.Path, h.Name, p.describeOne(mate, (broken&^(ruleMemory|ruleCores)).first(), h))
		}
		total = total.Plus(mate.request)
	}
	if short := p.shortages(h, h.planned, total); short != 0 {
		return fmt.Sprintf("%s (together they need %s and %g cores, and %s is %s)", text, total.Memory, inCores(total.Millicores), h.Name, p.describeOne(want, short.first(), h))
	}
	return text
}

func (s *service) colocateRemedies() []string {
	return []string{
		fmt.Sprintf("add a host, or free one, with the room for an instance of it and of %s together", matesOf(s)),
		fmt.Sprintf("let it go its own way: take it out of the Colocate group %s", s.Colocate),
	}
}
