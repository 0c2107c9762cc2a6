package gateway

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"serviced/node/internal/sockpath"
)

// socketsPerMessage is within what every kernel passes at once.
const socketsPerMessage = 200

// bequeath sends listening sockets to the estate at a path. Connections queue on them until the heir accepts.
func bequeath(path string, listeners []*net.TCPListener) error {
	if len(listeners) == 0 {
		return nil
	}
	conn, err := sockpath.With(path, func(ctx context.Context, _, address string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unixgram", address)
	})
	if err != nil {
		return err
	}
	defer conn.Close()
	heir, _ := conn.(*net.UnixConn)
	for batch := range slices.Chunk(listeners, socketsPerMessage) {
		var fds []int // good until the caller closes the listeners
		for _, listener := range batch {
			err = errors.Join(err, withDescriptor(listener, func(fd int) error { fds = append(fds, fd); return nil }))
		}
		err = errors.Join(err, withDescriptor(heir, func(fd int) error { return unix.Sendmsg(fd, []byte{0}, unix.UnixRights(fds...), nil, 0) }))
	}
	return err
}

func withDescriptor(conn syscall.Conn, use func(fd int) error) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	controlErr := raw.Control(func(fd uintptr) { err = use(int(fd)) })
	return errors.Join(controlErr, err)
}

// estate is the listening sockets that older gateways leave to a new one, from its start until its first order.
type estate struct {
	mu        sync.Mutex // the edge tries ports again on a goroutine of its own
	path      string
	inbox     *net.UnixConn // nil if there is none
	listeners map[netip.AddrPort]*net.TCPListener
}

func (e *estate) open(path string) error {
	_ = os.Remove(path) // of a gateway that died young
	conn, err := sockpath.With(path, func(ctx context.Context, _, address string) (net.PacketConn, error) {
		return new(net.ListenConfig).ListenPacket(ctx, "unixgram", address)
	})
	e.path = path
	e.inbox, _ = conn.(*net.UnixConn)
	return err
}

// collect takes in what has been sent, and waits for nothing.
func (e *estate) collect() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.listeners = map[netip.AddrPort]*net.TCPListener{}
	for control := make([]byte, unix.CmsgSpace(4*socketsPerMessage)); e.inbox != nil; {
		var n int
		if withDescriptor(e.inbox, func(fd int) (err error) {
			_, n, _, _, err = unix.Recvmsg(fd, make([]byte, 1), control, unix.MSG_DONTWAIT)
			return err
		}) != nil {
			return
		}
		messages, _ := unix.ParseSocketControlMessage(control[:n])
		for i := range messages {
			fds, _ := unix.ParseUnixRights(&messages[i])
			for _, fd := range fds {
				e.add(os.NewFile(uintptr(fd), "inherited"))
			}
		}
	}
}

// add drops a socket that it cannot use, whose port is then bound anew.
func (e *estate) add(file *os.File) {
	defer file.Close()
	listener, _ := net.FileListener(file)
	if tcp, ok := listener.(*net.TCPListener); ok {
		bound, _ := tcp.Addr().(*net.TCPAddr)
		ip := bound.AddrPort().Addr().Unmap()
		if ip.IsUnspecified() {
			ip = netip.Addr{}
		}
		e.listeners[netip.AddrPortFrom(ip, uint16(bound.Port))] = tcp
	}
}

// take gives up the listener of an address, whose IP is zero for all. If there is none, it closes those in the way of one.
func (e *estate) take(address netip.AddrPort) *net.TCPListener {
	e.mu.Lock()
	defer e.mu.Unlock()
	for held, listener := range e.listeners {
		if held == address {
			delete(e.listeners, held)
			return listener
		}
		if held.Port() == address.Port() && (!held.Addr().IsValid() || !address.Addr().IsValid()) {
			delete(e.listeners, held)
			_ = listener.Close()
		}
	}
	return nil
}

// close frees the ports that nothing took.
func (e *estate) close() {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, listener := range e.listeners {
		_ = listener.Close()
	}
	if e.inbox != nil {
		_, _ = e.inbox.Close(), os.Remove(e.path)
	}
	e.inbox, e.listeners = nil, nil
}
