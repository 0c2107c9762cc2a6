package dao

import (
	"context"
	"errors"

	"serviced/coordinator"
	"serviced/domain"
)

// applyHostPresence never shows a host falling silent without its last report, which may announce a restart or hold tasks' outcomes.
// The mirror reads the two nodes side by side, so the report's own news may come later.
func (s *Store) applyHostPresence(ctx context.Context, session coordinator.Session, id string, e *coordinator.Entry) error {
	var last versioned[domain.Report]
	if e != nil && len(e.Children) == 0 && s.cache.present(id) {
		var err error
		if last, err = readLastWords(ctx, session, id); err != nil {
			return err
		}
	}
	s.change(TopicHosts, id, func() {
		if e == nil {
			delete(s.cache.presences, id)
			delete(s.cache.lastWords, id)
			return
		}
		s.cache.presences[id] = e.Children
		if last.version > s.cache.reports[id].version {
			s.cache.lastWords[id] = last
		}
	})
	return nil
}

// readLastWords reads the report of a host that was just found silent. It is zero if there is none to read.
func readLastWords(ctx context.Context, session coordinator.Session, id string) (none versioned[domain.Report], _ error) {
	node, err := session.Get(ctx, child(reportsDir, id), nil)
	if errors.Is(err, coordinator.ErrNoNode) {
		return none, nil
	} else if err != nil {
		return none, err
	}
	report, fault := decode[domain.Report](node.Data)
	if fault != nil {
		return none, nil //nolint:nilerr // it is noted when the report's own news comes
	}
	if report.Leaving == "" {
		// It may be the first of the next agent. The mirror must then look again: by itself it would see no change if the host left once more.
		presences, err := session.Children(ctx, child(aliveDir, id), nil)
		if err != nil {
			return none, err
		}
		if len(presences) > 0 {
			return none, coordinator.ErrOutdated
		}
	}
	return versioned[domain.Report]{record: report, version: node.Version}, nil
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

// enterEpoch drops all last words if the epoch is new, since reports' versions may have gone back.
func (c *cache) enterEpoch(epoch int64) {
	if epoch != c.position.Epoch {
		clear(c.lastWords)
	}
	c.position.Epoch = epoch
}
