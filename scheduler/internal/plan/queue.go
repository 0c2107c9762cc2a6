package plan

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"serviced/domain"
)

// maxQueued bounds the order of waiting that is stored. Those beyond it come last, the largest first.
const maxQueued = 4000

// queue is what decides whose turn it is.
type queue struct {
	// ranked holds the applications that set any priority.
	ranked set[string]
	// tickets numbers the services that lack places in the order in which they began to, by ID. It is empty unless the pool goes by that.
	tickets    map[string]int
	lastTicket int
}

// noteRanks keeps track of whether priorities matter in the pool.
func (q *queue) noteRanks(appID string, services []Service) {
	delete(q.ranked, appID)
	for i := range services {
		if services[i].Priority != 0 {
			q.ranked.add(appID)
			return
		}
	}
}

// inTurn orders services by priority, and then as the pool says.
func (q *queue) inTurn(a, b *service) int {
	if a.Priority != b.Priority {
		return cmp.Compare(b.Priority, a.Priority)
	}
	if len(q.tickets) > 0 && a.EveryHost == b.EveryHost {
		if order := cmp.Compare(cmp.Or(q.tickets[a.ID], math.MaxInt), cmp.Or(q.tickets[b.ID], math.MaxInt)); order != 0 {
			return order
		}
	}
	return largestFirst(a, b)
}

// reserveInTurn gives hosts to services that are in the queue's order. It stops early if room is freed, which those at the front must see first.
func (p *Planner) reserveInTurn(services []*service) {
	if len(p.queue.ranked) > 0 {
		// What runs already comes before any priority: it keeps its room until it has a successor, and may free some by getting one.
		for _, s := range services {
			p.reserveChanges(s)
		}
	}
	for len(services) > 0 && !p.moreRoom {
		level := services[:sameRank(services)]
		services = services[len(level):]
		for _, s := range level {
			if len(p.queue.ranked) == 0 {
				p.reserveChanges(s)
			}
			p.reserveFirst(s)
		}
		// Vacancies come last: they should see all the room that is freed, and take none that a change is counting on.
		if p.moreRoom {
			return
		}
		for _, s := range level {
			p.reserveRest(s)
		}
		// Eviction comes after that, so that it goes by what all of this rank have left.
		for i := 0; i < len(level) && !p.moreRoom; i++ {
			p.preempt(level[i])
		}
	}
}

// sameRank counts the services at the front that have the first one's priority, or are kept together with one that has.
func sameRank(services []*service) int {
	n := 1
	for n < len(services) && (services[n].Priority >= services[0].Priority || (services[n].band != nil && services[n].band == services[n-1].band)) {
		n++
	}
	return n
}

// lacksPlace reports whether some instance of a service needs a host and has none.
func (s *service) lacksPlace() bool { return s.unplaced != "" || len(s.stuck) > 0 }

// lineUp gives a ticket to a service that has begun to lack a place, and takes it from one that no longer does.
func (p *Planner) lineUp(s *service) {
	q := &p.queue
	switch _, has := q.tickets[s.ID]; {
	case has && (p.pool.QueueOrder != domain.QueueOldest || !s.lacksPlace()):
		delete(q.tickets, s.ID)
	case !has && p.pool.QueueOrder == domain.QueueOldest && s.lacksPlace() && len(q.tickets) < maxQueued:
		q.enter(s.ID)
	}
}

func (q *queue) enter(serviceID string) {
	q.lastTicket++
	q.tickets[serviceID] = q.lastTicket
}

// oldestFirst lists the IDs of the services that have tickets.
func (q *queue) oldestFirst() []string {
	if len(q.tickets) == 0 {
		return nil
	}
	return slices.SortedFunc(maps.Keys(q.tickets), func(a, b string) int { return cmp.Compare(q.tickets[a], q.tickets[b]) })
}

// Recall takes over from a stored backlog the order in which services began to wait, and for whom instances were evicted.
// Call it on a planner that has been loaded, before its first plan.
func (p *Planner) Recall(backlog *domain.Backlog) {
	backlog = cmp.Or(backlog, &domain.Backlog{})
	for _, id := range backlog.Queue {
		if p.services[id] != nil && p.pool.QueueOrder == domain.QueueOldest {
			p.queue.enter(id)
		}
	}
	p.recallEvictions(backlog.Waits)
	p.gangs.recalled = backlog.Gangs
}
