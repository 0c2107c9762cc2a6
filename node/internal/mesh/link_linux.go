package mesh

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// sendState says whether data is yet to be acknowledged, and for how long the kernel has been trying again in vain.
func sendState(conn syscall.Conn) (outstanding bool, unanswered time.Duration) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return false, 0
	}
	_ = raw.Control(func(fd uintptr) {
		info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
		if err != nil {
			return
		}
		outstanding = info.Unacked > 0 || info.Notsent_bytes > 0
		if info.Retransmits > 1 || info.Probes > 1 {
			unanswered = time.Duration(info.Last_ack_recv) * time.Millisecond
		}
	})
	return outstanding, unanswered
}
