package facade

import (
	"context"
	"maps"
	"sync"

	"serviced/internal/await"
	"serviced/internal/route"
)

// Routes sends a host its whole table and then each change to it, and returns why it can no longer do so.
// What changes while send is busy is merged into one update.
func (m Members) Routes(ctx context.Context, hostID string, send func(route.Update) error) error {
	if err := m.sync(ctx); err != nil {
		return err
	}
	stream := &routeStream{follower: route.NewFollower(hostID), ready: await.NewSignal()}
	defer m.hub.subscribe(ctx, stream)()
	for {
		select {
		case <-stream.ready:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		update, err := stream.take()
		if err == nil && !update.Empty() {
			err = send(update)
		}
		if err != nil {
			return err
		}
	}
}

// routeStream holds what a host is yet to be sent. That is never more than a table, and what was taken out of it.
type routeStream struct {
	follower *route.Follower // the hub's alone
	ready    await.Signal

	mu      sync.Mutex
	pending route.Update
	ended   error
}

// put never blocks, and takes over the update's map.
func (s *routeStream) put(update route.Update, ended error) {
	if ended == nil && update.Empty() {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pending.Services == nil {
		s.pending.Services = update.Services
	} else {
		maps.Copy(s.pending.Services, update.Services)
	}
	if update.Outline != nil {
		s.pending.Outline = update.Outline
	}
	if s.ended == nil {
		s.ended = ended
	}
	s.ready.Wake()
}

func (s *routeStream) take() (route.Update, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	update := s.pending
	s.pending = route.Update{}
	return update, s.ended
}
