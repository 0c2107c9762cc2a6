//go:build !linux

package edge

import (
	"errors"
	"net/netip"
	"syscall"
)

// allowAnyAddress does nothing here, so binding an address that the host lacks fails, and is tried again.
func allowAnyAddress(syscall.RawConn) error { return nil }

func ignoreSYNs(_ syscall.RawConn, addresses []netip.Addr) error {
	if len(addresses) == 0 {
		return nil
	}
	return errors.New("socket filters need Linux")
}
