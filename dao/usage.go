package dao

import "serviced/internal/usage"

// Usage is what hosts have told this master that they use. Unlike the rest, it never passes through the coordinator.
func (s *Store) Usage() *usage.Book { return &s.usage }
