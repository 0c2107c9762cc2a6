package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"serviced/domain"
)

// A volume is entered in one plan, and its user is told to run in a later one, which has seen the entry stored.
// So whichever write a leader dies after, nothing runs on a volume that no record names.

var whileEntering = wait{reason: "its new volume is being recorded", routine: true}

// setLedger notes what an application has on disks.
func (p *Planner) setLedger(appID string, a *app, services []Service) {
	delete(p.unfilled, appID)
	if len(services) == 0 {
		return
	}
	var users []Service
	for i := range services {
		if services[i].HasData {
			users = append(users, services[i])
		}
	}
	slices.SortFunc(users, func(a, b Service) int { return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.ID, b.ID)) })
	a.ledger, a.sharers = &ledger{Data: services[0].Data, pool: p.pool, kin: kinOf(users)}, set[string]{}
	for name, k := range a.ledger.kin {
		if name == k.names[0] && slices.ContainsFunc(k.slots, func(other slot) bool { return other.serviceID != k.slots[0].serviceID }) {
			for _, user := range k.slots {
				a.sharers.add(user.serviceID)
			}
		}
	}
	for _, live := range a.ledger.Volumes {
		if p.pending(live) {
			p.unfilled.add(appID)
		}
	}
}

// pending reports whether a volume is on a host of this pool, and not known to exist there.
func (p *Planner) pending(live domain.LiveVolume) bool {
	return !live.Filled && live.PoolID == p.pool.ID && live.HostID != ""
}

// renewLedgers follows a change of the pool, which may be to where new volumes go.
func (p *Planner) renewLedgers() {
	for _, a := range p.apps {
		a.ledger = &ledger{Data: a.ledger.Data, pool: p.pool, kin: a.ledger.kin}
	}
	for _, s := range p.services {
		if a := p.apps[s.App]; a != nil {
			s.ledger = a.ledger
		}
	}
}

// amend returns an application's record as this plan will have it stored.
func (p *Planner) amend(appID string) *domain.Data {
	if p.data == nil {
		p.data = map[string]*domain.Data{}
	}
	if p.data[appID] == nil {
		p.data[appID] = new(p.apps[appID].ledger.Clone())
	}
	return p.data[appID]
}

// enter reports whether all of a hold's volumes are entered, and otherwise has them entered on its host.
func (p *Planner) enter(hold *run) bool {
	s := hold.service
	if !hold.footing().fresh {
		return true
	}
	if b := p.berthOf(s, hold.Volumes); b.hostID != "" && b.hostID != hold.host.ID { // another's hold has chosen for their kin
		p.giveUp(hold)
		return false
	}
	if why := hold.cardsUntried(); why.reason != "" {
		s.gate(hold.Index, why)
		return false
	}
	data := p.amend(s.App)
	for _, name := range hold.Volumes.List() {
		if _, entered := data.Volumes[name]; !entered {
			live := data.Live(name, &p.pool, hold.host.ID)
			live.CreatedAt = p.now.UTC()
			data.Volumes[name] = live
		}
	}
	s.gate(hold.Index, whileEntering)
	p.entering.add(s)
	return false
}

// cardsUntried keeps a hold's new volumes from a host that may yet refuse the cards of an instance that they would pin there.
func (r *run) cardsUntried() wait {
	s := r.service
	kin := s.ledger.kin[r.Volumes.List()[0]]
	for _, other := range r.host.runs {
		if other.Order != domain.OrderHold || other.Cards.IDs == "" || other.App != r.App {
			continue
		}
		grouped := s.colocated() && other.service.Colocate == s.Colocate && other.Index == r.Index
		if why := unready(other); why.reason != "" && (other == r || grouped || (kin != nil && slices.ContainsFunc(other.Volumes.List(), kin.has))) {
			return why
		}
	}
	return wait{}
}

// enterAll is enter for holds that start together.
func (p *Planner) enterAll(holds []*run) (gate wait) {
	for _, hold := range holds {
		if !p.enter(hold) {
			gate = cmp.Or(hold.service.gated[hold.Index], whileEntering)
		}
	}
	return gate
}

// hasBegun reports whether a host has said that a run's command was ever started.
func (r *run) hasBegun() bool {
	report := r.host.Instances[r.Key()]
	return r.launched() || !report.StartedAt.IsZero() || report.LastExit != nil
}

// witness reports whether a run may be the only evidence that a volume has data. It is kept until that is recorded.
func (p *Planner) witness(r *run) bool {
	l := r.service.ledger
	return r.Volumes != "" && l != nil && p.unfilled.has(r.App) && r.hasBegun() && !r.footing().stale &&
		slices.ContainsFunc(r.Volumes.List(), func(name string) bool { return p.pending(l.Volumes[name]) && l.Volumes[name].HostID == r.host.ID })
}

// reviewUnfilled marks the volumes that have been used, and gives up those that never were, and whose hosts are gone.
// It comes after all entering, as giving one up changes the generation of those that follow.
func (p *Planner) reviewUnfilled() {
	for appID := range p.unfilled {
		if p.frozen[appID] {
			continue
		}
		l := p.apps[appID].ledger
		for _, name := range slices.Sorted(maps.Keys(l.Volumes)) {
			live := l.Volumes[name]
			switch h := p.hosts[live.HostID]; {
			case !p.pending(live):
			case h != nil && h.used(appID, l, live.Copy):
				live.Filled = true
				p.amend(appID).Volumes[name] = live
			case (h == nil || h.Gone) && live.Locked == "" && l.Halted == "":
				p.amend(appID).Retire(name, fmt.Sprintf("host %s was lost before any instance was known to have started with it", p.hostName(live.HostID)), false)
			}
		}
	}
}

// used reports whether anything that a host has said shows that it has a copy.
func (h *host) used(appID string, l *ledger, c domain.Copy) bool {
	stocked := h.Stock != nil && slices.ContainsFunc(h.Stock.Copies, func(has domain.StockedCopy) bool {
		return has.App == appID && has.Name == c.Name && has.Generation == c.Generation && !has.Shared
	})
	return stocked || slices.ContainsFunc(h.runs, func(r *run) bool {
		if r.App != appID || !strings.Contains(string(r.Volumes), c.Name) || !r.hasBegun() {
			return false
		}
		// Not by its footing, which a run lacks once its service is removed.
		names := r.Volumes.List()
		return slices.Contains(names, c.Name) && r.Data == l.Stamp(names, &l.pool)
	})
}

func within(path, dir string) bool {
	return strings.HasPrefix(path+"/", strings.TrimSuffix(dir, "/")+"/")
}
