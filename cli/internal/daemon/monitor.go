package daemon

import (
	"context"
	"net/http"

	"serviced/internal/monitor"
)

// monitored adds metrics, health and readiness to a master's API. Its own agents' metrics are in the same registry.
func (m *master) monitored(ctx context.Context, api http.Handler) http.Handler {
	m.metrics.AddMaster(func() monitor.Master { return m.facade.Figures(ctx) })
	hash := monitor.HashToken(m.state.Cluster.Key.MetricsToken())
	return m.metrics.Handler(monitor.Site{
		TokenHash: func() []byte { return hash },
		Ready:     m.store.Connected,
		Targets:   map[string]func() []monitor.Target{"masters": m.facade.Metrics.MasterTargets, "agents": m.facade.Metrics.AgentTargets},
		Rest:      m.metrics.CountRequests(api),
		Log:       m.Log,
	})
}
