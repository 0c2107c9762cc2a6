package gateway

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"serviced/node/internal/vip"
)

// handBack is how long virtual IPs stay bound after the gateway has stopped renewing them, for the agent to adopt.
const handBack = 10 * time.Second

var errNoAgent = errors.New("the agent is away")

// keeper holds the virtual IPs that an agent left bound when it went to restart.
// Nothing confirms its right to them, so it lets go of any that another machine claims.
type keeper struct {
	hostID string
	log    *slog.Logger
	stop   func() // nil unless it keeps them
}

func (k *keeper) keeping() bool { return k.stop != nil }

func (k *keeper) set(keep bool) {
	switch {
	case keep == k.keeping():
	case keep:
		k.stop = k.start()
	default:
		k.stop()
		k.stop = nil
	}
}

func (k *keeper) start() (stop func()) {
	k.log.Info("keeping the host's virtual IPs until the agent is back")
	addresses := vip.New(vip.Config{
		HostID: k.hostID, Confirm: func(context.Context, int32) error { return errNoAgent }, Changed: func() {}, Log: k.log,
	})
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		addresses.Run(ctx, func() time.Duration { return handBack })
	}()
	return func() {
		cancel()
		<-stopped
	}
}
