package daemon

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"serviced/coordinator"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/pki"
	"serviced/internal/rpc"
	"serviced/node"
)

// HostOptions say how an agent treats its host.
type HostOptions struct {
	AllowProcesses bool
	// NoDocker leaves the engine alone, so that only processes run.
	NoDocker bool
	// HandOver stops the host's instances when the agent stops, as when the machine is shutting down.
	HandOver bool
	Ports    Ports
	// VolumesDir and MinFree are empty for the default.
	VolumesDir string
	MinFree    domain.Bytes
	Hardware   node.Hardware
	Containers node.ContainerOptions
	// PoolID is the pool that a master's own host joins. It is empty for that of the master's token, or the default.
	PoolID string
}

// Ports are those of a host's gateway.
type Ports struct {
	// Mesh is 0 for the default.
	Mesh uint16
	// HTTP and HTTPS are 0 for none.
	HTTP, HTTPS uint16
}

func (o HostOptions) exit() node.Exit {
	if o.HandOver || machineIsStopping() {
		return node.ExitHandOver
	}
	return node.ExitRestart
}

func machineIsStopping() bool {
	if _, err := os.Stat("/run/systemd/system"); err != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	state, _ := exec.CommandContext(ctx, "systemctl", "is-system-running").Output() // it fails for any state but "running"
	return strings.TrimSpace(string(state)) == "stopping"
}

func (p *process) agentDir() string { return filepath.Join(p.DataDir, "agent") }

func (p *process) agentConfig(options HostOptions) node.Config {
	network := node.Network{MeshPort: options.Ports.Mesh, HTTPPort: options.Ports.HTTP, HTTPSPort: options.Ports.HTTPS}
	if ip, _ := p.bound(); ip.IsLoopback() {
		network.Loopback = ip.String()
	} else if network.MeshPort == 0 {
		network.MeshPort = DefaultMeshPort
	}
	return node.Config{
		DataDir: p.agentDir(), VolumesDir: options.VolumesDir, MinFree: options.MinFree, Name: p.Name, Version: p.Version, Address: p.address,
		Docker: !options.NoDocker, Processes: options.AllowProcesses, Network: network, Hardware: options.Hardware, Containers: options.Containers,
		Server: p.server, Metrics: p.metrics, Log: p.Log,
	}
}

// AgentOptions say how an agent finds its cluster.
type AgentOptions struct {
	// Join is a token, which is needed only once.
	Join string
	// ZooKeeper and ZooKeeperTLS replace what masters give.
	ZooKeeper    []string
	ZooKeeperTLS TLSChange
	// MayDropTLS lets the host follow masters back from TLS to plain ZooKeeper.
	MayDropTLS bool
	// AwaitKeyFile has a machine that has neither joined nor a token wait for `host register`, rather than fail.
	AwaitKeyFile bool
}

// Agent runs an agent until ctx ends.
func Agent(ctx context.Context, options Options, host HostOptions, cluster AgentOptions) error {
	for {
		life, end := context.WithCancelCause(ctx)
		err := runAgent(life, end, options, host, cluster)
		if end(nil); err != nil || ctx.Err() != nil || !errors.Is(context.Cause(life), errKeyFileCame) {
			return err
		}
	}
}

