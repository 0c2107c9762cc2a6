//go:build sim

package node

import (
	"context"
	"sync"

	"serviced/domain"
	"serviced/internal/rpc"
	"serviced/node/internal/runner"
	"serviced/node/internal/selfcopy"
)

// Edges is what the simulation puts around an agent's uplink and runner.
type Edges struct {
	// Machine differs with each boot.
	Machine  string
	Platform *runner.Platform
	Volumes  runner.Volumes
	Copies   *selfcopy.Store
	Hello    func(ctx context.Context, hostID string) (*rpc.Greeting, error)
	Spec     func(ctx context.Context, hostID string, request domain.SpecRequest) (*domain.InstanceSpec, error)
}

type simulatedUplink struct {
	*uplink
	edges Edges
}

func (u simulatedUplink) Spec(ctx context.Context, request domain.SpecRequest) (*domain.InstanceSpec, error) {
	return u.edges.Spec(ctx, u.member.HostID, request)
}

// RunSimulated is Open and Run for an agent that has only its membership, its uplink and its runner.
// With ExitCleanUp it ends without a word, and removes nothing.
func RunSimulated(ctx context.Context, cfg Config, edges Edges, exit func() Exit) error {
	member, err := openMembership(ctx, cfg)
	if err != nil {
		return err
	}
	member.hello = func(ctx context.Context) (*rpc.Greeting, error) { return edges.Hello(ctx, member.HostID) }
	a := &Agent{member: member, uplink: newUplink(member, edges.Machine, cfg.Coordinator, cfg.Log), log: cfg.Log}
	a.runner, err = runner.New(runner.Config{
		ClusterID: member.ClusterID, HostID: member.HostID, Name: cfg.Name, Address: cfg.Address(nil), DataDir: cfg.DataDir,
		Docker: true, Volumes: edges.Volumes, Copies: edges.Copies, Platform: edges.Platform, Log: cfg.Log,
	}, simulatedUplink{a.uplink, edges})
	if err != nil {
		return err
	}
	var parts sync.WaitGroup
	defer parts.Wait()
	working, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	failed := make(chan error, 2)
	parts.Go(func() { failed <- a.uplink.run(working) })
	parts.Go(func() { failed <- a.runner.Run(working) })
	select {
	case err = <-failed:
	case <-ctx.Done():
		a.announce(working, exit())
	}
	return err
}
