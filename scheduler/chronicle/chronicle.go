// Package chronicle turns changes of the cache into the history's events. Nothing that leads or places waits for it.
//
// Every master finds all events, but only the leader of the pool concerned records them; the default pool's leader takes those
// of the whole cluster. The other masters hold what they found until that leader shows that it has seen as much. If it never
// does, whichever of them takes the pool over records what it held. So a leader's death leaves no gap, and nothing is told twice.
package chronicle

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/await"
)

const (
	// A burst is over after a lull. One that goes on is told of in parts, which are longer where a look costs more.
	lull         = 200 * time.Millisecond
	maxBurst     = time.Second
	burstPerHost = time.Millisecond

	peerPatience = time.Second
	// maxHeld bounds the events that are held for each pool. The oldest go first.
	maxHeld = 10_000
	// startGrace is how long hosts have to come back after this master's start.
	startGrace = time.Minute
)

// History is where events go.
type History interface {
	Record(ctx context.Context, records ...domain.Record)
	Search(ctx context.Context, query domain.Query) (api.Records, error)
}

// Peers reaches the other masters.
type Peers interface {
	// CatchUp returns once that master has seen every change that was made before the call.
	CatchUp(ctx context.Context, address string) error
}

type chronicler struct {
	store   *dao.Store
	history History
	peers   Peers
	feed    *dao.Feed
	world   *world
	// lapsed closes if the cache stops following the coordinator. It is nil if it was not following at the last look.
	lapsed <-chan struct{}
	// held are the events that another master should record, by the pool whose leader that is.
	held map[string]*holding
	last time.Time // of the newest event
}

type holding struct {
	leader string // a master's ID; empty if the pool had none
	events []domain.Record
}

// Run records events until ctx ends. What was so at its start is old news.
func Run(ctx context.Context, store *dao.Store, history History, peers Peers) {
	c := &chronicler{store: store, history: history, peers: peers, world: newWorld(), held: map[string]*holding{}}
	c.feed = store.Watch(dao.TopicPools | dao.TopicSeats | dao.TopicHosts | dao.TopicApps | dao.TopicBacklogs | dao.TopicData | dao.TopicJobs | dao.TopicSchedules)
	defer c.feed.Close()
	silent, ok := c.begin(ctx)
	if !ok {
		return
	}
	graceOver := time.After(startGrace)
	for ctx.Err() == nil {
		c.step(ctx)
		select {
		case <-c.feed.Wake():
			c.awaitLull(ctx)
		case <-graceOver:
			c.tellOfSilent(ctx, silent)
		case <-ctx.Done():
		}
	}
	// The last moments are left to a successor, if there can be one.
	if !slices.ContainsFunc(store.Masters(), func(m *dao.Master) bool { return m.Up && m.ID != store.Self().ID }) {
		c.step(ctx)
	}
}

// begin takes in the cluster as it is, and returns the hosts that are silent. It leaves to the first step who leads,
// and the hosts and jobs that have come since this master started.
func (c *chronicler) begin(ctx context.Context) (silent []*host, ok bool) {
	started := time.Now()
	for c.store.Sync(ctx) != nil {
		if !await.Pause(ctx, lull) {
			return nil, false
		}
	}
	c.lapsed, _ = c.store.Trust()
	first := read(c.store, everything(c.store))
	maps.DeleteFunc(first.hosts, func(_ string, h *host) bool { return h == nil || h.CreatedAt.After(started) })
	maps.DeleteFunc(first.jobs, func(_ string, job *dao.Job) bool { return job == nil || job.SubmittedAt.After(started) })
	for _, pool := range first.pools {
		if pool.Leader == c.store.Self().ID {
			pool.Leader = ""
		}
	}
	c.world.apply(first)
	for _, id := range sortedKeys(first.hosts) {
		if first.hosts[id].presence() == hostSilent {
			silent = append(silent, first.hosts[id])
		}
	}
	return silent, true
}

func (c *chronicler) awaitLull(ctx context.Context) {
	patience := max(maxBurst, time.Duration(len(c.world.hosts))*burstPerHost)
	for begun := time.Now(); await.Pause(ctx, lull) && time.Since(begun) < patience; {
		select {
		case <-c.feed.Wake():
		default:
			return
		}
	}
}

