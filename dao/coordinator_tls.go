package dao

import "time"

// CoordinatorExpiries says when each certificate on the way to the coordinator ends, by words that name it. Without TLS there are none.
func (s *Store) CoordinatorExpiries() map[string]time.Time {
	if secure, ok := s.backend.(interface{ Expiries() map[string]time.Time }); ok {
		return secure.Expiries()
	}
	return nil
}
