package daemon

import "context"

// Server runs a master until ctx ends, and beside it an agent unless host is nil.
func Server(ctx context.Context, options Options, cluster MasterOptions, host *HostOptions) error {
	return run(ctx, options, func(ctx context.Context, p *process) error {
		m, err := p.startMaster(ctx, cluster)
		if err != nil {
			return err
		}
		var hostIDs []string
		if host != nil {
			agent, err := m.openOwnAgent(ctx, p.agentConfig(*host), host.PoolID)
			if err != nil {
				return err
			}
			m.beExaminedWith(p.agentConfig(*host))
			hostIDs = append(hostIDs, agent.HostID())
			p.start(ctx, ownAgent(agent, host.exit, func() {
				p.Log.Warn("this master's own host was removed; it joins again at the next start, unless that has --no-agent", "host", agent.HostID())
			}))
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
