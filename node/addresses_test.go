package node

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"

	"serviced/domain"
)

func TestAnAgentOnLoopbackSaysWhyItHoldsNoAddress(t *testing.T) {
	log := slog.New(slog.DiscardHandler)
	u := newUplink(&membership{}, "machine", nil, log)
	a := newAddresses(u, true, nil, log)
	a.start(t.Context())
	defer a.leave(ExitCleanUp)
	describe := func() (network domain.HostNetwork) {
		<-a.changed
		a.describe(&network)
		return network
	}

	u.setWork(nil, &domain.Work{Claims: []domain.Claim{{VirtualIP: domain.VirtualIP{IP: "192.0.2.9", Netmask: "255.255.255.0", BindInterface: "absent0"}}}}, 1)
	network := describe()
	assert.Contains(t, network.NoVirtualIPs, "loopback")
	assert.Empty(t, network.Interfaces)
	assert.Equal(t, map[string]domain.Holding{"192.0.2.9": {Problem: "the host cannot hold 192.0.2.9: " + network.NoVirtualIPs}}, network.Held)

	u.setWork(nil, &domain.Work{}, 2)
	assert.Empty(t, describe().Held)
}
