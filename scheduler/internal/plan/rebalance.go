package plan

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"serviced/domain"
)

const (
	// maxRebalancePasses is far more than a pool needs to come to rest.
	maxRebalancePasses = 100
	// maxRebalanceTries bounds the rehearsals. A second is needed only where room is scarce.
	maxRebalanceTries = 8
)

// Moves holds hosts' IDs by service and index.
type Moves = map[string]map[int]string

func addMove(moves Moves, r *run, hostID string) {
	if moves[r.Service] == nil {
		moves[r.Service] = map[int]string{}
	}
	moves[r.Service][r.Index] = hostID
}

// Rebalance moves each instance to where its strategy would rather have it, until none would rather be elsewhere.
// Every move is rehearsed, so a leader will make it. Final is false if the hosts are too full to get there in
// one go, as when instances would have to swap places. It is for a planner that has made one plan.
func (p *Planner) Rebalance() (moves Moves, final bool) {
	next := p.movesTo(layoutOf(p.movable()))
	for range maxRebalanceTries {
		q := p.fork(next)
		runs := q.movable()
		reached := layoutOf(runs)
		if made := p.movesTo(reached); !reflect.DeepEqual(made, next) {
			next = made
			continue
		}
		if moves != nil && reflect.DeepEqual(moves, next) {
			break
		}
		moves = next
		q.improveAll(runs)
		if next = p.movesTo(layoutOf(runs)); reflect.DeepEqual(moves, next) {
			return moves, true
		}
	}
	return moves, false
}

// fork is a new leader's planner, after it has planned for some moves.
func (p *Planner) fork(moves Moves) *Planner {
	q := New(p.pool, p.strategies, p.timeout, p.now)
	for _, h := range p.hosts {
		q.AddHost(h.Host, h.work(), p.now)
	}
	for id := range p.frozen {
		q.FreezeApp(id)
	}
	for id, a := range p.apps {
		services := slices.Collect(maps.Values(a.wants))
		for i, s := range services {
			services[i].Data = a.ledger.Data
			if len(moves[s.ID]) > 0 {
				services[i].Control = s.Control.Moving(moves[s.ID])
			}
		}
		if !p.frozen[id] {
			q.SetApp(id, services)
			q.SetPeers(id, a.peers)
		}
	}
	q.Recall(p.backlog())
	q.Plan(p.now)
	return q
}

func layoutOf(runs []*run) Moves {
	layout := Moves{}
	for _, r := range runs {
		addMove(layout, r, r.host.ID)
	}
	return layout
}

// movesTo is the fewest moves that give each host as many of each service's instances as a layout does.
func (p *Planner) movesTo(layout Moves) Moves {
	moves := Moves{}
	for id, hostIDs := range layout {
		s, open := p.services[id], map[string]int{}
		for _, hostID := range hostIDs {
			open[hostID]++
		}
		var leaving []*run
		for _, index := range slices.Sorted(maps.Keys(hostIDs)) {
			switch r := cmp.Or(s.hold(index), s.keeper(index)); {
			case r == nil: // it waits, and the moves make room for it
				leaving = append(leaving, &run{Assignment: domain.Assignment{Service: id, Index: index}})
			case open[r.host.ID] == 0:
				leaving = append(leaving, r)
			default:
				if open[r.host.ID]--; r.destination() != "" { // take back an earlier wish that could not be met
					addMove(moves, r, r.host.ID)
				}
			}
		}
		for _, hostID := range slices.Sorted(maps.Keys(open)) {
			for range open[hostID] {
				addMove(moves, leaving[0], hostID)
				leaving = leaving[1:]
			}
		}
	}
	return moves
}

// perch is a run's host, and its cards there.
type perch struct {
	host  *host
	cards domain.CardIDs
}

// improveAll brings runs to rest, in the sums only, which spoils the planner.
func (p *Planner) improveAll(runs []*run) {
	p.hostsByName()
	byRank := func(a, b perch) int {
		return cmp.Or(cmp.Compare(a.host.rank, b.host.rank), cmp.Compare(a.cards, b.cards))
	}
	var layouts [][]perch
	for range maxRebalancePasses {
		// A service's instances are alike, so which of them is where must not matter.
		hosts := make([]perch, len(runs))
		for i, from := 0, 0; i < len(runs); i++ {
			if hosts[i] = (perch{runs[i].host, runs[i].Cards.IDs}); i+1 == len(runs) || runs[i+1].service != runs[i].service {
				slices.SortFunc(hosts[from:i+1], byRank)
				from = i + 1
			}
		}
		// Services that pack and services that balance can chase each other in a circle. Taking the same
		// layout from it, wherever it was entered, is what makes a second rebalance move nothing.
		again := slices.IndexFunc(layouts, func(earlier []perch) bool { return slices.Equal(earlier, hosts) })
		if again >= 0 {
			hosts = slices.MinFunc(layouts[again:], func(a, b []perch) int { return slices.CompareFunc(a, b, byRank) })
		}
		for i, r := range runs {
			r.count(-1)
			r.host, r.Cards.IDs = hosts[i].host, hosts[i].cards
			r.count(1)
		}
		if again >= 0 {
			return
		}
		layouts = append(layouts, hosts)
		for _, r := range runs {
			p.improve(r)
		}
	}
}

// movable lists the runs that a rebalance may move. Those that can move without a gap come first, so that the others seldom need to.
func (p *Planner) movable() []*run {
	var runs []*run
	for _, s := range slices.SortedFunc(maps.Values(p.services), func(a, b *service) int {
		gapless := func(s *service) bool { return !s.Exclusive && s.Order != domain.StopFirst }
		return cmp.Or(first(gapless(a), gapless(b)), largestFirst(a, b))
	}) {
		if s.EveryHost || s.Elastic || s.BestEffort || s.gang != nil || s.colocated() || s.HasData || s.Together != "" || s.Control.Paused || p.frozen[s.App] {
			continue
		}
		for _, index := range s.indexes() {
			if r := cmp.Or(s.hold(index), s.keeper(index)); r != nil && r.host.up() && r.reachable() && r.Shape == s.shape(index) && r.Volumes == "" && !s.needsAddress(&r.Assignment) {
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
	want, byMerit := p.askFor(s, &r.Assignment, nil), s.byMerit()
	stay := want
	if want.gpu != nil {
		stay.home = r // it would keep its cards, even disabled ones
	}
	best, broken := p.consider(stay, r.host)
	fits := broken&^(ruleCordoned|ruleTaints) == 0
	for _, h := range p.hostsByName() {
		o, broken := p.consider(want, h)
		if broken == 0 && (want.gpu == nil || h != r.host) && (!fits || byMerit(o, best) < 0) {
			best, fits = o, true
		}
	}
	if best.host != r.host {
		r.host, r.Cards.IDs = best.host, best.host.cardIDs(best.cards)
	}
}
