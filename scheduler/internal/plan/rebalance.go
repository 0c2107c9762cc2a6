package plan

import (
	"cmp"
	"maps"
	"slices"

	"serviced/domain"
)

// maxRebalancePasses is far more than a pool needs to come to rest.
const maxRebalancePasses = 100

// Rebalance moves each instance to where its strategy would rather have it, until none would rather be elsewhere.
// It returns the hosts' IDs by service and index. It is for a planner that has made one plan, and spoils it for any more.
func (p *Planner) Rebalance() map[string]map[int]string {
	movable := p.movable()
	layout := func() []*host {
		hosts := make([]*host, len(movable))
		for i, r := range movable {
			hosts[i] = r.host
		}
		return hosts
	}
	layouts := [][]*host{layout()}
	final := layouts[0]
	for range maxRebalancePasses {
		for _, r := range movable {
			p.improve(r)
		}
		final = layout()
		// Services that pack and services that balance can chase each other in a circle. Taking the same
		// layout from it, wherever it was entered, is what makes a second rebalance move nothing.
		if again := slices.IndexFunc(layouts, func(earlier []*host) bool { return slices.Equal(earlier, final) }); again >= 0 {
			final = slices.MinFunc(layouts[again:], func(a, b []*host) int {
				return slices.CompareFunc(a, b, func(a, b *host) int { return cmp.Compare(a.rank, b.rank) })
			})
			break
		}
		layouts = append(layouts, final)
	}
	moves := map[string]map[int]string{}
	for i, r := range movable {
		if final[i] != layouts[0][i] {
			if moves[r.Service] == nil {
				moves[r.Service] = map[int]string{}
			}
			moves[r.Service][r.Index] = final[i].ID
		}
	}
	return moves
}

// movable lists the runs that a rebalance may move. Those that can move without a gap come first, so that the others seldom need to.
func (p *Planner) movable() []*run {
	var runs []*run
	for _, s := range slices.SortedFunc(maps.Values(p.services), func(a, b *service) int {
		gapless := func(s *service) bool { return !s.Exclusive && s.Order != domain.StopFirst }
		return cmp.Or(first(gapless(a), gapless(b)), largestFirst(a, b))
	}) {
		if s.EveryHost || s.HasData || s.Together != "" || s.Control.Paused || p.frozen[s.App] {
			continue
		}
		for _, index := range slices.Backward(s.indexes()) {
			if r := cmp.Or(s.hold(index), s.keeper(index)); r != nil && r.host.up() && r.reachable() && r.Shape == s.shape(index) {
				runs = append(runs, r)
			}
		}
	}
	return runs
}

// improve moves a run, in the sums only, if another host is better on its merits.
func (p *Planner) improve(r *run) {
	r.count(-1)
	defer r.count(1)
	s := r.service
	want, byMerit := askFor(s, &r.Assignment), s.byMerit()
	judge := func(h *host) (offer, rules) {
		if want.request != (domain.Resources{}) {
			return p.consider(want, h)
		}
		// What requests nothing changes no score, so all of it would go to one host. It goes by counts instead.
		planned := h.planned
		h.planned = domain.Resources{}
		defer func() { h.planned = planned }()
		return p.consider(want, h)
	}
	best, broken := judge(r.host)
	fits := broken&^ruleCordoned == 0
	for _, h := range p.hostsByName() {
		o, broken := judge(h)
		if broken == 0 && (!fits || byMerit(o, best) < 0) {
			best, fits = o, true
		}
	}
	r.host = best.host
}
