package facade

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"serviced/dao"
	"serviced/domain"
	"serviced/internal/await"
	"serviced/internal/route"
)

// routePause gathers the changes that follow the first of a burst.
const routePause = 25 * time.Millisecond

// routeHub builds the routes once for all of a master's streams. While there is none it holds nothing and does nothing.
type routeHub struct {
	state
	mu      sync.Mutex
	current *broadcast
}

// broadcast lasts from a first stream until the last has left, or the cache can no longer be trusted.
type broadcast struct {
	streams map[*routeStream]struct{} // guarded by the hub
	joined  await.Signal
	stop    context.CancelFunc
}

func (h *routeHub) subscribe(ctx context.Context, stream *routeStream) (leave func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.current == nil {
		ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
		started := &broadcast{streams: map[*routeStream]struct{}{}, joined: await.NewSignal(), stop: stop}
		h.current = started
		go func() { h.end(started, h.run(ctx, started)) }()
	}
	b := h.current
	b.streams[stream] = struct{}{}
	b.joined.Wake()
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if delete(b.streams, stream); len(b.streams) == 0 {
			h.retire(b)
		}
	}
}

// retire is called under the lock.
func (h *routeHub) retire(b *broadcast) {
	if b.stop(); h.current == b {
		h.current = nil
	}
}

func (h *routeHub) end(b *broadcast, why error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.retire(b)
	for stream := range b.streams {
		stream.put(route.Update{}, why)
	}
}

func (h *routeHub) run(ctx context.Context, b *broadcast) error {
	lapsed, err := h.store.Trust()
	if err == nil {
		err = h.sync(ctx)
	}
	if err != nil {
		return err
	}
	feed := h.store.Watch(dao.TopicHosts | dao.TopicApps | dao.TopicCertificates | dao.TopicJobs | dao.TopicPools)
	defer feed.Close()
	reader := newRouteReader(h.store, feed)
	for {
		// Those that are listed now had their Sync before the cache is read.
		h.mu.Lock()
		streams := slices.Collect(maps.Keys(b.streams))
		h.mu.Unlock()
		more, err := reader.read(ctx)
		if await.Closed(lapsed) {
			return h.distrust()
		}
		if err != nil {
			return err
		}
		change := reader.atlas.Build()
		for _, stream := range streams {
			stream.put(reader.atlas.Advance(stream.follower, change))
		}
		if !await.Pause(ctx, routePause) {
			return ctx.Err()
		}
		if more {
			continue
		}
		select {
		case <-feed.Wake():
		case <-b.joined:
		case <-lapsed:
			return h.distrust()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (h *routeHub) distrust() error {
	if _, err := h.store.Trust(); err != nil {
		return err
	}
	return domain.Errorf(domain.Unavailable, "master %s has connected to the coordinator anew, and must read it again", h.store.Self().Name)
}
