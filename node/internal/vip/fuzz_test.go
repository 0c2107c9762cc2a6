package vip

import (
	"net"
	"net/netip"
	"testing"

	"github.com/mdlayher/arp"
	"github.com/stretchr/testify/require"
)

// FuzzARP checks that a claim is read from where the kernel's filter looked, and that our own is never taken for a rival's.
func FuzzARP(f *testing.F) {
	own, ip := link{index: 2, mac: net.HardwareAddr{2, 0, 0, 0, 0, 1}}, netip.MustParseAddr("192.0.2.1")
	for _, mac := range []net.HardwareAddr{own.mac, {2, 0, 0, 0, 0, 2}} {
		p, err := arp.NewPacket(arp.OperationRequest, mac, ip, make(net.HardwareAddr, len(mac)), ip)
		require.NoError(f, err)
		data, err := p.MarshalBinary()
		require.NoError(f, err)
		f.Add(data)
	}
	f.Add([]byte("\x00\x01\x08\x00\x00\x04\x00\x01addresses of no length"))
	f.Fuzz(func(t *testing.T, data []byte) {
		seen, ok := sightingIn(data[:min(len(data), packetBytes)], own)
		if !ok {
			return
		}
		require.NotEqual(t, own.mac.String(), seen.mac)
		require.Equal(t, data[senderIPOffset:senderIPOffset+4], seen.ip.AsSlice())
	})
}