func (c *chronicler) step(ctx context.Context) {
	next, before := read(c.store, c.feed.Take()), c.world.pools
	// After a lapse, others may have led meanwhile and told of what this master sees only now.
	if c.lapsed == nil || await.Closed(c.lapsed) {
		before = nil
	}
	c.lapsed, _ = c.store.Trust()

	self := c.store.Self().ID
	var own []domain.Record
	for _, e := range c.stamp(c.world.apply(next)) {
		switch poolID, leader := recorder(e, before, next.pools); {
		case leader == self:
			own = append(own, e)
		case e.Type != leaderChanged:
			c.hold(poolID, leader, e)
		}
	}
	c.history.Record(ctx, own...)
	if c.releaseSeen(ctx); ctx.Err() == nil {
		c.history.Record(ctx, c.inherit()...)
	}
}

// recorder is the pool whose leader records an event, and that master. What is seen together with a change of leader falls to the old one.
func recorder(e domain.Record, before, after map[string]*dao.Pool) (poolID, masterID string) {
	if poolID = e.PoolID; after[poolID] == nil {
		poolID = domain.DefaultPool
	}
	if was := before[poolID]; was != nil && was.Leader != "" && e.Type != leaderChanged {
		return poolID, was.Leader
	}
	if is := after[poolID]; is != nil {
		return poolID, is.Leader
	}
	return poolID, ""
}

// stamp gives each event that lacks one a time of its own, so that their order is kept.
func (c *chronicler) stamp(events []domain.Record) []domain.Record {
	now := time.Now().UTC().Round(0).Truncate(time.Microsecond)
	if now.After(c.last) || c.last.Sub(now) > maxBurst { // a clock that is set back is followed
		c.last = now
	}
	for i := range events {
		if events[i].At.IsZero() {
			c.last = c.last.Add(time.Microsecond)
			events[i].At = c.last
		}
	}
	return events
}

func (c *chronicler) hold(poolID, leader string, e domain.Record) {
	h := c.held[poolID]
	if h == nil {
		h = &holding{}
		c.held[poolID] = h
	}
	if h.leader == "" {
		h.leader = leader
	}
	h.events = append(h.events[max(0, len(h.events)+1-maxHeld):], e)
}

// releaseSeen drops the events that were held for masters who have seen them too.
func (c *chronicler) releaseSeen(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, peerPatience)
	defer cancel()
	var (
		asking sync.WaitGroup
		mu     sync.Mutex
		seenBy = map[string]bool{}
	)
	awaited := slices.Collect(maps.Values(c.held))
	for id, master := range c.world.masters {
		if master.Up && slices.ContainsFunc(awaited, func(h *holding) bool { return h.leader == id }) {
			asking.Go(func() {
				err := c.peers.CatchUp(ctx, master.Address)
				mu.Lock()
				defer mu.Unlock()
				seenBy[id] = err == nil
			})
		}
	}
	asking.Wait()
	maps.DeleteFunc(c.held, func(_ string, h *holding) bool { return seenBy[h.leader] })
}

// inherit returns the held events of the pools that this master now leads, and drops those that have fallen to another.
func (c *chronicler) inherit() (events []domain.Record) {
	for poolID, h := range c.held {
		switch pool := c.world.pools[poolID]; {
		case pool == nil:
		case pool.Leader == c.store.Self().ID:
			events = append(events, h.events...)
		case pool.Leader == "" || pool.Leader == h.leader:
			continue
		}
		delete(c.held, poolID)
	}
	return events
}

// tellOfSilent covers the hosts that fell silent while no master was there to see it. Only the history knows whether one was.
func (c *chronicler) tellOfSilent(ctx context.Context, silentAtStart []*host) {
	var events []domain.Record
	for _, was := range silentAtStart {
		h, pool := c.world.hosts[was.ID], c.world.pools[was.PoolID]
		if h == nil || h.report != was.report || h.presence() != hostSilent || pool == nil || pool.Leader != c.store.Self().ID {
			continue
		}
		found, err := c.history.Search(ctx, domain.Query{
			Kinds: []domain.RecordKind{domain.RecordEvent}, Types: []string{string(hostUp), string(hostSilent)}, HostIDs: []string{h.ID}, Limit: 1,
		})
		if err != nil {
			return // `serviced status` lists them in any case
		}
		if len(found.Records) == 0 || found.Records[0].Type != string(hostSilent) {
			events = append(events, h.became(hostSilent))
		}
	}
	c.history.Record(ctx, c.stamp(sumUpHosts(events))...)
}
