// Package examine gathers the facts of one machine for a checkup.
package examine

import (
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"serviced/coordinator"
	"serviced/internal/checkup"
	"serviced/internal/pki"
)

const (
	// patience is under the time for which a master waits for a reply.
	patience     = 8 * time.Second
	dialPatience = 3 * time.Second
	maxTargets   = 64
)

// Machine says which parts a machine has.
type Machine struct {
	DataDir string
	// VolumesDir is empty if it keeps none.
	VolumesDir string
	// Docker is set if it is to run containers, and Processes if it may do without.
	Docker, Processes bool
	// Coordinator may be nil.
	Coordinator coordinator.Backend
	Certificate pki.Term
	// Wanted are the ports that its daemon has yet to listen on, each by the flag that sets it.
	Wanted []checkup.Target
}

// Examine tries each part at once. It changes nothing.
func (m Machine) Examine(ctx context.Context, request checkup.Request) checkup.Facts {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	facts := checkup.Facts{Began: time.Now(), Unsynchronised: unsynchronised(), Certificate: m.Certificate, Taken: taken(ctx, m.Wanted)}
	var (
		parts   sync.WaitGroup
		own     member
		engine  engineFacts
		blocked []checkup.Failure
	)
	targets := request.Targets[:min(len(request.Targets), maxTargets)]
	parts.Go(func() { facts.Unreachable = unreachable(ctx, targets) })
	parts.Go(func() {
		facts.ZooKeeper = inspect(ctx, m.Coordinator, request.Thorough)
		own = ownServer(ctx, facts.ZooKeeper)
		blocked = unreachable(ctx, own.fellows)
	})
	if m.Docker {
		parts.Go(func() { engine = askEngine(ctx) })
		facts.Engine = &engine.Engine
	}
	parts.Wait()
	engine.Optional, facts.OwnServer = m.Processes, checkup.JudgedSettings(own.config)
	facts.Tried, facts.Unreachable = len(targets)+len(own.fellows), append(facts.Unreachable, blocked...)
	facts.Disks = measure([]checkup.Disk{
		{Use: "the data directory", Path: m.DataDir}, {Use: "the volumes' directory", Path: m.VolumesDir},
		{Use: "the engine's directory", Path: engine.dir}, {Use: "ZooKeeper's directory", Path: own.config["dataDir"]},
	})
	facts.Ended = time.Now()
	return facts
}

// unreachable only connects, and sends nothing.
func unreachable(ctx context.Context, targets []checkup.Target) (failures []checkup.Failure) {
	errs := make([]error, len(targets))
	var calls sync.WaitGroup
	for i, target := range targets {
		calls.Go(func() {
			conn, err := (&net.Dialer{Timeout: dialPatience}).DialContext(ctx, "tcp", target.Address)
			if errs[i] = err; err == nil {
				_ = conn.Close()
			}
		})
	}
	calls.Wait()
	for i, err := range errs {
		if err != nil && (!targets[i].Idle || !errors.Is(err, syscall.ECONNREFUSED)) {
			failures = append(failures, checkup.Failure{Target: targets[i], Why: cause(err)})
		}
	}
	return failures
}

func taken(ctx context.Context, wanted []checkup.Target) (failures []checkup.Failure) {
	for _, port := range wanted {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", port.Address)
		if err != nil {
			failures = append(failures, checkup.Failure{Target: port, Why: cause(err)})
			continue
		}
		_ = listener.Close()
	}
	return failures
}

// cause leaves out the addresses, so that one trouble reads the same on every machine.
func cause(err error) string {
	if os.IsTimeout(err) {
		return "no answer"
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err.Error()
}
