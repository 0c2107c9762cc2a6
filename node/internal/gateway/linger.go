package gateway

import (
	"context"
	"errors"
	"maps"
)

// maxLingering bounds the gateways that have been replaced but still have connections.
const maxLingering = 3

// retireBefore has the older gateways leave their ports to this one, and the oldest quit if there are too many.
// It keeps them informed from then on.
func (t *tender) retireBefore(ctx context.Context, number int) {
	t.unfollow() // a gateway talks to one caller at a time
	var older []*session
	for _, n := range t.dir.sockets() {
		if n >= number {
			break
		}
		if s, err := t.connect(n); err == nil {
			older = append(older, s)
		}
	}
	lingering := map[*session]*status{}
	for i, s := range older {
		s.say(order{Retire: true, Heir: number, Quit: i < len(older)-maxLingering})
		err := s.await(ctx, greetPatience, func(now *status) bool { return now.Retired })
		if err == nil {
			lingering[s] = s.status
			continue
		}
		if !errors.Is(err, errEnded) && ctx.Err() == nil {
			t.cfg.Log.Warn("an old gateway may still hold its ports", "socket", t.dir.socket(s.number), "error", err)
		}
		s.close()
	}
	t.linger(func() { t.lingering = maps.Clone(lingering) })
	ctx, t.stopFollowing = context.WithCancel(ctx)
	for s := range lingering {
		t.following.Go(func() { t.follow(ctx, s) })
	}
}

// unfollow leaves the last statuses standing, so that nothing seems drained for want of news.
func (t *tender) unfollow() {
	t.stopFollowing()
	t.following.Wait()
}

// follow passes the agent's wishes to a retired gateway, and takes in its status, until either ends.
func (h *Handle) follow(ctx context.Context, s *session) {
	defer s.close()
	for {
		h.mu.Lock()
		want, changed := h.wishes, h.changed
		h.mu.Unlock()
		s.tell(want)
		select {
		case now, ok := <-s.heard:
			if !ok {
				h.linger(func() { delete(h.lingering, s) })
				return
			}
			s.status = &now
			h.linger(func() { h.lingering[s] = &now })
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

func (h *Handle) linger(change func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change()
	h.announce()
}

// all reports whether something holds for every gateway that there is. It is called under the lock.
func (h *Handle) all(holds func(*status) bool) bool {
	for _, lingering := range h.lingering {
		if !holds(lingering) {
			return false
		}
	}
	return h.status == nil || holds(h.status)
}
