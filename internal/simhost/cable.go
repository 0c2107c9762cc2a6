package simhost

import (
	"context"
	"errors"
	"net"
	"sync"
)

var errUnplugged = errors.New("the simulated host is unplugged")

// cable carries a host's one connection to ZooKeeper.
type cable struct {
	mu   sync.Mutex
	conn net.Conn
	out  bool
}

func (c *cable) dial(ctx context.Context, network, address string) (net.Conn, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.out {
		return nil, errUnplugged
	}
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	c.conn = conn
	return conn, err
}

// Unplug breaks the host's connection to ZooKeeper, and lets it make no other. Its session is not closed, and so lasts until it expires.
func (h *Host) Unplug() {
	h.cable.mu.Lock()
	defer h.cable.mu.Unlock()
	if h.cable.out = true; h.cable.conn != nil {
		_ = h.cable.conn.Close()
	}
}

// Plug lets the host's next try to connect succeed.
func (h *Host) Plug() {
	h.cable.mu.Lock()
	defer h.cable.mu.Unlock()
	h.cable.out = false
}
