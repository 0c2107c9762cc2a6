// Package scheduler contends for the leadership of pools, and runs the loops of those that this master leads.
package scheduler

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"serviced/coordinator"
	"serviced/dao"
	"serviced/internal/rpc"
	"serviced/scheduler/strategy"
)

const (
	// courtesy is how long a vacant seat is left to the master whose turn it is.
	courtesy = time.Second
	// snubbed is how long a master keeps its pools after another failed to take its turn, unless that one goes.
	snubbed        = time.Minute
	resignPatience = 2 * time.Second
)

// Option adds to what Run does.
type Option func(*contender)

// WithAgents lets a failed update be recorded with its instance's last output.
func WithAgents(agents Agents) Option { return func(c *contender) { c.agents = agents } }

// Custodians reaches the hosts' data.
type Custodians interface {
	Custodian(hostID, address string) rpc.Custodian
}

// WithCustodians runs the snapshot loop, without which operations on data stay queued.
func WithCustodians(custodians Custodians) Option {
	return func(c *contender) { c.custodians = custodians }
}

// Timings hears how long each plan took to make and to write, and whether the writing failed. It must not block.
type Timings func(planning, writing time.Duration, err error)

// WithTimings has every plan timed.
func WithTimings(timings Timings) Option { return func(c *contender) { c.timings = timings } }

// Run leads this master's share of the pools until ctx ends, and then resigns them.
func Run(ctx context.Context, store *dao.Store, strategies strategy.Registry, log *slog.Logger, options ...Option) {
	c := &contender{
		store: store, strategies: strategies, log: log,
		leading: map[string]context.CancelFunc{}, vacantSince: map[string]time.Time{}, lastHolder: map[string]string{}, ended: make(chan string),
	}
	for _, option := range options {
		option(c)
	}
	defer c.leaders.Wait()
	feed := store.Watch(dao.TopicSeats | dao.TopicPools)
	defer feed.Close()
	for {
		var again <-chan time.Time
		if store.Connected() && !c.contend(ctx) {
			again = time.After(courtesy / 4)
		}
		select {
		case <-feed.Wake():
		case <-again:
		case poolID := <-c.ended:
			c.leading[poolID]()
			delete(c.leading, poolID)
		case <-ctx.Done():
			return
		}
	}
}

type contender struct {
	store      *dao.Store
	strategies strategy.Registry
	agents     Agents
	custodians Custodians
	timings    Timings // may be nil
	log        *slog.Logger

	leaders     sync.WaitGroup
	leading     map[string]context.CancelFunc
	ended       chan string
	vacantSince map[string]time.Time
	lastHolder  map[string]string // by pool
	// No pool is handed over before keepUntil while snubber, which left its turn or its seats, is live.
	keepUntil time.Time
	snubber   string

	housekeeping housekeeping // only for the leader of the default pool
}

// contend takes and gives up seats, and reports whether all is as it should be.
func (c *contender) contend(ctx context.Context) (settled bool) {
	if c.store.Sync(ctx) != nil {
		return false
	}
	self, now := c.store.Self().ID, time.Now()
	seats, masters := c.seats(), c.liveMasters()
	turns, surplus := share(self, masters, seats)
	if leaver := resigned(c.lastHolder, seats); leaver != "" && leaver != self {
		c.keepUntil, c.snubber = now.Add(snubbed), leaver
	}
	c.lastHolder = lastHolders(c.lastHolder, seats)
	if !slices.Contains(masters, c.snubber) {
		c.keepUntil = time.Time{}
	}
	for _, s := range seats {
		// A leader whose seat was deleted learns of that only by a write, and not at all while no other takes it.
		if stop := c.leading[s.pool]; stop != nil && s.holder != self {
			stop()
		}
	}
	for poolID := range c.vacantSince {
		if _, vacant := turns[poolID]; !vacant {
			delete(c.vacantSince, poolID)
		}
	}
	for poolID, turn := range turns {
		if _, known := c.vacantSince[poolID]; !known {
			c.vacantSince[poolID] = now
		}
		// One that gave up a seat which falls to it again is shutting down, and stays live until its calls have drained.
		awaited := turn != self && turn != c.lastHolder[poolID] && now.Sub(c.vacantSince[poolID]) < courtesy
		if c.leading[poolID] != nil || awaited {
			continue
		}
		if c.claim(ctx, poolID) && turn != self {
			c.keepUntil, c.snubber = now.Add(snubbed), turn
		}
	}
	if stop := c.leading[surplus]; stop != nil && now.After(c.keepUntil) {
		c.log.Info("handing a pool over to a master that leads fewer", "pool", surplus)
		stop()
	}
	return len(turns) == 0 && surplus == ""
}

// resigned names a master, if there is one, that has lost its last seat. A handover never does that, so it is shutting down.
func resigned(before map[string]string, seats []seat) string {
	for _, s := range seats {
		if was := before[s.pool]; was != "" && !slices.ContainsFunc(seats, func(other seat) bool { return other.holder == was }) {
			return was
		}
	}
	return ""
}

// lastHolders gives each seat's holder or, if it is vacant, the one from before.
func lastHolders(before map[string]string, seats []seat) map[string]string {
	holders := make(map[string]string, len(seats))
	for _, s := range seats {
		holders[s.pool] = cmp.Or(s.holder, before[s.pool])
	}
	return holders
}

func (c *contender) seats() []seat {
	var seats []seat
	for _, pool := range c.store.Pools() {
		seats = append(seats, seat{pool: pool.ID, holder: pool.Leader})
	}
	return seats
}

func (c *contender) liveMasters() []string {
	var ids []string
	for _, master := range c.store.Masters() {
		if master.Up {
			ids = append(ids, master.ID)
		}
	}
	return ids
}

func (c *contender) claim(ctx context.Context, poolID string) bool {
	term, err := c.store.Claim(ctx, poolID)
	if err != nil {
		if !errors.Is(err, coordinator.ErrHeld) && ctx.Err() == nil {
			c.log.Warn("cannot claim a pool", "pool", poolID, "error", err)
		}
		return false
	}
	leading, stop := context.WithCancel(ctx)
	c.leading[poolID] = stop
	c.leaders.Go(func() {
		defer stop()
		log := c.log.With("pool", poolID)
		log.Info("leading the pool")
		c.lead(leading, term, poolID, log)
		resigning, cancel := context.WithTimeout(context.WithoutCancel(ctx), resignPatience)
		defer cancel()
		_ = term.Resign(resigning) // the seat is freed as soon as it can be in any case
		log.Info("no longer leading the pool")
		select {
		case c.ended <- poolID:
		case <-ctx.Done():
		}
	})
	return true
}
