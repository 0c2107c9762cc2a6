package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"serviced/domain"
)

// readyToJoin reports whether a hold counts towards its gang's minimum. While the gang runs, one counts that only waits for
// others to stop: they may be members in an update, which in turn waits for holds to start.
func (p *Planner) readyToJoin(hold *run, c *census) bool {
	if unready(hold).reason != "" || hold.outlying {
		return false
	}
	return c.running > 0 || (p.blocker(hold).reason == "" && p.hasRoom(hold, nil))
}

// laggards are the holds that are not ready, unless the gang has its quorum without any.
func (p *Planner) laggards(c *census) (late []*run, quorate bool) {
	if c.running >= c.quorum {
		return nil, true
	}
	late = slices.DeleteFunc(slices.Clone(c.holds), func(hold *run) bool { return p.readyToJoin(hold, c) })
	return late, c.placed()-len(late) >= c.quorum
}

// judgeGangs decides whose holds may start in this plan, and keeps the time of those that wait.
func (p *Planner) judgeGangs() {
	for _, g := range p.gatheredGangs() {
		c, before := g.muster(), g.GangWait
		late, quorate := p.laggards(&c)
		g.shut = wait{}
		if !quorate {
			g.shut = wait{routine: len(late) > 0, reason: fmt.Sprintf("its gang %s starts once %d members are ready, and %d are", g.Path, c.quorum, c.placed()-len(late))}
			if len(late) > 0 {
				why := p.whyLate(late[0])
				g.shut.reason, g.shut.routine = g.shut.reason+"; "+why.reason, why.routine
			}
		}
		paused := slices.ContainsFunc(g.members, func(s *service) bool { return s.Control.Paused })
		g.UnreadySince = p.clock(g, g.UnreadySince, !quorate && c.placed() > 0 && !paused)
		g.UnplacedSince = p.clock(g, g.UnplacedSince, !g.whole)
		if g.whole && quorate {
			g.Setback, g.SetbackAt = "", time.Time{}
		}
		g.HoldsBack = g.earmarks != nil
		p.backlogStale = p.backlogStale || g.GangWait != before
	}
}

// clock is since when something has lasted, if it does. It has the gang looked at when that reaches its timeout.
func (p *Planner) clock(g *gang, since time.Time, lasts bool) time.Time {
	if !lasts {
		return time.Time{}
	}
	if since.IsZero() {
		since = p.now.UTC()
	}
	p.overdue(g, since)
	return since
}

func (p *Planner) overdue(g *gang, since time.Time) bool {
	return !since.IsZero() && p.reached(g.members[0], since.Add(g.Timeout()))
}

func (p *Planner) whyLate(hold *run) wait {
	why := cmp.Or(unready(hold), p.blocker(hold), wait{reason: "other instances must leave host " + hold.host.Name + " first", routine: true})
	why.reason = fmt.Sprintf("for %s, %s", domain.Slot(hold.service.Path, hold.Index), why.reason)
	return why
}

// gangGate says why a service's holds must wait for the rest of its gang, if so.
func (s *service) gangGate() wait {
	if s.gang == nil {
		return wait{}
	}
	return s.gang.shut
}

// joins reports whether a hold's gang lets it start, and otherwise says why not.
func (r *run) joins() bool {
	why := r.service.gangGate()
	if r.outlying {
		why = whileSeeking
	}
	if why.reason != "" {
		r.service.gate(r.Index, why)
	}
	return why.reason == ""
}

// expire gives up the places of a gang that has gone without its quorum for too long, and stops what runs of it if that is too few.
func (p *Planner) expire(g *gang) {
	if !p.overdue(g, g.UnreadySince) {
		return
	}
	c := g.census()
	late, quorate := p.laggards(&c)
	if quorate {
		return
	}
	g.UnreadySince, g.SetbackAt, p.backlogStale = time.Time{}, p.now.UTC(), true
	g.Setback = fmt.Sprintf("gave up its places, as only %d of %d members were ready after %s", c.placed()-len(late), c.quorum, g.Timeout())
	if c.running < c.floor {
		g.Setback = fmt.Sprintf("stopped its other members, as it had fewer than %d for %s", c.floor, g.Timeout())
	}
	if len(late) > 0 {
		g.Setback += " (" + p.whyLate(late[0]).reason + ")"
	}
	for _, hold := range late {
		if s := hold.service; unready(hold).reason != "" {
			if s.refusals == nil {
				s.refusals = map[*host]refusal{}
			}
			s.refusals[hold.host] = refusal{until: p.now.Add(refusalMemory), reason: "it was not ready within its gang's timeout"}
			p.alarm(s, p.now.Add(refusalMemory))
		}
	}
	for _, r := range g.runs() {
		if c.running < c.floor || slices.Contains(c.holds, r) {
			p.order(r, domain.OrderStop)
		}
	}
	p.moreRoom = true
}

// gangWaits is what the next leader must know, and what events are made from.
func (p *Planner) gangWaits() (waits []domain.GangWait) {
	for _, g := range p.gangs.byID {
		w := g.GangWait
		if w.ServiceID = ""; w != (domain.GangWait{}) {
			w.ServiceID = g.ID
			waits = append(waits, w)
		}
	}
	slices.SortFunc(waits, func(a, b domain.GangWait) int { return cmp.Compare(a.ServiceID, b.ServiceID) })
	return waits
}
