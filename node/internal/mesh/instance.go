package mesh

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"syscall"
)

// DialInstance connects to an instance on this machine, and never through a router. Where the engine's network is
// out of sight, as under rootless Docker, a container's address may be that of some other machine.
func DialInstance(ctx context.Context, ip string, port uint16) (*net.TCPConn, error) {
	dialer := net.Dialer{Timeout: connectTimeout, Control: func(_, _ string, raw syscall.RawConn) (err error) {
		controlErr := raw.Control(func(fd uintptr) { err = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_DONTROUTE, 1) })
		return errors.Join(controlErr, err)
	}}
	conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(ip, strconv.Itoa(int(port))))
	if errors.Is(err, syscall.ENETUNREACH) {
		return nil, fmt.Errorf("%s is on none of the host's networks: the agent must share the engine's, which rootless Docker does not allow", ip)
	}
	tcp, _ := conn.(*net.TCPConn)
	return tcp, err
}
