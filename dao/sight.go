package dao

import (
	"context"
	"fmt"

	"serviced/coordinator"
	"serviced/domain"
)

// Trust returns a channel that is closed once the store's connection is lost or its data must be verified again.
// It fails if that is so already.
func (s *Store) Trust() (lapsed <-chan struct{}, err error) {
	session, changed, _ := s.state()
	if session == nil || session.pass() != nil {
		return nil, s.explain(coordinator.ErrUnavailable)
	}
	return changed, nil
}

// Settle returns once the cache holds every change that came before any that it held at the call.
// Unlike Sync it asks the coordinator nothing, and so says nothing of how current the cache is.
func (s *Store) Settle(ctx context.Context) error {
	if err := s.catalog.Settle(ctx); err != nil {
		return s.explain(err)
	}
	return s.explain(s.runtime.Settle(ctx))
}

// HostAsKnown is Host, but also gives one whose record or report was never readable, with blanks in their place.
// It then returns the fault as well.
func (s *Store) HostAsKnown(id string) (*Host, error) {
	c := s.cache
	c.mu.RLock()
	defer c.mu.RUnlock()
	var path string
	host := c.host(id)
	switch {
	case host == nil && c.work[id] != nil && c.faults[child(hostsDir, id)] != "":
		host, path = c.hostWith(id, versioned[domain.Host]{record: &domain.Host{ID: id}}), child(hostsDir, id)
	case host != nil && c.reports[id].record == nil && c.faults[child(reportsDir, id)] != "":
		path = child(reportsDir, id)
	default:
		return host, nil
	}
	return host, fmt.Errorf("cannot read %s: %s", path, c.faults[path])
}
