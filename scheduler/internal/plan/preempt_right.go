package plan

import (
	"cmp"
	"slices"
	"time"
)

// A service that a host has refused evicts nobody for a while, and twice as long each time. Otherwise it would empty one host after another.
const (
	firstTruce   = 10 * time.Minute
	longestTruce = 24 * time.Hour
)

// truce is a time in which a service evicts nothing. A restart or an update ends it.
type truce struct {
	until      time.Time
	length     time.Duration
	generation int64
	// answered is the end of the last refusal that it has taken account of.
	answered time.Time
}

// truceEnd begins a truce for any refusal that is news, and says until when the service's last one holds.
func (p *Planner) truceEnd(s *service) time.Time {
	t := &s.truce
	if t.generation != s.Control.Generation {
		*t = truce{generation: s.Control.Generation, answered: t.answered}
	}
	for _, refused := range s.refusals {
		if refused.until.After(t.answered) && !t.until.After(p.now) {
			t.length = min(cmp.Or(2*t.length, firstTruce), longestTruce)
			t.until = p.now.Add(t.length)
		}
		t.answered = latest(t.answered, refused.until)
	}
	return t.until
}

// fellows lists a service and those that it may have to be placed with, through gangs and Colocate groups. All have one priority.
func (s *service) fellows() []*service {
	all, listed := []*service{s}, set[*service]{s: {}}
	add := func(members []*service) {
		for _, member := range members {
			if !listed.has(member) && member.Count > 0 {
				listed.add(member)
				all = append(all, member)
			}
		}
	}
	for i := 0; i < len(all); i++ { //nolint:intrange // it grows
		if g := all[i].gang; g != nil {
			add(g.members)
		}
		if all[i].colocated() && all[i].band != nil {
			add(all[i].band.members)
		}
	}
	return all
}

// mayEvict reports whether some services would start if they had the room, and have a claim to any.
func (p *Planner) mayEvict(services []*service) bool {
	return !slices.ContainsFunc(services, func(s *service) bool {
		return s.Count == 0 || s.Halted != "" || s.Control.Paused || s.BestEffort || p.dependsOnStopped(s)
	})
}

func (p *Planner) dependsOnStopped(s *service) bool {
	a := p.apps[s.App]
	return a != nil && slices.ContainsFunc(s.DependsOn, func(id string) bool {
		if needed, here := a.wants[id]; here {
			return needed.Runtime != "" && needed.Count == 0 && !needed.idle()
		}
		return slices.ContainsFunc(a.peers, func(peer Peer) bool { return peer.ID == id && !peer.Wanted })
	})
}
