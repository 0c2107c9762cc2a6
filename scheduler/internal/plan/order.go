package plan

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"slices"
	"time"

	"serviced/domain"
)

// orderPatience is how long a service waits for a start level, or for others to stop or pause, before it goes ahead anyway.
const orderPatience = 10 * time.Minute

type app struct {
	wants map[string]Service // its services in this pool
	// ordered is set if any of them has a level or a dependency.
	ordered bool
	peers   []Peer // its services in other pools
	ledger  *ledger
	usage   *usage // nil unless the pool has a quota
	// sharers are those that use a volume, or its kin, together with another.
	sharers set[string]
	// apart lists the IDs of the services of each Apart group.
	apart map[string][]string
}

// Peer is a service as the others of its application see it.
type Peer struct {
	ID        string
	Path      string
	Level     uint
	DependsOn []string

	Wanted bool
	// Healthy is set once any instance is, or none is called for, and Started once all have started.
	Healthy, Started bool
	// The rest are set while some instance has yet to do so.
	Renewing, Stopping, Pausing, Resuming bool
}

// Peers describes the services that this planner has of an application. Nothing waits for a job, so those are left out.
func (p *Planner) Peers(appID string) []Peer {
	a := p.apps[appID]
	if a == nil {
		return nil
	}
	var peers []Peer
	for id, want := range a.wants {
		if want.Job {
			continue
		}
		s := p.services[id]
		if s == nil {
			s = &service{Service: want}
		}
		if s.Runtime != "" || len(s.slots) > 0 {
			peers = append(peers, s.peer())
		}
	}
	slices.SortFunc(peers, func(a, b Peer) int { return cmp.Compare(a.Path, b.Path) })
	return peers
}

// SetPeers tells of an application's services in other pools. Call it after SetApp.
func (p *Planner) SetPeers(appID string, peers []Peer) {
	if a := p.apps[appID]; a != nil && !reflect.DeepEqual(a.peers, peers) {
		a.peers = peers
		p.review(a)
	}
}

func (p *Planner) review(a *app) {
	for id := range a.wants {
		if s := p.services[id]; s != nil && len(s.gated) > 0 {
			p.dirty.add(s)
		}
	}
}

// addGated has every gated service looked at whose application has changed.
func (p *Planner) addGated() {
	changed := set[*app]{}
	for s := range p.dirty {
		if a := p.apps[s.App]; a != nil && (a.ordered || len(a.peers) > 0) {
			changed.add(a)
		}
	}
	for a := range changed {
		p.review(a)
	}
}

func (s *service) peer() Peer {
	peer := Peer{ID: s.ID, Path: s.Path, Level: s.Level, DependsOn: s.DependsOn, Wanted: s.Count > 0 || s.idle(), Healthy: s.idle(), Started: true}
	s.findHomes()
	for _, index := range s.indexes() {
		keeper := s.keeper(index)
		peer.Started = peer.Started && keeper != nil && keeper.launched()
		if keeper != nil && keeper.host.Alive {
			peer.Renewing = peer.Renewing || keeper.renewing()
			peer.Pausing = peer.Pausing || (s.Control.Paused && (keeper.state == domain.InstanceStarted || keeper.state == domain.InstancePausing))
			peer.Resuming = peer.Resuming || (!s.Control.Paused && (keeper.state == domain.InstancePaused || keeper.state == domain.InstanceResuming))
		}
	}
	for _, runs := range s.slots {
		for _, r := range runs {
			unwanted := r.Order != domain.OrderHold && r.unwanted()
			peer.Healthy = peer.Healthy || (r.Order == domain.OrderRun && !unwanted && r.healthy())
			peer.Stopping = peer.Stopping || (unwanted && r.host.Alive && !r.lingers())
			peer.Renewing = peer.Renewing || (r.host.Alive && r.Order != domain.OrderRevoked && !unwanted && r.renewing())
		}
	}
	return peer
}

// launched is what a start level waits for. A container that waits for its prereqs counts, as they may lie in a later level.
func (r *run) launched() bool {
	switch r.state {
	case domain.InstanceStarted, domain.InstanceRestarting, domain.InstancePausing, domain.InstancePaused, domain.InstanceResuming:
		return true
	default:
		return r.state == domain.InstanceStarting && r.contained
	}
}

