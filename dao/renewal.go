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
	// Aged is the master's own steady time.
	Aged        time.Time `json:",omitzero"`
	DiskTrouble string    `json:",omitempty"`
}

func (s *Store) renewal() []byte {
	return encode(renewalRecord{At: time.Now().UTC().Truncate(time.Second), Aged: s.vitals.clock.Read().Time, DiskTrouble: s.DiskTrouble(s.self.ID)})
}

func (s *Store) renew(ctx context.Context, session coordinator.Session, presence string) {
	for await.Pause(ctx, renewEvery) {
		_ = session.Commit(ctx, coordinator.Set(presence, s.renewal(), coordinator.AnyVersion)) // a failure shows as an old renewal
	}
}

// applyPresence wakes no loop for a mere renewal. A master's last one outlasts its presence.
func (s *Store) applyPresence(_ context.Context, _ coordinator.Session, name string, e *coordinator.Entry) error {
	s.cache.mu.Lock()
	_, known := s.cache.liveMasters[name]
	put(s.cache.liveMasters, name, struct{}{}, e != nil)
	if id, _, _ := strings.Cut(name, "."); e != nil {
		if record, err := decode[renewalRecord](e.Data); err == nil {
			if s.cache.renewals[id] = record.At; id != s.self.ID {
				s.vitals.note(s.vitals.masters, id, *record)
			}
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
