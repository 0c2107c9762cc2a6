package plan

import (
	"maps"
	"slices"

	"serviced/domain"
	"serviced/domain/template"
)

// A gang's minimum is reserved in one plan, and no member is told to run until the hosts have reported that many holds ready.
// So however a plan is cut into transactions, and whichever of them a leader dies after, no part of a gang starts alone.
//
// Each assignment bears the minimum that it was placed under. That tells a gang that has lost members, and must be
// stopped unless it gets others, from one that was asked to grow and cannot, which runs on.

// Gang is the gang that a service is in. The zero value is none.
type Gang struct {
	// ID and Path are those of the service that declares it.
	ID, Path string
	domain.Gang
}

func describeGang(tree *template.Tree, s *domain.Service) Gang {
	if s.JobKind != "" && s.Gang == nil {
		return Gang{} // not even that of its application's root
	}
	if head := tree.GangOf(s.ID); head != nil && s.Runtime() != "" && !s.EveryHost {
		return Gang{ID: head.ID, Path: tree.Path(head.ID), Gang: *head.Gang}
	}
	return Gang{}
}

type gang struct {
	Gang
	members []*service // in order of largestFirst
	// min is Min less the tasks that have completed, but no more than should run.
	min int
	// whole is set while that many have places.
	whole bool
	// stamp is the minimum that new assignments bear.
	stamp int
	at    scope
	// prefer, while set, chooses among hosts in place of the members' strategies and spreads.
	prefer leaning
	// shut says why no hold may start in the plan being made, and unplaced why the minimum has no places.
	shut     wait
	unplaced string
	// tried is set once this round of reserving has sought its minimum.
	tried bool
	// earmarked is set once this plan has renewed its earmarks.
	earmarked bool

	domain.GangWait
	// earmarks are the places that it would take in an empty pool, while it holds other work back.
	earmarks map[*host][]*run
}

// gangs is the planner's part in them.
type gangs struct {
	byID map[string]*gang
	// gathered holds those that the plan being made has looked at, and starving those that have earmarks.
	gathered, starving set[*gang]
	// recalled is what the last leader stored, until the first plan.
	recalled []domain.GangWait
}

func (p *Planner) enlist(s *service) {
	if s.gang != nil && s.gang.ID != s.Gang.ID {
		p.discharge(s)
	}
	if s.Gang.ID == "" || s.gang != nil {
		return
	}
	if p.gangs.byID == nil {
		p.gangs.byID, p.gangs.gathered, p.gangs.starving = map[string]*gang{}, set[*gang]{}, set[*gang]{}
	}
	g := p.gangs.byID[s.Gang.ID]
	if g == nil {
		g = &gang{Gang: s.Gang}
		if i := slices.IndexFunc(p.gangs.recalled, func(w domain.GangWait) bool { return w.ServiceID == g.ID }); i >= 0 {
			g.GangWait = p.gangs.recalled[i]
		}
		p.gangs.byID[g.ID] = g
	}
	s.gang, g.members = g, append(g.members, s)
}

func (p *Planner) discharge(s *service) {
	g := s.gang
	if g == nil {
		return
	}
	s.gang, g.members = nil, slices.DeleteFunc(g.members, func(other *service) bool { return other == s })
	for _, runs := range s.slots {
		for _, r := range runs {
			r.outlying = false
		}
	}
	if len(g.members) == 0 {
		p.setEarmarks(g, nil)
		delete(p.gangs.byID, g.ID)
		delete(p.gangs.gathered, g)
		p.backlogStale = true
	}
}

// addGangs has the whole gang and Apart group of each service that changed looked at, and marks the runs before they are settled.
func (p *Planner) addGangs(settled set[*service]) {
	var concerned []*service
	for s := range p.dirty {
		if !settled.has(s) && (s.gang != nil || s.Gang.ID != "" || s.Apart != "") {
			concerned = append(concerned, s)
		}
	}
	if len(concerned) == 0 {
		return
	}
	before, changed, seen := len(p.dirty), set[*gang]{}, set[[2]string]{}
	for _, s := range concerned {
		changed.add(s.gang)
		p.enlist(s)
		changed.add(s.gang)
		if s.Apart != "" {
			p.addApart(s, seen)
		}
	}
	for g := range changed {
		if g != nil && len(g.members) > 0 && !p.gangs.gathered.has(g) {
			p.gather(g)
		}
	}
	if len(p.dirty) > before { // those may be in other groups
		p.addGangs(settled)
	}
}

