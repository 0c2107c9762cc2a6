package shift

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"

	"serviced/internal/rpc"
	"serviced/node/internal/instance"
	"serviced/node/internal/sockpath"
)

// ServeRelay is the agent's part: it passes an instance's calls on to the masters until stop is called.
// It replaces the socket of an earlier agent, and leaves its own for the removal of the directory.
func ServeRelay(dir instance.Dir, key string, masters rpc.Relay) (stop func(), err error) {
	if err := os.Remove(dir.RelaySocket()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("replace the worker's socket: %w", err)
	}
	listener, err := sockpath.With(dir.RelaySocket(), func(_ context.Context, network, address string) (*net.UnixListener, error) {
		return net.ListenUnix(network, &net.UnixAddr{Net: network, Name: address})
	})
	if err != nil {
		return nil, fmt.Errorf("make the worker's socket: %w", err)
	}
	listener.SetUnlinkOnClose(false) // by then its address may name another's socket
	ctx, stop := context.WithCancel(context.Background())
	serve(ctx, listener, rpc.RelayHandler(key, masters))
	return stop, nil
}

// DialRelay is the supervisor's way to the masters.
func DialRelay(dir instance.Dir) rpc.Relay {
	return rpc.NewRelay(func(ctx context.Context) (net.Conn, error) {
		conn, err := sockpath.With(dir.RelaySocket(), func(_ context.Context, network, address string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, address)
		})
		if err != nil {
			return nil, fmt.Errorf("the host's agent does not answer: %w", err)
		}
		return conn, nil
	})
}
