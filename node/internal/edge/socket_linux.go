package edge

import (
	"encoding/binary"
	"errors"
	"math"
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"
)

// allowAnyAddress lets a socket bind a virtual IP that the host does not hold yet.
func allowAnyAddress(raw syscall.RawConn) error {
	return control(raw, func(fd int) error { return unix.SetsockoptInt(fd, unix.SOL_IP, unix.IP_FREEBIND, 1) })
}

// ignoreSYNs makes a listener drop the first packet of connections to these IPv4 addresses, and to no others.
func ignoreSYNs(raw syscall.RawConn, addresses []netip.Addr) error {
	if len(addresses) == 0 {
		err := control(raw, func(fd int) error { return unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_DETACH_FILTER, 0) })
		if errors.Is(err, unix.ENOENT) {
			return nil
		}
		return err
	}
	code := synFilter(addresses)
	return control(raw, func(fd int) error {
		return unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: uint16(len(code)), Filter: &code[0]})
	})
}

// synFilter is classic BPF. Accepted sockets inherit it, which is harmless: they get no more SYNs.
func synFilter(addresses []netip.Addr) []unix.SockFilter {
	const (
		loadByte = unix.BPF_LD | unix.BPF_B | unix.BPF_ABS
		loadWord = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
		mask     = unix.BPF_ALU | unix.BPF_AND | unix.BPF_K
		ifEqual  = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K

		// Offsets count from the TCP header. Those from SKF_NET_OFF count from the IP header.
		tcpFlags, syn, ack = 13, 0x02, 0x10
		ipVersion          = 0xfff00000
		ipDestination      = ipVersion + 16
	)
	pass, drop := unix.SockFilter{Code: unix.BPF_RET, K: math.MaxUint32}, unix.SockFilter{Code: unix.BPF_RET}
	code := []unix.SockFilter{
		{Code: loadByte, K: tcpFlags}, {Code: mask, K: syn | ack}, {Code: ifEqual, K: syn, Jt: 1}, pass,
		{Code: loadByte, K: ipVersion}, {Code: mask, K: 0xf0}, {Code: ifEqual, K: 0x40, Jt: 1}, pass,
		{Code: loadWord, K: ipDestination},
	}
	for _, address := range addresses {
		if address.Is4() {
			code = append(code, unix.SockFilter{Code: ifEqual, K: binary.BigEndian.Uint32(address.AsSlice()), Jf: 1}, drop)
		}
	}
	return append(code, pass)
}

func control(raw syscall.RawConn, do func(fd int) error) (err error) {
	controlErr := raw.Control(func(fd uintptr) { err = do(int(fd)) })
	return errors.Join(controlErr, err)
}