func (p *Planner) gather(g *gang) {
	p.gangs.gathered.add(g)
	slices.SortFunc(g.members, largestFirst)
	total, completed := 0, 0
	for _, s := range g.members {
		p.dirty.add(s)
		if s.Count > 0 && s.Halted == "" { // one that was removed has the settings of its last day
			g.Gang, total, completed = s.Gang, total+s.Count, completed+s.completedOfWave()
		}
	}
	g.min, g.earmarked = total, false
	if g.Min > 0 {
		g.min = min(max(g.Min-completed, 1), total)
	}
	p.locate(g)
}

// gatheredGangs lists the gangs that this plan looks at, in a stable order.
func (p *Planner) gatheredGangs() []*gang {
	if len(p.gangs.gathered) == 0 {
		return nil
	}
	all := slices.SortedFunc(maps.Keys(p.gangs.gathered), func(a, b *gang) int { return largestFirst(a.members[0], b.members[0]) })
	return slices.DeleteFunc(all, func(g *gang) bool { return p.frozen[g.members[0].App] })
}

// census is how a gang stands.
type census struct {
	// running counts the slots that have a keeper, and holds are those of the others.
	running int
	holds   []*run
	// floor is the minimum that the keepers were placed under, and quorum is that of the holds too.
	floor, quorum int
}

func (c *census) placed() int { return c.running + len(c.holds) }

func (g *gang) census() (c census) {
	for _, s := range g.members {
		for index := range s.wanted() {
			if keeper := s.keeper(index); keeper != nil {
				c.running, c.floor = c.running+1, max(c.floor, keeper.GangMin)
			} else if hold := s.hold(index); hold != nil {
				c.holds, c.quorum = append(c.holds, hold), max(c.quorum, hold.GangMin)
			}
		}
	}
	if c.running == 0 && c.quorum == 0 {
		c.quorum = g.min
	}
	c.floor, c.quorum = min(c.floor, g.min), min(max(c.floor, c.quorum), g.min)
	return c
}

// muster takes a census, and notes what follows from it for placing.
func (g *gang) muster() census {
	c := g.census()
	if g.whole, g.stamp = c.placed() >= g.min, c.floor; g.whole {
		g.stamp = g.min
	}
	return c
}

// gangMin is the minimum that a service's next assignment bears.
func (s *service) gangMin() int {
	if s.gang == nil {
		return 0
	}
	return s.gang.stamp
}

// runs lists all that fill a gang's slots, in a stable order.
func (g *gang) runs() (runs []*run) {
	for _, s := range g.members {
		for _, index := range slices.Sorted(maps.Keys(s.slots)) {
			runs = append(runs, s.slots[index]...)
		}
	}
	return runs
}

// reviewGangs comes between settling and each round of reserving.
func (p *Planner) reviewGangs() {
	for _, g := range p.gatheredGangs() {
		g.tried = false
		p.expire(g)
		p.relocate(g)
		g.muster()
		if !p.moreRoom {
			p.earmark(g)
		}
	}
}

// closeGangs asks for another plan wherever this one has changed where a gang belongs.
func (p *Planner) closeGangs() {
	for _, g := range p.gatheredGangs() {
		p.relocate(g)
	}
	clear(p.gangs.gathered)
	p.gangs.recalled = nil
}

// reserveUnits places the vacant slots of a service that are tied to others. It reports false if they may be placed singly.
func (p *Planner) reserveUnits(s *service) bool {
	if g := s.gang; g != nil && !p.reserveGang(g) {
		if slices.ContainsFunc(s.indexes(), s.vacant) {
			s.unplaced = g.unplaced
		}
		return true
	}
	if s.colocated() {
		p.reserveGroups(s)
	}
	return s.colocated()
}

// reserveGang reports whether a gang has places for its minimum. If it cannot get them, it keeps none that it could not start with.
func (p *Planner) reserveGang(g *gang) bool {
	if g.tried {
		return g.whole
	}
	g.tried = true
	c := g.muster()
	if g.whole {
		return true
	}
	if p.try().fill(g, g.min) {
		p.setEarmarks(g, nil)
		return true
	}
	if c.placed() < c.quorum && (c.placed() >= c.floor || c.floor == g.min || !p.try().fill(g, c.floor)) {
		for _, hold := range c.holds {
			if c.running == 0 || hold.GangMin > c.floor {
				p.release(hold)
			}
		}
	}
	g.unplaced = p.explainGang(g)
	return false
}
