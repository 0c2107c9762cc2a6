package edge

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"serviced/internal/await"
	"serviced/node/internal/mesh"
)

const (
	dismissEvery = 10 * time.Millisecond
	// arrivals is how long a connection whose SYN was answered may take to be accepted.
	arrivals = 50 * time.Millisecond
	// longestLull is the most that a dismissed client gets to send one more request.
	longestLull = time.Second
)

// clients are all the open connections from outside.
type clients struct {
	quota *mesh.Quota

	mu    sync.Mutex
	open  map[*client]struct{}
	quiet []netip.Addr // once for each Quiesce that has not resumed
}

// add is for a client that has its place in the quota.
func (cs *clients) add(c *client) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.open == nil {
		cs.open = map[*client]struct{}{}
	}
	cs.open[c] = struct{}{}
	c.dismissed.Store(slices.Contains(cs.quiet, c.local.Addr()))
}

func (cs *clients) remove(c *client) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if _, open := cs.open[c]; open {
		delete(cs.open, c)
		cs.quota.Give()
	}
}

func (cs *clients) all() []*client {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return slices.Collect(maps.Keys(cs.open))
}

func (cs *clients) setQuiet(address netip.Addr, quiet bool) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if quiet {
		cs.quiet = append(cs.quiet, address)
	} else if i := slices.Index(cs.quiet, address); i >= 0 {
		cs.quiet = slices.Delete(cs.quiet, i, i+1)
	}
}

func (cs *clients) quietAddresses() []netip.Addr {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return slices.Clone(cs.quiet)
}

// dismiss ends the chosen connections, and resets those that outlast ctx. To close one between two requests would fail
// the second, so each is told to go with its next response, and closed unasked only after a lull.
func (cs *clients) dismiss(ctx context.Context, chosen func(*client) bool) {
	began, lull := time.Now(), longestLull
	if deadline, ok := ctx.Deadline(); ok {
		lull = min(lull, deadline.Sub(began)/2)
	}
	for {
		left := slices.DeleteFunc(cs.all(), func(c *client) bool { return !chosen(c) })
		if len(left) == 0 && time.Since(began) >= arrivals {
			return
		}
		for _, c := range left {
			c.dismiss(lull)
		}
		if !await.Pause(ctx, dismissEvery) {
			break
		}
	}
	for _, c := range cs.all() {
		if chosen(c) {
			c.abort()
		}
	}
}
