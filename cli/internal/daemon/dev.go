package daemon

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"path/filepath"
	"strconv"

	"serviced/dao/history"
	"serviced/domain"
	"serviced/facade"
	"serviced/internal/rpc"
	"serviced/node"
)

// MaxDevHosts is the most hosts that one process runs.
const MaxDevHosts = 100

// DevOptions describe a cluster in one process.
type DevOptions struct {
	// Hosts is 0 for as many as last time.
	Hosts int
	// Runtime is empty to use Docker if it answers.
	Runtime domain.Runtime
	// Ports are those of the first host, which alone serves virtual hosts and public ports.
	Ports Ports
	// Hardware is that of every host, but cards that are found go to the first alone.
	Hardware node.Hardware
	// History needs only its limits and its Elasticsearch.
	History history.Config
	// SignIn asks for a link that signs a browser in.
	SignIn bool
	// Ready is called once clients can connect.
	Ready func(DevCluster)
}

// DevCluster is a cluster that is ready.
type DevCluster struct {
	Hosts     int
	Address   string
	AdminFile string
	Runtime   domain.Runtime
	// SignInURL is good once. It is empty unless it was asked for.
	SignInURL string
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
		m, err := p.startMaster(ctx, MasterOptions{Dev: true, History: dev.History})
		if err != nil {
			return err
		}
		// The file says that the cluster is ready, so it must not outlast it.
		if err := p.removeAdminFile(); err != nil {
			return err
		}
		p.onClose(p.removeAdminFile)
		earlier := p.earlierDevHosts()
		cluster.Hosts = cmp.Or(dev.Hosts, earlier, 1)
		hostIDs, err := m.startDevHosts(ctx, max(cluster.Hosts, earlier), cluster.Runtime, dev)
		if err != nil {
			return err
		}
		m.awaitReady(ctx, hostIDs...)
		if err := m.facade.Pools.Preset(ctx, domain.DefaultPool, domain.Permissions{Processes: true}); err != nil {
			return err
		}
		for _, surplus := range hostIDs[cluster.Hosts:] {
			if _, err := m.facade.Hosts.Remove(ctx, surplus); err != nil {
				return err
			}
		}
		if err := m.keepAdminFile(ctx); err != nil {
			return err
		}
		cluster.Address, cluster.AdminFile = m.store.Self().Address, p.adminFile()
		if dev.SignIn {
			if cluster.SignInURL, err = m.signInURL(ctx); err != nil {
				m.Log.Warn("cannot make a sign-in link; try `serviced ui`", "error", err)
			}
		}
		dev.Ready(cluster)
		return nil
	})
}

func (m *master) signInURL(ctx context.Context) (string, error) {
	admin, err := m.facade.Access.Bearer(ctx, m.state.Cluster.Key.AdminToken())
	if err != nil {
		return "", err
	}
	link, err := m.facade.Access.Link(facade.As(ctx, admin))
	if err != nil {
		return "", err
	}
	origin := url.URL{Scheme: "https", Host: m.localAddress()}
	if rpc.IsLoopback(origin.Hostname()) {
		origin.Scheme = "http"
	}
	return origin.String() + link.Path, nil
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

func devHostName(i int) string { return "dev-" + strconv.Itoa(i+1) }

func (p *process) devHostDir(i int) string { return filepath.Join(p.DataDir, "hosts", devHostName(i)) }

func (p *process) earlierDevHosts() int {
	count := MaxDevHosts
	for count > 0 && !node.HasJoined(p.devHostDir(count-1)) {
		count--
	}
	return count
}

func (m *master) startDevHosts(ctx context.Context, count int, runtime domain.Runtime, dev DevOptions) (hostIDs []string, err error) {
	var agents []func(context.Context) error
	for i := range count {
		cfg := m.agentConfig(HostOptions{AllowProcesses: true, Ports: dev.Ports, Hardware: dev.Hardware})
		cfg.Network.MeshPort, cfg.Network.InProcess, cfg.Network.NoEdge = 0, true, i > 0
		cfg.Hardware.FindCards = dev.Hardware.FindCards && i == 0 // a real card must not be given out twice
		cfg.Name, cfg.SharesMachine = devHostName(i), true
		cfg.DataDir, cfg.Docker, cfg.Log = m.devHostDir(i), runtime == domain.RuntimeDocker, m.Log.With("agent", cfg.Name)
		agent, err := m.openOwnAgent(ctx, cfg, "")
		if err != nil {
			return nil, err
		}
		if i == 0 { // they are all one machine
			m.beExaminedWith(cfg)
		}
		hostIDs = append(hostIDs, agent.HostID())
		agents = append(agents, ownAgent(agent, func() node.Exit { return node.ExitCleanUp }, func() {}))
	}
	m.start(ctx, agents...)
	return hostIDs, nil
}
