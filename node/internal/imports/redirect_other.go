//go:build !linux

package imports

import (
	"errors"
	"net"
	"net/netip"
)

var errNotLinux = errors.New("they need Linux")

// Prepare has nothing to do, since only Linux has containers.
func Prepare() (*Redirect, error) { return &Redirect{errNotLinux}, nil }

func originalDestination(*net.TCPConn) (netip.AddrPort, error) { return netip.AddrPort{}, errNotLinux }
