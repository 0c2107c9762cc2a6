package custody

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"serviced/domain"
	"serviced/internal/rpc"
	"serviced/internal/vault"
)

// capture is one moment of some volumes, on its way into a store.
type capture struct {
	*attempt
	shelf *shelf
	scope scope
	// volumes are those that were live when it was planned. lost are the ones of them that no host will ever give.
	volumes map[string]domain.LiveVolume
	byHost  map[string][]domain.LiveVolume
	lost    []string

	takenAt time.Time
	paused  time.Duration
	mu      sync.Mutex
	// saved lacks the volumes that have no directory yet.
	saved map[string]rpc.SavedCopy
}

// planCapture gives each volume a host. One whose host is gone fails it, unless losses are accepted.
func planCapture(w world, data domain.Data, s scope, acceptLosses bool) (*capture, error) {
	c := &capture{scope: s, volumes: s.of(data), byHost: map[string][]domain.LiveVolume{}, saved: map[string]rpc.SavedCopy{}}
	for _, name := range sortedKeys(c.volumes) {
		v := c.volumes[name]
		switch hostID, state := keeper(w, v.Copy); {
		case state == alive:
			c.byHost[hostID] = append(c.byHost[hostID], v)
		case state.lost() && acceptLosses:
			c.lost = append(c.lost, name)
		default:
			return nil, outOfReach(w, v.Copy, state)
		}
	}
	return c, nil
}

func (c *capture) keepers() []string { return sortedKeys(c.byHost) }

// begin stores what it can while the volumes are in use.
func (c *capture) begin(ctx context.Context, parents map[string]vault.Ref) error {
	c.step(stepStoring)
	if err := c.enlist(ctx, c.shelf.Store, c.keepers()); err != nil {
		return err
	}
	return c.callAll(ctx, c.keepers(), "store its volumes", func(ctx context.Context, hostID string, host rpc.Custodian) error {
		order := rpc.SaveOrder{Order: c.order, Shelf: c.shelf.forHosts()}
		for _, v := range c.byHost[hostID] {
			order.Copies = append(order.Copies, rpc.SavedCopy{Copy: v.Copy, Tree: parents[v.Name], Filled: v.Filled})
		}
		return host.Begin(ctx, order, c.meter.part(0))
	})
}

// take fixes the moment, while nothing writes. A host fails it if it sees a change, which need not happen again.
func (c *capture) take(ctx context.Context) error {
	c.step(stepCapturing)
	ctx, cancel := within(ctx, takePatience)
	defer cancel()
	c.takenAt = time.Now().UTC()
	err := c.callAll(ctx, c.keepers(), "capture its volumes", func(ctx context.Context, _ string, host rpc.Custodian) error { return host.Take(ctx, c.order) })
	if err != nil && ctx.Err() == nil {
		return voidError{err}
	}
	return err
}

func (c *capture) finish(ctx context.Context) error {
	c.step(stepFinishing)
	return c.callAll(ctx, c.keepers(), "store its volumes", func(ctx context.Context, hostID string, host rpc.Custodian) error {
		saved, err := host.Finish(ctx, c.order, c.meter.part(0))
		if err != nil {
			return err
		}
		c.shelf.note(saved)
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, v := range c.byHost[hostID] {
			if i := slices.IndexFunc(saved.Copies, func(s rpc.SavedCopy) bool { return s.Copy == v.Copy && s.Tree != "" }); i >= 0 {
				c.saved[v.Name] = saved.Copies[i]
			} else if v.Filled {
				return fmt.Errorf("the directory of volume %s is missing", v.Name)
			}
		}
		return nil
	})
}

// stillLive voids the capture if its volumes are no longer the live ones.
func (c *capture) stillLive(data domain.Data) error {
	if !maps.EqualFunc(c.volumes, c.scope.of(data), func(a, b domain.LiveVolume) bool { return a.Copy == b.Copy }) {
		return void("a volume was added or removed meanwhile")
	}
	return nil
}

// holds reports whether nothing of a copy would be lost with it. That takes a capture made while its users were stopped.
func (c *capture) holds(old domain.Copy) bool {
	return c.volumes[old.Name].Copy == old && !slices.Contains(c.lost, old.Name)
}

// whileStopped captures volumes whose users it stops, after it has stored as much as it can.
func (c *capture) whileStopped(ctx context.Context, parents map[string]vault.Ref, stop func(context.Context) error) error {
	if err := c.begin(ctx, parents); err != nil {
		return err
	}
	if err := stop(ctx); err != nil {
		return err
	}
	if err := c.take(ctx); err != nil {
		return err
	}
	return c.finish(ctx)
}

// whileRunning captures volumes whose writers it pauses for a moment.
func (c *capture) whileRunning(ctx context.Context, parents map[string]vault.Ref, hooks bool) error {
	if _, err := c.running(ctx); err != nil {
		return err
	}
	if err := c.begin(ctx, parents); err != nil {
		return err
	}
	before, err := c.running(ctx)
	if err != nil {
		return err
	}
	if len(c.byHost) == 0 {
		c.takenAt = time.Now().UTC()
		return nil
	}
	paused := c.pauseAndTake(ctx, stages(before, sortedKeys(mounters(c.Store, c.volumes)), hooks))
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	after, err := c.running(ctx)
	switch {
	case err != nil:
		return err
	case !slices.Equal(writers(before, c.scope), writers(after, c.scope)):
		return void("an instance that writes to a volume started or stopped during the pause")
	case paused != nil:
		return paused
	}
	for _, i := range before {
		if i.hook && hooks && !i.host.Alive {
			c.warn("the Pause hook of %s was not run, as that host is silent", i)
		}
	}
	return c.finish(ctx)
}

// running lists the instances as they are now, and fails if one that cannot be paused may write.
func (c *capture) running(ctx context.Context) ([]instance, error) {
	r, err := c.current(ctx, c.order.App)
	if err != nil {
		return nil, err
	}
	if err := c.stillLive(r.data); err != nil {
		return nil, err
	}
	instances, err := c.instances(ctx, r)
	if err != nil {
		return nil, err
	}
	return instances, unheard(instances, func(i instance) bool { return i.writes(c.scope) })
}