// runAgent runs an agent until ctx ends, and ends that itself when a key file comes.
func runAgent(ctx context.Context, end context.CancelCauseFunc, options Options, host HostOptions, cluster AgentOptions) error {
	exit := func() node.Exit {
		if errors.Is(context.Cause(ctx), errKeyFileCame) {
			return node.ExitRestart
		}
		return host.exit()
	}
	return run(ctx, options, func(ctx context.Context, p *process) error {
		cfg := p.agentConfig(host)
		cfg.MayDropTLS = cluster.MayDropTLS
		cfg.Coordinator = func(directory rpc.Directory) (coordinator.Backend, error) {
			own := cluster.ZooKeeperTLS
			if own.Cert != "" && own.CA == "" && directory.ZooKeeperTLS.CA == "" {
				p.Log.Warn("--zk-cert does nothing until the masters speak TLS to ZooKeeper")
				own = TLSChange{}
			}
			access, err := zooKeeperAccess{directory.ZooKeeper, directory.ZooKeeperTLS}.with(cluster.ZooKeeper, own)
			if err != nil {
				return nil, err
			}
			return access.open(time.Duration(directory.SessionTimeoutMillis)*time.Millisecond, p.Log)
		}
		var err error
		if len(cluster.ZooKeeper) > 0 {
			_, err = zooKeeperAccess{ZooKeeper: cluster.ZooKeeper}.open(0, nil)
		}
		if err == nil && cluster.Join != "" {
			cfg.Invitation, err = invitation(cluster.Join)
		}
		if err == nil {
			err = p.takeKeyFile(ctx, cfg)
		}
		if err == nil && cluster.AwaitKeyFile && cluster.Join == "" {
			err = p.awaitRegistration(ctx, cfg)
		}
		if err != nil {
			return err
		}
		agent, err := node.Open(ctx, cfg)
		if err != nil {
			return err
		}
		p.beExamined(agent.HostID(), cfg)
		p.serve(ctx)
		p.start(ctx, shrinkAgent, func(ctx context.Context) error { return agent.Run(ctx, exit) }, func(ctx context.Context) error {
			select {
			case <-agent.Online():
				p.Log.Info("the agent is ready", "host", agent.HostID(), "listen", p.listener.Addr().String())
			case <-ctx.Done():
			}
			return nil
		}, func(ctx context.Context) error {
			if p.awaitKeyFile(ctx, joinedLook) {
				end(errKeyFileCame)
			}
			return nil
		})
		return nil
	})
}

func invitation(text string) (*node.Invitation, error) {
	token, err := pki.ParseToken(text)
	if err != nil {
		return nil, err
	}
	return &node.Invitation{Masters: token.Masters, Pins: token.Pins, Join: func(ctx context.Context, request rpc.HostJoin) (*rpc.HostWelcome, error) {
		masters := rpc.NewJoiner(token)
		defer masters.Close()
		request.Secret = token.Secret
		return masters.JoinHost(ctx, request)
	}}, nil
}

// openOwnAgent makes an agent in the master's own process. It shares the master's port and coordinator, and needs no token.
// A pool that is named for it is added if need be.
func (m *master) openOwnAgent(ctx context.Context, cfg node.Config, poolID string) (*node.Agent, error) {
	cfg.LocalMaster = m.localAddress()
	cfg.Address = func([]string) string { return m.store.Self().Address }
	cfg.Coordinator = func(rpc.Directory) (coordinator.Backend, error) { return m.backend, nil }
	cfg.Invitation = &node.Invitation{
		Standing: !m.invited && len(m.state.ZooKeeper) > 0, // the embedded coordinator has no tokens
		Pins:     func(ca []byte) bool { return bytes.Equal(ca, m.state.Cluster.CA.Cert) },
		Join: func(ctx context.Context, request rpc.HostJoin) (*rpc.HostWelcome, error) {
			if poolID != "" {
				if _, err := m.facade.Pools.Add(ctx, api.NewPool{ID: poolID}); err != nil && domain.KindOf(err) != domain.Conflict {
					return nil, err
				}
			}
			welcome, err := m.facade.Members.Enroll(ctx, cmp.Or(poolID, m.state.PoolID), request)
			if domain.KindOf(err) == domain.NotFound { // its pool has been removed since
				return m.facade.Members.Enroll(ctx, domain.DefaultPool, request)
			}
			return welcome, err
		},
	}
	return node.Open(ctx, cfg)
}

// ownAgent is the part that runs such an agent. The master carries on if the host is removed.
func ownAgent(agent *node.Agent, exit func() node.Exit, removed func()) func(context.Context) error {
	return func(ctx context.Context) error {
		err := agent.Run(ctx, exit)
		if errors.Is(err, node.ErrRemoved) {
			removed()
			return nil
		}
		return err
	}
}
