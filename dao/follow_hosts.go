package dao

import (
	"context"
	"errors"

	"serviced/coordinator"
	"serviced/domain"
)

// applyHostPresence never shows a host as silent without its last report, which may announce a restart or hold tasks' outcomes.
// The mirror reads the two nodes side by side, so the report's own news may come later.
func (s *Store) applyHostPresence(ctx context.Context, session coordinator.Session, id string, e *coordinator.Entry) error {
	var last versioned[domain.Report]
	if e != nil && len(e.Children) == 0 && s.cache.present(id) {
		node, err := session.Get(ctx, child(reportsDir, id), nil)
		if err != nil && !errors.Is(err, coordinator.ErrNoNode) {
			return err
		}
		if report, fault := decode[domain.Report](node.Data); fault == nil { // a fault is noted when that news comes
			last = versioned[domain.Report]{record: report, version: node.Version}
		}
	}
	s.change(TopicHosts, id, func() {
		delete(s.cache.presences, id)
		if e != nil {
			s.cache.presences[id] = e.Children
		}
		put(s.cache.lastWords, id, last, last.version > s.cache.reports[id].version)
	})
	return nil
}

func (c *cache) present(id string) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return len(c.presences[id]) > 0
}

// noteReport drops a host's last words once its report has caught up with them, or is gone.
func (c *cache) noteReport(id string) {
	if report, ok := c.reports[id]; !ok || report.version >= c.lastWords[id].version {
		delete(c.lastWords, id)
	}
}
