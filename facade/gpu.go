package facade

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/scheduler"
	"serviced/scheduler/cards"
)

// DisableCard keeps new instances off one of a host's cards.
func (h Hosts) DisableCard(ctx context.Context, host, card string) (api.Result, error) {
	return h.edit(ctx, host, func(old *dao.Host, _ *api.Result) (*domain.Host, error) {
		found, err := findCard(old, card)
		if err != nil || found.State != "" {
			return nil, err
		}
		return withCardState(old, found.ID, domain.CardDisabled)
	})
}

// EnableCard puts a card back in service, and ends its drain. What has moved away stays away.
func (h Hosts) EnableCard(ctx context.Context, host, card string) (api.Result, error) {
	return h.edit(ctx, host, func(old *dao.Host, _ *api.Result) (*domain.Host, error) {
		found, err := findCard(old, card)
		if err != nil || found.State == "" {
			return nil, err
		}
		return withCardState(old, found.ID, "")
	})
}

// DrainCard disables a card and has the leader move its instances to others. If it is draining already, it tells what is still to happen.
func (h Hosts) DrainCard(ctx context.Context, host, card string, request api.DryRun) (api.Outcome, error) {
	return h.plan(ctx, request.DryRun, func(tx *dao.Tx) (outcome api.Outcome, err error) {
		old, err := h.find(ctx, host)
		if err != nil {
			return outcome, err
		}
		found, err := findCard(old, card)
		if err != nil {
			return outcome, err
		}
		record, err := withCardState(old, found.ID, domain.CardDraining)
		if err != nil {
			return outcome, err
		}
		proposed := *old
		proposed.Host = *record
		if proposed.UpdatedAt = now(); found.State != domain.CardDraining {
			tx.SetHost(old, proposed.Host)
		}
		if !old.Alive && found.Instances > 0 {
			outcome.Warnings = append(outcome.Warnings, fmt.Sprintf("host %s is silent, so its instances move only as their OnDisconnect allows", old.Report.Name))
		}
		outcome.Steps, err = scheduler.Preview(h.store, h.strategies, scheduler.Proposal{Hosts: []*dao.Host{&proposed}})
		return outcome, err
	})
}

func findCard(host *dao.Host, card string) (api.Card, error) {
	return describeHost(host, nil).Card(card)
}

// withCardState is a host's record with a card's state set, or removed if it is empty.
func withCardState(host *dao.Host, id string, state domain.CardState) (*domain.Host, error) {
	record := host.Host
	record.CardStates = map[string]domain.CardState{}
	maps.Copy(record.CardStates, host.CardStates)
	if record.CardStates[id] = state; state == "" {
		delete(record.CardStates, id)
	}
	if len(record.CardStates) > max(len(host.CardStates), 2*domain.MaxCards) {
		return nil, domain.Errorf(domain.Conflict, "host %s has %d cards out of service; forget those that it has no longer with `serviced gpu enable`", host.Report.Name, len(host.CardStates))
	}
	return &record, nil
}

// describeCards lists the cards that a host reports, and then those that it does not but that have instances or a state.
func describeCards(host *dao.Host, successors map[slot]bool) (list []api.Card) {
	for _, card := range host.Report.Cards {
		list = append(list, api.Card{Card: card, State: host.CardStates[card.ID]})
	}
	withID := func(id string) *api.Card {
		i := slices.IndexFunc(list, func(c api.Card) bool { return c.ID == id })
		if i < 0 {
			i, list = len(list), append(list, api.Card{Card: domain.Card{ID: id, NUMA: -1}, State: host.CardStates[id], Missing: true})
		}
		return &list[i]
	}
	if len(host.CardStates) > 0 {
		for _, id := range slices.Sorted(maps.Keys(host.CardStates)) {
			withID(id)
		}
	}
	assigned := assignments(host)
	for i := range assigned {
		a := &assigned[i]
		if a.Cards.IDs == "" || (a.Order == domain.OrderHold && successors[slot{a.Service, a.Index}]) {
			continue
		}
		for _, id := range a.Cards.IDs.List() {
			c := withID(id)
			card := cards.Card{Card: c.Card}
			cost := card.Cost(cards.Amount{CardUse: a.Cards.CardUse})
			c.Instances, c.Committed = c.Instances+1, c.Committed.Plus(cost)
			c.Users = append(c.Users, api.CardUser{ServiceID: a.Service, Index: a.Index, CardUse: cost})
		}
	}
	return list
}

// nameCardUsers fills in the paths of the services on some cards.
func (s state) nameCardUsers(list []api.Card) {
	for _, card := range list {
		for i, user := range card.Users {
			if app := s.store.Hosting(user.ServiceID); app != nil {
				card.Users[i].Path = app.Tree.Path(user.ServiceID)
			}
		}
	}
}

// countCards adds a host's cards to its pool's.
func countCards(pool *api.Pool, host *api.Host) {
	for _, card := range host.Cards {
		if pool.MilliGPUs += card.Committed.Milli; host.State == api.HostUp && !card.Missing {
			pool.Cards++
		}
	}
}
