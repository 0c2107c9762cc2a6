package mesh

import (
	"crypto/tls"
	"net"
	"syscall"
	"time"
)

// deliveryPoll is how often to ask after data that is under way, since the kernel does not tell of its arrival.
const deliveryPoll = 5 * time.Millisecond

// Abort ends a connection so that its peer can tell that it broke: with a reset, and no goodbye from TLS. It does not block.
func Abort(conn net.Conn) {
	resetOnClose(conn, true)
	Cut(conn)
}

// Cut is Abort for a connection that is in a Join. If that has sent it all there was, the rest may still arrive.
func Cut(conn net.Conn) { _ = beneathTLS(conn).Close() }

// Undelivered reports whether the peer has yet to acknowledge something that it still may. A reset would lose that.
func Undelivered(conn net.Conn) bool {
	socket, ok := beneathTLS(conn).(syscall.Conn)
	if !ok {
		return false
	}
	outstanding, _ := sendState(socket)
	return outstanding && connected(conn)
}

// AwaitDelivery returns once nothing is Undelivered, or patience is up.
func AwaitDelivery(conn net.Conn, patience time.Duration) {
	for began := time.Now(); Undelivered(conn) && time.Since(began) < patience; {
		time.Sleep(deliveryPoll + time.Since(began)/10)
	}
}

// WasReset reports whether an EOF from a connection whose writing half is open stands for a reset.
// The kernel tells of one only once, and may have told a writer. Between hosts, TLS tells them apart.
func WasReset(conn net.Conn) bool { return plainTCP(conn) != nil && !connected(conn) }

func connected(conn net.Conn) bool {
	socket, ok := beneathTLS(conn).(syscall.Conn)
	if !ok {
		return true
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return false
	}
	return raw.Control(func(fd uintptr) { _, err = syscall.Getpeername(int(fd)) }) == nil && err == nil
}

func resetOnClose(conn net.Conn, reset bool) {
	seconds := -1
	if reset {
		seconds = 0
	}
	if socket, ok := beneathTLS(conn).(interface{ SetLinger(int) error }); ok {
		_ = socket.SetLinger(seconds)
	}
}

func beneathTLS(conn net.Conn) net.Conn {
	if secure, ok := conn.(*tls.Conn); ok {
		return secure.NetConn()
	}
	return conn
}
