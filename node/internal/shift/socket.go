package shift

import (
	"context"
	"fmt"
	"net"

	"serviced/internal/rpc"
	"serviced/node/internal/instance"
	"serviced/node/internal/sockpath"
)

// ServeRelay is the agent's part: it passes an instance's calls on to the masters until stop is called.
func ServeRelay(dir instance.Dir, key string, masters rpc.Relay) (stop func(), err error) {
	listener, err := sockpath.Listen(dir.RelaySocket())
	if err != nil {
		return nil, fmt.Errorf("make the worker's socket: %w", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	serve(ctx, listener, rpc.RelayHandler(key, masters))
	return stop, nil
}

// DialRelay is the supervisor's way to the masters.
func DialRelay(dir instance.Dir) rpc.Relay {
	return rpc.NewRelay(func(ctx context.Context) (net.Conn, error) {
		conn, err := sockpath.Dial(ctx, dir.RelaySocket())
		if err != nil {
			return nil, fmt.Errorf("the host's agent does not answer: %w", err)
		}
		return conn, nil
	})
}
