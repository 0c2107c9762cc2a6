package dao

import (
	"context"
	"strings"
	"time"

	"serviced/coordinator"
	"serviced/internal/await"
)

// renewEvery is how often a master writes the time into its presence. That is for operators to see: only its session keeps it a leader.
const renewEvery = 15 * time.Second

type renewalRecord struct {
	At time.Time
}

func renewal() []byte { return encode(renewalRecord{At: time.Now().UTC().Truncate(time.Second)}) }

func renew(ctx context.Context, session coordinator.Session, presence string) {
	for await.Pause(ctx, renewEvery) {
		_ = session.Commit(ctx, coordinator.Set(presence, renewal(), coordinator.AnyVersion)) // a failure shows as an old renewal
	}
}

// applyPresence wakes no loop for a mere renewal. A master's last one outlasts its presence.
func (s *Store) applyPresence(_ context.Context, _ coordinator.Session, name string, e *coordinator.Entry) error {
	s.cache.mu.Lock()
	_, known := s.cache.liveMasters[name]
	put(s.cache.liveMasters, name, struct{}{}, e != nil)
	if id, _, _ := strings.Cut(name, "."); e != nil {
		if record, err := decode[renewalRecord](e.Data); err == nil {
			s.cache.renewals[id] = record.At
		}
	}
	for id := range s.cache.renewals {
		if _, member := s.cache.masters[id]; !member && !s.cache.live(id) {
			delete(s.cache.renewals, id)
		}
	}
	s.cache.mu.Unlock()
	if !known || e == nil {
		s.feeds.publish(TopicSeats, name)
	}
	return nil
}

func (c *cache) live(masterID string) bool {
	for name := range c.liveMasters {
		if strings.HasPrefix(name, masterID+".") {
			return true
		}
	}
	return false
}
