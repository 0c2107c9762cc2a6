package daemon

import (
	"context"
	"path/filepath"

	"serviced/dao/history"
)

// openHistory comes before all that writes to the history, so that it is closed after them.
func (m *master) openHistory(ctx context.Context, cfg history.Config) (err error) {
	cfg.Dir, cfg.ClusterID, cfg.Log = filepath.Join(m.DataDir, "history"), m.state.Cluster.ID, m.Log
	cfg.AgeTime = m.store.AgeTime
	if m.history, err = history.Open(cfg); err != nil {
		return err
	}
	m.onClose(m.history.Close)
	m.start(ctx, func(ctx context.Context) error { m.history.Run(ctx); return nil })
	return nil
}
