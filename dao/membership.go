package dao

import (
	"fmt"
	"slices"

	"serviced/coordinator"
	"serviced/domain"
	"serviced/internal/await"
)

// IsMember reports whether the cluster has the host, and has not revoked it.
func (s *Store) IsMember(hostID string) bool {
	s.cache.mu.RLock()
	defer s.cache.mu.RUnlock()
	record := s.cache.hosts[hostID].record
	return record != nil && !record.Revoked
}

// HasOtherKey reports whether the cluster has the host, and knows it by another key.
func (s *Store) HasOtherKey(hostID, keyHash string) bool {
	s.cache.mu.RLock()
	defer s.cache.mu.RUnlock()
	record := s.cache.hosts[hostID].record
	return record != nil && record.KeyHash != keyHash
}

// SetFirstReport stands in for a host that has registered, until it reports for itself.
func (tx *Tx) SetFirstReport(hostID string, report domain.Report) {
	tx.add(coordinator.Set(child(reportsDir, hostID), encode(report), coordinator.AnyVersion))
}

// WatchHost yields whenever anything of one host has changed, until stop is called.
func (s *Store) WatchHost(hostID string) (changed <-chan struct{}, stop func()) {
	f, wake := &s.feeds, await.NewSignal()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ofHosts == nil {
		f.ofHosts = map[string][]await.Signal{}
	}
	f.ofHosts[hostID] = append(f.ofHosts[hostID], wake)
	return wake, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		rest := slices.DeleteFunc(f.ofHosts[hostID], func(other await.Signal) bool { return other == wake })
		put(f.ofHosts, hostID, rest, len(rest) > 0)
	}
}

// overrule puts what the masters have recorded of a host above what it says of itself.
func (h *Host) overrule() {
	if h.Abandoned {
		h.Alive, h.GoneAt = false, new(h.reportVersion)
	}
	if h.Name == "" || h.Report.Name == h.Name {
		return
	}
	report := *h.Report
	report.Name = h.Name
	if h.Report.Name != h.ID { // which stands in for a report that cannot be read
		report.Problems = append(slices.Clip(report.Problems), fmt.Sprintf(
			"its agent calls it %.100q; either start that with --name %s, or run `serviced host rename %s NAME`", h.Report.Name, h.Name, h.ID))
	}
	h.Report = &report
}
