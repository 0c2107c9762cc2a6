package daemon

import (
	"context"
	"fmt"
	"path/filepath"
	"strconv"

	"serviced/domain"
	"serviced/node"
)

// Server runs a master until ctx ends, and beside it an agent unless host is nil.
func Server(ctx context.Context, options Options, cluster MasterOptions, host *HostOptions) error {
	return run(ctx, options, func(ctx context.Context, p *process) error {
		m, err := p.startMaster(ctx, cluster)
		if err != nil {
			return err
		}
		var hostIDs []string
		if host != nil {
			agent, err := m.openOwnAgent(ctx, p.agentConfig(*host))
			if err != nil {
				return err
			}
			hostIDs = append(hostIDs, agent.HostID())
			p.start(ctx, m.ownAgent(agent, host.exit))
		}
		m.awaitReady(ctx, hostIDs...)
		if err := m.keepAdminFile(ctx); err != nil {
			return err
		}
		p.Log.Info("the master is serving", "address", m.store.Self().Address, "coordinator", m.store.Coordinator(), "config", p.adminFile())
		return nil
	})
}

// DevOptions describe a cluster in one process.
type DevOptions struct {
	Hosts int
	// Runtime is empty to use Docker if it answers.
	Runtime domain.Runtime
	// Ready is called once clients can connect.
	Ready func(DevCluster)
}

// DevCluster is a cluster that is ready.
type DevCluster struct {
	Address   string
	AdminFile string
	Runtime   domain.Runtime
	// NoDocker says why Docker was not chosen, if it might have been.
	NoDocker error
}

// Dev runs a master and several agents until ctx ends, and then removes their instances. The cluster's state stays.
func Dev(ctx context.Context, options Options, dev DevOptions) error {
	return run(ctx, options, func(ctx context.Context, p *process) error {
		cluster, err := chooseRuntime(ctx, dev.Runtime)
		if err != nil {
			return err
		}
		// The file says that the cluster is ready, so it must not outlast it.
		if err := p.removeAdminFile(); err != nil {
			return err
		}
		p.onClose(p.removeAdminFile)
		m, err := p.startMaster(ctx, MasterOptions{})
		if err != nil {
			return err
		}
		hostIDs, err := m.startDevHosts(ctx, dev.Hosts, cluster.Runtime)
		if err != nil {
			return err
		}
		m.awaitReady(ctx, hostIDs...)
		if err := m.keepAdminFile(ctx); err != nil {
			return err
		}
		cluster.Address, cluster.AdminFile = m.store.Self().Address, p.adminFile()
		dev.Ready(cluster)
		return nil
	})
}

func chooseRuntime(ctx context.Context, asked domain.Runtime) (DevCluster, error) {
	if asked == domain.RuntimeProcess {
		return DevCluster{Runtime: asked}, nil
	}
	switch err := node.ProbeDocker(ctx); {
	case err == nil:
		return DevCluster{Runtime: domain.RuntimeDocker}, nil
	case asked == domain.RuntimeDocker:
		return DevCluster{}, fmt.Errorf("%w\nWith --runtime process, services that have no image run without it", err)
	default:
		return DevCluster{Runtime: domain.RuntimeProcess, NoDocker: err}, nil
	}
}

func (m *master) startDevHosts(ctx context.Context, count int, runtime domain.Runtime) (hostIDs []string, err error) {
	var agents []func(context.Context) error
	for i := range count {
		cfg := m.agentConfig(HostOptions{AllowProcesses: true})
		cfg.Name = "dev-" + strconv.Itoa(i+1)
		cfg.DataDir, cfg.Docker, cfg.Log = filepath.Join(m.DataDir, "hosts", cfg.Name), runtime == domain.RuntimeDocker, m.Log.With("agent", cfg.Name)
		agent, err := m.openOwnAgent(ctx, cfg)
		if err != nil {
			return nil, err
		}
		hostIDs = append(hostIDs, agent.HostID())
		agents = append(agents, m.ownAgent(agent, func() node.Exit { return node.ExitCleanUp }))
	}
	m.start(ctx, agents...)
	return hostIDs, nil
}
