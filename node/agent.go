// Package node is the agent: it joins a cluster, follows its host's work, runs it and reports back.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"serviced/coordinator"
	"serviced/domain"
	"serviced/internal/monitor"
	"serviced/internal/rpc"
	"serviced/node/internal/driver/docker"
	"serviced/node/internal/runner"
	"serviced/node/internal/shipper"
)

const (
	noticePatience   = 3 * time.Second
	handOverPatience = 45 * time.Second
)

// ErrRemoved ends the agent of a host that an operator has removed.
var ErrRemoved = errors.New("this host was removed from the cluster; to join again, start the agent with a new token")

// Config is what an agent needs.
type Config struct {
	DataDir string
	// VolumesDir is by default below DataDir.
	VolumesDir string
	// MinFree is the space that a disk of volumes must keep free. It is 0 for the default.
	MinFree domain.Bytes
	Name    string
	Version string
	// Address is where masters reach the agent, given where it reaches them.
	Address func(masters []string) string
	// Docker says to use the engine in DOCKER_HOST, and Processes that services with no image may run.
	Docker, Processes bool
	Network           Network
	Hardware          Hardware
	Containers        ContainerOptions
	// SharesMachine is set if other hosts run in this process. Each then counts only what its own instances use.
	SharesMachine bool
	// Invitation is used if the host is not a member when the agent starts. It may be nil.
	Invitation *Invitation
	// LocalMaster is the address of a master in the same process, if there is one.
	LocalMaster string
	Coordinator func(rpc.Directory) (coordinator.Backend, error)
	// MayDropTLS lets the host follow masters back from TLS to plain ZooKeeper.
	MayDropTLS bool
	Server     *rpc.Server
	// Metrics may be nil, and the host then exports none.
	Metrics *monitor.Registry
	Log     *slog.Logger
}

// ContainerOptions are what an operator wants of a host's new containers. The zero value has the defaults.
type ContainerOptions struct {
	DNS        []string
	LogDriver  string
	LogOptions map[string]string
}

// Hardware is what an operator says of a host.
type Hardware struct {
	CPUClass int
	// FindCards says to look for the host's cards. Without it, it has just Cards.
	FindCards bool
	Cards     []domain.InstalledCard
}

// Invitation is a way into a cluster.
type Invitation struct {
	Masters []string
	// Pins reports whether it is to the cluster that has this CA.
	Pins func(ca []byte) bool
	Join func(context.Context, rpc.HostJoin) (*rpc.HostWelcome, error)
	// Standing is set if no operator gave it for this start. It then never makes
	// a host that the cluster has forgotten join again, which would stop its instances.
	Standing bool
}

// Exit is what becomes of a host's instances when its agent ends.
type Exit int

// The ways to end.
const (
	ExitRestart  Exit = iota // they run on, and the cluster waits a minute for the agent
	ExitHandOver             // they stop, and start elsewhere at once
	ExitCleanUp              // they are removed, and start again with the agent
)

// Agent is one host's agent.
type Agent struct {
	member   *membership
	uplink   *uplink
	runner   *runner.Runner
	network  *network
	data     *data
	images   *imageHost
	shipper  *shipper.Shipper
	gauge    *gauge
	exporter exporter
	renewer  *renewer
	log      *slog.Logger
}

// served is what masters call.
type served struct {
	*runner.Runner
	*data
}

var _ rpc.WholeAgent = served{}

// ProbeDocker says why containers cannot be run on the engine in DOCKER_HOST, if they cannot.
func ProbeDocker(ctx context.Context) error { return docker.Probe(ctx) }

