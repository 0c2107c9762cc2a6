package node

import (
	"context"
	"errors"
	"time"

	"serviced/coordinator"
	"serviced/coordinator/zookeeper"
	"serviced/internal/await"
	"serviced/internal/pki"
	"serviced/internal/rpc"
)

const moveRetry = 3 * time.Second

var errDropsTLS = errors.New("a master uses no TLS, and a host never gives it up unasked; " +
	"start that master with --zk-ca, or this agent once with --zk-ca ''")

// move is a way to the coordinator that has been seen to work from this host.
type move struct {
	directory rpc.Directory
	backend   coordinator.Backend
}

// mover is a backend that can take its sessions over to another's servers.
type mover interface{ MoveTo(coordinator.Backend) }

var _ mover = (*zookeeper.Backend)(nil)

// followZooKeeper takes on the masters' TLS settings while the old ones still work, so that the host is never silent.
// Settings change only when a master starts, so it asks when routed says that the host has turned to another.
func (m *membership) followZooKeeper(ctx context.Context, routed await.Signal, trouble func(error)) {
	if m.cfg.LocalMaster != "" { // it shares that master's backend
		return
	}
	var again <-chan time.Time
	for {
		select {
		case <-routed:
		case <-again:
		case <-ctx.Done():
			return
		}
		again = time.After(moveRetry)
		greeting, err := m.hello(ctx)
		if err != nil || !greeting.Sure || greeting.Unknown {
			continue
		}
		switch own, theirs := *m.zooKeeperTLS.Load(), greeting.Directory.ZooKeeperTLS; {
		case own == theirs:
			again = nil
		case m.dropsTLS(own, theirs):
			err = errDropsTLS
		default:
			err = m.offerMove(ctx, greeting.Directory)
		}
		if ctx.Err() == nil {
			trouble(err)
		}
	}
}

func (m *membership) dropsTLS(from, to pki.ClientTLS) bool {
	return from.CA != "" && to.CA == "" && !m.cfg.MayDropTLS
}

// offerMove tries the directory's settings, and hands them to the uplink.
func (m *membership) offerMove(ctx context.Context, directory rpc.Directory) error {
	backend, err := m.cfg.Coordinator(directory)
	if err != nil {
		return err
	}
	trial, cancel := context.WithTimeout(ctx, moveRetry)
	defer cancel()
	session, err := backend.Connect(trial, coordinator.Identity{Name: "trial"})
	if err != nil {
		return err
	}
	session.Close()
	select {
	case m.moves <- move{directory, backend}:
	case <-time.After(moveRetry): // the uplink has no session to move
	case <-ctx.Done():
	}
	return nil
}

// move is for the uplink, whose session is on that backend.
func (m *membership) move(backend coordinator.Backend, to move) {
	m.learn(to.directory, m.Epoch, m.WorkVersion)
	if able, ok := backend.(mover); ok {
		m.cfg.Log.Info("moving to ZooKeeper with the masters' new TLS settings", "zookeeper", to.backend.String())
		able.MoveTo(to.backend)
	}
}
