package vip

import (
	"crypto/sha256"
	"encoding/hex"
	"net"
	"net/netip"
	"slices"
)

// labelMark comes before a host's tag in the label of each address that an agent binds, as in eth0:sv1a2b.
const labelMark = ":sv"

// kernel is the machine's network, as one host sees it.
type kernel struct {
	tag string
	// inside runs whatever opens a socket. Tests enter a network namespace with it.
	inside func(func() error) error
}

func newKernel(hostID string) kernel {
	sum := sha256.Sum256([]byte(hostID))
	return kernel{tag: hex.EncodeToString(sum[:2]), inside: func(f func() error) error { return f() }}
}

// OwnAddrs is net.InterfaceAddrs without the virtual IPs.
func OwnAddrs() ([]net.Addr, error) {
	addresses, err := net.InterfaceAddrs()
	bindings, _ := newKernel("").bindings() // which fails only where no agent can have bound any
	return slices.DeleteFunc(addresses, func(address net.Addr) bool {
		prefix, _ := netip.ParsePrefix(address.String())
		return slices.ContainsFunc(bindings, func(b binding) bool { return b.virtual && b.subnet == prefix })
	}), err
}