// Open makes an agent. It joins the cluster if the data directory shows that the host has not.
func Open(ctx context.Context, cfg Config) (*Agent, error) {
	member, err := openMembership(ctx, cfg)
	if err != nil {
		return nil, err
	}
	address := cmp.Or(member.NATAddress, cfg.Address(member.Directory.Masters))
	a := &Agent{member: member, uplink: newUplink(member, machineID(cfg.DataDir, address), cfg.Coordinator, cfg.Log), log: cfg.Log}
	supervisors, err := runner.NewCopies(cfg.DataDir)
	if err != nil {
		return nil, err
	}
	if a.network, err = newNetwork(cfg, a.uplink, address, supervisors); err != nil {
		return nil, err
	}
	a.renewer = openRenewer(member, a.network.usePapers)
	if a.data, err = openData(cfg, a.uplink); err != nil {
		return nil, err
	}
	a.images = newImageHost(member, cfg)
	if a.shipper, err = openShipper(cfg, member); err != nil {
		return nil, err
	}
	a.runner, err = runner.New(runner.Config{
		ClusterID: member.ClusterID, HostID: member.HostID, Name: cfg.Name, Address: address, Version: cfg.Version,
		DataDir: cfg.DataDir, Docker: cfg.Docker, Processes: cfg.Processes, Network: a.network, Volumes: a.data.volumes, Images: a.images,
		Copies: supervisors, Journals: a.shipper, Masters: member.masters, CPUClass: cfg.Hardware.CPUClass, FindCards: cfg.Hardware.FindCards, Cards: cfg.Hardware.Cards, Log: cfg.Log,
		API: member.masters, Containers: docker.Options(cfg.Containers),
	}, a.uplink)
	if err != nil {
		return nil, err
	}
	a.data.takeOrders(a.runner)
	a.gauge, a.exporter = newGauge(cfg, a.runner, member.masters), exporter{agent: a, cfg: cfg, who: member.identity}
	cfg.Server.AddAgent(member.creds, member.HostID, served{a.runner, a.data})
	if cfg.Docker {
		cfg.Server.AddImages(member.HostID, a.images)
	}
	return a, nil
}

// HostID is the ID of the agent's host.
func (a *Agent) HostID() string { return a.member.HostID }

// Online closes once the cluster first sees the host as alive.
func (a *Agent) Online() <-chan struct{} { return a.uplink.online }

// Run works until ctx ends, and then leaves in the way that exit says.
func (a *Agent) Run(ctx context.Context, exit func() Exit) error {
	defer a.member.masters.Close()
	defer a.shipLogs(ctx)()
	// Leaving takes both the uplink and the runner, so they outlast ctx.
	lasting := context.WithoutCancel(ctx)
	working, stop := context.WithCancel(lasting)
	a.network.start(working)
	var parts sync.WaitGroup
	failed := make(chan error, 2)
	parts.Go(func() { failed <- a.uplink.run(working) })
	parts.Go(func() { failed <- a.runner.Run(working) })
	parts.Go(func() { a.data.takeStock(working) })
	parts.Go(func() { a.images.sweep(working) })
	parts.Go(func() { a.gauge.run(working) })
	parts.Go(func() { a.exporter.run(working) })
	parts.Go(func() { a.renewer.run(working, a.network.trouble("cannot renew the host's certificate")) })
	parts.Go(func() {
		a.member.followZooKeeper(working, a.network.routed, a.network.trouble("cannot take on the masters' TLS settings for ZooKeeper"))
	})
	// Orders end first, while the runner can still resume what they have paused.
	obeying, stopObeying := context.WithCancel(lasting)
	var custody sync.WaitGroup
	custody.Go(func() { a.data.custodian.Run(obeying) })

	var err error
	how := ExitCleanUp
	select {
	case err = <-failed:
		stopObeying()
		a.network.leave(lasting, how)
	case <-ctx.Done():
		stopObeying()
		how = exit()
		a.network.leave(lasting, how)
		a.announce(lasting, how)
	}
	custody.Wait()
	stop()
	parts.Wait()
	a.network.wait()
	if how == ExitRestart || err != nil && !errors.Is(err, ErrRemoved) {
		return err
	}
	cleaning, cancel := context.WithTimeout(lasting, handOverPatience)
	defer cancel()
	if stopErr := a.network.Stop(cleaning); stopErr != nil {
		a.log.Warn("cannot clear the host's gateway away", "error", stopErr)
	}
	if how == ExitHandOver {
		return nil
	}
	if stopErr := a.runner.StopAll(cleaning); stopErr != nil {
		return errors.Join(err, fmt.Errorf("cannot stop all of the host's instances; start the agent again to finish that: %w", stopErr))
	}
	if errors.Is(err, ErrRemoved) {
		return errors.Join(err, a.network.forget(), a.renewer.forget(), a.member.forget())
	}
	return nil
}

func (a *Agent) announce(ctx context.Context, how Exit) {
	notice, patience := domain.LeavingRestart, noticePatience
	switch how {
	case ExitCleanUp:
		return
	case ExitHandOver:
		notice, patience = domain.LeavingShutdown, handOverPatience
		a.log.Info("stopping the host's instances and handing them over")
	case ExitRestart:
		a.log.Info("leaving the host's instances running; they move unless the agent is back within a minute")
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := a.runner.Leave(ctx, notice); err != nil {
		a.log.Warn("cannot tell the cluster that the agent is leaving, so the host will count as silent", "error", err)
	}
}
