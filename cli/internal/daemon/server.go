package daemon

import (
	"context"
	"time"

	"serviced/domain"
	"serviced/internal/await"
)

// enrolPause is between a master's tries to enrol its own host.
const enrolPause = time.Second

// Server runs a master until ctx ends, and beside it an agent unless host is nil.
func Server(ctx context.Context, options Options, cluster MasterOptions, host *HostOptions) error {
	return run(ctx, options, func(ctx context.Context, p *process) error {
		m, err := p.startMaster(ctx, cluster)
		if err != nil {
			return err
		}
		var hostIDs []string
		if host != nil {
			if hostIDs, err = m.startOwnHost(ctx, *host); err != nil {
				return err
			}
		}
		m.awaitReady(ctx, hostIDs...)
		if err := m.keepAdminFile(ctx); err != nil {
			return err
		}
		p.Log.Info("the master is serving", "address", m.store.Self().Address, "coordinator", m.store.Coordinator(), "config", p.adminFile())
		p.Log.Info("for a link that signs a browser in to the web UI, run: serviced --config-file " + p.adminFile() + " ui")
		return nil
	})
}

// startOwnHost returns the host's ID, if it has one yet. A new host that cannot be enrolled now does not
// end the master, which may be the only one that can recover the coordinator.
func (m *master) startOwnHost(ctx context.Context, host HostOptions) (hostIDs []string, err error) {
	cfg := m.agentConfig(host)
	agent, err := m.openOwnAgent(ctx, cfg, host.PoolID)
	switch {
	case err == nil:
		hostIDs = []string{agent.HostID()}
	case domain.KindOf(err) == domain.Unavailable:
		m.Log.Warn("this master's own host joins once the cluster takes changes again", "error", err)
	default:
		return nil, err
	}
	m.beExaminedWith(cfg)
	m.start(ctx, func(ctx context.Context) (err error) {
		for agent == nil {
			if !await.Pause(ctx, enrolPause) {
				return nil
			}
			if agent, err = m.openOwnAgent(ctx, cfg, host.PoolID); err != nil && ctx.Err() == nil && domain.KindOf(err) != domain.Unavailable {
				return err
			}
		}
		return ownAgent(agent, host.exit, func() {
			m.Log.Warn("this master's own host was removed; it joins again at the next start, unless that has --no-agent", "host", agent.HostID())
		})(ctx)
	})
	return hostIDs, nil
}