// ordering is an application's services at the start of a plan's last phase. It is nil if their order does not matter.
type ordering struct{ peers []Peer }

func (p *Planner) ordering(appID string) *ordering {
	a := p.apps[appID]
	if a == nil || (!a.ordered && len(a.peers) == 0) {
		return nil
	}
	// Those with nothing under way hold nobody up, and are left out to keep large applications cheap.
	return &ordering{peers: slices.DeleteFunc(append(p.Peers(appID), a.peers...), func(peer Peer) bool {
		return peer.Wanted && peer.Healthy && peer.Started && !peer.Renewing && !peer.Stopping && !peer.Pausing && !peer.Resuming
	})}
}

// levelRank puts level 0 last.
func levelRank(level uint) uint { return cmp.Or(level, math.MaxUint) }

// find is the first peer that passes a test.
func (o *ordering) find(test func(*Peer) bool) *Peer {
	for i := 0; o != nil && i < len(o.peers); i++ {
		if test(&o.peers[i]) {
			return &o.peers[i]
		}
	}
	return nil
}

// startGate says what a service must wait for before it starts, or before it is renewed.
func (p *Planner) startGate(s *service, o *ordering, renewal bool) wait {
	if needed := o.find(func(peer *Peer) bool {
		return slices.Contains(s.DependsOn, peer.ID) && (!peer.Healthy || (renewal && peer.Renewing))
	}); needed != nil {
		switch {
		case !needed.Wanted:
			return wait{reason: fmt.Sprintf("it depends on %s, which is stopped", needed.Path)}
		case needed.Healthy:
			return wait{reason: fmt.Sprintf("it depends on %s, which is being updated first", needed.Path), routine: true}
		default:
			return wait{reason: fmt.Sprintf("it depends on %s, which is not healthy yet", needed.Path), routine: true}
		}
	}
	if s.Job {
		return wait{} // it has no level, and may be what the others need to start
	}
	earlier := o.find(func(peer *Peer) bool {
		return levelRank(peer.Level) < levelRank(s.Level) && peer.Wanted && (!peer.Started || (renewal && peer.Renewing))
	})
	if earlier == nil || p.outOfPatience(s) {
		return wait{}
	}
	return wait{reason: fmt.Sprintf("%s has the earlier StartLevel %d, and has yet to start", earlier.Path, earlier.Level), routine: true}
}

// stopGate holds back no service that has left the application: a new leader would not know its place in the order.
// An emergency stop has an order of its own, and a job has none.
func (p *Planner) stopGate(s *service, o *ordering) wait {
	if o == nil || s.Job || p.apps[s.App].wants[s.ID].ID == "" || s.Control.Emergency != "" {
		return wait{}
	}
	return p.laterGate(s, o, "stop", func(peer *Peer) bool { return peer.Stopping })
}

// laterGate makes a service wait for those that start after it, while they are doing something.
func (p *Planner) laterGate(s *service, o *ordering, verb string, doing func(*Peer) bool) wait {
	later := o.find(func(peer *Peer) bool {
		return doing(peer) && (levelRank(peer.Level) > levelRank(s.Level) || slices.Contains(peer.DependsOn, s.ID))
	})
	if later == nil || p.outOfPatience(s) {
		return wait{}
	}
	return wait{reason: fmt.Sprintf("%s must %s first", later.Path, verb), routine: true}
}

func (p *Planner) resumeGate(s *service, o *ordering) wait {
	earlier := o.find(func(peer *Peer) bool {
		return peer.Resuming && (levelRank(peer.Level) < levelRank(s.Level) || slices.Contains(s.DependsOn, peer.ID))
	})
	if earlier == nil || p.outOfPatience(s) {
		return wait{}
	}
	return wait{reason: earlier.Path + " must resume first", routine: true}
}

func (p *Planner) outOfPatience(s *service) bool {
	s.gatedSince = cmp.Or(s.gatedSince, p.now)
	return p.reached(s, s.gatedSince.Add(orderPatience))
}
